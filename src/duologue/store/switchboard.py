"""Tells each caller of `request` when its own reply has come.

All replies arrive on one queue. One thread looks there for all of a process's callers, so that a reply wakes one.
"""

import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING
from uuid import UUID

from duologue.errors import Error
from duologue.store.effects import Row, Sql
from duologue.store.fixed import REPLIES_ID
from duologue.store.ids import Id

if TYPE_CHECKING:
    from duologue.store.wakeups import Wakeups

POLL_SECONDS = 0.25


class Switchboard:
    def __init__(self, wakeups: Wakeups, fetch: Callable[[Sql], Sequence[Row]]) -> None:
        self._wakeups = wakeups
        self._fetch = fetch
        self._lock = threading.Lock()
        self._callers: dict[Id, Callable[[], None]] = {}
        self._bell = threading.Event()
        self._is_running = False

    def watch(self, line: int, callback: Callable[[], None]) -> None:
        """`line` is a dialog's `reply_line`."""
        with self._lock:
            self._callers[str(UUID(int=-line))] = callback
            self._bell.set()
            if not self._is_running:
                threading.Thread(target=self._run, name="duologue-switchboard", daemon=True).start()
                self._is_running = True

    def unwatch(self, line: int) -> None:
        with self._lock:
            self._callers.pop(str(UUID(int=-line)), None)

    def _run(self) -> None:
        self._wakeups.watch(REPLIES_ID, self._bell.set)
        while True:
            has_rung = self._bell.wait(POLL_SECONDS)
            with self._lock:
                self._bell.clear()
                callers = self._callers.copy()
                if not (callers or has_rung):
                    self._wakeups.unwatch(REPLIES_ID, self._bell.set)
                    self._is_running = False
                    return
            with contextlib.suppress(Error):  # each caller meets a lasting fault for itself, at its deadline
                for (handle,) in self._fetch(_answered(list(callers))) if callers else ():
                    callers[handle]()


def _answered(handles: list[Id]) -> Sql:
    return Sql(
        """SELECT h.value::text FROM unnest($1::uuid[]) h(value)
           WHERE (SELECT 1 FROM duologue.message m WHERE m.handle = h.value LIMIT 1) IS NOT NULL""",
        (handles,),
    )
