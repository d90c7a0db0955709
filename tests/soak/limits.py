"""Up to a limit, time and memory grow in step with the size. Past it, the refusal costs no more."""

import resource
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context
from typing import NamedTuple

import duologue
from tests.limits.edges import LARGE, REFUSALS, SMALL, STORELESS
from tests.limits.local_edges import stranger
from tests.limits.measured import MEASURED
from tests.soak.stores import each_store

EDGES = SMALL | LARGE | STORELESS
MEMORY = 3 << 30
CPU_SECONDS = 120


class Outcome(NamedTuple):
    refusal: str | None
    seconds: float
    megabytes: int


def _cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    threading.stack_size(1 << 20)  # the cap counts each stack in full


def _measure(name):
    _cap()
    with stranger() as broker:
        broker.create_service("a")
        return MEASURED[name][1](broker)


def measure():
    """All at once, since they mostly wait."""
    with ProcessPoolExecutor(len(MEASURED), get_context("fork")) as pool:
        for (name, (limit, _)), found in zip(MEASURED.items(), pool.map(_measure, MEASURED), strict=True):
            faults = {"too little": found < 0.95 * limit, "too much": found > 1.05 * limit + 20}
            yield f"{name}: {found:,.1f}, for a limit of {limit:,.0f}", faults


def _attempt(url, name, size):
    _cap()
    start, refusal = time.process_time(), None
    with duologue.Broker(url) as broker:
        try:
            EDGES[name][1](broker, size)
        except REFUSALS as error:
            refusal = str(error)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    return Outcome(refusal, time.process_time() - start, peak)


def attempt(url, name, size):
    """The refusal, the seconds of CPU and the peak megabytes, in a process of its own."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(_attempt, url, name, size).result()


def _try(store, url):
    with duologue.Broker(url) as broker:
        broker.create_service("a")
        broker.create_service("b")
    for name, (limit, _) in EDGES.items():
        if name not in STORELESS or store == "SQLite":
            quarter, full, past = tries = [attempt(url, name, size) for size in (limit // 4, limit, limit + 1)]
            costs = ", ".join(f"{each.seconds:.2f} s and {each.megabytes} MB" for each in tries)
            faults = {
                f"refused within the limit: {quarter.refusal or full.refusal}": quarter.refusal or full.refusal,
                "not refused past the limit": past.refusal is None,
                "time outgrows size": full.seconds > 8 * quarter.seconds + 0.5,
                "memory outgrows size": full.megabytes > 5 * quarter.megabytes,
                "the refusal is slow": past.seconds > 2 * full.seconds + 0.5,
            }
            yield f"{store}, {name}, at a quarter of {limit:,}, at it and past it: {costs}", faults


def soak(seconds, seed):
    """It fails only at the end, so that one run shows every fault."""
    failures = []
    trials = (trial for store, url, _ in each_store() for trial in _try(store, url))
    for line, faults in chain(measure(), trials):
        found = [f"{line}: FAILED, {fault}" for fault, is_found in faults.items() if is_found]
        yield from found or [line]
        failures += found
    assert not failures, "\n".join(failures)
