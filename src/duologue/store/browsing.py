"""Pages of messages and endpoints, wherever they are kept. Each reads a bounded part, and only the start of a body."""

from typing import Any, Literal, NamedTuple

from duologue.store.contract import Store
from duologue.store.effects import Op, Sql
from duologue.store.ids import Id
from duologue.store.records import State

type Table = Literal["message", "transmission", "delayed", "retained", "refusal"]

HEAD_BYTES = 1024
REFUSALS_SEARCHED = 5000
_ABOVE_ALL = 11  # priorities


class Item(NamedTuple):
    """A message as any table has it."""

    table: Table
    id: int
    place: int  # its queue's id, negated if it is shelved; 0 if it is on no queue
    priority: int
    service: str | None
    group: Id | None
    sequence: int | None
    time: float
    due_at: float | None
    attempts: int | None
    origin: str | None
    note: str  # why it waits or was refused; for a retained copy, "sent" or "received"
    message_id: Id
    handle: Id | None
    type: str
    key: str | None
    size: int
    head: bytes
    headers: str | None  # only when it is read alone


_ON_QUEUE = """m.queue_id, m.priority, (SELECT s.name FROM duologue.service s WHERE s.id = m.service_id),
               m.group_id::text, m.sequence, m.enqueued_at, NULL, m.attempts, m.origin"""
_ON_ITS_WAY = "m.id, 0, m.priority, m.to_service, NULL, m.sequence, m.enqueued_at"
_COLUMNS: dict[Table, str] = {
    "message": f"m.id, {_ON_QUEUE}, ''",
    "retained": f"m.serial, {_ON_QUEUE}, CASE m.status WHEN 0 THEN 'received' ELSE 'sent' END",
    "transmission": f"""{_ON_ITS_WAY}, NULL, NULL, NULL,
                        coalesce((SELECT o.status FROM duologue.outbound o WHERE o.name = m.stream), m.status)""",
    "delayed": f"{_ON_ITS_WAY}, m.due_at, NULL, NULL, ''",
    "refusal": "m.id, 0, 0, m.service, NULL, NULL, m.refused_at, NULL, NULL, NULL, m.reason",
}


def _items(table: Table, clause: str, *params: Any, head: int = HEAD_BYTES, headers: str = "NULL") -> Op[list[Item]]:
    rows = yield Sql(
        f"""SELECT {_COLUMNS[table]}, m.message_id::text, m.handle::text, m.type, m.key, length(m.body),
                   substr(m.body, 1, {head:d}), {headers}
            FROM duologue.{table} m WHERE {clause}""",
        params,
    )
    return [Item._make((table, *row[:-2], bytes(row[-2] or b""), row[-1])) for row in rows]


def one(table: Table, id: int, place: int, priority: int, head: int) -> Op[Item | None]:
    """A message on a queue is found whether or not it has been shelved since."""
    clause, params = "serial = $1" if table == "retained" else "id = $1", [id]
    if table == "message":
        clause, params = "queue_id IN ($2, $3) AND priority = $4 AND id = $1", [id, place, -place, priority]
    return next(iter((yield from _items(table, clause, *params, head=head, headers="m.headers"))), None)


def on_queue(queue_id: int, after: tuple[int, int, int] | None, limit: int) -> Op[list[Item]]:
    """Ready messages and then shelved ones, from `after` a place, priority and id."""
    found: list[Item] = []
    place, priority, id = after or (queue_id, _ABOVE_ALL, 0)
    ranges = [("= $3 AND id > $4", place, [priority, id]), ("< $3", place, [priority])]
    if place > 0:
        ranges.append(("< $3", -place, [_ABOVE_ALL]))
    for clause, where, params in ranges:
        chosen = f"queue_id = $1 AND priority {clause} ORDER BY priority DESC, id LIMIT $2"
        found += yield from _items("message", chosen, where, limit - len(found), *params)
    return found


def in_group(queue_id: int, group: Id, limit: int) -> Op[list[Item]]:
    """A group's first messages are those that get shelved."""
    found: list[Item] = []
    for place in (-queue_id, queue_id):
        chosen = "queue_id = $1 AND group_id = $2 ORDER BY rank, id LIMIT $3"
        found += yield from _items("message", chosen, place, group, limit - len(found))
    return found


