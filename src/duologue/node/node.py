"""A running node: an activator for each queue that it reads, the sweeper, and its other parts."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Sequence

from duologue.api.engine import Engine
from duologue.core import declared, receiving
from duologue.core.catalog import Catalog
from duologue.core.parking import Parked
from duologue.core.session import Session
from duologue.errors import StoreError, Unavailable
from duologue.node.activator import Activator
from duologue.node.handlers import Handler
from duologue.node.logs import log
from duologue.node.monitor import Monitor
from duologue.node.reader import Reader
from duologue.node.reports import Reporter
from duologue.node.signals import StopSignals
from duologue.node.starting import patiently
from duologue.node.sweeper import Sweeper
from duologue.node.work import Part, Work
from duologue.store.database import STANDBY
from duologue.store.effects import Op
from duologue.store.objects import Queue

PARTING_SECONDS = 3.0


def _settle(interrupted: Sequence[Activator]) -> None:
    for activator in interrupted:
        activator.work.settle()


class Node:
    def __init__(
        self,
        engine: Engine,
        handlers: Sequence[Handler],
        on_parked: Sequence[Callable[[Parked], object]],
        *,
        until_idle: bool = False,
        parts: Sequence[Part] = (),
        reader: Callable[[Engine, Handler, Reporter, threading.Event], Reader] = Reader,
    ) -> None:
        self._engine = engine
        self._until_idle = until_idle
        self._process_id = os.getpid()
        self._stopping = threading.Event()
        self.signals = StopSignals()
        self._is_drained = threading.Event()
        self._sweeper = Sweeper(engine, self._activators_for, self._note_idle if until_idle else None)
        self._on_quiet = self._sweeper.ring if until_idle else lambda: None
        self._parts = [*parts, Monitor(engine, lambda: self._reading)]
        self._handlers = [reader(engine, each, Reporter(each.queue, on_parked), self._stopping) for each in handlers]
        self._changing = threading.Lock()
        self._activators: dict[Work, Activator] = {}
        self._retired: list[Activator] = []
        self._reading: dict[int, Activator] = {}

    def _note_idle(self) -> None:
        if all(part.is_quiet for part in self._parts) and all(each.is_quiet for each in self._retired):
            self._is_drained.set()

    def _activators_for(self, catalog: Catalog) -> dict[int, Activator]:
        wanted: dict[int, Work] = {}
        for work in [*self._handlers, *(work for part in self._parts for work in part.see(catalog))]:
            if queue := catalog.find(Queue, work.queue):
                wanted.setdefault(queue.id, work)
            else:
                log.warning("queue %r has been dropped, so %s has nothing to read", work.queue, work.name)
        with self._changing:
            if self._stopping.is_set():
                return {}
            before = self._activators
            self._activators = {work: before.get(work) or Activator(work, self._on_quiet) for work in wanted.values()}
            # As in Service Broker, a reader that is running is left to finish.
            retired = self._retired + [before[work] for work in before.keys() - self._activators.keys()]
            for activator in retired:
                activator.stop()
            self._retired = [activator for activator in retired if activator.busy]
            self._reading = {queue_id: self._activators[work] for queue_id, work in wanted.items()}
            return self._reading

    def _declare(self, session: Session) -> Op[Catalog]:
        yield from declared.ensure(session, *(work.queue for work in self._handlers))
        catalog, _ = yield from session.current()
        for work in self._handlers:
            queue = receiving.need_queue(catalog, work.queue)
            if queue.is_paused or not queue.status:
                state = "paused" if queue.is_paused else "disabled"
                log.warning("queue %r is %s, and is not read until `duologue resume`", queue.name, state)
        return catalog

    def check(self) -> None:
        for work in self._handlers:
            work.check()

    def _patiently[T](self, step: Callable[[], T]) -> T:
        return patiently(step, is_stopped=lambda: self.signals.count) if self._engine.is_postgres else step()

    def start(self) -> None:
        self.check()
        catalog = self._patiently(lambda: self._engine.single(self._declare))
        if self._engine.database.is_standby and self._until_idle:
            raise Unavailable(STANDBY)
        for work in self._handlers:
            self._patiently(work.try_out)
        *others, monitor = self._parts
        with contextlib.ExitStack() as undo:
            for part in others:
                self._patiently(part.start)
                undo.callback(part.stop)
            self._patiently(lambda: self._sweeper.see(catalog))
            undo.pop_all()
        self._sweeper.start()
        monitor.start()

    def stop(self, grace: float) -> None:
        """Let handlers finish for up to `grace` seconds, then roll back those that have not."""
        if os.getpid() != self._process_id:
            return  # a forked child has none of the threads
        deadline = time.monotonic() + grace
        with self._changing:
            self._stopping.set()
        self._sweeper.stop()
        late = [*self._activators.values(), *self._retired]
        for activator in late:
            activator.stop()
            activator.work.wind_down()
        # In short steps, so that a second signal can cut the wait.
        while late := [each for each in late if not each.join(min(deadline, time.monotonic() + 0.05))]:
            if time.monotonic() >= deadline or self.signals.count > 1:
                break
        for work in (activator.work for activator in late):
            log.warning("queue %r: handlers were still running at shutdown, and were rolled back", work.queue)
            work.interrupt()
        for part in self._parts:
            part.stop()
        deadline = time.monotonic() + PARTING_SECONDS
        # On a thread, because a database that does not answer must not hold up the exit.
        settling = threading.Thread(target=_settle, args=[late], daemon=True)
        settling.start()
        settling.join(PARTING_SECONDS)
        for part in self._parts:
            part.join(deadline)
        self._sweeper.join(deadline)

    def run(self, grace: float) -> None:
        """Serve until the work has drained, if that was asked for, or until SIGTERM or SIGINT."""
        with self.signals.caught():
            self.serve(grace)

    def serve(self, grace: float) -> None:
        """`run`, on any thread, for a caller that counts the `signals` itself."""
        self.start()
        try:
            while not (self.signals.count or self._is_drained.wait(0.1)):
                pass
        finally:
            self.stop(grace)
        for work in self._handlers if self._is_drained.is_set() else ():
            if (activator := self._activators.get(work)) and (failure := activator.failure):
                raise StoreError(f"queue {work.queue!r} could not be drained: {failure}")
