"""A session's transaction: nesting, savepoints and doom, over the broker's own transactions."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from duologue.api.transaction import Block
from duologue.core.catalog import Catalog as BrokerCatalog
from duologue.core.session import Session as BrokerSession
from duologue.core.session import Verb
from duologue.errors import Busy, StoreError
from duologue.store.actors import gives_up
from duologue.store.contract import Status
from duologue.store.effects import Op, Row, Sql
from duologue.tsql.errors import SqlError, Unsupported, fatal
from duologue.tsql.events import TransactionChanged
from duologue.tsql.storage import catalog as catalogs
from duologue.tsql.storage.catalog import Catalog

if TYPE_CHECKING:
    from duologue.tsql.databases import Database
    from duologue.tsql.session import Session

CATALOG_SECONDS = 1.0
"""How long a running batch goes on with the procedures and tables that it has seen."""
LEAST_LOCK_SECONDS = 1.0
"""SQLite's writers all share one lock, so a shorter LOCK_TIMEOUT would fail for commits that are no real conflict."""


class Savepoint(NamedTuple):
    name: str
    undo: int
    host: str | None  # None if no database had been written yet


def _statement(text: str) -> Op[None]:
    yield Sql(text)


class Work:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.count: int = 0
        self.nested = 0
        """Above zero while a statement runs others, which must then not commit by themselves."""
        self.is_doomed: bool = False
        self.open: dict[Database, Block] = {}
        self.undo: list[Callable[[], object]] = []
        self.statement_undo: list[Callable[[], object]] = []
        self.at_end: list[Callable[[], object]] = []
        self.after_commit: list[Callable[[], object]] = []
        self.written: Database | None = None
        self._name: str | None = None
        self._savepoints: list[Savepoint] = []
        self._numbers = count()
        self._catalogs: dict[Database, Catalog] = {}
        self._catalogs_until = 0.0
        self._generation = 0

    # Reaching a database

    def tx(self, database: Database) -> Block:
        tx = self.open.get(database)
        if tx is None:
            if database.is_dropped:
                raise fatal(911, f"Database '{database.name}' does not exist. It has been dropped.")
            tx = self.open[database] = database.broker.transaction()
            if database.is_postgres and (timeout := self._session.options.lock_timeout) >= 0:
                tx.perform(lambda s: s.store.defer(_statement(f"SET LOCAL lock_timeout = {max(timeout, 1):d}")))
        return tx

    def run[T](self, database: Database, verb: Verb[T]) -> T:
        """SQLite's waits for a lock have an end, and T-SQL's by default do not. Such a refusal has written nothing."""
        if database.is_postgres:
            return self.tx(database).perform(verb)
        before = gives_up.set(self._gives_up)
        try:
            while True:
                try:
                    return self.tx(database).perform(verb)
                except Busy:
                    if self._session.options.lock_timeout >= 0 or self.blocks_writers:
                        raise
                    self._session.check_cancelled()
        finally:
            gives_up.reset(before)

    def _gives_up(self, waited: float) -> bool:
        timeout = self._session.options.lock_timeout
        return self._session.is_cancelled or (timeout >= 0 and waited > max(timeout / 1000, LEAST_LOCK_SECONDS))

    def may_write(self, database: Database) -> None:
        if self.is_doomed:
            raise SqlError(
                3930,
                "The current transaction cannot be committed and cannot support operations that write to the log file. "
                "Roll back the transaction.",
            )
        if self.written is not None and self.written is not database:
            raise Unsupported(
                f"Writing a second database ({database.name}, after {self.written.name}) in one transaction"
            )

    def writing(self, database: Database) -> Block:
        """The transaction for a verb that changes the database, and takes its own locks."""
        if self.written is not database or self.is_doomed:
            self.may_write(database)
            if self._session.options.implicit_transactions and not self.count:
                self.begin()
            self.written = database
        return self.tx(database)

    def write(self, database: Database) -> None:
        self.writing(database)
        self.begin_host(database)

    def begin_host(self, database: Database) -> None:
        if not self.tx(database).runner.session.store.begun:
            self.run(database, lambda session: session.store.begin())

    def fetch(self, database: Database, sql: Sql) -> Sequence[Row]:
        """A read takes no lock, as under READ COMMITTED with row versions, so it need not begin the transaction."""
        try:
            return self.tx(database).runner.link.fetch(sql)
        except StoreError as error:
            cause = error.__cause__
            state = getattr(cause, "sqlstate", None) or ""
            if not (isinstance(cause, sqlite3.IntegrityError) or state[:2] in ("22", "23", "54", "P0")):
                raise
            number = 2627 if state == "23505" or "UNIQUE" in str(cause) else 547
            raise SqlError(number, f"The database refused the statement: {cause}") from None

    def lost_race(self) -> SqlError:
        return SqlError(2627, "Cannot insert duplicate key: another transaction has just used it.", level=14)

    @property
    def blocks_writers(self) -> bool:
        return any(tx.runner.session.store.blocks_writers for tx in self.open.values())

    def rest(self) -> None:
        """Give back the connections that the transaction has no need of."""
        for tx in self.open.values():
            tx.runner.rest()

    # Catalogs

    def catalog(self, database: Database) -> Catalog:
        found = self._catalogs.get(database)
        if found is None:
            found = self.remember(database, self.run(database, lambda _: catalogs.load(database.known)))
        return found

    def remember(self, database: Database, catalog: Catalog) -> Catalog:
        self._catalogs[database] = database.known = catalog
        return catalog

    def refresh(self, database: Database) -> bool:
        """Look at the catalog again, and say whether it has changed."""
        return self._catalogs.pop(database, None) is not self.catalog(database)

    def forget_catalogs(self) -> None:
        self._catalogs.clear()
        self._catalogs_until = time.monotonic() + CATALOG_SECONDS

    def broker_catalog(self, database: Database) -> BrokerCatalog:
        return self.run(database, BrokerSession.current)[0]

    # Ending

    def begin(self, name: str | None = None) -> None:
        self.count += 1
        if self.count == 1:
            self._name = name
            self._session.emit(TransactionChanged("begin"))

    def commit(self) -> None:
        if not self.count:
            raise SqlError(3902, "The COMMIT TRANSACTION request has no corresponding BEGIN TRANSACTION.")
        if self.is_doomed:
            self.may_write(self._session.database)
        if self.count == 1:
            self.finish()
            self._session.emit(TransactionChanged("commit"))
        self.count -= 1

    def finish(self) -> None:
        """Commit what the databases hold."""
        for database, tx in self.open.items():
            if not (database.is_postgres or tx.runner.session.store.is_untouched):
                self.begin_host(database)
            tx.commit()
        self.open.clear()
        self.written = None
        self.undo.clear()
        self._end()
        while self.after_commit:
            self.after_commit.pop(0)()
        if time.monotonic() > self._catalogs_until:
            self.forget_catalogs()

    def _end(self) -> None:
        self._savepoints.clear()
        self._generation += 1
        while self.at_end:
            self.at_end.pop()()

    def rollback(self, name: str | None = None) -> None:
        if not self.count:
            raise SqlError(3903, "The ROLLBACK TRANSACTION request has no corresponding BEGIN TRANSACTION.")
        found = [n for n, savepoint in enumerate(self._savepoints) if savepoint.name == name]
        if found and self.is_doomed:
            raise SqlError(
                3931, "The current transaction cannot be committed and cannot be rolled back to a savepoint."
            )
        if found:
            del self._savepoints[found[-1] + 1 :]
            self._return_to(self._savepoints[-1])
        elif name is None or name == self._name:
            self.abandon()
        else:
            raise SqlError(6401, f"Cannot roll back {name}. No transaction or savepoint of that name was found.")

    def abandon(self, *, is_blameless: bool = False) -> None:
        """Roll back everything. Unless it is blameless, that counts toward disabling the queues received from."""
        self._release(is_blameless=is_blameless)
        self._unwind(self.undo, 0)
        self.after_commit.clear()
        self._end()
        self.is_doomed = False
        if self.count:
            self.count = 0
            self._session.emit(TransactionChanged("rollback"))

    def _release(self, *, is_blameless: bool) -> None:
        while self.open:
            _, tx = self.open.popitem()
            tx.abort() if is_blameless else tx.rollback()
        if self.written is not None:
            self.written = None
            self.forget_catalogs()

    def after_failure(self, *, is_broken: bool) -> bool:
        """Tidy up after a failed statement. Say whether a database has ended the transaction by itself."""
        links = [(tx.runner.own, tx.runner.session.store.begun) for tx in self.open.values()]
        is_broken = is_broken or any(link and begun and link.status() is not Status.OPEN for link, begun in links)
        if not (self.count or self.nested):
            self.abandon(is_blameless=is_broken)
        elif is_broken:
            self._release(is_blameless=True)
            self._generation += 1
            self.is_doomed = True
        return is_broken and self.is_doomed

    # Savepoints

    def _mark(self, name: str) -> Savepoint:
        if self.written is None:
            return Savepoint(name, len(self.undo), None)
        host = f"tsql_{next(self._numbers)}"
        self.begin_host(self.written)
        self.fetch(self.written, Sql(f"SAVEPOINT {host}"))
        return Savepoint(name, len(self.undo), host)

    def save(self, name: str) -> None:
        if not self.count:
            raise SqlError(628, "Cannot issue SAVE TRANSACTION when there is no active transaction.")
        if self.is_doomed:
            self.may_write(self._session.database)
        self._savepoints.append(self._mark(name))

    def _return_to(self, savepoint: Savepoint) -> None:
        self._unwind(self.undo, savepoint.undo)
        if savepoint.host is None:
            self._release(is_blameless=True)
        elif self.written is not None:
            self.fetch(self.written, Sql(f"ROLLBACK TO SAVEPOINT {savepoint.host}"))
            self.forget_catalogs()

    def _unwind(self, undo: list[Callable[[], object]], length: int) -> None:
        while len(undo) > length:
            undo.pop()()

    @contextmanager
    def atomic(self, *, needs_savepoint: bool) -> Iterator[None]:
        """Undo a statement that fails. Outside a transaction the whole rollback does that."""
        savepoint = self._mark("") if needs_savepoint and self.count else None
        generation, depth = self._generation, len(self._savepoints)
        undo, variables = len(self.undo), len(self.statement_undo)
        try:
            yield
        except BaseException as error:
            self._unwind(self.statement_undo, variables)
            self._unwind(self.undo, undo)
            if savepoint and generation == self._generation and not isinstance(error, StoreError):
                self._return_to(savepoint)
            raise
        finally:
            del self.statement_undo[variables:], self._savepoints[depth:]
        if savepoint and savepoint.host and self.written and generation == self._generation:
            self.fetch(self.written, Sql(f"RELEASE SAVEPOINT {savepoint.host}"))
