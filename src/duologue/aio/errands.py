"""Runs a verb's statements on a thread, and its waits on the event loop, where they cost no thread."""

import asyncio
import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any, Self

from duologue.api.engine import Engine
from duologue.core.session import Session, Verb
from duologue.store.effects import Op, Pause, Wait
from duologue.store.waiting import Waiter

Sleep = Wait | Pause

QUICK_SECONDS = 0.25
CLEAN_UP_SECONDS = 1.0


class _Bell(threading.Event):
    """Any thread can ring it, and a task waits for it."""

    def __init__(self) -> None:
        super().__init__()
        self._loop, self._heard = asyncio.get_running_loop(), asyncio.Event()

    def set(self) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._heard.set)

    async def listen(self, seconds: float) -> None:
        alarm = self._loop.call_later(seconds, self._heard.set)
        try:
            await self._heard.wait()
        finally:
            alarm.cancel()
            self._heard.clear()


class Sleeper:
    """Answers one verb's `Wait` and `Pause`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._waiter: Waiter | None = None

    async def sleep(self, effect: Sleep) -> None:
        if isinstance(effect, Pause):
            await asyncio.sleep(effect.seconds)
        elif self._waiter is None or effect.queue_id != self._waiter.queue_id:
            self.__exit__()
            self._room, self._bell = self._engine.database.waiting_room, _Bell()
            self._waiter = self._room.enter(effect, self._bell)
        else:
            await self._bell.listen(self._room.seconds(self._waiter, effect))
            if self._waiter.speaks_for_others:
                await asyncio.to_thread(self._room.relay, self._waiter)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._waiter is not None:
            waiter, self._waiter = self._waiter, None
            self._room.leave(waiter)


async def see_through(work: asyncio.Future[Any], seconds: float | None) -> bool:
    """Wait for a clean-up, which goes on by itself if it is slow or the wait is cancelled. Say whether it is done."""
    work.add_done_callback(lambda done: done.cancelled() or done.exception())
    await asyncio.wait([work], timeout=seconds)
    return work.done()


class Errand[T](ABC):
    """One verb, run in stretches from one sleep to the next. A subclass says on which connection."""

    result: T

    def __init__(self, engine: Engine, verb: Verb[T], lock: threading.Lock | None = None) -> None:
        self._engine = engine
        self._verb = verb
        self._lock = lock or threading.Lock()
        self._op: Op[T] | None = None
        self.is_cancelled = False
        self.is_over = False
        self._woke_cancelled = False

    def stretch(self, session: Session) -> Op[Sleep | None]:
        """Go on until the verb ends or wants to sleep. Cancellation reaches it only there, with nothing half done."""
        if self._op is None:
            self._op, error = self._verb(session), None
        else:
            error = self._cancellation()
        op, answer, self.is_over = self._op, None, True
        while True:
            try:
                effect = op.send(answer) if error is None else op.throw(error)
            except StopIteration as stop:
                self.result = stop.value
                return None
            except asyncio.CancelledError:
                self._woke_cancelled = True
                return None
            if not isinstance(effect, Sleep):
                try:
                    answer, error = (yield effect), None
                except Exception as failure:
                    error = failure
            elif (error := self._cancellation()) is None:
                self.is_over = False
                return effect

    def _cancellation(self) -> BaseException | None:
        return asyncio.CancelledError() if self.is_cancelled else None

    @abstractmethod
    def step(self) -> Sleep | None:
        """On the thread: drive a `stretch`."""

    def undo(self) -> None:
        """On the thread: the verb may have run, and its caller will never learn the result."""
        return

    def interrupt(self) -> None:
        """On the loop: the task was cancelled while statements were running."""
        return

    def excuse(self) -> None:
        """They led only to a sleep, so nothing was lost."""
        return

    async def hurry(self) -> None:
        """They still are."""
        return

    def _step(self) -> Sleep | None:
        with self._lock:
            return None if self.is_cancelled else self.step()

    def _clean_up(self) -> None:
        with self._lock:
            if self._op is not None:
                if not self.is_over:
                    self.step()
                self.undo()

    async def run(self, submit: Callable[[Callable[[], Any]], Awaitable[Any]]) -> T:
        effect = None
        try:
            with Sleeper(self._engine) as sleeper:
                while (effect := await submit(self._step)) is not None:
                    await sleeper.sleep(effect)
                    effect = None
        except asyncio.CancelledError:
            self.is_cancelled = True
            if effect is None:
                self.interrupt()
            cleaning = asyncio.ensure_future(submit(self._clean_up))
            if not await see_through(cleaning, QUICK_SECONDS):
                await self.hurry()
                await see_through(cleaning, CLEAN_UP_SECONDS)
            elif self._woke_cancelled:
                self.excuse()
            raise
        return self.result
