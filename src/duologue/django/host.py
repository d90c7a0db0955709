"""A handler's transaction as an `atomic()` block on its thread's Django connection."""

import contextlib
import threading
from collections.abc import Callable
from typing import Any

from django.db import Error as DatabaseError
from django.db import connections, transaction

from duologue.api.callers import BeforeStatement, DjangoCaller
from duologue.api.hosted import Host
from duologue.errors import TransactionError


class _Closer:
    """Django closes a thread's connections when its request ends, and a reader has none."""

    def __init__(self) -> None:
        self.connections = connections.all()

    def __del__(self) -> None:
        for connection in self.connections:
            with contextlib.suppress(DatabaseError):
                connection.close()


_thread = threading.local()


def tend_connections() -> None:
    """Before a reader's turn: replace the connections that have broken, and have all closed when the thread ends."""
    if not hasattr(_thread, "closer"):
        _thread.closer = _Closer() if threading.current_thread().daemon else None
    for connection in connections.all(initialized_only=True):
        if connection.errors_occurred and not connection.in_atomic_block:
            connection.close_if_unusable_or_obsolete()


class AtomicHost(Host):
    def __init__(self, connection: Any) -> None:
        self.caller = DjangoCaller(connection)
        self._connection = connection
        self._block = contextlib.ExitStack()

    def open(self, on_use: Callable[[], None]) -> None:
        connection = self._connection
        connection.ensure_connection()
        # On SQLite the first statement takes the write lock. IMMEDIATE would hold it while the handler thinks.
        mode, connection.transaction_mode = getattr(connection, "transaction_mode", None), None
        try:
            self._block.enter_context(transaction.atomic(using=connection.alias))
        finally:
            connection.transaction_mode = mode
        self._wrapper = BeforeStatement(on_use)
        self._block.enter_context(connection.execute_wrapper(self._wrapper))

    def watch(self, check: Callable[[], None]) -> None:
        self._wrapper.check = check

    @property
    def was_closed(self) -> bool:
        return bool(self._connection.closed_in_transaction)

    def check(self) -> None:
        if self.was_closed:
            raise TransactionError(
                "the handler closed Django's connection, which rolled its work back; leave out close() and "
                "close_old_connections(), since Duologue replaces broken connections itself"
            )

    def commit(self) -> None:
        if self._connection.needs_rollback:
            raise TransactionError(
                "Django has marked the handler's transaction for rollback, after an error that the handler caught; to "
                "carry on after one, put the statement in an atomic() block of its own"
            )
        self._block.close()

    def close(self, *, is_lost: bool) -> None:
        with contextlib.suppress(DatabaseError):
            self._block.__exit__(TransactionError, TransactionError("rolled back"), None)
        if is_lost:
            self._connection.close()
