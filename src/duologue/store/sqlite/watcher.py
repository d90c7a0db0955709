"""Wake-ups on SQLite: `PRAGMA data_version` changes when another connection commits, and reading it holds nothing."""

import time
from collections.abc import Callable

from duologue.store import messages, upkeep
from duologue.store.contract import OwnLink
from duologue.store.effects import Sql
from duologue.store.fixed import UPKEEP
from duologue.store.sqlite.locks import Latch
from duologue.store.wakeups import Wakeups

# The longer nothing has changed, the less often we look.
FAST_POLL_SECONDS = 0.002
SLOW_POLL_SECONDS = 0.04
CROWDED_POLL_SECONDS = 0.25
QUEUE_SECONDS = 0.00003  # about ten times what a look at one queue takes

_VERSION = Sql("PRAGMA data_version")


class Watcher(Wakeups):
    def __init__(self, connect: Callable[[], OwnLink], gate: Latch) -> None:
        super().__init__()
        self._connect = connect
        self._gate = gate
        self._is_nudged = False

    def nudge(self) -> None:
        self._is_nudged = True

    def _listen(self) -> None:
        link = self._connect()
        try:
            seen = agenda = None
            changed_at = time.monotonic()
            while watched := self._watched():
                version = link.fetch(_VERSION)
                if version != seen or self._is_nudged:
                    seen, changed_at, self._is_nudged = version, time.monotonic(), False
                    self.call([queue_id for (queue_id,) in link.fetch(messages.ready_queues(watched))])
                    if UPKEEP in watched:
                        [(catalog, _, *due)] = link.fetch(upkeep.AGENDA)
                        if agenda != (catalog, due):
                            agenda = (catalog, due)
                            self.call([UPKEEP])
                pace = FAST_POLL_SECONDS + len(watched) * QUEUE_SECONDS + (time.monotonic() - changed_at) / 50
                # While this process queues for the write lock, a woken reader could only join the queue.
                time.sleep(max(min(pace, SLOW_POLL_SECONDS), min(self._gate.waited, CROWDED_POLL_SECONDS)))
        finally:
            link.close()
