"""The application's connections through psycopg 3, psycopg2 and asyncpg."""

import contextlib
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.rows import tuple_row
lazy from psycopg2.extensions import cursor

from duologue.errors import InvalidArgument
from duologue.store.callers import AsyncLink, CallerLink, Foreign
from duologue.store.contract import Status
from duologue.store.effects import Many, Row, Sql
from duologue.store.postgres.link import hanging_up
from duologue.store.postgres.states import is_unlucky

_STATUS = {0: Status.IDLE, 2: Status.OPEN}  # libpq's numbers


class _Libpq(Foreign):
    store = "postgres"

    def is_autocommit(self) -> bool:
        return bool(self.connection.autocommit)

    def backend_pid(self) -> int:
        return int(self.connection.info.backend_pid)

    def is_blameless(self, error: BaseException) -> bool:
        return is_unlucky(error) or bool(self.connection.closed)

    def sever(self) -> None:
        with contextlib.suppress(self.connection.Error, OSError), hanging_up(self.connection):
            self.connection.cancel()


class _Psycopg(_Libpq):
    def status(self) -> Status:
        pgconn = self.connection.pgconn
        if pgconn.pipeline_status:
            raise InvalidArgument("the connection is in pipeline mode, and a verb needs each answer before it goes on")
        return _STATUS.get(pgconn.transaction_status, Status.FAILED)


class Psycopg3Link(_Psycopg, CallerLink):
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self._cursor = psycopg.RawCursor(connection, row_factory=tuple_row)

    def fetch(self, sql: Sql) -> Sequence[Row]:
        cursor, prepare = self._cursor, sql.prepare and not self.is_pooled
        # Without parameters psycopg uses the simple protocol, which takes several statements.
        cursor.execute(sql.text.encode(), sql.params or None, prepare=prepare, binary=bool(sql.params))
        return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else ()

    def many(self, many: Many) -> None:
        if self.can_pipeline(many):
            self._cursor.executemany(many.text.encode(), many.rows)
        else:
            for row in many.rows:
                self.fetch(Sql(many.text, row))

    def execute(self, sql: Any, params: Any) -> Any:
        return self.connection.execute(sql, params)


class AsyncPsycopg3Link(_Psycopg, AsyncLink):
    def __init__(self, connection: psycopg.AsyncConnection[Any]) -> None:
        self.connection = connection
        self._cursor = psycopg.AsyncRawCursor(connection, row_factory=tuple_row)

    async def fetch(self, sql: Sql) -> Sequence[Row]:
        cursor, prepare = self._cursor, sql.prepare and not self.is_pooled
        await cursor.execute(sql.text.encode(), sql.params or None, prepare=prepare, binary=bool(sql.params))
        return await cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else ()

    async def many(self, many: Many) -> None:
        if self.can_pipeline(many):
            await self._cursor.executemany(many.text.encode(), many.rows)
        else:
            await super().many(many)

    async def execute(self, sql: Any, params: Any) -> Any:
        return await self.connection.execute(sql, params)


@lru_cache(maxsize=512)
def _pyformat(text: str) -> tuple[str, list[int]]:
    """The statement with `%s` for each `$n`, and which parameter goes in each place."""
    places = [int(number) - 1 for number in re.findall(r"\$(\d+)", text)]
    return re.sub(r"\$\d+", "%s", text.replace("%", "%%")), places


class Psycopg2Link(_Libpq, CallerLink):
    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self._cursor = cursor(connection)  # whatever the connection's own kind of cursor is

    def status(self) -> Status:
        return _STATUS.get(self.connection.get_transaction_status(), Status.FAILED)

    def fetch(self, sql: Sql) -> Sequence[Row]:
        text, places = _pyformat(sql.text)
        self._cursor.execute(text, [sql.params[place] for place in places])
        rows = self._cursor.fetchall() if self._cursor.description else ()
        return [tuple(bytes(value) if type(value) is memoryview else value for value in row) for row in rows]

    def many(self, many: Many) -> None:
        text, places = _pyformat(many.text)
        self._cursor.executemany(text, [[row[place] for place in places] for row in many.rows])

    def execute(self, sql: Any, params: Any) -> Any:
        cursor = self.connection.cursor()
        cursor.execute(sql, params)
        return cursor


class AsyncpgLink(AsyncLink):
    store = "postgres"
    reports_failure = False

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    @property
    def identity(self) -> object:
        # A pool wraps its connection anew for each borrower.
        return getattr(self.connection, "_con", self.connection)

    def status(self) -> Status:
        return Status.OPEN if self.connection.is_in_transaction() else Status.IDLE

    def is_autocommit(self) -> bool:
        return True

    def backend_pid(self) -> int:
        return int(self.connection.get_server_pid())

    def is_blameless(self, error: BaseException) -> bool:
        return is_unlucky(error) or self.connection.is_closed()

    async def fetch(self, sql: Sql) -> Sequence[Row]:
        if sql.prepare and not self.is_pooled:
            records = await self.connection.fetch(sql.text, *sql.params)
        elif sql.text.startswith(("BEGIN", "COMMIT", "ROLLBACK")):
            await self.connection.execute(sql.text)
            return ()
        else:
            # Unnamed, because the driver would otherwise keep it.
            records = await (await self.connection.prepare(sql.text, name="")).fetch(*sql.params)
        return list(map(tuple, records))

    async def many(self, many: Many) -> None:
        if self.can_pipeline(many):
            await self._pipeline(many)
        else:
            await super().many(many)

    async def _pipeline(self, many: Many) -> None:
        await self.connection.executemany(many.text, many.rows)

    async def execute(self, sql: Any, params: Any) -> Any:
        return await self.connection.fetch(sql, *(params or ()))


class AlchemyAsyncpgLink(AsyncpgLink):
    """SQLAlchemy says BEGIN to asyncpg only before a statement of its own, so ours go through it."""

    def __init__(self, connection: Any, orm: Any) -> None:
        super().__init__(connection)
        self._orm = orm

    def is_autocommit(self) -> bool:
        return bool(self._orm.sync_connection.connection.dbapi_connection.autocommit)

    async def fetch(self, sql: Sql) -> Sequence[Row]:
        if sql.text.startswith("BEGIN"):  # it may have several statements, and SQLAlchemy prepares what it runs
            return await super().fetch(sql)
        result = await self._orm.exec_driver_sql(sql.text, tuple(sql.params))
        return list(map(tuple, result)) if result.returns_rows else ()

    async def _pipeline(self, many: Many) -> None:
        await self._orm.exec_driver_sql(many.text, list(map(tuple, many.rows)))
