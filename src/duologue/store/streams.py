"""Streams between brokers: the sender's parcels in flight, and the receiver's positions.

A row of the transmission queue names the stream that it will travel on. It is numbered by being listed in a parcel, so
it is written once and deleted once.

A transaction that fails a dialog, or cleans it up, holds that dialog's rows until it ends. Nothing here waits for it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from duologue.store.contract import Store
from duologue.store.effects import Many, Op, Row, Sql
from duologue.store.fixed import END_DIALOG, ERROR
from duologue.store.ids import Id
from duologue.store.rows import Record, columns, read


class Outbound(Record, frozen=True):
    table = "outbound"
    name: str
    id: Id
    broker: str | None = None
    acknowledged: int = 0
    last_parcel: str = ""
    owner: str = ""  # the node that sent the parcels in flight
    status: str = ""
    is_broken: bool = False
    heard: str = ""  # as JSON, the last answer that told of trouble, with its path
    session_key: Id | None = None  # under which its parcels last went, and so must be acknowledged
    seed: Id | None = None  # what `id` is the digest of, if it has always been sealed


class Flight(Record, frozen=True):
    """A parcel that is not yet acknowledged. Rows that were withdrawn since are simply left out of it."""

    table = "parcel"
    key_length = 2
    stream: str
    sequence: int
    id: Id
    size: int
    row_ids: str  # a JSON array

    @property
    def rows(self) -> list[int]:
        return msgspec.json.decode(self.row_ids, type=list[int])


def rows_of(flights: Sequence[Flight]) -> list[int]:
    return [id for flight in flights for id in flight.rows]


class Inbound(Record, frozen=True):
    table = "inbound"
    id: Id
    received: int
    last_parcel: str
    cut: str | None  # JSON, kept so that a lost acknowledgement can be made again
    origin: str
    from_broker: str
    to_service: str
    status: str = ""  # why it cannot be acknowledged
    stray_of: str | None = None  # the peer, while it has carried only replies to dialogs that are not here
    purge_at: float | None = None  # once its sender has given it up


class FarSide(Record, frozen=True):
    """Only nodes write this, so they never wait for a verb, nor a verb for them."""

    table = "far_side"
    handle: Id
    broker: str
    receive_sequence: int = 0
    inbound: Id | None = None


class Candidate(NamedTuple):
    id: int
    size: int
    lane: str | None  # None if it keeps no order
    sequence: int | None
    broker: str | None
    expires_at: float | None
    key: str | None


class Backlog(NamedTuple):
    name: str
    outbound: Outbound | None
    parcels: int
    has_unpacked: bool


def pin_plans(store: Store) -> Op[None]:
    """Begin. The queue swings between empty and huge, so its statistics are not to be trusted."""
    yield from store.impatient()
    if store.name == "postgres":
        settings = ("enable_seqscan", "enable_bitmapscan", "enable_sort", "jit")
        yield Sql("; ".join(f"SET LOCAL {name} = off" for name in settings))


def _select[R: Record](kind: type[R], condition: str, *params: Any) -> Op[list[R]]:
    return read(
        kind, (yield Sql(f"SELECT {columns(kind, 't')} FROM duologue.{kind.table} t WHERE {condition}", params))
    )


def _ids(ids: Sequence[int]) -> str:
    """A list of numbers for `duologue.numbers`. Drivers are slow to build an array."""
    return msgspec.json.encode(ids).decode()


def _among(number: int) -> str:
    return f"= ANY(ARRAY(SELECT * FROM duologue.numbers(${number})))"


def _outside(number: int) -> str:
    return f"NOT IN (SELECT * FROM duologue.numbers(${number}))"


def _free(condition: str) -> str:
    return f"id = ANY(ARRAY(SELECT id FROM duologue.transmission WHERE {condition} FOR UPDATE SKIP LOCKED))"


_UNDELIVERED = "t.id NOT IN (SELECT id FROM duologue.delivered)"
# A range, because with an equality PostgreSQL may walk the primary key past every other stream's rows.
_IN_STREAM = "t.stream >= {0} AND t.stream <= {0}"
_BACKLOGS = f"""
    WITH RECURSIVE waiting(name) AS (
        SELECT (SELECT stream FROM duologue.transmission WHERE stream IS NOT NULL ORDER BY stream LIMIT 1)
        UNION ALL
        SELECT (SELECT t.stream FROM duologue.transmission t WHERE t.stream > w.name ORDER BY t.stream LIMIT 1)
        FROM waiting w WHERE w.name IS NOT NULL)
    SELECT s.name, (SELECT count(*) FROM duologue.parcel p WHERE p.stream = s.name),
           (SELECT sum(p.size) FROM duologue.parcel p WHERE p.stream = s.name), {columns(Outbound, "o")}
    FROM (SELECT name FROM waiting WHERE name IS NOT NULL UNION SELECT stream FROM duologue.parcel) s
    LEFT JOIN duologue.outbound o ON o.name = s.name
