"""Running statements through sqlite3."""

import contextlib
import sqlite3
import threading
import weakref
from collections.abc import Sequence
from typing import Any

from duologue.errors import Error, StoreError, TransactionError, Unavailable
from duologue.store.contract import Link, OwnLink, Status
from duologue.store.database import FREE_SPACE
from duologue.store.doubt import CutOff
from duologue.store.effects import Many, Row, Sql
from duologue.store.guard import Guarded
from duologue.store.sqlite import bulk
from duologue.store.sqlite.dialect import respell
from duologue.store.sqlite.locks import patience

# Each busy key rewrites its own page of an index at every commit. A long log copies that page back only once.
_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "wal_autocheckpoint = 8000",
    "journal_size_limit = 67108864",
    "cache_size = -8000",
)
_SEVER_SECONDS = 0.1


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_busy(error: BaseException) -> bool:
    return _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)


def is_disk_fault(error: BaseException) -> bool:
    return _code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class Sqlite3Link(Link):
    """Any sqlite3 connection. Its errors pass through, so a caller's own retry logic knows them."""

    connection: sqlite3.Connection

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._cursor = sqlite3.Cursor(connection)
        self._cursor.row_factory = None

    def fetch(self, sql: Sql) -> Sequence[Row]:
        connection = self.connection
        text_factory, connection.text_factory = connection.text_factory, str
        try:
            return self._cursor.execute(*respell(sql.text, sql.params)).fetchall()
        finally:
            connection.text_factory = text_factory

    def many(self, many: Many) -> None:
        if bulk.is_bulk(many):
            for text, params in bulk.inserts(many):
                self._cursor.execute(text, params)
        else:
            self._cursor.executemany(respell(many.text)[0], many.rows)

    def execute(self, sql: Any, params: Any) -> Any:
        return self.connection.execute(sql, () if params is None else params)

    def status(self) -> Status:
        return Status.OPEN if self.connection.in_transaction else Status.IDLE

    def _sever(self) -> None:
        """Wait for the other thread's statement, refuse writes from now on, and roll back.

        Closing would free memory that the other thread may be using.
        """
        # Not at once: while a cursor is half read, an interrupt stops every later statement, even ROLLBACK.
        impatience = threading.Timer(_SEVER_SECONDS, self._interrupt)
        impatience.start()
        if not self._roll_back_for_good():
            impatience.join()  # so that it cannot hit the second try as well
            self._roll_back_for_good()
        impatience.cancel()
        impatience.join()

    def _interrupt(self) -> None:
        with contextlib.suppress(sqlite3.Error):
            self.connection.interrupt()

    def _roll_back_for_good(self) -> bool:
        # On a busy connection most calls wait holding the GIL, so nothing could interrupt. This one lets go of it.
        with contextlib.suppress(sqlite3.Error):
            self.connection.blobopen("", "", 0, readonly=True)
        try:
            sqlite3.Cursor(self.connection).execute("PRAGMA query_only = ON")
            sqlite3.Connection.rollback(self.connection)
        except sqlite3.Error:
            return False
        return True


class _Cursor(sqlite3.Cursor):
    """After some errors SQLite rolls back by itself, and each later statement would commit without its message."""

    connection: _Connection

    def _check(self) -> None:
        if self.connection.is_severed:
            raise TransactionError("the node was stopped, and has rolled back the work on tx.connection")
        if self.connection.is_guarded and not self.connection.in_transaction:
            raise TransactionError("the transaction of tx.connection has ended, or an error has rolled it back")

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        self._check()
        return super().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Any:
        self._check()
        return super().executemany(sql, parameters)

    def executescript(self, script: str, /) -> Any:
        self.connection.refuse("executescript(), which commits first,")
        return super().executescript(script)


class _Connection(Guarded, sqlite3.Connection):
    """Remembers the application's cursors: one left half read would pin its snapshot under the next user."""

    cursors: weakref.WeakSet[sqlite3.Cursor]
    timeout: float
    has_busy_handler = is_severed = False

    def cursor(self, factory: Any = _Cursor) -> Any:
        if not (self.in_transaction or self.has_busy_handler):  # the application will take the write lock itself
            self.has_busy_handler = True
            sqlite3.Cursor(self).execute(f"PRAGMA busy_timeout = {int(self.timeout * 1000)}").close()
        cursor = super().cursor(factory)
        self.cursors.add(cursor)
        return cursor

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Any:
        return self.cursor().executemany(sql, parameters)

    def executescript(self, script: str, /) -> Any:
        return self.cursor().executescript(script)

    def __exit__(self, *error: Any) -> Any:
        self.refuse("leaving a `with` block of the connection")
        return super().__exit__(*error)


