"""Keeps a crowd of waiting receivers as cheap as a few.

Receivers that want the same kind of thing from a queue stand in a line, and a wake-up goes only to the first. It takes
the message, or finds whose it is, and wakes the next as it leaves.
"""

import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from duologue.errors import Error
from duologue.store.effects import Row, Sql, Wait
from duologue.store.wakeups import Wakeups

POLL_SPACING_SECONDS = 0.01
"""However many wait, they poll about this often between them."""


class Waiter(NamedTuple):
    queue_id: int
    event: threading.Event
    line: _Line | None

    @property
    def speaks_for_others(self) -> bool:
        line = self.line
        return line is not None and bool(line.column) and line.first is self.event and len(line.wanted) > 1


class _Line:
    def __init__(self, column: str) -> None:
        self.column = column
        self.wanted: dict[threading.Event, str] = {}
        """Each waiter, in order, with the dialog or group that it waits for."""
        self.first: threading.Event | None = None

    def ring(self) -> None:
        if first := self.first:
            first.set()


class WaitingRoom:
    def __init__(self, wakeups: Wakeups, fetch: Callable[[Sql], Sequence[Row]]) -> None:
        self._wakeups = wakeups
        self._fetch = fetch
        self._lock = threading.Lock()
        self._lines: dict[tuple[int, str], _Line] = {}
        self._count = 0

    def enter(self, wait: Wait, event: threading.Event | None = None) -> Waiter:
        event = event or threading.Event()
        if not wait.patience:
            self._wakeups.watch(wait.queue_id, event.set)
            return Waiter(wait.queue_id, event, None)
        column = "handle" if wait.handle else "group_id" if wait.group else ""
        with self._lock:
            if (line := self._lines.get((wait.queue_id, column))) is None:
                line = self._lines[wait.queue_id, column] = _Line(column)
                line.first = event
                self._wakeups.watch(wait.queue_id, line.ring)
            line.wanted[event] = wait.handle or wait.group or ""
            self._count += 1
        return Waiter(wait.queue_id, event, line)

    def sleep(self, waiter: Waiter, wait: Wait) -> None:
        waiter.event.wait(self.seconds(waiter, wait))
        waiter.event.clear()
        self.relay(waiter)

    def seconds(self, waiter: Waiter, wait: Wait) -> float:
        crowd = len(self._lines) if waiter.line is None or waiter.line.first is waiter.event else self._count
        return max(wait.seconds, min(wait.patience, crowd * POLL_SPACING_SECONDS))

    def relay(self, waiter: Waiter) -> None:
        """After a sleep, wake those in line whose messages have come."""
        queue_id, event, line = waiter
        if line is not None and waiter.speaks_for_others:
            wanted = line.wanted.copy()
            with contextlib.suppress(Error):  # each waiter meets a lasting fault for itself
                found = {id for (id,) in self._fetch(_with_messages(queue_id, line.column, [*wanted.values()]))}
                for other in [other for other, id in wanted.items() if id in found and other is not event]:
                    other.set()

    def leave(self, waiter: Waiter) -> None:
        queue_id, event, line = waiter
        if line is None:
            self._wakeups.unwatch(queue_id, event.set)
            return
        with self._lock:
            del line.wanted[event]
            self._count -= 1
            if not line.wanted:
                del self._lines[queue_id, line.column]
                self._wakeups.unwatch(queue_id, line.ring)
            elif line.first is event:
                line.first = next(iter(line.wanted))
                line.ring()


def _with_messages(queue_id: int, column: str, ids: list[str]) -> Sql:
    # The + keeps a dialog's lookup off the indexes that would read the whole queue.
    queue = "m.queue_id + 0" if column == "handle" else "m.queue_id"
    return Sql(
        f"""SELECT w.value::text FROM unnest($1::uuid[]) w(value)
            WHERE (SELECT 1 FROM duologue.message m WHERE m.{column} = w.value AND {queue} = $2 LIMIT 1) IS NOT NULL""",
        (ids, queue_id),
    )
