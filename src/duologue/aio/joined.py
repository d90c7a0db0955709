"""`broker.using(connection)` for asyncio: verbs inside the caller's transaction, which we never end."""

import asyncio
import contextlib
from functools import partial
from typing import Any

from duologue.aio.callers import AsyncCaller, is_aiosqlite
from duologue.aio.errands import Errand, Sleep, Sleeper
from duologue.aio.threads import Threads, in_context
from duologue.aio.transaction import Transaction
from duologue.api.engine import Engine
from duologue.api.joined import join, session_on
from duologue.api.runner import Runner
from duologue.core.session import Session, Verb
from duologue.store.callers import AsyncLink
from duologue.store.contract import Status
from duologue.store.effects import Aside, Call, Effect, Many, Op, Sql
lazy from duologue.store.sqlite.callers import link_within, on_its_thread

_ABORT = Sql("DO $$ BEGIN RAISE 'a Duologue verb was cancelled'; END $$")


class Joined(Transaction):
    def __init__(self, engine: Engine, threads: Threads, caller: AsyncCaller) -> None:
        self._engine = engine
        self._threads = threads
        self._caller = caller

    async def perform[T](self, verb: Verb[T]) -> T:
        engine, caller = self._engine, self._caller
        if not engine.is_open:
            await self._threads.now(lambda: engine.database)
        connection = await caller.driver_connection()
        try:
            if is_aiosqlite(connection):
                return await _OnAiosqlite(engine, connection, verb).start()
            link = await caller.link(connection)
            return await self._drive(link, join(engine, link, session_on(engine, link), verb))
        except Exception as error:
            caller.reraise(error)

    async def _drive[T](self, link: AsyncLink, op: Op[T]) -> T:
        with Sleeper(self._engine) as sleeper:
            try:
                effect = next(op)
                while True:
                    try:
                        answer = await (link.fetch(effect) if type(effect) is Sql else self._do(link, sleeper, effect))
                    except asyncio.CancelledError as error:
                        if isinstance(effect, Sql | Many):
                            # The statement may have gone through, and a commit would lose what it received.
                            with contextlib.suppress(Exception):
                                await link.fetch(_ABORT)
                        effect = op.throw(error)
                    except Exception as error:
                        effect = op.throw(error)
                    else:
                        effect = op.send(answer)
            except StopIteration as stop:
                result: T = stop.value
                return result

    async def _do(self, link: AsyncLink, sleeper: Sleeper, effect: Effect) -> Any:
        match effect:
            case Sql():
                return await link.fetch(effect)
            case Many():
                return await link.many(effect)
            case Aside():
                return await self._threads.now(partial(self._engine.aside, effect.verb))
            case Call():
                return await self._threads.now(effect.function)
        return await sleeper.sleep(effect)

    async def execute(self, sql: Any, params: Any = None) -> Any:
        return await self._caller.execute(sql, params)

    @property
    def connection(self) -> Any:
        return self._caller.given


class _OnAiosqlite[T](Errand[T]):
    """The verb runs on the connection's own thread, so its statements cost one trip there."""

    def __init__(self, engine: Engine, connection: Any, verb: Verb[T]) -> None:
        super().__init__(engine, partial(self._undoable, verb))
        self._connection = connection
        self._runner: Runner | None = None

    async def start(self) -> T:
        return await self.run(lambda function: on_its_thread(self._connection, in_context(function)))

    def step(self) -> Sleep | None:
        if self._runner is None:
            engine, self._link = self._engine, link_within(self._connection)
            self._was_open = self._link.status() is not Status.IDLE
            self._runner = Runner(session_on(engine, self._link), engine.database, engine.aside, self._link)
        return self._runner.drive(self.stretch(self._runner.session))

    def _undoable(self, verb: Verb[T], session: Session) -> Op[T]:
        if self._was_open:
            yield Sql("SAVEPOINT duologue")
        result = yield from join(self._engine, self._link, session, verb)
        # After a receive the savepoint stays, because the task can be cancelled until the moment it has the messages.
        if self._was_open and not session.received:
            yield Sql("RELEASE duologue")
        return result

    def undo(self) -> None:
        if self._runner is not None and self._runner.session.received:
            self._link.fetch(Sql("ROLLBACK TO duologue" if self._was_open else "ROLLBACK"))
