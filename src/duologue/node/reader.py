"""One turn of a handler: take a batch, call the handler, commit, and account for a failure."""

import contextlib
import inspect
import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from duologue.api import tracing
from duologue.api.engine import Engine
from duologue.api.hosted import Hosts
from duologue.api.transaction import Autocommit, OwnTransaction
from duologue.core import closing, poison, receiving
from duologue.core.delivery import Refuse
from duologue.core.message import Message
from duologue.core.poison import Batch, Failure, Verdict
from duologue.core.session import Verb
from duologue.errors import Error, InvalidArgument, NotFound, QueueDisabled, TransactionError, Transient, Unavailable
from duologue.node.handlers import Handler, TakesRuns, failure_of
from duologue.node.reports import Reporter
from duologue.node.work import Work
from duologue.store.contract import Mode, Status
from duologue.store.records import Queued

RECORD_RETRY_SECONDS = 0.2
INTERRUPTED = Failure("the node was stopped before the handler returned", excused_for=0)
NOT_ALONE = Failure("it waits for another message that was being handled when a process died", excused_for=0.25)

_watches: dict[int, threading.Lock] = {}  # by process, since a forked child must not inherit a held one


class Reader(Work):
    def __init__(self, engine: Engine, handler: Handler, reporter: Reporter, stopping: threading.Event) -> None:
        super().__init__(handler.queue, handler.name, handler.concurrency)
        self._engine = engine
        self._handler = handler
        self._reporter = reporter
        self._stopping = stopping
        self._take = partial(poison.take, queue=handler.queue, size=handler.batch, retry=handler.retry)
        self._in_flight: dict[OwnTransaction, Batch] = {}
        self._loose: set[Autocommit] = set()
        self._cut: list[tuple[OwnTransaction, Batch]] = []

    @property
    def tasks(self) -> int:
        return len(self._in_flight)

    def check(self) -> None:
        self._handler.check()

    def try_out(self) -> None:
        """Raise if its `session=` can never commit with a message. Other trouble may pass, and a turn reports it."""
        try:
            if isinstance(self._handler.begin, Hosts):
                self._handler.begin.try_out(self._engine)
        except InvalidArgument, TransactionError:
            raise
        except Exception:
            return

    def call(self, tx: Any, message: Message) -> None:
        if tracing.is_on():
            with tracing.processing(self.queue, message):
                result = self._handler.function(tx, message)
        else:
            result = self._handler.function(tx, message)
        if result is not None and (inspect.isawaitable(result) or inspect.isgenerator(result)):
            raise InvalidArgument("the handler returned an awaitable or a generator, so its work has not run")

    def _call_each(self, tx: OwnTransaction, messages: Iterator[Message]) -> None:
        function = self._handler.function
        if isinstance(function, TakesRuns) and not tracing.is_on():  # a span is for one call
            function.run(tx, messages)
        else:
            for message in messages:
                self.call(tx, message)

    def turn(self, on_taken: Callable[[], None]) -> bool:
        tx = self._handler.begin(self._engine)
        try:
            batch = tx.perform(self._take)
            if batch.is_watched:
                self._handle_watched(tx, batch, on_taken)
            elif batch.messages:
                self._handle(tx, batch, on_taken)
            else:
                tx.finish()
        except QueueDisabled, NotFound:
            return False
        finally:
            tx.abort()
        if batch.verdict is not None:
            self._reporter.judged(batch.verdict)
        return bool(batch.messages) or batch.verdict is not None

    def _handle_watched(self, tx: OwnTransaction, batch: Batch, on_taken: Callable[[], None]) -> None:
        watch = _watches.setdefault(os.getpid(), threading.Lock())
        # Waiting here would leave the message in flight, to be blamed for the other one's death.
        if not watch.acquire(blocking=False):
            self._record(tx, batch, NOT_ALONE)
            return
        try:
            self._handle(tx, batch, on_taken)
        finally:
            watch.release()

    def _handle(self, tx: OwnTransaction, batch: Batch, on_taken: Callable[[], None]) -> None:
        self._in_flight[tx] = batch
        session, message = tx.runner.session, batch.messages[0]
        unread: list[Queued] = []

        def of_open_dialogs() -> Iterator[Message]:
            nonlocal message
            for message in batch.messages:
                if message.row.handle in session.ended:
                    unread.append(message.row)
                else:
                    yield message

        try:
            on_taken()
            if self._handler.atomic:
                self._call_each(tx, of_open_dialogs())
                if unread:
                    why = Refuse(None, closing.UNREAD)
                    tx.perform(partial(receiving.refuse, catalog=batch.catalog, rows=unread, why=why))
            else:
                self._call_detached(tx, batch)
            tx.finish()
        except BaseException as error:
            if self._in_flight.pop(tx, None) is not None:
                verdict = self._record(tx, batch, failure_of(error, tx.is_blameless))
                self._reporter.failed(message, error, len(batch.messages))
                self._reporter.judged(verdict)
        finally:
            self._in_flight.pop(tx, None)

    def _call_detached(self, tx: OwnTransaction, batch: Batch) -> None:
        tx.perform(partial(poison.detach, batch=batch))
        loose = Autocommit(self._engine, batch.messages[0].row)
        self._loose.add(loose)
        try:
            self.call(loose, batch.messages[0])
            loose.finish()
        except Exception as error:
            if (link := loose.runner.own) and link.is_blameless(error):
                raise Unavailable(f"the database failed under the handler: {error}") from error
            raise
        finally:
            self._loose.discard(loose)
            loose.abort()

    def _recording(self, tx: OwnTransaction, batch: Batch, failure: Failure) -> Verb[Verdict]:
        received = set(tx.runner.session.received)
        return partial(poison.record, batch=batch, failure=failure, retry=self._handler.retry, received=received)

    def _record(self, tx: OwnTransaction, batch: Batch, failure: Failure) -> Verdict:
        """Roll back and write down why, if possible without letting go of the groups in between."""
        runner, store = tx.runner, tx.runner.session.store
        try:
            status = runner.link.status()
            if store.begun and status is Status.IDLE:
                failure = replace(failure, may_have_committed=not failure.is_unlucky)
            elif store.mode is Mode.OWN:
                if status is Status.OPEN:
                    runner.drive(store.cling(batch.groups))
                runner.drive(store.step_back())
                return runner.run(self._recording(tx, batch, failure)(runner.session))
        except Error:
            pass  # the connection is no use, so another must do
        finally:
            tx.abort()
        return self._persist(self._recording(tx, batch, failure))

    def _persist(self, verb: Verb[Verdict]) -> Verdict:
        # It outlasts a restart of the database, or the next reader would take that for a death.
        while True:
            try:
                return self._engine.aside(verb)
            except Transient as error:
                self._reporter.stalled(error)
                if self._stopping.wait(RECORD_RETRY_SECONDS):
                    return Verdict()

    def interrupt(self) -> None:
        """Take the transactions away from handlers that are still running. Their messages lose no attempt."""
        with contextlib.suppress(KeyError):
            while True:
                self._cut.append(self._in_flight.popitem())
        for loose in self._loose.copy():
            loose.sever()
        for tx, _ in self._cut:
            tx.sever()

    def settle(self) -> None:
        for tx, batch in self._cut:
            self._persist(self._recording(tx, batch, INTERRUPTED))
