"""Running handlers in the test's own thread, with the node's own reader."""

import copy
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
lazy import asyncio

from duologue.api import callers
from duologue.api.callers import Caller
from duologue.api.engine import Engine
from duologue.api.hosted import Host, HostedTransaction
from duologue.api.joined import Joined
from duologue.api.sessions import SessionHost
from duologue.broker import Broker
from duologue.core import upkeep
from duologue.core.message import Message
from duologue.core.poison import RetryLater
from duologue.errors import LimitExceeded
from duologue.node.handlers import Handler
from duologue.node.reader import Reader
from duologue.node.reports import Reporter
from duologue.store.contract import Status
from duologue.store.effects import Sql
from duologue.testing.kinds import need_asyncio, need_blocking
lazy from duologue import aio
lazy from duologue.aio.bridge import AsyncSessionHost, Bridge, BridgedCaller
lazy from duologue.django.host import AtomicHost

LIMIT = 10_000


def drain(broker: Broker, *, using: Any = None, raise_errors: bool = True, limit: int = LIMIT) -> int:
    """Run the handlers until nothing is due, and return how many messages they were given.

    With `using`, the test's connection or session, they run inside its transaction, each in a savepoint. Django's
    broker does that by itself. A handler's error is recorded as in production, and then raised.
    """
    need_blocking(broker, "drain")
    using = getattr(broker, "connection", None) if using is None else using
    caller = None if using is None else callers.caller(using)
    return _drain(broker, caller, partial(_host, caller), raise_errors, limit)


async def drain_async(broker: aio.Broker, *, using: Any = None, raise_errors: bool = True, limit: int = LIMIT) -> int:
    """`drain`, for an asyncio broker. The handlers run on the test's event loop."""
    need_asyncio(broker, "drain")
    bridge = Bridge(lambda: broker.engine, broker.threads)
    bridge.loop = asyncio.get_running_loop()
    caller = None if using is None else BridgedCaller(bridge, using)

    def host() -> Host:
        return AsyncSessionHost(bridge, using, is_nested=True) if callers.is_async_session(using) else _host(caller)

    async with broker.on_this_loop():
        return await broker.threads.now(partial(_drain, broker.blocking, caller, host, raise_errors, limit))


def _host(caller: Caller | None) -> Host:
    assert caller is not None
    if isinstance(caller, callers.DjangoCaller):
        return AtomicHost(caller.given)
    return SessionHost(caller.given, is_nested=True) if callers.is_session(caller.given) else _Savepoint(caller)


class _Savepoint(Host):
    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self._is_open = False

    def open(self, on_use: Callable[[], None]) -> None:
        self.caller.link().fetch(Sql("SAVEPOINT duologue_drain"))
        self._is_open = True

    def commit(self) -> None:
        self._is_open = False
        self.caller.link().fetch(Sql("RELEASE duologue_drain"))

    def close(self, *, is_lost: bool) -> None:
        if self._is_open:
            self.caller.link().fetch(Sql("ROLLBACK TO duologue_drain"))
            self.commit()


class _Witness(Reporter):
    """Keeps a handler's error for the test, in place of logging it."""

    error: BaseException | None = None

    def failed(self, message: Message, error: BaseException, size: int) -> None:
        self.error = None if isinstance(error, RetryLater) else error

    def stalled(self, error: BaseException) -> None:
        raise error


def _inside(engine: Engine, caller: Caller, host: Callable[[], Host], handlers: list[Handler]) -> Engine:
    """Have the handlers, and all that would run apart from them, use the test's transaction: only it sees its rows."""
    joined = Joined(engine, caller)
    joined.perform(lambda session: session.store.begin())
    joined.perform(upkeep.read_agenda)
    inside = copy.copy(engine)
    inside.aside = joined.perform  # type: ignore[method-assign]

    def begin(engine: Engine) -> HostedTransaction:
        return HostedTransaction(engine, host(), claims=False)

    handlers[:] = [replace(handler, atomic=True, begin=begin) for handler in handlers]
    return inside


def _drain(broker: Broker, caller: Caller | None, host: Callable[[], Host], raise_errors: bool, limit: int) -> int:
    engine, handlers = broker.engine, [replace(handler, batch=1) for handler in broker.handlers.values()]
    if caller is not None and not ((link := caller.link()).is_autocommit() and link.status() is Status.IDLE):
        engine = _inside(engine, caller, host, handlers)
    readers = []
    for handler in handlers:
        handler.check()
        witness = _Witness(handler.queue, broker.parked_hooks)
        readers.append((Reader(engine, handler, witness, threading.Event()), witness))
    given: list[None] = []
    while True:
        worked = [engine.aside(chore) for chore in upkeep.due(engine.aside(upkeep.read_agenda))]
        for reader, witness in readers:
            worked.append(reader.turn(lambda: given.append(None)))
            if raise_errors and witness.error is not None:
                raise witness.error
        if not any(worked):
            return len(given)
        if len(given) > limit:
            raise LimitExceeded(f"the handlers were given over {limit:,} messages; do they feed each other? See limit=")
