"""Receiving on PostgreSQL: from a backlog, and while another transaction keeps dead rows from being vacuumed."""

import time
from functools import partial

import psycopg

from bench import OURS, Target, Workload
from bench.ours import Ours
from bench.peers.pgmq import GroupedPgmq, Pgmq
from bench.queues import from_backlog

GROUPED, POP = "pgmq's grouped read", "pgmq's unordered pop"
OLD_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"
OPEN_WRITE = "BEGIN; CREATE TABLE unfinished AS SELECT 1"


def under(statement, kind, trial):
    """Post and receive 100 at a time. Each round starts on a new database, since dead rows are what is measured."""
    for round in trial.rounds():
        batches = trial.size(2000 if round else 20)
        with kind(trial) as queue, psycopg.connect(queue.url, autocommit=True) as laggard:
            laggard.execute(statement)
            before, start = trial.ledger.received, time.perf_counter()
            for _ in range(batches):
                queue.post_many(100)
                queue.take(100)
            rate = (trial.ledger.received - before) / (time.perf_counter() - start)
        yield rate


def _backlog(each, peers):
    kinds = {OURS: Ours, GROUPED: GroupedPgmq, POP: Pgmq}
    contenders = {name: partial(from_backlog, kinds[name], 100_000, each) for name in (OURS, *peers)}
    targets = [Target(name, at_least=ratio) for name, ratio in peers.items()]
    return Workload(f"receive-{each}", f"Ordered receive, {each} per commit", "postgres", contenders, targets)


def _under(name, what, statement, ratio):
    contenders = {OURS: partial(under, statement, Ours), POP: partial(under, statement, Pgmq)}
    title = f"200,000 messages under {what}"
    return Workload(name, title, "postgres", contenders, [Target(POP, at_least=ratio)], rounds=3)


WORKLOADS = [
    _backlog(1, {GROUPED: 30}),
    _backlog(100, {GROUPED: 15, POP: 1}),
    _under("old-snapshot", "an old snapshot", OLD_SNAPSHOT, 3),
    _under("open-write", "an open write transaction", OPEN_WRITE, 1.5),
]