"""


def backlogs(window: int) -> Op[list[Backlog]]:
    """Each stream that has rows or parcels. The cost does not grow with their number."""
    found = []
    for name, parcels, packed, *stream in (yield Sql(_BACKLOGS)):
        has_unpacked = not parcels
        if 0 < parcels < window:
            text = f"SELECT 1 FROM duologue.transmission t WHERE {_IN_STREAM.format('$1')} ORDER BY t.stream, t.id"
            has_unpacked = bool((yield Sql(f"{text} LIMIT 1 OFFSET $2", (name, int(packed)))))
        found.append(Backlog(name, stream[0] and read(Outbound, [stream])[0], parcels, has_unpacked))
    return found


def outbound(name: str) -> Op[tuple[Outbound | None, list[Flight]]]:
    found = yield from _select(Outbound, "name = $1", name)
    return (found[0], (yield from _select(Flight, "stream = $1 ORDER BY sequence", name))) if found else (None, [])


def outbound_names(ids: Sequence[Id]) -> Op[dict[Id, str]]:
    return {row.id: row.name for row in (yield from _select(Outbound, "id = ANY($1::uuid[])", list(ids)))}


def all_outbound() -> Op[list[Outbound]]:
    return _select(Outbound, "1 = 1")


def candidates(
    stream: str, packed: Sequence[int], limit: int, after: int = 0, *, of_dialogs: bool
) -> Op[list[Candidate]]:
    """A stream's first rows that are in no parcel. Ids commit out of order, so it always looks from the start."""
    rows = yield Sql(
        f"""SELECT t.id, length(t.body) + coalesce(length(t.headers), 0) + length(t.lane) + length(t.type),
                   CASE WHEN t.key IS NOT NULL OR t.handle IS NOT NULL THEN t.lane END, t.sequence,
                   CASE WHEN t.handle IS NOT NULL THEN coalesce(
                       t.to_broker, (SELECT f.broker FROM duologue.far_side f WHERE f.handle = t.handle)) END,
                   t.expires_at, t.key
            FROM duologue.transmission t WHERE {_IN_STREAM.format("$1")} AND t.id > $4 AND t.id {_outside(2)}
                AND {_UNDELIVERED}
            ORDER BY t.stream, t.id LIMIT $3 {"FOR UPDATE SKIP LOCKED" * of_dialogs}""",
        (stream, _ids(packed), limit, after),
    )
    return list(map(Candidate._make, rows))


_EXPIRED = "t.handle IS NULL AND t.expires_at <= duologue.now()"


def with_expired(names: Sequence[str]) -> Op[list[str]]:
    rows = yield Sql(
        f"""SELECT s.value FROM unnest($1::text[]) s(value) WHERE (
                SELECT 1 FROM duologue.transmission t WHERE t.stream = s.value AND {_EXPIRED}
                ORDER BY t.expires_at LIMIT 1) IS NOT NULL""",
        (list(names),),
    )
    return [name for (name,) in rows]


