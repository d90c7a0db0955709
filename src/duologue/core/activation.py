"""Who reads the queues: the nodes that are alive, and the room that a queue has for another reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from msgspec.structs import replace

from duologue.core import receiving
from duologue.core.message import moment
from duologue.core.session import Session
from duologue.errors import NotFound, QueueDisabled
from duologue.store import presence
from duologue.store.contract import Want
from duologue.store.effects import Op
from duologue.store.objects import Queue
from duologue.store.presence import NodeRow, ReaderRow

LEASE_SECONDS = 15.0
"""How long a node counts as alive after a heartbeat, for those who cannot see its lock."""


@dataclass(frozen=True)
class ReaderStatus:
    """One node's readers of one queue, as they were up to a second ago."""

    queue: str
    name: str  # of the handler or procedure
    concurrency: int
    busy: int
    failure: str | None  # why the last reader could not do its work; a handler's own exception is not that
    failed_at: datetime | None


@dataclass(frozen=True)
class NodeStatus:
    id: UUID
    host: str
    process_id: int
    started_at: datetime
    readers: tuple[ReaderStatus, ...]


def _census(session: Session, now: float) -> Op[tuple[list[NodeRow], list[NodeRow]]]:
    """The living and the dead."""
    rows = yield from presence.nodes()
    lit = yield from session.store.lit([row.lock for row in rows if row.lock is not None])
    living = [row for row in rows if (row.lock in lit if row.lock else (row.alive_until or 0) > now)]
    return living, [row for row in rows if row not in living]


def nodes(session: Session) -> Op[list[NodeStatus]]:
    """The nodes that are running, oldest first, each with the queues that it reads."""
    catalog, now = yield from session.current()
    living, _ = yield from _census(session, now)
    readers: dict[str, list[ReaderStatus]] = {node.id: [] for node in living}
    for row in (yield from presence.readers()):
        if row.node_id in readers and (queue := catalog.name_of(Queue, row.queue_id)):
            failed_at = None if row.failed_at is None else moment(row.failed_at)
            readers[row.node_id].append(
                ReaderStatus(queue, row.name, row.concurrency, row.busy, row.failure, failed_at)
            )
    return [
        NodeStatus(UUID(node.id), node.host, node.process_id, moment(node.started_at), tuple(readers[node.id]))
        for node in living
    ]


def announce(session: Session, node: NodeRow, readers: Sequence[ReaderRow]) -> Op[None]:
    """Write down a node and its readers. Their times come by the process's stopwatch, and go by the database's."""
    yield from session.store.begin()
    _, now = yield from session.current()
    shift = now - session.shared.stopwatch()

    def at(time: float | None) -> float | None:
        return None if time is None else time + shift

    yield from presence.put(
        replace(node, started_at=node.started_at + shift, alive_until=at(node.alive_until)),
        [
            replace(r, activated_at=at(r.activated_at), empty_at=at(r.empty_at), failed_at=at(r.failed_at))
            for r in readers
        ],
    )


def withdraw(session: Session, ids: Sequence[str]) -> Op[None]:
    yield from session.store.begin()
    yield from presence.remove(ids)


def forget_dead(session: Session) -> Op[None]:
    _, now = yield from session.current()
    if (yield from _census(session, now))[1]:
        yield from session.store.begin()
        yield from presence.remove([node.id for node in (yield from _census(session, now))[1]])


def has_free_group(session: Session, queue: str) -> Op[bool]:
    try:
        _, taken = yield from receiving.take(session, queue, Want(0, limit=0))
    except QueueDisabled, NotFound:
        return False
    return taken.group is not None


def occupy(session: Session, queue: str) -> Op[bool]:
    """Count as one of the queue's readers until the transaction ends, if it has room for one."""
    _, found = yield from receiving.current_queue(session, queue)
    return (yield from session.store.occupy(found.id, found.max_readers))
