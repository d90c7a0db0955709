"""A ceiling on the process's memory, so that a greedy request is ended before Linux kills the whole server."""

import ctypes
import gc
import mmap
import os
import sys
from collections.abc import Iterable
from pathlib import Path
lazy import resource

from duologue.errors import InvalidArgument

GROWTH_BYTES = 8 << 20
LEAST_MARGIN_BYTES = 256 << 20


def budget(mebibytes: int | None) -> int | None:
    if sys.platform == "linux":
        return mebibytes << 20 if mebibytes else os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 2
    if mebibytes:
        raise InvalidArgument("--max-memory works only on Linux; leave it out")
    return None


def _resident_and_mapped() -> tuple[int, int]:
    _, resident, _, _, _, mapped, _ = map(int, Path("/proc/self/statm").read_bytes().split())
    return resident * mmap.PAGESIZE, mapped * mmap.PAGESIZE


def _page_faults(thread: int) -> int:
    return int(Path(f"/proc/self/task/{thread}/stat").read_bytes().rpartition(b")")[2].split()[7])


def cap(most: int) -> None:
    """Refuse allocations a margin above `most`, for growth that is too quick for `Gauge`.

    Linux limits what is mapped, which includes threads' stacks and freed heaps, so call it as those change.
    """
    resident, mapped = _resident_and_mapped()
    wanted = mapped + max(most + max(most // 4, LEAST_MARGIN_BYTES) - resident, 0)
    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (wanted if hard == resource.RLIM_INFINITY else min(wanted, hard), hard))


def give_back() -> None:
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class Gauge:
    """Finds the thread that makes the process grow past its budget, by who touches the most new pages."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._resident = 0
        self._faults: dict[int, int] = {}

    def greediest(self, threads: Iterable[int]) -> int | None:
        resident, _ = _resident_and_mapped()
        if resident <= self._most:
            self._faults.clear()
            return None
        self._resident = min(self._resident, resident) if self._faults else resident
        faults = {thread: _page_faults(thread) for thread in threads}
        grown = {thread: count - self._faults.setdefault(thread, count) for thread, count in faults.items()}
        if resident < self._resident + GROWTH_BYTES or not any(grown.values()):
            return None
        self._faults.clear()
        return max(grown, key=grown.__getitem__)
