"""`duologue.aio.Broker`."""

import asyncio
import contextlib
import inspect
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from functools import partial, wraps
from typing import Any, Concatenate, Self
from uuid import UUID

import duologue.broker
from duologue.aio.beneath import Beneath
from duologue.aio.bridge import Bridge, BridgedHandler
from duologue.aio.callers import AsyncCaller
from duologue.aio.errands import Errand, Sleep, see_through
from duologue.aio.joined import Joined
from duologue.aio.posting import Poster
from duologue.aio.threads import Threads, in_context
from duologue.aio.transaction import Block, Transaction
from duologue.aio.verbs import CommonVerbs, Runs, awaited
from duologue.api.engine import Engine
from duologue.api.runner import Runner
from duologue.api.tracing import traced_async
from duologue.broker import GRACE_SECONDS, queue_of_handler
from duologue.core import activation, arguments, parking, posts, requests
from duologue.core.arguments import Duration
from duologue.core.message import Message
from duologue.core.parking import Parked
from duologue.core.poison import Retry
from duologue.core.session import Session, Verb
from duologue.errors import InvalidArgument
from duologue.store.contract import Mode
from duologue.store.effects import Op


class _Alone[T](Errand[T]):
    """A verb in a transaction of its own."""

    def __init__(self, engine: Engine, verb: Verb[T], mode: Mode) -> None:
        super().__init__(engine, verb)
        self._mode = mode
        self._runner: Runner | None = None

    def step(self) -> Sleep | None:
        runner = self._runner = self._runner or self._engine.runner(self._mode)
        try:
            effect = runner.drive(self.stretch(runner.session))
            if effect is not None:
                runner.rest()
                return effect
            if not self.is_cancelled:
                runner.drive(runner.session.store.commit())
        finally:
            if self.is_over:
                runner.roll_back()
                runner.release()
        return None


def _waiting[**P, T](
    verb: Callable[Concatenate[Session, P], Op[T]],
) -> Callable[Concatenate[Broker, P], Coroutine[Any, Any, T]]:
    """A verb that spans transactions."""

    @wraps(verb)
    async def method(self: Broker, /, *args: P.args, **kwargs: P.kwargs) -> T:
        errand = _Alone(self.engine, lambda session: verb(session, *args, **kwargs), Mode.OWN)
        return await errand.run(self.threads.in_turn)

    return method


def _shared[**P](
    verb: Callable[Concatenate[Session, P], Op[UUID]],
) -> Callable[Concatenate[Runs, P], Coroutine[Any, Any, UUID]]:
    """`post`, which shares its commit with those of other tasks."""
    alone = awaited(verb)

    @wraps(verb)
    async def method(self: Runs, /, *args: P.args, **kwargs: P.kwargs) -> UUID:
        assert isinstance(self, Broker)
        # A dedupe key can wait for another transaction, and must not make other posts wait with it.
        if "dedupe" in kwargs or not args or type(args[0]) is not str or self._would_wait_for_itself():
            return await alone(self, *args, **kwargs)
        return await self._poster().post(*args, **kwargs)  # type: ignore[arg-type]

    return method


