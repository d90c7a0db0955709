"""The blocking broker beneath an asyncio one. Its node calls the async handlers."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial
from typing import Any, Self

import duologue.broker
from duologue.aio.bridge import Bridge
from duologue.aio.errands import see_through
from duologue.aio.threads import Threads
from duologue.api.engine import Engine
from duologue.api.transaction import OwnTransaction
from duologue.broker import GRACE_SECONDS
from duologue.core import arguments
from duologue.core.arguments import Duration
from duologue.errors import InvalidArgument

CANCELLED_SECONDS = 3.0


class Beneath(duologue.broker.Broker):
    """Run by itself, as by `duologue run`, it brings an event loop."""

    def __init__(self, database: str | os.PathLike[str], threads: Threads, **options: Any) -> None:
        super().__init__(database, **options)
        self.threads = threads
        self.bridges: dict[str, Bridge] = {}

    def _transactions(
        self, queue: str, session: Callable[[], Any] | None, *, atomic: bool
    ) -> Callable[[Engine], OwnTransaction]:
        bridge = self.bridges.get(queue.casefold())
        return (
            bridge.with_sessions(session)
            if bridge and session
            else super()._transactions(queue, session, atomic=atomic)
        )

    def run(
        self,
        *,
        until_idle: bool = False,
        queues: Iterable[str] | None = None,
        grace: Duration = GRACE_SECONDS,
        listen: str | None = None,
    ) -> None:
        asyncio.run(self.run_async(until_idle, queues, grace, listen))

    def running(
        self, *, queues: Iterable[str] | None = None, grace: Duration = GRACE_SECONDS, listen: str | None = None
    ) -> contextlib._GeneratorContextManager[Self]:
        names = None if queues is None else arguments.many(queues, "queues")
        if not all(bridge.loop and bridge.loop.is_running() for bridge in self._bridges_of(names)):
            raise InvalidArgument("async handlers need an event loop; use `async with broker.running()`")
        return super().running(queues=names, grace=grace, listen=listen)

    def _bridges_of(self, queues: Iterable[str] | None) -> list[Bridge]:
        names = None if queues is None else {name.casefold() for name in queues}
        return [bridge for name, bridge in self.bridges.items() if names is None or name in names]

    @contextlib.asynccontextmanager
    async def on_this_loop(self, queues: Iterable[str] | None = None) -> AsyncIterator[None]:
        """Have the handlers of these queues called on the running loop."""
        bridges = self._bridges_of(queues)
        for bridge in bridges:
            bridge.loop = asyncio.get_running_loop()
        try:
            yield
        finally:
            for bridge in bridges:
                bridge.cancel()
            if calls := [call for bridge in bridges for call in bridge.calls]:
                await asyncio.wait(calls, timeout=CANCELLED_SECONDS)

    async def run_async(
        self, until_idle: bool, queues: Iterable[str] | None, grace: Duration, listen: str | None
    ) -> None:
        names = None if queues is None else arguments.many(queues, "queues")
        seconds = arguments.seconds(grace, "grace")
        node = await self.threads.now(partial(self._node, names, until_idle=until_idle, listen=listen))
        async with self.on_this_loop(names):
            with node.signals.caught():
                running = self.threads.now(partial(node.serve, seconds))
                try:
                    await asyncio.shield(running)
                except asyncio.CancelledError:
                    node.signals.count += 1
                    await see_through(running, None)
                    raise
