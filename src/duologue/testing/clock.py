"""The database's clock cannot be moved, so `advance` brings everything that is scheduled nearer."""

from functools import partial
from typing import Any

from duologue.broker import Broker
from duologue.core import arguments
from duologue.core.arguments import Duration
from duologue.core.session import Session
from duologue.store.effects import Op, Sql
from duologue.store.fixed import UPKEEP
from duologue.testing.kinds import need_asyncio, need_blocking
lazy from duologue import aio

_SCHEDULED = {
    "timer": ["due_at"],
    "hold": ["due_at"],
    "delayed": ["due_at", "expires_at"],
    "message": ["expires_at"],
    "transmission": ["expires_at"],
    "endpoint": ["lifetime", "purge_at"],
    "dedupe": ["purge_at"],
}


def _advance(session: Session, by: Duration) -> Op[None]:
    seconds = arguments.seconds(by, "the time to advance by")
    yield from session.store.begin()
    for table, columns in _SCHEDULED.items():
        for column in columns:
            yield Sql(f"UPDATE duologue.{table} SET {column} = {column} - $1 WHERE {column} IS NOT NULL", (seconds,))
    yield from session.store.wake([UPKEEP])
    session.shared.upkeep_at = 0


def advance(broker: Broker, by: Duration, *, using: Any = None) -> None:
    """Let time pass for timers, lifetimes, delays, expiry, back-offs and dedupe keys. `drain` then sees what is due."""
    need_blocking(broker, "advance")
    (broker if using is None else broker.using(using)).perform(partial(_advance, by=by))


async def advance_async(broker: aio.Broker, by: Duration, *, using: Any = None) -> None:
    """`advance`, for an asyncio broker."""
    need_asyncio(broker, "advance")
    await (broker if using is None else broker.using(using)).perform(partial(_advance, by=by))
