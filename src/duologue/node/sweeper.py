"""The thread that does upkeep, and polls for what wake-ups miss."""

import threading
import time
from collections.abc import Callable, Mapping
from logging import ERROR, INFO, WARNING

from duologue.api.engine import Engine
from duologue.core import upkeep
from duologue.core.catalog import Catalog
from duologue.core.session import Session
from duologue.errors import Busy, Deadlock, Unavailable
from duologue.node.activator import Activator
from duologue.node.logs import Throttle
from duologue.store import holds, messages
from duologue.store.database import STANDBY
from duologue.store.effects import Op
from duologue.store.fixed import UPKEEP

POLL_SECONDS = 0.5
REST_SECONDS = 0.005
# What draining waits for: a retry that is due this soon, and for this long a group that someone else holds.
RETRY_HORIZON_SECONDS = 10.5
RIVAL_SECONDS = 1.0


class Sweeper:
    def __init__(
        self,
        engine: Engine,
        activators_for: Callable[[Catalog], Mapping[int, Activator]],
        on_idle: Callable[[], None] | None,
    ) -> None:
        """`activators_for` is told of each version of the catalog. `on_idle` is called when all work has drained."""
        self._engine = engine
        self._activators_for = activators_for
        self._on_idle = on_idle
        self._activators: Mapping[int, Activator] = {}
        self._ready: list[int] = []
        self._version: int | None = None
        self._progress = (0, time.monotonic())
        self._bell = threading.Event()
        self._stopping = threading.Event()
        self._throttle = Throttle()
        self._thread = threading.Thread(target=self._run, name="duologue-sweeper", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def ring(self) -> None:
        self._bell.set()

    def stop(self) -> None:
        self._stopping.set()
        self._bell.set()

    def join(self, deadline: float) -> None:
        self._thread.join(max(0, deadline - time.monotonic()))

    def _run(self) -> None:
        wakeups = self._engine.database.wakeups
        wakeups.watch(UPKEEP, self.ring)
        is_down = False
        while not self._stopping.is_set():
            self._bell.clear()
            seconds = POLL_SECONDS
            try:
                seconds = self._sweep()
            except Unavailable as error:
                if not is_down:
                    self._throttle.log(WARNING, "the node has lost its database, and keeps trying: %s", error)
                is_down = True
            except Exception as error:
                self._throttle.log(ERROR, "upkeep failed, and will be tried again", error=error)
            else:
                if is_down:
                    self._throttle.log(INFO, "the node has its database again")
                is_down = False
            if seconds:
                # A short rest merges a burst of wake-ups into one pass.
                self._stopping.wait(min(seconds, REST_SECONDS))
                self._bell.wait(max(0, seconds - REST_SECONDS))
        wakeups.unwatch(UPKEEP, self.ring)
        self._watch({})

    def see(self, catalog: Catalog) -> None:
        self._watch(self._activators_for(catalog))
        self._version = catalog.version

    def _watch(self, activators: Mapping[int, Activator]) -> None:
        wakeups, before = self._engine.database.wakeups, self._activators
        for queue_id, activator in before.items() - activators.items():
            wakeups.unwatch(queue_id, activator.wake)
        for queue_id, activator in activators.items() - before.items():
            wakeups.watch(queue_id, activator.wake)
        self._activators = dict(activators)

    def _sweep(self) -> float:
        """One pass. Returns the seconds until the next."""
        engine = self._engine
        turns = self._turns_if_quiet()
        agenda = engine.aside(upkeep.read_agenda)
        if engine.database.is_standby:
            raise Unavailable(STANDBY)
        if agenda.version != self._version:
            self.see(engine.aside(Session.current)[0])
        has_worked = False
        for chore in upkeep.due(agenda) + upkeep.routine(engine.shared, agenda, self._ready):
            try:
                has_worked |= engine.aside(chore)
            except Busy, Deadlock:
                continue  # a slow transaction is in the way, and the next pass tries again
            except Unavailable:
                raise
            except Exception as error:  # the other chores, and the readers, must not wait for this one
                self._throttle.log(ERROR, "upkeep failed, and will be tried again", error=error)
        retry_in, ready = engine.aside(self._look)
        self._ready = ready
        if self._on_idle is not None and self._is_drained(turns, has_worked, retry_in, is_empty=not ready):
            self._on_idle()
        for queue_id in ready:
            self._activators[queue_id].wake()
        if has_worked:
            return 0
        is_active = engine.shared.receipts or (self._on_idle is not None)
        return min(upkeep.seconds_to_next(agenda), upkeep.PASS_SECONDS if is_active else POLL_SECONDS)

    def _look(self, session: Session) -> Op[tuple[float | None, list[int]]]:
        queue_ids = list(self._activators)
        retry_in = (yield from holds.next_due(queue_ids)) if self._on_idle else None
        return retry_in, [queue_id for (queue_id,) in (yield messages.ready_queues(queue_ids))]

    def _turns_if_quiet(self) -> int | None:
        activators = self._activators.values()
        return sum(each.turns for each in activators) if all(each.is_quiet for each in activators) else None

    def _is_drained(self, turns: int | None, has_worked: bool, retry_in: float | None, *, is_empty: bool) -> bool:
        """Whether nothing happened during the pass, and nothing is about to."""
        now = time.monotonic()
        if turns is None or turns != self._turns_if_quiet():
            return False
        if has_worked or turns != self._progress[0] or (retry_in is not None and retry_in < RETRY_HORIZON_SECONDS):
            self._progress = (turns, now)
            if retry_in is None:
                self.ring()
            return False
        return is_empty or now - self._progress[1] > RIVAL_SECONDS
