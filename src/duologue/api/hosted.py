"""A handler's transaction on an ORM's connection, so that the message and the ORM's writes commit together."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from duologue.api.admission import admit
from duologue.api.callers import Caller
from duologue.api.engine import Engine
from duologue.api.runner import Runner
from duologue.api.transaction import OwnTransaction
from duologue.core import receipts
from duologue.core.session import Session, Verb
from duologue.errors import Deadlock, TransactionError, Unavailable
from duologue.store.callers import CallerLink
from duologue.store.contract import Mode, Status


class Host(ABC):
    """One transaction of an ORM."""

    caller: Caller
    session: Any = None

    @property
    def was_closed(self) -> bool:
        """Whether the handler itself closed the connection, which is no bad luck."""
        return False

    @abstractmethod
    def open(self, on_use: Callable[[], None]) -> None:
        """Begin without taking a lock, and arrange for `on_use` to be called before the ORM's first statement."""

    def watch(self, check: Callable[[], None]) -> None:
        """From now on, call `check` before each statement of the ORM."""
        return

    def check(self) -> None:
        """Raise if the handler has ended the transaction, whose connection may by now be someone else's."""
        return

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def close(self, *, is_lost: bool) -> None:
        """Roll back whatever has not been committed, and let go of the connection."""


class HostedTransaction(OwnTransaction):
    """Its first verb takes the messages.

    On SQLite that is a claim, made on a connection of ours, so that the handler holds no lock until its first
    statement. With `claims` off, and on PostgreSQL, everything runs on the host's connection.
    """

    __slots__ = ("_closing", "_host", "_is_claiming", "_is_lost", "_is_open", "_link")

    def __init__(self, engine: Engine, host: Host, *, claims: bool = True) -> None:
        self._is_claiming = claims and not engine.is_postgres
        super().__init__(engine, prepare=self._is_claiming)
        self._host = host
        self._closing = threading.Lock()  # the host must not close its connection while another thread severs it
        self._link: CallerLink | None = None
        self._is_open = self._is_lost = False

    def _open(self) -> None:
        if not self._is_open:
            self._host.open(self._join)
            self._is_open = True

    def _join(self) -> None:
        """Move to the host's connection, and begin there."""
        if self._link is not None or self._is_over:
            return
        self._open()
        link = self._host.caller.link()
        if self._link is not None:
            return  # asking for the connection was the host's first use
        self._link, engine, session = link, self._engine, self.runner.session
        is_open = link.status() is not Status.IDLE
        if engine.is_postgres:
            session = Session(engine.database.store(Mode.JOINED), engine.shared)
        else:
            session.store.join(is_open=is_open)
        self.runner = Runner(session, engine.database, engine.aside, link)
        try:
            if not is_open and link.is_autocommit():
                raise TransactionError("the handler's session is in autocommit, so it cannot commit with a message")
            self.runner.drive(admit(engine, link))
            self.runner.drive(session.store.begin())
        except BaseException as error:
            self._doom = error
            raise
        if not engine.is_postgres:
            # After some errors SQLite rolls back by itself, and later statements would commit without their message.
            self._host.watch(self._check_link)

    def _check_lost(self) -> None:
        if self._is_lost:
            raise Unavailable("this transaction's connection was closed at shutdown")

    def _check_link(self) -> None:
        self._check_lost()
        super()._check_link()

    def _check(self) -> None:
        self._check_lost()
        if self._is_open and not self._is_over:
            self._host.check()
        # PostgreSQL's drivers begin with the first statement, and admission may have needed none.
        if self._is_over or self._doom or self.runner.session.received:
            super()._check()

    def perform[T](self, verb: Verb[T]) -> T:
        if not self._is_claiming:
            self._join()
            try:
                return super().perform(verb)
            except Exception as error:
                self._host.caller.reraise(error)
        result = super().perform(verb)
        if self.runner.session.received:
            if self.runner.session.store.begun:
                raise Deadlock("the receive had to write, and cannot hand over to the handler's connection")
            self._is_claiming = False
            self.runner.release()
            self._open()
        return result

    def execute(self, sql: Any, params: Any = None) -> Any:
        self._begun()
        return self._host.caller.execute(sql, params)

    @property
    def connection(self) -> Any:
        self._begun()
        return self._host.caller.link().connection

    def _begun(self) -> Runner:
        self._join()
        self._host.check()
        return super()._begun()

    @property
    def session(self) -> Any:
        return super().session if self._host.session is None else self._host.session

    def finish(self) -> None:
        if self._is_claiming:
            super().finish()
            return
        if self._is_open:
            self._host.check()
        self._join()
        self._check()
        assert self._link is not None
        self._link.confirm()
        # The ORM's callbacks run after the commit. An error in one must not pass for a handler that committed early.
        self.runner.session.store.begun = False
        self._host.commit()
        receipts.commit(self.runner.session)
        self.abort()

    def abort(self) -> None:
        if self._is_claiming:
            super().abort()
        elif not self._is_over:
            self._is_over = True
            try:
                if self._is_open:
                    with self._closing:
                        self._host.close(is_lost=self._is_lost)
            finally:
                self.runner.session.store.abandon()
                self.runner.release()

    def is_blameless(self, error: BaseException) -> bool:
        if self._is_lost:
            return True
        return self._link is not None and not self._host.was_closed and self._link.is_blameless(error)

    def sever(self) -> None:
        self._is_lost = True
        if self._link is not None and self._closing.acquire(blocking=False):
            try:
                self._link.sever()
            finally:
                self._closing.release()
        self.runner.session.store.abandon()


class Hosts:
    """Begins transactions on the sessions of a factory."""

    def __init__(self, host: Callable[[], Host]) -> None:
        self._host = host
        self._is_tried = False

    def try_out(self, engine: Engine) -> None:
        """A claim is made before its host is used, so one host is tried first: a wrong one is no message's fault."""
        trial = HostedTransaction(engine, self._host(), claims=False)
        try:
            trial.perform(Session.current)
        finally:
            trial.abort()
        self._is_tried = True

    def __call__(self, engine: Engine) -> OwnTransaction:
        if not self._is_tried:
            self.try_out(engine)
        return HostedTransaction(engine, self._host())
