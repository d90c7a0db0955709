"""From a reader's thread to the event loop. The node is the blocking one; only the handler's own code crosses over."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

lazy from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine
lazy from sqlalchemy.util import await_only

from duologue.aio import threads as threading_state
from duologue.aio.callers import AsyncCaller
from duologue.aio.threads import Threads
from duologue.aio.transaction import Threaded
from duologue.api.callers import Caller, is_async_session, type_name
from duologue.api.engine import Engine
from duologue.api.hosted import Hosts
from duologue.api.sessions import SessionHost
from duologue.api.transaction import OwnTransaction, Transaction
from duologue.core.message import Message
from duologue.core.poison import RetryLater
from duologue.errors import InvalidArgument, TransactionError
from duologue.node.handlers import TakesRuns
from duologue.store.callers import AsyncLink, CallerLink
from duologue.store.contract import Status
from duologue.store.effects import Many, Row, Sql

AsyncHandler = Callable[[Any, Message], Awaitable[object]]


class Bridge:
    """One queue's way to the loop on which its handler runs."""

    def __init__(self, engine: Callable[[], Engine], threads: Threads) -> None:
        self.threads = threads
        self.loop: asyncio.AbstractEventLoop | None = None
        self.calls: set[asyncio.Task[Any]] = set()
        self._engine = engine
        self._stopped: set[asyncio.Task[Any]] = set()

    def wait[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        if self.loop is None:
            coroutine.close()
            raise TransactionError("an async handler needs an event loop; use `async with broker.running()`")
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def cancel(self) -> None:
        """On the loop, cut short the calls that are running."""
        for task in self.calls - self._stopped:
            self._stopped.add(task)
            task.cancel()

    def transaction(self, inner: Transaction) -> Threaded:
        return Threaded(self._engine(), self.threads, inner)

    async def call(self, function: AsyncHandler, tx: Threaded, message: Message, reader: int) -> BaseException | None:
        task = asyncio.current_task()
        assert task is not None
        threading_state.reader.set((task, reader))
        self.calls.add(task)
        try:
            await function(tx, message)
        except BaseException as error:  # as a value, since SystemExit would stop the loop
            return RetryLater(0) if task in self._stopped else error
        finally:
            self.calls.discard(task)
            self._stopped.discard(task)
        return None

    def with_sessions(self, factory: Callable[[], Any]) -> Callable[[Engine], OwnTransaction]:
        def host() -> SessionHost:
            session = factory()
            if not is_async_session(session):
                raise InvalidArgument(f"session= must make a SQLAlchemy AsyncSession, and made a {type_name(session)}")
            return AsyncSessionHost(self, session)

        return Hosts(host)


class BridgedHandler(TakesRuns):
    """Each call is a task of its own, and the reader's thread sleeps through a whole batch of them."""

    def __init__(self, bridge: Bridge, function: AsyncHandler) -> None:
        self._bridge = bridge
        self.__wrapped__ = self._function = function

    def run(self, tx: Transaction, messages: Iterator[Message]) -> None:
        bridge, reader = self._bridge, threading.get_ident()
        last: Threaded | None = None

        async def call_each() -> BaseException | None:
            """It leaves `last` set if that call has left something for the thread to see to."""
            nonlocal last
            for message in messages:
                last = bridge.transaction(tx)
                if (error := await asyncio.create_task(bridge.call(self._function, last, message, reader))) is not None:
                    return error
                if last.is_interrupted or not last.end(wait=False):
                    return None
                last = None
            return None

        while True:
            try:
                error = bridge.wait(call_each())
            finally:
                if last is not None:
                    last.end(wait=True)
            if error is not None:
                raise error
            if last is None:
                return
            last.check_whole()
            last = None


class BridgedLink(CallerLink):
    """An asynchronous connection, for a thread to use."""

    def __init__(self, bridge: Bridge, link: AsyncLink) -> None:
        self.store = link.store
        self.connection = link.connection
        self.link = link
        self._bridge = bridge

    @property
    def identity(self) -> object:
        return self.link.identity

    def status(self) -> Status:
        return self.link.status()

    def is_autocommit(self) -> bool:
        return self.link.is_autocommit()

    def is_blameless(self, error: BaseException) -> bool:
        return self.link.is_blameless(error)

    def backend_pid(self) -> int | None:
        return self.link.backend_pid()

    def fetch(self, sql: Sql) -> Sequence[Row]:
        self.link.is_pooled = self.is_pooled
        return self._bridge.wait(self.link.fetch(sql))

    def many(self, many: Many) -> None:
        self._bridge.wait(self.link.many(many))

    def execute(self, sql: Any, params: Any) -> Any:
        return self._bridge.wait(self.link.execute(sql, params))

    def confirm(self) -> None:
        if not self.link.reports_failure:
            self.fetch(Sql("SELECT 1"))

    def sever(self) -> None:
        if loop := self._bridge.loop:
            loop.call_soon_threadsafe(self._bridge.cancel)  # its reader then rolls back


class _Fetched(NamedTuple):
    """An asynchronous cursor's outcome, for a thread to read."""

    rows: list[Any]
    rowcount: int
    returns_rows: bool = True

    def fetchall(self) -> list[Any]:
        return self.rows


class BridgedCaller(Caller):
    __slots__ = ("_bridge", "_inner")

    def __init__(self, bridge: Bridge, given: Any) -> None:
        super().__init__(given)
        self._bridge = bridge
        self._inner = AsyncCaller(given)

    def link(self) -> CallerLink:
        async def find() -> AsyncLink:
            return await self._inner.link(await self._inner.driver_connection())

        return BridgedLink(self._bridge, self._bridge.wait(find()))

    def execute(self, sql: Any, params: Any) -> Any:
        async def execute() -> Any:
            outcome = await self._inner.execute(sql, params)
            if hasattr(outcome, "returns_rows"):
                return outcome
            if isinstance(outcome, list):
                return _Fetched(outcome, -1)
            return _Fetched(await outcome.fetchall() if outcome.description else [], outcome.rowcount)

        return self._bridge.wait(execute())

    def reraise(self, error: Exception) -> NoReturn:
        self._inner.reraise(error)


class AsyncSessionHost(SessionHost):
    """An `AsyncSession` is a blocking one that runs in a greenlet on the loop."""

    def __init__(self, bridge: Bridge, session: Any, *, is_nested: bool = False) -> None:
        super().__init__(session.sync_session, is_nested=is_nested)
        self.session = session
        self.caller = BridgedCaller(bridge, session)
        self._bridge = bridge

    def _inside(self, function: Callable[[], None]) -> None:
        self._bridge.wait(self.session.run_sync(lambda _: function()))

    def _connected(self, connection: Any, on_use: Callable[[], None]) -> None:
        self.caller = BridgedCaller(self._bridge, AsyncConnection(AsyncEngine(connection.engine), connection))
        await_only(self._bridge.threads.now(on_use))

    def open(self, on_use: Callable[[], None]) -> None:
        self._inside(partial(super().open, on_use))

    def commit(self) -> None:
        self._inside(super().commit)

    def close(self, *, is_lost: bool) -> None:
        self._inside(partial(super().close, is_lost=is_lost))
