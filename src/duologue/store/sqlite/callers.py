"""The application's connections through sqlite3 and aiosqlite."""

import sqlite3
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from duologue.store.callers import AsyncLink, CallerLink
from duologue.store.contract import Status
from duologue.store.effects import Many, Row, Sql
from duologue.store.sqlite.link import Sqlite3Link, is_busy, is_disk_fault

_OUR_TYPES = frozenset(["TEXT", "INTEGER", "REAL", "BLOB"])


class CallerSqliteLink(Sqlite3Link, CallerLink):
    store = "sqlite"

    def status(self) -> Status:
        try:
            return Status.OPEN if self.connection.in_transaction else Status.IDLE
        except sqlite3.ProgrammingError:  # it has been closed
            return Status.FAILED

    def is_autocommit(self) -> bool:
        setting = self.connection.autocommit
        return setting if isinstance(setting, bool) else self.connection.isolation_level is None

    def is_blameless(self, error: BaseException) -> bool:
        return is_busy(error) or is_disk_fault(error)

    def sever(self) -> None:
        self._sever()

    def fetch(self, sql: Sql) -> Sequence[Row]:
        if not _OUR_TYPES.isdisjoint(sqlite3.converters) and sql.text.lstrip().startswith(("SELECT", "WITH")):
            sql = self._untyped(sql)
        return Sqlite3Link.fetch(self, sql)

    def _untyped(self, sql: Sql) -> Sql:
        """The query without declared types, so that the application's converters leave our columns alone."""
        Sqlite3Link.fetch(self, Sql(f"SELECT * FROM ({sql.text}) LIMIT 0", sql.params))
        names = [f"c{number}" for number in range(len(self._cursor.description))]
        return Sql(f"WITH typed({', '.join(names)}) AS ({sql.text}) SELECT +{', +'.join(names)} FROM typed", sql.params)


def on_its_thread[T](connection: Any, function: Callable[[], T]) -> Awaitable[T]:
    """Call a function on an aiosqlite connection's thread."""
    result: Awaitable[T] = connection._execute(function)
    return result


def link_within(connection: Any) -> CallerSqliteLink:
    """On that thread, the sqlite3 connection that it serves."""
    return CallerSqliteLink(connection._conn)


class AiosqliteLink(AsyncLink):
    """aiosqlite is a sqlite3 connection with a thread of its own, on which the blocking link runs."""

    store = "sqlite"

    def __init__(self, connection: Any, blocking: CallerSqliteLink) -> None:
        self.connection = connection
        self.blocking = blocking
        self._is_autocommit = blocking.is_autocommit()

    @classmethod
    async def open(cls, connection: Any) -> AiosqliteLink:
        return await on_its_thread(connection, lambda: cls(connection, link_within(connection)))

    def status(self) -> Status:
        return self.blocking.status()

    def is_autocommit(self) -> bool:
        return self._is_autocommit

    def is_blameless(self, error: BaseException) -> bool:
        return self.blocking.is_blameless(error)

    async def fetch(self, sql: Sql) -> Sequence[Row]:
        return await on_its_thread(self.connection, lambda: self.blocking.fetch(sql))

    async def many(self, many: Many) -> None:
        await on_its_thread(self.connection, lambda: self.blocking.many(many))

    async def execute(self, sql: Any, params: Any) -> Any:
        return await self.connection.execute(sql, params)
