"""Running statements through psycopg 3."""

import contextlib
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import psycopg
from psycopg.pq import ConnStatus, TransactionStatus
from psycopg.rows import tuple_row

from duologue import errors
from duologue.store.contract import Link, OwnLink, Status
from duologue.store.database import FREE_SPACE, STANDBY
from duologue.store.doubt import CutOff
from duologue.store.effects import Many, Row, Sql
from duologue.store.guard import Guarded
from duologue.store.postgres.states import DISK_FAULTS, is_goodbye, is_unlucky

_STATUS = {TransactionStatus.IDLE: Status.IDLE, TransactionStatus.INTRANS: Status.OPEN}
_ERRORS: dict[str | None, type[errors.Error]] = {
    "40001": errors.Deadlock,
    "40P01": errors.Deadlock,
    "55P03": errors.Busy,
    "25P02": errors.TransactionError,
}
_ON_STANDBY = ("25006", "55000")  # a write, or a function that needs a primary


def translate(error: psycopg.Error, *, is_connected: bool) -> errors.Error:
    detail = str(error).strip()
    if not is_connected:
        return errors.Unavailable(f"PostgreSQL is not available: {detail}")
    if error.sqlstate in DISK_FAULTS:
        return errors.Unavailable(f"PostgreSQL cannot use its files: {error.diag.message_primary}; {FREE_SPACE}")
    if "max_locks_per_transaction" in detail:
        return errors.LimitExceeded(
            "PostgreSQL has no locks left for more conversation groups; use fewer groups in one transaction, or raise "
            "max_locks_per_transaction"
        )
    return _ERRORS.get(error.sqlstate, errors.StoreError)(f"PostgreSQL refused a statement: {detail}")


@contextlib.contextmanager
def hanging_up(connection: Any) -> Iterator[None]:
    """Shut the socket down after the block, even if that fails. Closing would free memory under the other thread."""
    with socket.socket(fileno=socket.dup(connection.fileno())) as twin:
        try:
            yield
        finally:
            twin.shutdown(socket.SHUT_RDWR)


class PsycopgLink(Link):
    """Any psycopg connection. Its errors pass through, so a caller's own retry logic knows them."""

    connection: psycopg.Connection[Any]

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self._cursor = psycopg.RawCursor(connection, row_factory=tuple_row)

    def fetch(self, sql: Sql) -> Sequence[Row]:
        cursor = self._cursor
        # Without parameters psycopg uses the simple protocol, which scripts need.
        cursor.execute(sql.text.encode(), sql.params or None, prepare=sql.prepare, binary=bool(sql.params))
        result = cursor.pgresult
        return cursor.fetchall() if result is not None and result.nfields else ()

    def many(self, many: Many) -> None:
        if len(many.rows) == 1:
            self.fetch(Sql(many.text, many.rows[0], prepare=many.text.startswith("INSERT")))
        else:
            self._cursor.executemany(many.text.encode(), many.rows)

    def execute(self, sql: Any, params: Any) -> Any:
        return self.connection.execute(sql, params)

    def status(self) -> Status:
        return _STATUS.get(TransactionStatus(self.connection.pgconn.transaction_status), Status.FAILED)


class OwnConnection(Guarded, psycopg.Connection[Any]):
    pass


class PostgresLink(PsycopgLink, OwnLink):
    """A connection of our own. It is in autocommit, and the store says BEGIN."""

    connection: OwnConnection
    on_broken: Callable[[], None] | None = None
    is_standby = False
    """Such a connection is never reused: its server may be promoted, or its address may move to the primary."""

    def fetch(self, sql: Sql) -> Sequence[Row]:
        try:
            return super().fetch(sql)
        except psycopg.Error as error:
            raise self._translate(error) from error

    def many(self, many: Many) -> None:
        try:
            super().many(many)
        except psycopg.Error as error:
            raise self._translate(error) from error

    def _translate(self, error: psycopg.Error) -> errors.Error:
        if self.is_standby and error.sqlstate in _ON_STANDBY:
            return errors.Unavailable(STANDBY)
        if self.connection.closed or is_goodbye(error):
            return CutOff(str(translate(error, is_connected=False)))
        return translate(error, is_connected=True)

    def reset(self) -> bool:
        self.connection.row_factory, self.connection.is_guarded = tuple_row, True
        return not (self.is_lost or self.is_standby) and self.connection.autocommit and self.status() is Status.IDLE

    def is_alive(self) -> bool:
        pgconn = self.connection.pgconn
        try:
            # A server that has gone sent its reason and then hung up, which takes two reads to see.
            pgconn.consume_input()
            pgconn.consume_input()
        except psycopg.OperationalError:
            return False
        return pgconn.status == ConnStatus.OK

    def is_blameless(self, error: BaseException) -> bool:
        return is_unlucky(error) or self.connection.broken

    def sever(self) -> None:
        self.is_lost = True
        with contextlib.suppress(psycopg.Error, OSError), hanging_up(self.connection):
            if self.connection.pgconn.transaction_status == TransactionStatus.ACTIVE:
                self.connection.cancel_safe(timeout=2)

    def disown(self) -> None:
        """In a forked child, let go of the socket: kept open, it would keep a dead parent's locks."""
        if not self.connection.closed:
            with socket.socket() as unconnected:
                os.dup2(unconnected.fileno(), self.connection.fileno(), inheritable=False)

    def close(self) -> None:
        if self.on_broken and self.connection.broken:
            self.on_broken()
        self.connection.close()
