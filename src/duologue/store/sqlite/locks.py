"""File locks beside the database: who is next to write, and which readers are alive.

They live in a folder of their own. Opening and closing the database's files would drop SQLite's locks on POSIX.
"""

import contextlib
import errno
import operator
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import lock_descriptor, unlock_descriptor

from duologue.errors import Busy, StoreError, TransactionError, Unavailable
from duologue.store.actors import actor, gives_up

_STALE_FILE_SECONDS = 60
_GLANCE_SECONDS = 0.05


def is_over(waited: float, timeout: float) -> bool:
    return waited >= timeout or ((asked := gives_up.get()) is not None and asked(waited))


def patience(timeout: float, ends: Callable[[float, float], bool] = is_over) -> Iterator[None]:
    """Yields after each of a series of short sleeps, and raises `Busy` when they add up to `timeout`."""
    start = time.monotonic()
    while not ends(waited := time.monotonic() - start, timeout):
        # After a long wait the sleeps grow again, or a crowd of waiters would leave the holder no processor.
        time.sleep(min(0.00005 + waited / 16, 0.003 + waited / 50, 0.1))
        yield
    raise busy(min(timeout, round(waited, 1)))


def busy(timeout: float) -> Busy:
    return Busy(
        f"SQLite's write lock did not come free in {timeout:g} s; another transaction holds it. A handler holds it "
        "from its first statement on, so do slow work before that. Inside a transaction of your own, send with "
        "broker.using(connection)"
    )


def open_in_folder(path: Path) -> int:
    try:
        with contextlib.suppress(FileExistsError):
            path.parent.mkdir()
            # Whoever may write the database beside us must be able to lock here too.
            path.parent.chmod(path.parent.parent.stat().st_mode)
        return os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)
    except OSError as error:
        kind = Unavailable if error.errno in (errno.ENOSPC, errno.EDQUOT) else StoreError
        raise kind(f"cannot create the lock file {path}: {error.strerror}") from error


class Latch:
    """A lock between processes, which the one writer of each takes."""

    def __init__(self, path: Path, timeout: float, ends: Callable[[float, float], bool] = is_over) -> None:
        self._path = path
        self._ends = ends
        self._timeout = timeout
        self._descriptor: int | None = None
        self.waited = 0.0
        """How long the wait that is going on has lasted."""

    def shut(self) -> None:
        if self._descriptor is None:
            self._descriptor = open_in_folder(self._path)
        if not lock_descriptor(self._descriptor, blocking=False):
            self._await(self._descriptor)

    def _await(self, descriptor: int) -> None:
        start = time.monotonic()
        try:
            for _ in patience(self._timeout, self._ends):
                if lock_descriptor(descriptor, blocking=False):
                    return
                self.waited = time.monotonic() - start
        finally:
            self.waited = 0.0

    def open(self) -> None:
        if self._descriptor is not None:
            unlock_descriptor(self._descriptor)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


class Turnstile:
    """Makes writers take turns.

    SQLite's own busy handler sleeps ever longer, so a writer that has just committed always wins again. Here the next
    writer holds a gate while it waits for the lock, and the one that has just finished must queue at the gate.
    """

    def __init__(self, folder: Path, timeout: float) -> None:
        self.gate = Latch(folder / "gate", timeout)
        """After `enter`, it makes us the next writer among processes."""
        self.checkpoint = Latch(folder / "checkpoint", timeout, operator.ge)  # a commit is past giving up
        """Held over a commit, whose checkpoint comes after SQLite has let the next writer in."""
        self._timeout = timeout
        self._thread_gate = threading.Lock()
        self._side_gate = threading.Lock()
        self._writing = threading.Lock()
        self._writer: object = None

    def enter(self, *, gives_way: bool = False) -> None:
        """Become this process's one writer. Those who give way queue apart, so that work in hand finishes first."""
        if self.is_mine:
            raise TransactionError(
                "this thread or task already holds SQLite's write lock in another transaction, and would wait for "
                "itself; use that transaction's own verbs (tx.post, not broker.post)"
            )
        if not gives_way:
            self._pass()
            return
        self._take(self._side_gate)
        try:
            self._pass()
        finally:
            self._side_gate.release()

    def _pass(self) -> None:
        self._take(self._thread_gate)
        try:
            self._take(self._writing)
            self._writer = actor()
        finally:
            self._thread_gate.release()

    def _take(self, lock: threading.Lock) -> None:
        if lock.acquire(blocking=False):
            return
        # Waking up loses our place in the line, so only a caller that can give up does it.
        start, spell = time.monotonic(), min(self._timeout, _GLANCE_SECONDS) if gives_up.get() else self._timeout
        while not lock.acquire(timeout=spell):
            if is_over(waited := time.monotonic() - start, self._timeout):
                raise busy(min(self._timeout, round(waited, 1)))

    def leave(self) -> None:
        self._writer = None
        self._writing.release()

    @property
    def is_mine(self) -> bool:
        return self._writer == actor()

    def close(self, *, in_child: bool = False) -> None:
        if in_child or self._writing.acquire(blocking=False):
            self.gate.close()
            self.checkpoint.close()
            if not in_child:
                self._writing.release()


class Owners:
    """Names under which transactions claim groups. A name is alive while its file is locked, however long that is."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._descriptors: dict[str, int] = {}
        self._spare: list[str] = []
        self.flowing: set[int] = set()
        """The queues whose last claim found messages, so that the next is worth the write lock without a look."""

    def borrow(self) -> str:
        with contextlib.suppress(IndexError):
            return self._spare.pop()
        owner = f"{os.getpid()}-{os.urandom(8).hex()}"
        descriptor = open_in_folder(self.folder / owner)
        lock_descriptor(descriptor)
        self._descriptors[owner] = descriptor
        return owner

    def give_back(self, owner: str) -> None:
        """Keep a name that has no claims left for the next transaction."""
        self._spare.append(owner)

    def retire(self, owner: str) -> None:
        """Free a name's claims at once, without needing the write lock."""
        descriptor = self._descriptors.pop(owner, None)
        if descriptor is not None:
            os.close(descriptor)
            self._remove(owner)

    def is_alive(self, owner: str) -> bool:
        if owner in self._descriptors:
            return True
        try:
            descriptor = os.open(self.folder / owner, os.O_RDONLY)
        except FileNotFoundError:
            return False
        try:
            return not lock_descriptor(descriptor, blocking=False)
        finally:
            os.close(descriptor)

    def remove_dead(self) -> None:
        for path in self.folder.glob("*-*"):
            with contextlib.suppress(FileNotFoundError):
                # A young file may not have been locked yet.
                if time.time() - path.stat().st_mtime > _STALE_FILE_SECONDS and not self.is_alive(path.name):
                    self._remove(path.name)

    def _remove(self, owner: str) -> None:
        with contextlib.suppress(OSError):  # Windows refuses while someone is probing it
            (self.folder / owner).unlink()

    def close(self, *, in_child: bool = False) -> None:
        while self._spare and not in_child:
            self.retire(self.borrow())
        while self._descriptors and in_child:
            os.close(self._descriptors.popitem()[1])
