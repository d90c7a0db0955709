"""From what the application hands to `using` to the asynchronous driver's connection beneath it."""

from typing import Any, NoReturn

from duologue.api import callers
from duologue.api.callers import is_a, type_name
from duologue.errors import InvalidArgument
from duologue.store.callers import AsyncLink
lazy from duologue.store.postgres import callers as links
lazy from duologue.store.sqlite.callers import AiosqliteLink


def is_aiosqlite(connection: object) -> bool:
    return is_a(connection, "aiosqlite", "Connection")


class AsyncCaller:
    __slots__ = ("_is_orm", "_link", "_orm", "given")

    def __init__(self, given: Any) -> None:
        self.given = given
        self._is_orm = _is_orm(given)
        self._orm: Any = None
        self._link: AsyncLink | None = None

    async def driver_connection(self) -> Any:
        if not self._is_orm:
            return self.given
        self._orm = orm = await self.given.connection() if callers.is_async_session(self.given) else self.given
        if not orm.in_transaction():
            await orm.begin()  # as its own statements do, or its commit would do nothing
        return (await orm.get_raw_connection()).driver_connection

    async def link(self, connection: Any) -> AsyncLink:
        if is_aiosqlite(connection):
            return await AiosqliteLink.open(connection)
        if self._link is None or self._link.connection is not connection or self._is_orm:
            self._link = self._postgres_link(connection)
        return self._link

    def _postgres_link(self, connection: Any) -> AsyncLink:
        if is_a(connection, "psycopg", "AsyncConnection"):
            return links.AsyncPsycopg3Link(connection)
        if is_a(connection, "asyncpg", "Connection"):
            return (
                links.AsyncpgLink(connection) if self._orm is None else links.AlchemyAsyncpgLink(connection, self._orm)
            )
        raise InvalidArgument(
            f"Duologue cannot work through {type_name(connection)}; use psycopg, asyncpg or aiosqlite"
        )

    async def execute(self, sql: Any, params: Any) -> Any:
        connection = await self.driver_connection()
        if not self._is_orm:
            return await (await self.link(connection)).execute(sql, params)
        if isinstance(sql, str):
            return await self._orm.exec_driver_sql(sql, callers.one_row(params))
        return await self.given.execute(sql, params)

    def reraise(self, error: Exception) -> NoReturn:
        if self._orm is None:
            raise error
        callers.raise_as_sqlalchemy(error, self._orm.dialect)


_kinds: dict[type, bool] = {}


def _is_orm(given: object) -> bool:
    if type(given) not in _kinds:
        if not callers.is_async(given):
            raise InvalidArgument(
                f"an asyncio broker's `using` takes {callers.ASYNC}, not {type_name(given)}; for a blocking "
                "connection, there is broker.blocking.using"
            )
        _kinds[type(given)] = callers.is_async_orm(given)
    return _kinds[type(given)]
