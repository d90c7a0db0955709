"""From what the application hands to `using` to the driver's connection beneath it.

No library is imported here: an object cannot be of a class whose module has not been loaded.
"""

import sys
from collections.abc import Callable
from typing import Any, NoReturn

lazy from sqlalchemy.exc import DBAPIError

from duologue.errors import InvalidArgument, MissingExtra
from duologue.store.callers import CallerLink
lazy from duologue.store.postgres.callers import Psycopg3Link
lazy from duologue.store.sqlite.callers import CallerSqliteLink

BLOCKING = "a sqlite3, psycopg, psycopg2 or Django connection, or a SQLAlchemy Connection or Session"
ASYNC = "a psycopg AsyncConnection, an asyncpg or aiosqlite connection, or a SQLAlchemy AsyncConnection or AsyncSession"


def is_a(given: object, module: str, *names: str) -> bool:
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(given, tuple(getattr(loaded, name) for name in names))


def is_async_session(given: object) -> bool:
    return is_a(given, "sqlalchemy.ext.asyncio", "AsyncSession", "async_scoped_session")


def is_async_orm(given: object) -> bool:
    return is_async_session(given) or is_a(given, "sqlalchemy.ext.asyncio", "AsyncConnection")


def is_session(given: object) -> bool:
    return is_a(given, "sqlalchemy.orm", "Session", "scoped_session")


def is_async(given: object) -> bool:
    drivers = [("psycopg", "AsyncConnection"), ("asyncpg", "Connection"), ("aiosqlite", "Connection")]
    return is_async_orm(given) or any(is_a(given, *driver) for driver in drivers)


def type_name(given: object) -> str:
    return f"{type(given).__module__}.{type(given).__qualname__}".removeprefix("builtins.")


_links: dict[type, Callable[[Any], CallerLink]] = {}


def _link_class(connection: object) -> Callable[[Any], CallerLink] | None:
    kind = type(connection)
    if kind not in _links:
        if is_a(connection, "sqlite3", "Connection"):
            _links[kind] = CallerSqliteLink
        elif is_a(connection, "psycopg", "Connection"):
            _links[kind] = Psycopg3Link
        elif is_a(connection, "psycopg2.extensions", "connection"):
            _links[kind] = _psycopg2_link()
    return _links.get(kind)


def _psycopg2_link() -> Callable[[Any], CallerLink]:
    try:
        from duologue.store.postgres.callers import Psycopg2Link
    except ImportError as error:
        raise MissingExtra.for_extra("postgres", "PostgreSQL") from error
    return Psycopg2Link


class Caller:
    """A driver's connection."""

    __slots__ = ("_link", "given")

    def __init__(self, given: Any) -> None:
        self.given = given
        self._link: CallerLink | None = None

    def _driver_connection(self) -> Any:
        return self.given

    def link(self) -> CallerLink:
        """The connection that the next statement would use. An ORM may change it between transactions."""
        connection = self._driver_connection()
        if self._link is None or self._link.connection is not connection:
            make = _link_class(connection)
            if make is None:
                raise InvalidArgument(
                    f"Duologue cannot work through {type_name(connection)}; use sqlite3, psycopg or psycopg2"
                )
            self._link = make(connection)
        return self._link

    def execute(self, sql: Any, params: Any) -> Any:
        return self.link().execute(sql, params)

    def reraise(self, error: Exception) -> NoReturn:
        """Raise the driver's error as the application would have got it from a statement of its own."""
        raise error


class SqlalchemyCaller(Caller):
    __slots__ = ("_connection",)

    def _driver_connection(self) -> Any:
        self._connection = connection = self._current()
        if not connection.in_transaction():
            connection.begin()  # as its own statements do, or its commit would do nothing
        return connection.connection.driver_connection

    def _current(self) -> Any:
        return self.given

    def execute(self, sql: Any, params: Any) -> Any:
        if isinstance(sql, str):
            return self._current().exec_driver_sql(sql, one_row(params))
        return self.given.execute(sql, params)

    def reraise(self, error: Exception) -> NoReturn:
        raise_as_sqlalchemy(error, self._connection.dialect)


class SessionCaller(SqlalchemyCaller):
    __slots__ = ()

    def _current(self) -> Any:
        return self.given.connection()


def one_row(params: Any) -> Any:
    return tuple(params) if isinstance(params, list) else params


def raise_as_sqlalchemy(error: Exception, dialect: Any) -> NoReturn:
    if isinstance(error, dialect.loaded_dbapi.Error):
        raise DBAPIError.instance(None, None, error, dialect.loaded_dbapi.Error, dialect=dialect) from error
    raise error


class BeforeStatement:
    """A Django execute wrapper that tells of the connection's first use, by the ORM or by a verb."""

    def __init__(self, on_use: Callable[[], None]) -> None:
        self._on_use: Callable[[], None] | None = on_use
        self.check: Callable[[], None] = lambda: None

    def announce(self) -> None:
        on_use, self._on_use = self._on_use, None
        if on_use is not None:
            on_use()

    def __call__(self, execute: Callable[..., Any], *arguments: Any) -> Any:
        self.announce()
        self.check()
        return execute(*arguments)


class DjangoCaller(Caller):
    __slots__ = ()

    def _driver_connection(self) -> Any:
        wrapper = self.given
        wrapper.validate_thread_sharing()
        wrapper.validate_no_broken_transaction()
        wrapper.close_if_health_check_failed()
        for each in wrapper.execute_wrappers:
            if isinstance(each, BeforeStatement):
                each.announce()
        if wrapper.connection is None:
            wrapper.ensure_connection()
        return wrapper.connection

    def execute(self, sql: Any, params: Any) -> Any:
        cursor = self.given.cursor()
        cursor.execute(sql, params)
        return cursor

    def reraise(self, error: Exception) -> NoReturn:
        with self.given.wrap_database_errors:
            raise error


_callers: dict[type, type[Caller]] = {}


def caller(given: object) -> Caller:
    kind = _callers.get(type(given))
    if kind is None:
        kind = _callers[type(given)] = _caller_class(given)
    return kind(given)


def _caller_class(given: Any) -> type[Caller]:
    if _link_class(given):
        return Caller
    if is_session(given):
        return SessionCaller
    if is_a(given, "sqlalchemy", "Connection"):
        return SqlalchemyCaller
    if is_a(given, "django.db.backends.base.base", "BaseDatabaseWrapper") or is_a(
        given, "django.utils.connection", "ConnectionProxy"
    ):
        return DjangoCaller
    if is_async(given):
        raise InvalidArgument(f"{type_name(given)} is asynchronous; pass it to the `using` of a duologue.aio.Broker")
    raise InvalidArgument(f"broker.using takes {BLOCKING}, not {type_name(given)}")
