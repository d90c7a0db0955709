"""Transactions on our own connections. Each is a blocking one, whose statements run on a thread."""

import asyncio
import threading
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable
from itertools import islice
from types import TracebackType
from typing import Any, Self

from duologue.aio.errands import CLEAN_UP_SECONDS, Errand, Sleep, see_through
from duologue.aio.threads import Threads, current_actor
from duologue.aio.verbs import TransactionVerbs
from duologue.api import transaction as blocking
from duologue.api.engine import Engine
from duologue.api.hosted import HostedTransaction
from duologue.core.session import Session, Verb
from duologue.errors import TransactionError
from duologue.store.effects import Op


class Cursor:
    """The outcome of a statement, with its rows already read."""

    def __init__(self, cursor: Any) -> None:
        """`cursor` is a driver's, or a SQLAlchemy result."""
        has_rows = cursor.returns_rows if hasattr(cursor, "returns_rows") else cursor.description
        self._rows = iter(cursor.fetchall() if has_rows else ())
        self.rowcount: int = cursor.rowcount

    async def fetchone(self) -> Any:
        return next(self._rows, None)

    async def fetchmany(self, size: int = 1) -> list[Any]:
        return list(islice(self._rows, size))

    async def fetchall(self) -> list[Any]:
        return list(self._rows)

    async def __aiter__(self) -> AsyncIterator[Any]:
        for row in self._rows:
            yield row


class Transaction(TransactionVerbs):
    """Sends, receives and the application's own SQL, which commit or roll back together."""

    @abstractmethod
    async def execute(self, sql: Any, params: Any = None) -> Any:
        """Run SQL in the driver's own dialect."""

    @property
    def connection(self) -> Any:
        """What was given to `using`."""
        raise TransactionError("this transaction's connection blocks; use `await tx.execute` or `await tx.run_sync`")

    @property
    def session(self) -> Any:
        """The SQLAlchemy session of a handler that was registered with `session=`."""
        raise TransactionError("there is no session here; register the handler with session=async_sessionmaker(engine)")

    async def run_sync[T](self, function: Callable[[blocking.Transaction], T]) -> T:
        """Call `function(tx)` on a thread, with the blocking form of this transaction."""
        raise TransactionError("the application's asynchronous connection has no blocking form; use tx.connection")


class _InTransaction[T](Errand[T]):
    def __init__(self, owner: Threaded, verb: Verb[T]) -> None:
        super().__init__(owner.engine, verb, owner.running)
        self._owner = owner

    def step(self) -> Sleep | None:
        tx = self._owner.inner()
        effect = tx.perform(self.stretch)
        if effect is not None and isinstance(tx, blocking.OwnTransaction):
            tx.runner.rest()
        return effect

    def interrupt(self) -> None:
        self._owner.is_interrupted = True

    def excuse(self) -> None:
        self._owner.is_interrupted = False

    async def hurry(self) -> None:
        tx = self._owner.tx
        if isinstance(tx, blocking.OwnTransaction):
            await see_through(self._owner.threads.now(tx.sever), CLEAN_UP_SECONDS)


class _Call[T](_InTransaction[T]):
    """Blocking code in place of a verb."""

    def __init__(self, owner: Threaded, function: Callable[[Any], T]) -> None:
        super().__init__(owner, _nothing)
        self._function = function

    def step(self) -> None:
        self.result = self._function(self._owner.inner())


def _nothing(session: Session) -> Op[Any]:
    yield from ()


class Threaded(Transaction):
    """What an async handler gets. Whoever made the blocking transaction ends it."""

    def __init__(self, engine: Engine, threads: Threads, tx: blocking.Transaction | None) -> None:
        self.engine = engine
        self.threads = threads
        self.tx = tx
        self.running = threading.Lock()
        """Held while a thread uses the connection, which can outlast a cancelled task."""
        self.is_interrupted = False
        """Whether a verb was cancelled in mid-flight, so that its caller does not know what it did."""
        self.is_over = False
        self._turn = asyncio.Lock()
        self._actor: object = None

    def inner(self) -> blocking.Transaction:
        assert self.tx is not None
        return self.tx

    def check(self) -> None:
        if self.is_over:
            raise TransactionError("this transaction has ended; start another")
        self.check_whole()

    def check_whole(self) -> None:
        if self.is_interrupted and not isinstance(self.tx, blocking.Autocommit):
            raise TransactionError("a statement of this transaction was cancelled, so it can only roll back")

    def end(self, *, wait: bool) -> bool:
        """Refuse all later use, once no cancelled statement, or stray task's, is on the connection. Says if it has."""
        if is_free := self.running.acquire(wait):
            self.is_over = True
            self.running.release()
        return is_free

    def _submit[T](self, function: Callable[[], T]) -> asyncio.Future[T]:
        return self.threads.now(function, self._actor)

    async def _run[T](self, errand: Errand[T]) -> T:
        async with self._turn:
            self.check()
            return await errand.run(self._submit)

    async def perform[T](self, verb: Verb[T]) -> T:
        return await self._run(_InTransaction(self, verb))

    async def run_sync[T](self, function: Callable[[blocking.Transaction], T]) -> T:
        return await self._run(_Call(self, function))

    async def execute(self, sql: Any, params: Any = None) -> Any:
        return await self.run_sync(lambda tx: Cursor(tx.execute(sql, params)))

    @property
    def session(self) -> Any:
        return self.tx.session if isinstance(self.tx, HostedTransaction) else super().session


class Block(Threaded):
    """`broker.transaction()`: it commits when its `async with` block ends, and rolls back if that raises."""

    tx: blocking.Block | None

    def __init__(self, engine: Engine, threads: Threads) -> None:
        super().__init__(engine, threads, None)

    def inner(self) -> blocking.Block:
        if self.tx is None:
            self.tx = blocking.Block(self.engine)
        return self.tx

    async def commit(self) -> None:
        try:
            await self._run(_Call(self, blocking.Block.commit))
        except BaseException:
            await self.rollback()
            raise
        self.is_over = True

    async def rollback(self) -> None:
        def roll_back() -> None:
            with self.running:
                if self.tx is not None:
                    self.tx.rollback()

        if not self.is_over:
            self.is_over = True
            await see_through(self._submit(roll_back), CLEAN_UP_SECONDS if self.is_interrupted else None)

    async def __aenter__(self) -> Self:
        self.check()
        self._actor = current_actor()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if kind is not None:
            await self.rollback()
        elif not self.is_over:
            await self.commit()
