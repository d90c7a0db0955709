"""`broker.using(connection)`: verbs inside the caller's transaction, which we never end."""

from typing import Any

from duologue.api.admission import admit
from duologue.api.callers import Caller
from duologue.api.engine import Engine
from duologue.api.runner import Runner
from duologue.api.transaction import Transaction
from duologue.core.session import Session, Verb
from duologue.store.callers import Foreign
from duologue.store.contract import Mode, Status
from duologue.store.effects import Op


def session_on(engine: Engine, link: Foreign) -> Session:
    is_open = link.status() is not Status.IDLE
    mode = Mode.JOINED if is_open or not link.is_autocommit() else Mode.SINGLE
    return Session(engine.database.store(mode, is_open=is_open), engine.shared)


def join[T](engine: Engine, link: Foreign, session: Session, verb: Verb[T]) -> Op[T]:
    """A verb on the caller's connection. In autocommit it commits by itself, as a statement would."""
    if link.is_admitted and session.store.mode is Mode.JOINED:
        return verb(session)
    return _join(engine, link, session, verb)


def _join[T](engine: Engine, link: Foreign, session: Session, verb: Verb[T]) -> Op[T]:
    if not link.is_admitted:
        yield from admit(engine, link)
    store = session.store
    if store.mode is Mode.JOINED:
        return (yield from verb(session))
    try:
        result = yield from verb(session)
        yield from store.commit()
    except GeneratorExit:
        store.abandon()
        raise
    except BaseException:
        # The store may not know: an interruption can come between a statement and the note of it.
        store.begun = link.status() is not Status.IDLE
        yield from store.rollback()
        raise
    return result


class Joined(Transaction):
    __slots__ = ("_caller", "_engine")

    def __init__(self, engine: Engine, caller: Caller) -> None:
        self._engine = engine
        self._caller = caller

    def perform[T](self, verb: Verb[T]) -> T:
        engine, link = self._engine, self._caller.link()
        session = session_on(engine, link)
        try:
            return Runner(session, engine.database, engine.aside, link).drive(join(engine, link, session, verb))
        except Exception as error:
            self._caller.reraise(error)

    def execute(self, sql: Any, params: Any = None) -> Any:
        return self._caller.execute(sql, params)

    @property
    def connection(self) -> Any:
        return self._caller.given
