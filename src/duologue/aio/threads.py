"""The threads on which our own connections block, so that the event loop does not."""

import asyncio
import contextvars
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from duologue.store.actors import on_behalf_of
from duologue.store.database import MAX_SINGLE_VERBS

_UNBOUNDED = 1 << 16

reader: contextvars.ContextVar[tuple[object, int] | None] = contextvars.ContextVar("reader", default=None)
"""A handler's task, and the reader's thread whose transaction it works in."""


def current_actor() -> object:
    task, handler = asyncio.current_task(), reader.get()
    return handler[1] if handler and handler[0] is task else task


def in_context[T](function: Callable[[], T], actor: object = None) -> Callable[[], T]:
    """The function as the current task, or `actor`, would run it, on whichever thread it is called."""
    context = contextvars.copy_context()
    context.run(on_behalf_of.set, actor or current_actor())
    return partial(context.run, function)


class Threads:
    """They start on demand, and are used again."""

    def __init__(self) -> None:
        self._pools: dict[tuple[int, int], ThreadPoolExecutor] = {}

    def _submit[T](self, size: int, function: Callable[[], T]) -> asyncio.Future[T]:
        key = (os.getpid(), size)  # a forked child has none of its parent's threads
        if key not in self._pools:
            self._pools[key] = ThreadPoolExecutor(size, "duologue-aio")
        return asyncio.get_running_loop().run_in_executor(self._pools[key], function)

    def now[T](self, function: Callable[[], T], actor: object = None) -> asyncio.Future[T]:
        """Never queues, since the caller may hold a lock that the other threads wait for."""
        return self._submit(_UNBOUNDED, in_context(function, actor))

    def in_turn[T](self, function: Callable[[], T]) -> asyncio.Future[T]:
        """Bounds the connections that a crowd of tasks opens."""
        return self._submit(MAX_SINGLE_VERBS, in_context(function))

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].shutdown(wait=False)