def in_table(table: Table, after: int | None, limit: int) -> Op[list[Item]]:
    """Oldest first, but refusals newest first."""
    if table == "refusal":
        return _items(table, "id < $1 ORDER BY id DESC LIMIT $2", after or 2**62, limit)
    return _items(table, "id > $1 ORDER BY id LIMIT $2", after or 0, limit)


def of_endpoint(store: Store, handle: Id, limit: int) -> Op[list[Item]]:
    """The first that wait, to be received by an endpoint or to leave it, and the last that it retained or refused."""
    order = "least(sequence, 0), id" if store.name == "postgres" else "sequence"
    recent = f"id > (SELECT max(id) FROM duologue.refusal) - {REFUSALS_SEARCHED}"
    return [
        *(yield from _items("message", f"handle = $1 ORDER BY {order} LIMIT $2", handle, limit)),
        *(yield from _items("transmission", "lane = $1 ORDER BY id LIMIT $2", handle, limit)),
        *(yield from _items("refusal", f"{recent} AND handle = $1 ORDER BY id DESC LIMIT $2", handle, limit)),
        *(yield from _items("retained", "handle = $1 ORDER BY retained_at DESC LIMIT $2", handle, limit)),
    ]


def arrived_from_afar(handle: Id) -> Op[int]:
    """How many messages an endpoint has accepted from another broker."""
    rows = yield Sql("SELECT receive_sequence FROM duologue.far_side WHERE handle = $1", (handle,))
    return int(rows[0][0]) if rows else 0


class EndpointRow(NamedTuple):
    handle: Id
    service_id: int
    far_service: str
    is_initiator: bool
    contract_id: int
    state: State
    sent: int


_ENDED = "e.handle IN (SELECT handle FROM duologue.ending)"
_FAILED = "e.handle IN (SELECT handle FROM duologue.ending WHERE code IS NOT NULL)"
_QUIET = "NOT EXISTS (SELECT 1 FROM duologue.ending x WHERE x.handle = e.handle)"
_LAPSED = "coalesce(e.lifetime <= (SELECT duologue.now()), 1 = 0)"
_OPEN = "e.own_state IN ('SO', 'CO')"
_IN_STATE = {
    None: "e.own_state <> 'CD'",
    "SO": f"e.own_state = 'SO' AND NOT {_LAPSED} AND {_QUIET}",
    "CO": f"e.own_state = 'CO' AND NOT {_LAPSED} AND {_QUIET}",
    "DI": f"{_OPEN} AND {_ENDED} AND NOT {_FAILED}",
    "ER": f"{_OPEN} AND ({_FAILED} OR {_LAPSED} AND {_QUIET})",
    "DO": "e.own_state = 'DO'",
    "CD": "e.own_state = 'CD'",
}


def endpoints(after: Id | None, service_id: int | None, state: str | None, limit: int) -> Op[list[EndpointRow]]:
    """In the order of their handles. Closed ones are left out, unless they are asked for.

    They are chosen from the tables, since a condition on the view would work out the state of every endpoint.
    """
    # What is asked for may be rare, and then a scan is much quicker than a walk in the order of the handles.
    is_narrowed = service_id is not None or state is not None
    rows = yield Sql(
        f"""WITH chosen AS {"NOT" * (not is_narrowed)} MATERIALIZED (
                SELECT e.handle FROM duologue.endpoint e
                WHERE ($2::int IS NULL OR e.service_id = $2) AND {_IN_STATE[state]})
            SELECT s.handle::text, s.service_id, s.far_service, s.is_initiator, s.contract_id, s.state, s.send_sequence
            FROM duologue.endpoint_state s
            WHERE s.handle = ANY(ARRAY(SELECT handle FROM chosen WHERE handle > $1 ORDER BY handle LIMIT $3))""",
        (after or "00000000-0000-0000-0000-000000000000", service_id, limit),
    )
    return sorted(map(EndpointRow._make, rows))
