"""What nodes tell those who look: trace events, and their connections."""

from collections.abc import Sequence

from duologue.store.effects import Op, Sql
from duologue.store.ids import Id
from duologue.store.rows import Record, columns, insert_records, read

MAX_EVENTS = 10_000


class Event(Record, frozen=True):
    table = "event"
    class_id: int
    class_name: str
    subclass: str
    is_fault: bool
    detail: str = ""
    number: int | None = None
    service: str | None = None
    peer: str | None = None
    conversation_id: Id | None = None
    sequence: int | None = None


class Transport(Record, frozen=True):
    table = "transport"
    node: str
    host: str
    process_id: int
    listen: str | None
    key_fault: str | None  # why it cannot read the transport key
    seen_at: float


class Connection(Record, frozen=True):
    table = "connection"
    key_length = 2
    node: str
    id: int
    peer: str | None
    address: str
    is_accept: bool
    state: str
    status: str
    cipher: str | None
    connected_at: float
    active_at: float
    bytes_sent: int
    bytes_received: int
    frames_sent: int
    frames_received: int


class Forwarded(Record, frozen=True):
    table = "forwarded"
    key_length = 2
    node: str
    id: int
    to_service: str | None
    to_broker: str | None
    from_service: str | None
    from_broker: str | None
    is_initiator: bool | None
    hop: str
    hops: int
    time_to_live: float
    time_consumed: float
    size: int


def record(events: Sequence[Event]) -> Op[None]:
    """Add events. Faults and routine events are bounded apart, so that a trace never pushes a fault out."""
    yield from insert_records(events)
    for is_fault in {event.is_fault for event in events}:
        yield Sql(
            """DELETE FROM duologue.event WHERE id = ANY(ARRAY(
                   SELECT id FROM duologue.event WHERE is_fault = $1 AND id <= (
                       SELECT id FROM duologue.event WHERE is_fault = $1 ORDER BY id DESC LIMIT 1 OFFSET $2)
                   FOR UPDATE SKIP LOCKED))""",
            (is_fault, MAX_EVENTS),
        )


def events(after: int | None, limit: int) -> Op[list[tuple[int, float, Event]]]:
    """The events that follow `after`, or else the latest, oldest first and each with its id and time."""
    rows = yield Sql(
        f"""SELECT e.id, e.happened_at, {columns(Event, "e")} FROM duologue.event e WHERE e.id > $1
            ORDER BY e.id {"DESC" if after is None else ""} LIMIT $2""",
        (after or 0, limit),
    )
    return [(row[0], row[1], read(Event, [row[2:]])[0]) for row in sorted(rows, key=lambda row: row[0])]


def forget_nodes(node: str, silent_since: float) -> Op[None]:
    """Remove the reports of one node, and of those that have died."""
    rows = yield Sql(
        "DELETE FROM duologue.transport WHERE node = $1 OR seen_at < $2 RETURNING node", (node, silent_since)
    )
    for table in ("connection", "forwarded"):
        yield Sql(f"DELETE FROM duologue.{table} WHERE node = ANY($1::text[])", ([gone for (gone,) in rows],))


def key_faults() -> Op[list[tuple[str, str]]]:
    """Each host whose running node cannot read the transport key, with the reason."""
    rows = yield Sql("SELECT DISTINCT host, key_fault FROM duologue.transports WHERE key_fault IS NOT NULL ORDER BY 1")
    return [(host, fault) for host, fault in rows]


def has_transport() -> Op[bool]:
    """Whether any node's transport has reported lately."""
    return bool((yield Sql("SELECT 1 FROM duologue.transports LIMIT 1")))


def connected_peers() -> Op[set[str]]:
    rows = yield Sql("SELECT principal_name FROM duologue.connections WHERE state_desc = 'LOGGED_IN'")
    return {peer for (peer,) in rows}
