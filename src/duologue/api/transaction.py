"""Transactions on our own connections."""

import logging
from abc import abstractmethod
from functools import partial
from types import TracebackType
from typing import Any, Self

from duologue.api.engine import Engine
from duologue.api.runner import Runner
from duologue.api.verbs import TransactionVerbs
from duologue.core import poison, receipts
from duologue.core.session import Verb
from duologue.errors import Busy, CommitUnknown, Error, StoreError, TransactionError, Unavailable
from duologue.store.contract import Link, Mode, Status
from duologue.store.records import Queued

log = logging.getLogger("duologue.queue")


class Transaction(TransactionVerbs):
    """Sends, receives and the application's own SQL, which commit or roll back together."""

    __slots__ = ()

    @abstractmethod
    def execute(self, sql: Any, params: Any = None) -> Any:
        """Run SQL in the driver's own dialect, and return the driver's cursor."""

    @property
    @abstractmethod
    def connection(self) -> Any:
        """The driver's connection, inside the transaction. Do not commit or close it."""

    @property
    def session(self) -> Any:
        """The SQLAlchemy session of a handler that was registered with `session=`."""
        raise TransactionError("there is no session here; register the handler with session=sessionmaker(engine)")


class OwnTransaction(Transaction):
    """What a handler gets. Whoever made it ends it."""

    __slots__ = ("_doom", "_engine", "_is_over", "runner")

    def __init__(self, engine: Engine, *, prepare: bool = True) -> None:
        self._is_over = True
        self.runner = engine.runner(Mode.OWN, prepare=prepare)
        self.runner.session.taken = []
        self._engine = engine
        self._doom: BaseException | None = None
        self._is_over = False

    def _check(self) -> None:
        if self._is_over:
            raise TransactionError("this transaction has ended; start another")
        if self._doom is not None:
            raise TransactionError(f"this transaction can only roll back, after {self._doom!r}") from self._doom
        self._check_link()

    def _check_link(self) -> None:
        if self.runner.session.store.begun and (status := self.runner.link.status()) is not Status.OPEN:
            raise TransactionError(
                "an earlier statement failed, so the database has aborted this transaction; it can only roll back. To "
                "carry on after an error, use a savepoint"
                if status is Status.FAILED
                else "the transaction was ended on its connection, by a statement or an error; let Duologue commit it"
            )

    def perform[T](self, verb: Verb[T]) -> T:
        self._check()
        op = verb(self.runner.session)
        try:
            return self.runner.drive(op)
        except BaseException as error:
            # Our own refusals come before any write. Anything else may have left a verb half done.
            if not isinstance(error, Error) or (isinstance(error, StoreError) and not isinstance(error, Busy)):
                self._doom = error
            raise

    def execute(self, sql: Any, params: Any = None) -> Any:
        return self._begun().link.execute(sql, params)

    @property
    def connection(self) -> Any:
        return self._begun().link.connection

    def _begun(self) -> Runner:
        runner = self.runner
        # An aborted transaction must still take ROLLBACK TO SAVEPOINT.
        if self._is_over or not runner.session.store.begun or runner.link.status() is Status.IDLE:
            self.perform(lambda session: session.store.begin())
        return runner

    def finish(self) -> None:
        """Commit. If that fails, the transaction is still to be aborted."""
        self.perform(lambda session: session.store.commit())
        self._is_over = True
        receipts.commit(self.runner.session)
        self.runner.release()

    def abort(self) -> None:
        if not self._is_over:
            self._is_over = True
            self.runner.roll_back()
            self.runner.release()

    def is_blameless(self, error: BaseException) -> bool:
        """Whether an error from the application's SQL says only that the transaction was unlucky."""
        link = self.runner.own
        return link is not None and link.is_blameless(error)

    def sever(self) -> None:
        """From another thread, roll back and free the groups."""
        self._doom = Unavailable("the node was stopped")  # it may be between two connections
        if link := self.runner.own:
            link.sever()
        self.runner.session.store.abandon()

    def __del__(self) -> None:
        # One that was dropped unfinished must not keep its locks.
        if not self._is_over:
            self.runner.discard()


class Block(OwnTransaction):
    """`broker.transaction()`: it commits when its `with` block ends, and rolls back if that raises."""

    __slots__ = ()

    def commit(self) -> None:
        try:
            self.finish()
        except BaseException:
            self.rollback()
            raise

    def rollback(self) -> None:
        session = self.runner.session
        is_outage = isinstance(self._doom, Unavailable | CommitUnknown)
        is_counted = not (self._is_over or is_outage) and poison.counts_rollbacks(session)
        self.abort()
        if is_counted:
            try:
                verdict = self._engine.aside(partial(poison.count_rollback, queue_ids=session.received))
            except Error as error:  # it must not hide the error that caused the rollback
                log.warning("a rollback was not counted toward poison handling: %s", error)
            else:
                for name in verdict.disabled:
                    log.error("queue %r was disabled after %d rollbacks in a row", name, poison.ROLLBACKS_TO_DISABLE)

    def __enter__(self) -> Self:
        self._check()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if kind is not None:
            self.rollback()
        elif not self._is_over:
            self.commit()

    def __del__(self) -> None:
        link = None if self._is_over else self.runner.own
        if link is not None and not link.is_lost and self.runner.session.store.begun:
            log.warning("a transaction was never committed, so its work is undone; open it in a `with` block")
        super().__del__()


class Autocommit(Transaction):
    """What an `atomic=False` handler gets: each verb and statement commits by itself."""

    __slots__ = ("_engine", "_is_over", "_lent", "runner")

    def __init__(self, engine: Engine, lent: Queued) -> None:
        self._engine = engine
        self._lent = lent
        self._is_over = False
        self.runner = engine.runner(Mode.SINGLE)
        self.runner.is_pinned = True

    def _check(self) -> None:
        if self._is_over:
            raise TransactionError("the handler that was given this transaction has returned")

    def perform[T](self, verb: Verb[T]) -> T:
        self._check()
        if self.runner.own is not None and self.runner.own.status() is not Status.IDLE:
            raise TransactionError("a transaction is open on tx.connection; end it first, or use broker.using")
        runner = self._engine.runner(Mode.SINGLE)
        runner.session.store.lent = self._lent
        return runner.complete(verb(runner.session))

    def execute(self, sql: Any, params: Any = None) -> Any:
        return self._link().execute(sql, params)

    @property
    def connection(self) -> Any:
        return self._link().connection

    def _link(self) -> Link:
        self._check()
        link = self.runner.link
        link.connection.is_guarded = False  # any transaction on it is the handler's own
        return link

    def sever(self) -> None:
        """From another thread, stop the handler from doing any more."""
        self._is_over = True
        if link := self.runner.own:
            link.sever()

    def finish(self) -> None:
        self._check()
        link = self.runner.own
        if link is not None and link.status() is not Status.IDLE:
            raise TransactionError("the handler left a transaction open on tx.connection, and it was rolled back", 8415)
        self.abort()

    def abort(self) -> None:
        self._is_over = True
        self.runner.release()
