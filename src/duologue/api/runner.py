"""Drives one transaction's verbs with blocking calls."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

from duologue.core.session import Session, Verb
from duologue.errors import Error, Unavailable
from duologue.store.contract import Link, OwnLink
from duologue.store.database import Database
from duologue.store.effects import Aside, Call, Effect, Many, Op, Pause, Sql, Wait
from duologue.store.waiting import Waiter, WaitingRoom


class Runner:
    """It borrows a connection at the first statement, unless it was given the caller's."""

    __slots__ = ("_aside", "_database", "_given", "_watch", "is_pinned", "own", "session")

    def __init__(
        self, session: Session, database: Database, aside: Callable[[Verb[Any]], Any], link: Link | None = None
    ) -> None:
        self.session = session
        self.own: OwnLink | None = None
        self.is_pinned = False
        """Whether the application has seen the connection, which must then stay the same."""
        self._database = database
        self._aside = aside
        self._given = link
        self._watch: tuple[WaitingRoom, Waiter] | None = None

    @property
    def link(self) -> Link:
        if self._given is not None:
            return self._given
        if self.own is None:
            self.own = self._database.acquire()
        elif self.own.is_lost:
            raise Unavailable("this transaction's connection was closed at shutdown, or belongs to the parent process")
        return self.own

    def drive[T](self, op: Op[T]) -> T:
        try:
            effect = next(op)
            while True:
                try:
                    answer = self.link.fetch(effect) if type(effect) is Sql else self._perform(effect)
                except BaseException as error:
                    effect = op.throw(error)
                else:
                    effect = op.send(answer)
        except StopIteration as stop:
            result: T = stop.value
            return result
        finally:
            if self._watch is not None:
                self._unwatch()

    def _perform(self, effect: Effect) -> Any:
        match effect:
            case Many():
                self.link.many(effect)
            case Aside():
                self.rest()
                return self._aside(effect.verb)
            case Call():
                self.rest()
                return effect.function()
            case Pause():
                time.sleep(effect.seconds)
            case Wait():
                self._wait(effect)
        return None

    def _wait(self, wait: Wait) -> None:
        if self._watch is None or self._watch[1].queue_id != wait.queue_id:
            self._unwatch()
            room = self._database.waiting_room
            self._watch = (room, room.enter(wait))
            return
        self.rest()
        room, waiter = self._watch
        room.sleep(waiter, wait)

    def wake(self) -> None:
        """From another thread, end the current sleep."""
        if watch := self._watch:
            watch[1].event.set()

    def _unwatch(self) -> None:
        if self._watch is not None:
            (room, waiter), self._watch = self._watch, None
            room.leave(waiter)

    def rest(self) -> None:
        """Let others use the connection while the transaction has no need of it."""
        if not (self.session.store.needs_link or self.is_pinned):
            self.release()

    def run[T](self, op: Op[T]) -> T:
        """Run a verb and commit it, or roll it back."""
        try:
            result = self.drive(op)
            self.drive(self.session.store.commit())
        except BaseException:
            self.roll_back()
            raise
        return result

    def complete[T](self, op: Op[T]) -> T:
        try:
            return self.run(op)
        finally:
            self.release()

    def roll_back(self) -> None:
        """Never fails: a connection that cannot roll back is closed, which comes to the same."""
        store = self.session.store
        try:
            self.drive(store.rollback())
        except Error:
            self.discard()
        except BaseException:
            self.discard()
            raise

    def discard(self) -> None:
        link, self.own = self.own, None
        if link is not None:
            with contextlib.suppress(Error):
                link.close()
        self.session.store.abandon()

    def release(self) -> None:
        link, self.own = self.own, None
        if link is not None:
            self._database.release(link)
