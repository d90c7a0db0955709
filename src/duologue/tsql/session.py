"""One client's conversation with the T-SQL interpreter."""

import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Self
from uuid import UUID

from duologue.errors import Error
from duologue.tsql import failures, principals, routines
from duologue.tsql.databases import Database
from duologue.tsql.errors import Cancelled, Ends, SqlError
from duologue.tsql.events import Column, DatabaseChanged, Done, Event, Failed, Result, Sink
from duologue.tsql.frame import Frame, Row
from duologue.tsql.options import Options
from duologue.tsql.permissions import Access, Identity, authorize
from duologue.tsql.routines import Parameter
from duologue.tsql.statements import execute
from duologue.tsql.statements.prepared import Prepared
from duologue.tsql.storage.encoding import spell_variant
from duologue.tsql.storage.objects import QueueSettings, UserMessage
from duologue.tsql.storage.rows import MemoryRows
from duologue.tsql.syntax.tree import Name
from duologue.tsql.transactions import Work
from duologue.tsql.values.collation import fold
from duologue.tsql.values.types import NTEXT, VARIANT
lazy from duologue.tsql.access.rights import Standing
lazy from duologue.tsql.server import Server

KILL_SECONDS = 0.01


class Outcome(NamedTuple):
    status: int | None = None  # a procedure's return value
    outputs: Sequence[Parameter] = ()  # the output parameters, in order, with their new values
    is_cancelled: bool = False