class SqliteLink(Sqlite3Link, OwnLink):
    """A connection of our own. It is in autocommit, and the store says BEGIN."""

    connection: _Connection

    def __init__(self, path: str, timeout: float) -> None:
        self._path = path
        self._timeout = timeout
        self.running = threading.Lock()
        """Held during each of our statements, so that a fork or a close can wait for it."""
        try:
            connection = sqlite3.connect(
                path,
                timeout=0,
                isolation_level=None,
                check_same_thread=False,
                factory=_Connection,
                cached_statements=256,
            )
        except sqlite3.Error as error:
            raise Unavailable(f"cannot open the SQLite database {path}; does its folder exist? ({error})") from error
        connection.cursors, connection.timeout = weakref.WeakSet(), timeout
        super().__init__(connection)
        for pragma in _PRAGMAS:
            self.fetch(Sql(f"PRAGMA {pragma}"))

    def fetch(self, sql: Sql) -> Sequence[Row]:
        waits = None
        while True:
            try:
                with self.running:
                    return Sqlite3Link.fetch(self, sql)
            except sqlite3.Error as error:
                if sql.text == "ROLLBACK" and not self.is_lost and self.status() is Status.IDLE:
                    return ()  # SQLite rolls back by itself after some errors, and this one would hide them
                if not is_busy(error):
                    raise self._translate(error) from error
            # In place of SQLite's busy handler, whose shortest sleep is longer than a commit.
            waits = waits or patience(self._timeout)
            next(waits)

    def many(self, many: Many) -> None:
        try:
            with self.running:
                super().many(many)
        except sqlite3.Error as error:
            raise self._translate(error) from error

    def _translate(self, error: sqlite3.Error) -> Error:
        if self.is_lost:
            return Unavailable(f"the connection to {self._path} was closed while in use")
        if is_disk_fault(error):
            # After an I/O error the commit may be in the log, where a recovery would find it.
            kind = CutOff if _code(error) == sqlite3.SQLITE_IOERR else Unavailable
            return kind(f"SQLite cannot use {self._path}: {error}; {FREE_SPACE}")
        return StoreError(f"SQLite refused a statement on {self._path}: {error}")

    def status(self) -> Status:
        try:
            return Status.OPEN if self.connection.in_transaction else Status.IDLE
        except sqlite3.ProgrammingError:  # the application closed it
            return Status.IDLE

    def reset(self) -> bool:
        if self.is_lost:
            return False
        connection = self.connection
        try:
            while connection.cursors:
                connection.cursors.pop().close()
            connection.row_factory, connection.text_factory, connection.is_guarded = None, str, True
            if connection.has_busy_handler:
                connection.has_busy_handler = False
                self.fetch(Sql("PRAGMA busy_timeout = 0"))
            return not connection.in_transaction and connection.isolation_level is None
        except sqlite3.ProgrammingError:  # the application closed it
            return False

    def is_alive(self) -> bool:
        return True

    def is_blameless(self, error: BaseException) -> bool:
        return self.is_lost or is_disk_fault(error)

    def sever(self) -> None:
        def unless_closing() -> None:
            with self.running:
                self._sever()

        self.is_lost = self.connection.is_severed = True
        # On a thread, because no interrupt ends a statement's wait for the write lock.
        severing = threading.Thread(target=unless_closing, name="duologue-sever", daemon=True)
        severing.start()
        severing.join(2 * _SEVER_SECONDS)

    def close(self) -> None:
        if self not in inherited:
            # It closes all the same, but then reports a statement that `sever` interrupted.
            with self.running, contextlib.suppress(sqlite3.InternalError):
                self.connection.close()


inherited: list[SqliteLink] = []
"""Connections that were inside a transaction at a fork. Closing one here would roll back under the parent's feet."""