def _on_thread[**P, T](
    method: Callable[Concatenate[duologue.broker.Broker, P], T],
) -> Callable[Concatenate[Broker, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: Broker, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.threads.in_turn(partial(method, self.blocking, *args, **kwargs))

    return call


class Broker(CommonVerbs):
    """A `duologue.Broker` whose verbs are coroutines and whose handlers are async. It takes the same arguments."""

    def __init__(self, database: str | os.PathLike[str], **options: Any) -> None:
        self.threads = Threads()
        self._blocking = Beneath(database, self.threads, **options)
        self._posters: dict[asyncio.AbstractEventLoop, Poster] = {}

    @property
    def blocking(self) -> duologue.broker.Broker:
        """The same broker with blocking verbs and handlers, for threads and for start-up code."""
        return self._blocking

    @property
    def engine(self) -> Engine:
        return self._blocking.engine

    def on_this_loop(self) -> contextlib.AbstractAsyncContextManager[None]:
        """For a runner other than the node: have the handlers called on the running loop."""
        return self._blocking.on_this_loop()

    async def perform[T](self, verb: Verb[T]) -> T:
        return await _Alone(self.engine, verb, Mode.SINGLE).run(self.threads.in_turn)

    def transaction(self) -> Block:
        """A transaction that commits when its `async with` block ends, and rolls back if that raises."""
        return Block(self.engine, self.threads)

    def using(self, connection: Any) -> Transaction:
        """The verbs, inside the transaction of the application's own connection. The application commits."""
        return Joined(self.engine, self.threads, AsyncCaller(connection))

    post = traced_async(_shared(posts.post))
    request = traced_async(_waiting(requests.request))
    retry = _waiting(parking.retry)
    discard = _waiting(parking.discard)
    parked = awaited(parking.parked)
    nodes = awaited(activation.nodes)
    pause = awaited(parking.pause)
    resume = awaited(parking.resume)

    status = _on_thread(duologue.broker.Broker.status)
    diagnose = _on_thread(duologue.broker.Broker.diagnose)
    check = _on_thread(duologue.broker.Broker.check)
    migrate = _on_thread(duologue.broker.Broker.migrate)
    pending_migrations = _on_thread(duologue.broker.Broker.pending_migrations)
    migration_sql = _on_thread(duologue.broker.Broker.migration_sql)
    invite = _on_thread(duologue.broker.Broker.invite)
    join = _on_thread(duologue.broker.Broker.join)
    revoke = _on_thread(duologue.broker.Broker.revoke)
    peers = _on_thread(duologue.broker.Broker.peers)
    create_peer = _on_thread(duologue.broker.Broker.create_peer)
    alter_peer = _on_thread(duologue.broker.Broker.alter_peer)
    certificate = _on_thread(duologue.broker.Broker.certificate)
    renew_certificate = _on_thread(duologue.broker.Broker.renew_certificate)
    set_certificate = _on_thread(duologue.broker.Broker.set_certificate)

    def _would_wait_for_itself(self) -> bool:
        engine = self.engine
        if engine.is_postgres or not engine.is_open:
            return False
        return in_context(lambda: engine.database.store(Mode.SINGLE).blocks_writers)()

    def _poster(self) -> Poster:
        loop = asyncio.get_running_loop()
        if loop not in self._posters:
            self._posters = {other: poster for other, poster in self._posters.items() if not other.is_closed()}
            return self._posters.setdefault(loop, Poster(lambda: self.engine, self.threads))
        return self._posters[loop]

    def handler[F: Callable[[Transaction, Message], Awaitable[object]]](
        self,
        queue: str,
        *,
        concurrency: int = 1,
        batch: int = 1,
        retry: Retry | None = None,
        atomic: bool = True,
        session: Callable[[], Any] | None = None,
    ) -> Callable[[F], F]:
        """Register `async def function(tx, message)` to read a queue, with the options of `duologue.Broker.handler`.

        `session=` takes a SQLAlchemy `async_sessionmaker`.
        """
        name = queue_of_handler(queue)

        def register(function: F) -> F:
            if not _is_async(function):
                raise InvalidArgument(
                    f"the handler of queue {name!r} is not async, and would block the event loop; write `async def`, "
                    "or register it with broker.blocking.handler"
                )
            bridge = Bridge(lambda: self.engine, self.threads)
            bridge = self._blocking.bridges.setdefault(name.casefold(), bridge)
            options = {"concurrency": concurrency, "batch": batch, "retry": retry, "atomic": atomic, "session": session}
            self._blocking.handler(name, **options)(BridgedHandler(bridge, function))  # type: ignore[arg-type]
            return function

        return register

    def on_parked[Hook: Callable[[Parked], object]](self, hook: Hook) -> Hook:
        """Register `hook(parked)`, async or not, to be called when a handler in this process has its group parked."""

        def call(parked: Parked) -> None:
            if inspect.iscoroutine(outcome := hook(parked)):
                bridge = self._blocking.bridges.get(parked.queue.casefold())
                (bridge.wait if bridge else asyncio.run)(outcome)

        self._blocking.on_parked(call)
        return hook

    async def run(
        self,
        *,
        until_idle: bool = False,
        queues: Iterable[str] | None = None,
        grace: Duration = GRACE_SECONDS,
        listen: str | None = None,
    ) -> None:
        """Run the handlers until SIGTERM, SIGINT or cancellation, or with `until_idle` until nothing is left to do."""
        await self._blocking.run_async(until_idle, queues, grace, listen)

    @contextlib.asynccontextmanager
    async def running(
        self, *, queues: Iterable[str] | None = None, grace: Duration = GRACE_SECONDS, listen: str | None = None
    ) -> AsyncIterator[Self]:
        """Run the handlers in the background for the length of an `async with` block, such as an ASGI lifespan."""
        names = None if queues is None else arguments.many(queues, "queues")
        stack = contextlib.ExitStack()
        async with self._blocking.on_this_loop(names):
            starting = self.threads.now(
                lambda: stack.enter_context(self._blocking.running(queues=names, grace=grace, listen=listen))
            )
            try:
                await asyncio.shield(starting)
                yield self
            finally:
                await see_through(starting, None)
                await asyncio.shield(self.threads.now(stack.close))

    async def close(self) -> None:
        """Close the idle connections and threads. The broker opens new ones if it is used again."""
        await self.threads.now(self._blocking.close)
        self.threads.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return repr(self._blocking).replace("duologue.Broker", "duologue.aio.Broker", 1)


def _is_async(function: Any) -> bool:
    candidates = (function, inspect.unwrap(function), type(function).__call__)
    return any(inspect.iscoroutinefunction(candidate) for candidate in candidates)
