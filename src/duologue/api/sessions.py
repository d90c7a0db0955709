"""A SQLAlchemy session as the host of a handler's transaction."""

import contextlib
from collections.abc import Callable
from typing import Any

lazy from sqlalchemy import event
lazy from sqlalchemy.exc import DBAPIError

from duologue.api.callers import SessionCaller, SqlalchemyCaller, is_session, type_name
from duologue.api.engine import Engine
from duologue.api.hosted import Host, Hosts
from duologue.api.transaction import OwnTransaction
from duologue.errors import InvalidArgument, TransactionError


class SessionHost(Host):
    """A SQLAlchemy session that a factory has just made or, with `is_nested`, a savepoint in a test's."""

    def __init__(self, session: Any, *, is_nested: bool = False) -> None:
        self.session = self._session = session
        self.caller = SessionCaller(session)
        self._is_nested = is_nested
        self._connection: Any = None
        self._is_ending = False
        self._listeners = contextlib.ExitStack()

    def _listen(self, target: Any, name: str, listener: Callable[..., None]) -> None:
        event.listen(target, name, listener)
        self._listeners.callback(event.remove, target, name, listener)

    def open(self, on_use: Callable[[], None]) -> None:
        def after_begin(session: Any, transaction: Any, connection: Any) -> None:
            if self._connection is None:
                self._connection = connection
                self._connected(connection, on_use)

        self._transaction = self._session.begin_nested() if self._is_nested else self._session.begin()
        self._listen(self._session, "before_commit", self._refuse_commit)
        self._listen(self._session, "after_begin", after_begin)

    def watch(self, check: Callable[[], None]) -> None:
        self._listen(self._connection, "before_cursor_execute", lambda *_: check())

    def _connected(self, connection: Any, on_use: Callable[[], None]) -> None:
        self.caller = SqlalchemyCaller(connection)  # the session cannot be asked while it is connecting
        on_use()

    def _refuse_commit(self, session: Any) -> None:
        if not self._is_ending and session.get_nested_transaction() in (None, self._transaction):
            raise TransactionError("tx.session commits with the message when the handler returns; use session.flush()")

    def check(self) -> None:
        if not self._transaction.is_active:
            raise TransactionError("tx.session was rolled back or closed, which gave the handler's message back")

    def commit(self) -> None:
        self._is_ending = True
        self._transaction.commit()

    def close(self, *, is_lost: bool) -> None:
        self._listeners.close()
        if self._is_nested:
            if self._session.get_nested_transaction() is self._transaction:
                self._transaction.rollback()
            return
        if not is_lost:
            with contextlib.suppress(DBAPIError):
                self._session.close()
                return
        self._session.invalidate()


def with_sessions(factory: Callable[[], Any]) -> Callable[[Engine], OwnTransaction]:
    """How a handler with `session=` begins its transactions."""

    def host() -> Host:
        session = factory()
        if not is_session(session):
            raise InvalidArgument(f"session= must make a SQLAlchemy Session, and made a {type_name(session)}")
        return SessionHost(session)

    return Hosts(host)