class Session:
    """Use it from one thread at a time; only `cancel` may be called from another.

    No method raises for an error in the T-SQL. Each error goes to `sink` as a `Failed` event, as results do.
    """

    def __init__(self, server: Server, database: Database, sink: Sink, login: str | None, id: int) -> None:
        self.server = server
        self.sink = sink
        self.id = id
        self.started_at = time.time()
        self.application = "duologue"
        self.host = socket.gethostname()
        self.standings: dict[tuple[Identity, Database], Standing] = {}
        self.dialog_services: dict[tuple[Database, UUID], int] = {}
        self.is_cancelled = self.is_running = False
        self.on_receive: Callable[[int, bool], None] | None = None
        self.task: tuple[Database, QueueSettings] | None = None
        """The queue whose activation started the session."""
        self.waiting_on: tuple[Database, int] | None = None
        """The queue in whose WAITFOR the session sleeps."""
        self.is_ending = False
        """Set when its node is stopping: a wait for a message then ends the procedure."""
        self.last_request = self.started_at, ""
        self._is_killed = False
        self._turn = threading.RLock()
        """Held by whichever thread is using the session."""
        self._bell = threading.Event()
        self._first = self.database = database
        self.original_login = login
        self.login_id: int | None = None
        self._start()

    def _start(self) -> None:
        self.work: Work = Work(self)
        self.options = Options()
        self.identity = Identity(self.original_login)
        self.impersonated: list[Identity] = []
        self.default_schema = "dbo"
        self.rowcount = self.error = self.fetch_status = self.cursor_rows = self.line = 0
        self.depth = self.tries = 0
        self.caught: list[SqlError] = []
        self.triggers: list[tuple[Database, int]] = []
        self.last_identity: Any = None
        self.seeds: tuple[int, int] | None = None
        self.documents: dict[int, tuple[str, dict[str, str]]] = {}
        """What sp_xml_preparedocument has been given: by handle, the xml and its namespaces."""
        self.identity_insert: tuple[int, str] | None = None
        self.context_info: bytes | None = None
        self.values: dict[str, Any] = {}
        self.cursors: dict[str, Any] = {}
        self.temporaries: list[dict[str, MemoryRows]] = [{}]
        self.prepared = Prepared()
        self.locks: dict[Any, Any] = {}
        self.senders: set[Database] = set()
        self._captured: list[Result] | None = None

    # For clients

    def run(self, text: str, parameters: Sequence[Parameter] = ()) -> Outcome:
        """Run one batch, which holds no GO. Parameters are variables that it may use."""
        self.last_request = time.time(), text
        return self._request(lambda frame: Outcome(None, routines.run_text(frame, text, parameters)))

    def call(self, procedure: str, parameters: Sequence[Parameter] = ()) -> Outcome:
        """Execute a procedure, `sp_executesql` included. Parameters without a name go by position."""
        self.last_request = time.time(), procedure
        return self._request(lambda frame: Outcome(*execute.call_for_client(frame, procedure, parameters)))

    def use(self, database: str) -> None:
        self._request(lambda frame: self.switch(frame, database))

    def begin(self, name: str | None = None) -> None:
        self._request(lambda frame: self.work.begin(name))

    def commit(self) -> None:
        self._request(lambda frame: self.work.commit())

    def rollback(self, name: str | None = None) -> None:
        """Roll back the transaction, or to the savepoint of this name."""
        self._request(lambda frame: self.work.rollback(name))

    def save(self, name: str) -> None:
        self._request(lambda frame: self.work.save(name))

    def cancel(self) -> None:
        """End the request that is running. An open transaction stays open, unless it was waiting for a lock."""
        self.is_cancelled = True
        self._bell.set()
        for database, tx in list(self.work.open.items()):
            tx.runner.wake() if self.waiting_on else database.interrupt(tx)

    def kill(self, killer: Session) -> None:
        """From the killer's thread, roll back and refuse every later request."""
        if self.task is not None:
            return self.cancel()  # its reader then closes it
        self._is_killed = True
        while not self._turn.acquire(timeout=KILL_SECONDS):
            self.cancel()
            killer.check_cancelled()
        try:
            self.is_cancelled = True
            return self.close()
        finally:
            self._turn.release()

    def forget_cancel(self) -> None:
        """A `cancel` that came too late for its request would otherwise end the next one."""
        self.is_cancelled = False
        self._bell.clear()

    def reset(self, *, keep_transaction: bool = False) -> None:
        """Become a new session of the same login, as a pooled connection does."""
        kept = self.work if keep_transaction else None
        self._release(keep_transaction=keep_transaction)
        self._start()
        self.work = kept or self.work
        self.database = self._first

    def close(self) -> None:
        """Roll back, and free every group and lock."""
        self._release()
        self.server.sessions.discard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _release(self, *, keep_transaction: bool = False) -> None:
        with self._turn:
            if not keep_transaction:
                self.work.abandon(is_blameless=self.is_cancelled)
            while self.locks:
                self.locks.popitem()[1].release()
        self.server.drop_temporaries(self)

    def _request(self, serve: Callable[[Frame], Outcome | None]) -> Outcome:
        with self._turn:
            outcome = Outcome() if self._is_killed else self._serve(serve)
            if self._is_killed:
                message = "Cannot continue the execution because the session is in the kill state."
                self.emit(Failed(SqlError(596, message, level=21)))
                return Outcome()
            return outcome

    def _serve(self, serve: Callable[[Frame], Outcome | None]) -> Outcome:
        work, frame = self.work, Frame(self)
        work.forget_catalogs()
        outcome, self.is_running = None, True
        try:
            try:
                outcome = serve(frame)
                if not work.count and (work.open or work.undo):
                    work.finish()
            except (Error, RecursionError) as error:
                failures.handle(frame, error, 1)
        except SqlError as error:
            self.emit(Failed(error))
            if error.ends is Ends.TRANSACTION:
                work.abandon(is_blameless=error.number == 1205)
        except Cancelled:
            outcome = Outcome(is_cancelled=True)
            if self.options.xact_abort or work.is_doomed:
                work.abandon(is_blameless=True)
        except BaseException:
            with suppress(Error):
                work.abandon(is_blameless=True)
            raise
        finally:
            self.is_running = False
            self.forget_cancel()
        if work.is_doomed:
            work.abandon()
            message = "Uncommittable transaction is detected at the end of the batch. The transaction is rolled back."
            self.emit(Failed(SqlError(3998, message, line=1)))
        work.rest()
        return outcome or Outcome()

    # For statements

    def emit(self, event: Event) -> None:
        self.sink(event)

    def show(self, columns: Sequence[Column], rows: Sequence[Row]) -> None:
        if self._captured is None:
            if places := [n for n, column in enumerate(columns) if column.type == VARIANT]:  # clients get it as text
                columns = [column._replace(type=NTEXT) if n in places else column for n, column in enumerate(columns)]
                rows = [[spell_variant(v) if v and n in places else v for n, v in enumerate(row)] for row in rows]
            self.sink(Result(columns, rows))
        else:
            self._captured.append(Result(columns, rows))

    def done(self, verb: str, count: int) -> None:
        self.rowcount = count
        if not self.work.nested:
            self.sink(Done(verb, None if self.options.nocount else count, self.depth > 0))

    @contextmanager
    def capturing(self) -> Iterator[list[Result]]:
        """Keep the result sets of INSERT ... EXECUTE."""
        if self._captured is not None:
            raise SqlError(8164, "An INSERT EXEC statement cannot be nested.")
        self._captured = []
        self.work.nested += 1
        try:
            yield self._captured
        finally:
            self.work.nested -= 1
            self._captured = None

    def switch(self, frame: Frame, name: str) -> None:
        database = self.server.need(name)
        authorize(frame, [Access("USE", database, Name(database.name))])
        old, self.database = self.database, database
        principals.adopt_schema(self)
        if not self.depth:
            self.emit(DatabaseChanged(old.name, database.name))

    def temporary(self, name: str) -> MemoryRows | None:
        if name.startswith("##"):
            return self.server.temporaries.get(fold(name))
        return next((tables[fold(name)] for tables in reversed(self.temporaries) if fold(name) in tables), None)

    def user_message(self, number: int) -> UserMessage | None:
        return self.work.catalog(self.server.master).find(UserMessage, str(number))

    @property
    def innermost_trigger(self) -> tuple[Database, int] | None:
        return self.triggers[-1] if self.triggers else None

    def check_cancelled(self) -> None:
        if self.is_cancelled:
            raise Cancelled("the batch was cancelled")

    def sleep(self, seconds: float) -> None:
        self.work.rest()
        self._bell.wait(seconds)
        self.work.forget_catalogs()  # a script waits in order to see what others have done
        self.check_cancelled()

    def catch_up(self) -> None:
        """Before looking at a queue or a view, let what this session has sent reach the instance's other databases."""
        if self.senders and self.work.written is None and self.on_receive is None:
            senders, self.senders = self.senders, set()
            self.server.deliver(senders)

    @property
    def is_idle(self) -> bool:
        """Whether it waits for a message, with nothing to lose."""
        return self.waiting_on is not None and self.work.written is None
