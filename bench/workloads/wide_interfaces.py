"""Each feature of dialogs through each interface, beside the blocking API.

A feature sets up a broker, and returns one step: a coroutine function of the interface, which passes one message.
"""

import asyncio
import time
from contextlib import AsyncExitStack
from functools import partial

from bench import STORES, Target, Workload
from bench.interfaces import BLOCKING, interfaces
from bench.ours import QUEUE, received
from bench.workloads.wide_dialogs import CLIENT, ORDER_START, begin_dialogs, make_priorities, order, take_orders


def _passing(broker, trial, **options):
    handles = begin_dialogs(broker, 1)

    async def step(interface):
        await interface.send(handles, trial.ledger.body(), **options)
        trial.ledger.arrived(await interface.receive(QUEUE))

    return step


def dialog(broker, trial):
    return _passing(broker, trial)


def timer(broker, trial):
    """Each send puts off the dialog's timeout."""
    return _passing(broker, trial, timer=3600)


def retention(broker, trial):
    for name in (CLIENT, QUEUE):
        broker.alter_queue(name, retention=True)
    return _passing(broker, trial)


def xml(broker, trial):
    take_orders(broker)
    handles = begin_dialogs(broker, 1, contract="Orders")

    async def step(interface):
        await interface.send(handles, order(trial.ledger.body(), 10), "Order")
        trial.ledger.arrived(body.removeprefix(ORDER_START) for body in await interface.receive(QUEUE))

    return step


def priorities(broker, trial):
    contracts = make_priorities(broker, 10)

    async def step(interface):
        await interface.begin_and_send(CLIENT, QUEUE, contracts[trial.ledger.sent % 10], trial.ledger.body())
        trial.ledger.arrived(await interface.receive(QUEUE))

    return step


def multicast(broker, trial):
    """The blocking API takes the copies, since T-SQL would need a RECEIVE for each."""
    handles = begin_dialogs(broker, trial.size(1000))

    async def step(interface):
        await interface.send(handles, body := trial.ledger.body())
        if len({copy.handle for copy in received(broker) if copy.body == body}) == len(handles):
            trial.ledger.arrived([body])

    return step


def contender(feature, opener, trial):
    async def one_round():
        before, start = trial.ledger.sent, time.perf_counter()
        while time.perf_counter() < start + trial.seconds:
            await step(interface)
        return (trial.ledger.sent - before) / (time.perf_counter() - start)

    trial.ledger.keys = 1
    with trial.broker(CLIENT, QUEUE) as broker, asyncio.Runner() as loop:
        step, stack = feature(broker, trial), AsyncExitStack()
        try:
            interface = loop.run(stack.enter_async_context(opener(broker, trial)))
            for _ in trial.rounds():
                yield loop.run(one_round())
        finally:
            loop.run(stack.aclose())


def _workload(feature, title, store):
    contenders = {name: partial(contender, feature, opener) for name, opener in interfaces(store).items()}
    targets = [Target(BLOCKING, of=name, at_least=0.4) for name in contenders if name != BLOCKING]
    return Workload(f"through-{feature.__name__}", title, store, contenders, targets, "wide", rounds=3, seconds=0.2)


WORKLOADS = [
    _workload(feature, title, store)
    for store in STORES
    for feature, title in [
        (dialog, "Send and receive on a dialog"),
        (timer, "Send, set a timer and receive"),
        (retention, "Send and receive with retention"),
        (xml, "Send and receive XML under a schema"),
        (priorities, "Begin, send and receive under priorities"),
        (multicast, "Multicast to 1,000"),
    ]
]