def expired(stream: str, packed: Sequence[int], limit: int) -> Op[list[int]]:
    rows = yield Sql(
        f"""SELECT t.id FROM duologue.transmission t WHERE t.stream = $1 AND {_EXPIRED} AND t.id {_outside(2)}
            ORDER BY t.expires_at LIMIT $3""",
        (stream, _ids(packed), limit),
    )
    return [id for (id,) in rows]


def blockers(lanes: Sequence[str], known: Sequence[int]) -> Op[dict[str, tuple[int, str | None]]]:
    """For each lane, its first row that is older than some known one and is not known itself: its id and stream."""
    # Bounds on the pair, or with statistics from an empty queue the planner walks the primary key for each lane.
    rows = yield Sql(
        f"""SELECT b.lane, b.id, b.stream FROM duologue.transmission b WHERE b.id = ANY(ARRAY(
                SELECT (SELECT t.id FROM duologue.transmission t
                        WHERE t.lane >= l.value AND (t.lane, t.id) < (l.value, $2::bigint)
                          AND t.id {_outside(3)} AND {_UNDELIVERED}
                        ORDER BY t.lane, t.id LIMIT 1)
                FROM unnest($1::text[]) l(value)))""",
        (list(lanes), max(known), _ids(known)),
    )
    return {lane: (id, stream) for lane, id, stream in rows}


def contents(ids: Sequence[int]) -> Op[Sequence[Row]]:
    """These rows, with the fields of a parcel's items."""
    rows: Sequence[Row] = yield Sql(
        f"""SELECT id, message_id::text, type, body, headers, key, expires_at, conversation_id::text, contract, sequence
            FROM duologue.transmission WHERE id {_among(1)} ORDER BY id""",
        (_ids(ids),),
    )
    return rows


def keys_of(ids: Sequence[int]) -> Op[list[str]]:
    text = f"SELECT DISTINCT key FROM duologue.transmission WHERE id {_among(1)} AND key IS NOT NULL"
    return [key for (key,) in (yield Sql(text, (_ids(ids),)))]


def move(ids: Sequence[int], stream: str | None) -> Op[None]:
    """Put rows on another stream or, with None, have them routed afresh."""
    yield Sql(
        f"UPDATE duologue.transmission SET stream = $2, tried = $3, status = '' WHERE id {_among(1)}",
        (_ids(ids), stream, None if stream else 0),
    )


def park(id: int, status: str, version: int, due_at: float | None) -> Op[None]:
    """Take a row off its stream. What follows it in its lane then stays behind too."""
    yield Sql(
        f"""UPDATE duologue.transmission SET stream = NULL, status = $2, tried = $3, due_at = $4
            WHERE {_free("id = $1")}""",
        (id, status, None if due_at is None else version, due_at),
    )


def has_parked_due() -> Op[bool]:
    [(found,)] = yield Sql(
        """SELECT (SELECT due_at FROM duologue.transmission WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1)
                  <= duologue.now()"""
    )
    return bool(found)


def unpark(now: float) -> Op[None]:
    yield Sql(
        f"""UPDATE duologue.transmission SET due_at = NULL, tried = CASE WHEN stream IS NULL THEN 0 END
            WHERE {_free("due_at <= $1")}""",
        (now,),
    )


def remove(ids: Sequence[int], *, of_dialogs: bool) -> Op[list[Id]]:
    """Delete acknowledged rows. Returns the handles whose last message was among them."""
    named = f"id {_among(1)}"
    if not of_dialogs:
        yield Sql(f"DELETE FROM duologue.transmission WHERE {named}", (_ids(ids),))
        return []
    rows = yield Sql(
        f"""DELETE FROM duologue.transmission WHERE {_free(named)}
            RETURNING CASE WHEN type IN ($2, $3) THEN handle::text END""",
        (_ids(ids), END_DIALOG, ERROR),
    )
    if len(rows) < len(ids):  # whoever holds the others may roll back, and they must not go again
        yield Sql(f"INSERT INTO duologue.delivered SELECT id FROM duologue.transmission WHERE {named}", (_ids(ids),))
    return [handle for (handle,) in rows if handle]


