"""Opening a SQLite file."""

import contextlib
import os
import sqlite3
from pathlib import Path

from duologue.errors import Busy, StoreError, TransactionError
from duologue.store.contract import Mode, Store
from duologue.store.database import Database
from duologue.store.effects import Op, Sql
from duologue.store.sqlite import link as links
from duologue.store.sqlite.link import SqliteLink
from duologue.store.sqlite.locks import Owners, Turnstile
from duologue.store.sqlite.store import SqliteStore
from duologue.store.sqlite.watcher import Watcher
from duologue.store.wakeups import Wakeups

OLDEST_LIBRARY = (3, 35)


class SqliteDatabase(Database):
    def __init__(self, path: str, timeout: float) -> None:
        # Every name of the file must lead to the same locks.
        self.label = self.path = os.path.realpath(path)
        self.timeout = timeout
        self._is_forked_mid_write = False
        self._paused: contextlib.ExitStack = contextlib.ExitStack()
        super().__init__()

    def _start(self) -> None:
        folder = Path(f"{self.path}-duologue")
        self.turnstile = Turnstile(folder, self.timeout)
        self.owners = Owners(folder)
        super()._start()

    def store(self, mode: Mode, *, is_open: bool = False) -> Store:
        return SqliteStore(mode, self.turnstile, self.owners, self.wakeups, self.timeout, is_open=is_open)

    def configure(self) -> Op[None]:
        [(journal,)] = yield Sql("PRAGMA journal_mode = WAL")
        if journal != "wal":
            raise StoreError(f"{self.path} cannot use SQLite's WAL mode, which Duologue needs; put it on a local disk")

    def _connect(self) -> SqliteLink:
        if sqlite3.sqlite_version_info < OLDEST_LIBRARY:
            raise StoreError(f"Duologue needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}")
        if self._is_forked_mid_write:
            raise TransactionError(
                f"this process was forked inside a write transaction on {self.path}, so SQLite's locks do not work "
                "here; fork outside the transaction, or use the 'spawn' start method"
            )
        return SqliteLink(self.path, self.timeout)

    def _new_wakeups(self) -> Wakeups:
        return Watcher(self.connect, self.turnstile.gate)

    def close(self) -> None:
        super().close()
        self.turnstile.close()
        self.owners.close()

    def _open_links(self) -> list[SqliteLink]:
        return [link for link in list(self._links) if isinstance(link, SqliteLink)]

    def before_fork(self) -> None:
        """Bring our connections to rest, so that the child can close its copies.

        It must: SQLite counts a process's locks in memory, and would go on believing that the child holds them.
        """
        if not self.turnstile.is_mine:
            with contextlib.suppress(Busy):
                self.turnstile.enter()
                self._paused.callback(self.turnstile.leave)
        for link in self._open_links():
            self._paused.enter_context(link.running)

    def after_fork(self, *, in_child: bool) -> None:
        self._paused.close()
        if in_child:
            for link in self._open_links():
                with contextlib.suppress(sqlite3.ProgrammingError):  # closed already
                    if link.connection.in_transaction:
                        self._is_forked_mid_write = True
                        links.inherited.append(link)
                    link.close()
            self.turnstile.close(in_child=True)
            self.owners.close(in_child=True)
        super().after_fork(in_child=in_child)
