"""A process's access to one broker: its connections, its memory of the catalog, and first use."""

import contextlib
import threading
import time
import weakref
from typing import Any

from duologue.api.runner import Runner
from duologue.core import receipts
from duologue.core.session import Session, Shared, Verb
from duologue.errors import CommitUnknown, Error, Unavailable
from duologue.store import migrations, opening
from duologue.store.contract import Mode
from duologue.store.database import Database
from duologue.store.effects import Op, Row


class Engine:
    def __init__(self, url: object, timeout: float, keep_refused: float, keep_closed: float, dedupe_window: float):
        self.url = opening.check(url)
        self.shared = Shared(keep_refused, keep_closed, dedupe_window, time.monotonic)
        self.is_postgres = opening.is_postgres(self.url)
        self.is_ready = False
        self.is_installed = False
        """Whether a caller's SQLite connection has seen our tables, though none of ours has opened the file."""
        self.may_lose_tables = False
        """Whether they were installed in a caller's transaction, which may yet roll back."""
        self.place: Row | None = None
        """What tells this PostgreSQL database from all others."""
        self.admitted: weakref.WeakKeyDictionary[object, bool] = weakref.WeakKeyDictionary()
        """The callers' connections that lead there, each with whether it goes through a pooler."""
        self._timeout = timeout
        self._database: Database | None = None
        self._opening = threading.Lock()

    @property
    def database(self) -> Database:
        if self._database is None:
            with self._opening:
                self._database = self._database or opening.open_database(self.url, self._timeout)
        return self._database

    @property
    def is_open(self) -> bool:
        """Whether `database` is there without the slow import of a driver."""
        return self._database is not None

    @property
    def options(self) -> dict[str, Any]:
        """Those that its `Broker` was given."""
        kept = ("keep_refused", "keep_closed", "dedupe_window")
        return {"timeout": self._timeout} | {name: getattr(self.shared, name) for name in kept}

    def elsewhere(self, url: object) -> Engine:
        """An engine with these settings and declared queues, for another database."""
        other = Engine(url, **self.options)
        other.shared.declared = self.shared.declared
        return other

    def runner(self, mode: Mode, *, prepare: bool = True, queues: bool = False) -> Runner:
        """A new transaction on a connection of our own. With `queues`, what it runs aside waits for a connection."""
        if prepare and not self.is_ready:
            self.single(self._install, prepare=False)
            self.is_ready = True
        database = self.database
        return Runner(Session(database.store(mode), self.shared), database, self.single if queues else self.aside)

    def _install(self, session: Session) -> Op[None]:
        yield from self.configure(session)
        yield from migrations.install(session.store)

    def configure(self, session: Session) -> Op[None]:
        # The check comes first, so that a database from a newer version is left untouched.
        yield from migrations.pending(session.store)
        yield from self.database.configure()

    def single[T](self, verb: Verb[T], *, prepare: bool = True) -> T:
        """Run a verb in a transaction of its own."""
        runner = self.runner(Mode.SINGLE, prepare=prepare)
        with self.database.single_verbs:
            return runner.complete(verb(runner.session))

    def aside[T](self, verb: Verb[T]) -> T:
        """Like `single`, for a caller that may hold locks, and so must not queue for a connection.

        It is for Duologue's own work, which does no harm when it is run again.
        """
        runner = self.runner(Mode.SINGLE)
        try:
            return runner.complete(verb(runner.session))
        except CommitUnknown as error:
            raise Unavailable(str(error.__cause__)) from error

    def visit[T](self, verb: Verb[T]) -> T:
        """Like `aside`, for a process that works through its own connections, and should not be left one of ours."""
        runner = self.runner(Mode.SINGLE)
        try:
            return runner.run(verb(runner.session))
        finally:
            runner.discard()

    def count_receipts(self) -> None:
        """Write down what upkeep has not yet counted, if the database can take it."""
        if self.shared.uncounted and self.is_ready and not self.database.store(Mode.SINGLE).blocks_writers:
            with contextlib.suppress(Error):
                self.aside(receipts.flush)

    def close(self) -> None:
        self.count_receipts()
        if self._database is not None:
            self._database.close()
