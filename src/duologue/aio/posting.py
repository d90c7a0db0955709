"""Group commit: posts that tasks make while one commit is on its way share the next."""

import asyncio
from collections.abc import Callable
from itertools import groupby
from typing import Any
from uuid import UUID

from msgspec import Struct

from duologue.aio.threads import Threads
from duologue.api.engine import Engine
from duologue.core import posts
from duologue.core.arguments import BATCH_ROWS
from duologue.core.session import Session
from duologue.errors import Busy, CommitUnknown, Unavailable
from duologue.store.contract import Mode
from duologue.store.effects import Op


class Post(Struct):
    service: str
    body: object
    key: Any
    options: dict[str, Any]
    outcome: asyncio.Future[UUID]


def _post_all(session: Session, batch: list[Post]) -> Op[list[UUID]]:
    if len(batch) == 1:
        [post] = batch
        return [(yield from posts.post(session, post.service, post.body, key=post.key, **post.options))]
    # Equality alone would take a header of 1 for one of True.
    runs = [list(run) for _, run in groupby(batch, lambda post: (post.service, post.options, repr(post.options)))]
    if len(runs) > 1:
        yield from session.store.begin()
    ids: list[UUID] = []
    for run in runs:
        bodies, keys = zip(*[(post.body, post.key) for post in run], strict=True)
        ids += yield from posts.post_many(session, run[0].service, bodies, keys=keys, **run[0].options)
    return ids


def _commit(engine: Engine, batch: list[Post]) -> list[UUID | Exception]:
    try:
        runner = engine.runner(Mode.SINGLE)
        return [*runner.complete(_post_all(runner.session, batch))]
    except (Unavailable, Busy, CommitUnknown) as error:  # no post's own fault
        return [error] * len(batch)
    except Exception as error:
        half = len(batch) // 2
        return _commit(engine, batch[:half]) + _commit(engine, batch[half:]) if half else [error]


class Poster:
    """The posts of one event loop."""

    def __init__(self, engine: Callable[[], Engine], threads: Threads) -> None:
        self._engine = engine
        self._threads = threads
        self._waiting: list[Post] = []
        self._task: asyncio.Task[None] | None = None

    def post(self, service: str, body: object = b"", *, key: Any = None, **options: Any) -> asyncio.Future[UUID]:
        loop = asyncio.get_running_loop()
        post = Post(service, body, key, options, loop.create_future())
        self._waiting.append(post)
        if self._task is None:
            self._task = loop.create_task(self._flush(), name="duologue-posts")
        return post.outcome

    async def _flush(self) -> None:
        batch: list[Post] = []
        try:
            while self._waiting:
                batch, self._waiting = self._waiting[:BATCH_ROWS], self._waiting[BATCH_ROWS:]
                # Stable, so each service's posts keep their order.
                batch = sorted((post for post in batch if not post.outcome.done()), key=lambda post: post.service)
                if batch:
                    await self._flush_one(batch)
                    await asyncio.sleep(0)  # so that those who were waiting can add their next
        finally:
            for post in batch + self._waiting:
                post.outcome.cancel()
            self._waiting, self._task = [], None

    async def _flush_one(self, batch: list[Post]) -> None:
        engine = self._engine()
        for post, outcome in zip(batch, await self._threads.now(lambda: _commit(engine, batch)), strict=True):
            if post.outcome.done():
                continue
            if isinstance(outcome, Exception):
                post.outcome.set_exception(outcome)
            else:
                post.outcome.set_result(outcome)