def has_delivered() -> Op[bool]:
    return bool((yield Sql("SELECT 1 FROM duologue.delivered LIMIT 1")))


def take_delivered() -> Op[list[int]]:
    """The acknowledged rows that `remove` had to leave."""
    return [id for (id,) in (yield Sql("DELETE FROM duologue.delivered RETURNING id"))]


def set_statuses(statuses: Sequence[tuple[str, Id, str, str]]) -> Op[None]:
    """Each has a stream's name, the id that it gets if it is new, its status, and what was heard."""
    yield Many(
        """INSERT INTO duologue.outbound AS o (name, id, acknowledged, last_parcel, owner, status, is_broken, heard)
           VALUES ($1, $2, 0, '', '', $3, false, $4)
           ON CONFLICT (name) DO UPDATE SET status = excluded.status, heard = excluded.heard WHERE NOT o.is_broken""",
        statuses,
    )


def inbound(ids: Sequence[Id]) -> Op[list[Inbound]]:
    return _select(Inbound, "id = ANY($1::uuid[])", list(ids))


def count_strays(peer: str) -> Op[int]:
    [(count,)] = yield Sql("SELECT count(*) FROM duologue.inbound WHERE stray_of = $1", (peer,))
    return int(count)


def count_stray_errors() -> Op[int]:
    """Those that are kept as refused, since their dialogs were not here."""
    [(count,)] = yield Sql("SELECT count(*) FROM duologue.refusal WHERE handle IS NULL AND number = 11212")
    return int(count)


def far_sides(handles: Sequence[Id]) -> Op[list[FarSide]]:
    return _select(FarSide, "handle = ANY($1::uuid[])", list(handles))


def orphans(after: Id, limit: int) -> Op[tuple[list[FarSide], Id | None]]:
    """Far sides whose endpoints have gone, among a page of them; and where the next page starts."""
    rows = yield Sql(
        """SELECT f.handle::text, (SELECT 1 FROM duologue.endpoint e WHERE e.handle = f.handle)
           FROM duologue.far_side f WHERE f.handle > $1 ORDER BY f.handle LIMIT $2""",
        (after, limit),
    )
    return [FarSide(handle, "") for handle, alive in rows if not alive], rows[-1][0] if len(rows) == limit else None


def status(handle: Id) -> Op[str]:
    """Why a dialog's first waiting message has not gone, or else why its acknowledgements have not."""
    [(sending, acknowledging)] = yield Sql(
        """SELECT (SELECT coalesce((SELECT o.status FROM duologue.outbound o WHERE o.name = t.stream), t.status)
                   FROM duologue.transmission t WHERE t.lane = $1 ORDER BY t.id LIMIT 1),
                  (SELECT i.status FROM duologue.far_side f JOIN duologue.inbound i ON i.id = f.inbound
                   WHERE f.handle = $2)""",
        (handle, handle),
    )
    return str(sending or acknowledging or "")


def pin(sides: Sequence[FarSide]) -> Op[None]:
    """Note the brokers of dialogs that have none yet."""
    yield Many(
        "INSERT INTO duologue.far_side VALUES ($1, $2, 0, NULL) ON CONFLICT (handle) DO NOTHING",
        [(side.handle, side.broker) for side in sides],
    )


def set_inbound_statuses(statuses: Sequence[tuple[Id, str]]) -> Op[None]:
    yield Many("UPDATE duologue.inbound SET status = $2 WHERE id = $1", statuses)
