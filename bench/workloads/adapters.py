"""A post in the application's transaction, beside a bare INSERT through the same driver."""

import asyncio
import time
from contextlib import AsyncExitStack
from functools import partial

from bench import OURS, Target, Workload
from bench.adapters import ADAPTERS
from bench.ours import QUEUE, queued
from tests.support.sql import run_sql

BARE = "a bare INSERT"
TABLES = {
    "postgres": "CREATE TABLE bare (id bigserial PRIMARY KEY, key text, body bytea)",
    "sqlite": "CREATE TABLE bare (id INTEGER PRIMARY KEY, key TEXT, body BLOB)",
}


def contender(opener, is_async, trial, *, is_bare):
    from duologue import aio

    ledger, broker = trial.ledger, aio.Broker(trial.database())
    url = broker.engine.url
    broker.blocking.create_service(QUEUE)
    run_sql(url, TABLES[trial.store])

    def post(row):
        return (broker if is_async else broker.blocking).using(given).post(QUEUE, row[1], key=row[0])

    async def one_round(write):
        before, start = ledger.sent, time.perf_counter()
        while time.perf_counter() < start + trial.seconds:
            body = ledger.body()
            if is_async:
                async with transaction():
                    await write((ledger.key(body), body))
            else:
                with transaction():
                    write((ledger.key(body), body))
        return (ledger.sent - before) / (time.perf_counter() - start)

    with asyncio.Runner() as loop:
        stack = AsyncExitStack()
        given, transaction, insert = loop.run(opener(url, stack))
        for _ in trial.rounds():
            yield loop.run(one_round(insert if is_bare else post))
        loop.run(stack.aclose())
        loop.run(broker.close())
    ledger.arrived([body for (body,) in run_sql(url, "SELECT body FROM bare ORDER BY id")] if is_bare else queued(url))


def _workload(store, name, opener, is_async):
    run = partial(contender, opener, is_async)
    contenders = {OURS: partial(run, is_bare=False), BARE: partial(run, is_bare=True)}
    title = f"Post in the application's transaction, through {name}"
    return Workload(f"using-{name}", title, store, contenders, [Target(BARE, at_least=0.8)], rounds=7, seconds=0.2)


WORKLOADS = [_workload(store, *adapter) for store, adapters in ADAPTERS.items() for adapter in adapters]
