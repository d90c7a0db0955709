"""Workers over many queues and many processes, and their memory."""

import time

from bench import COST, Target
from bench.growth import cost, growth
from bench.ledger import DIGITS
from bench.ours import QUEUE, Ours, drain, fill
from bench.processes import crew
from bench.queues import APP_ROW
from bench.tally import PATIENCE_SECONDS, Tally
from duologue import Broker
from tests.support.processes import python

PEAK = "MB"
# It loads nothing but Duologue and keeps nothing. VmHWM, unlike getrusage, does not inherit the parent's peak.
LEAN_WORKER = f"""
import re, sys, duologue

broker = duologue.Broker(sys.argv[1])
with open(sys.argv[2], "wb") as handled:
    broker.handler({QUEUE!r}, batch=int(sys.argv[3]))(lambda tx, message: handled.write(message.body[:{DIGITS}] + b" "))
    broker.run(until_idle=True)
print(re.search(r"VmHWM:\\s*(\\d+) kB", open("/proc/self/status").read())[1])
"""


def queues(size, trial):
    """One node with a handler for each queue. The same number of messages is spread over them."""
    names, tally = [f"queue{n}" for n in range(trial.size(size))], Tally(trial.ledger)
    trial.ledger.keys = len(names)
    with trial.broker(*names) as broker:
        for name in names:
            broker.handler(name)(lambda tx, message: tally.note(message.body))
        for _ in trial.rounds():
            each = max(2, trial.round_size(2000) // len(names))
            bodies = trial.ledger.bodies(tally.expect(each * len(names)))
            for key, name in enumerate(names):
                broker.post_many(name, bodies[key :: len(names)], key=key)
            with broker.running():
                tally.wait()
            yield {COST: 1e6 / tally.rate()}


def services(size, trial):
    """Each is made in a transaction of its own, and the last gets a post."""

    def create(names):
        for name in names:
            broker.create_service(name)

    for _ in trial.rounds():
        with trial.broker("first") as broker:
            names = [f"service{n}" for n in range(trial.round_size(size))]
            figures = cost(len(names), create, names)
            fill(broker, trial.ledger, 1, names[-1])
            drain(broker, trial.ledger, names[-1])
        yield figures


def _work(url):
    handled = []
    with Broker(url) as broker:

        @broker.handler(QUEUE)
        def handle(tx, message):
            tx.execute(APP_ROW)
            handled.append((time.monotonic(), message.body[:DIGITS]))

        broker.run(until_idle=True)
    return handled


def processes(size, trial):
    with Ours(trial) as queue, crew(size) as run:
        for _ in trial.rounds():
            queue.top_up(trial.round_size(3000, 30))
            handled = sorted(each for share in run(_work, [(queue.url,)] * size) for each in share)
            trial.ledger.arrived(body for _, body in handled)
            yield {COST: (handled[-1][0] - handled[0][0]) * 1e6 / (len(handled) - 1)}


def memory(size, trial, batch=100):
    handled = trial.folder / f"handled-{size}"
    with trial.broker(QUEUE) as broker:
        for _ in trial.rounds():
            fill(broker, trial.ledger, trial.round_size(size))
            with python(LEAN_WORKER, broker.engine.url, handled, batch) as worker:
                kilobytes = int(worker.finish(PATIENCE_SECONDS).split()[-1])
            trial.ledger.arrived(handled.read_bytes().split())
            yield {PEAK: kilobytes * 1024 / 1e6}


def memory_with_large_bodies(size, trial):
    trial.ledger.size = 1_000_000
    return memory(size, trial, batch=10)


WORKLOADS = [
    *growth("queues", "Handlers, by queues", queues, [1, 10, 100, 1000]),
    *growth("services", "Creating services, by number", services, [100, 1000]),
    *growth("processes", "Handlers, by processes", processes, [1, 4, 16]),
    *growth(
        "memory",
        "A worker's peak memory, by backlog",
        memory,
        [20_000, 200_000],
        PEAK,
        [Target(of="200,000", at_most=100, unit=PEAK)],
    ),
    *growth(
        "memory-large",
        "A worker's peak memory with 1 MB bodies and batch=10, by backlog",
        memory_with_large_bodies,
        [30, 300],
        PEAK,
        [Target(of="300", at_most=100, unit=PEAK)],
    ),
]
