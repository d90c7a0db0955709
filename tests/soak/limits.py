"""Up to a limit, time and memory grow in step with the size. Past it, the refusal costs no more."""

import resource
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import duologue
from tests.limits.edges import LARGE, REFUSALS, SMALL
from tests.limits.local_edges import stranger
from tests.limits.measured import MEASURED
from tests.soak.stores import each_store

EDGES = SMALL | LARGE
MEMORY = 3 << 30
CPU_SECONDS = 120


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
            yield f"{name}: {found:,.1f}, for a limit of {limit:,.0f}"
            assert 0.95 * limit < found < 1.05 * limit + 15


def _attempt(url, name, size):
    _cap()
    start, refusal = time.process_time(), None
    with duologue.Broker(url) as broker:
        try:
            EDGES[name][1](broker, size)
        except REFUSALS as error:
            refusal = str(error)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    return refusal, time.process_time() - start, peak


def attempt(url, name, size):
    """The refusal, the seconds of CPU and the peak megabytes, in a process of its own."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(_attempt, url, name, size).result()


def soak(seconds, seed):
    yield from measure()
    for store, url, _ in each_store():
        with duologue.Broker(url) as broker:
            broker.create_service("a")
            broker.create_service("b")
        for name, (limit, _) in EDGES.items():
            quarter, full, past = (attempt(url, name, size) for size in (limit // 4, limit, limit + 1))
            costs = ", ".join(f"{cpu:.2f} s and {peak} MB" for _, cpu, peak in (quarter, full, past))
            yield f"{store}, {name}, at a quarter of {limit:,}, at it and past it: {costs}"
            assert (quarter[0], full[0], past[0] is None) == (None, None, False), (quarter, full, past)
            assert full[1] < 8 * quarter[1] + 0.5
            assert full[2] < 5 * quarter[2]
            assert past[1] < 2 * full[1] + 0.5
