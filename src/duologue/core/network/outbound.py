"""The sender's side of a stream: packing its rows into parcels."""

from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec.structs import replace

from duologue.core import routing
from duologue.core.catalog import Catalog
from duologue.core.ddl import spreads
from duologue.core.delivery import EXPIRED
from duologue.core.network import divergence
from duologue.core.routing import BULK_BYTES, Delay, Way, stream_name, way_of
from duologue.core.security import keyring
from duologue.core.session import Session
from duologue.store import streams, transmission
from duologue.store.effects import Op
from duologue.store.fixed import UPKEEP
from duologue.store.ids import Id, digest_id, new_id
from duologue.store.rows import insert_records
from duologue.store.streams import Candidate, FarSide, Flight, Outbound, rows_of
from duologue.wire.codec import encode_items
from duologue.wire.frames import MAX_PARCEL_MESSAGES, Item, Parcel

if TYPE_CHECKING:  # a lazy import would load as soon as a record's field names it
    from duologue.core.security.sealing import Key

WINDOW = 4


class Order(NamedTuple):
    """What a transmitter wants of a stream."""

    name: str
    broker: str  # that answered its probe
    rows: int  # at most, in each new parcel
    size: int  # of each new parcel, unless one message is larger
    resend: bool
    is_local: bool  # within an instance nothing is sealed


class Packed(NamedTuple):
    broker: str | None
    parcels: list[Parcel]
    has_moved: bool = False
    key: Key | Delay | None = None  # to seal them with, or why there is none
    seed: Id | None = None
    has_strangers: bool = False  # keys that stay, until it is noted that the routes lead to `broker`


def lock(session: Session, name: str) -> Op[tuple[Outbound, list[Flight]]]:
    yield from session.store.lock_lanes([name], wait=True)
    stream, flights = yield from streams.outbound(name)
    return stream or Outbound(name, new_id()), flights


def pack(session: Session, node: str, orders: Sequence[Order]) -> Op[list[Packed]]:
    """Number waiting rows. That, and the choice of broker, is committed before anything is sent."""
    yield from streams.pin_plans(session.store)
    ways = [way_of(order.name) for order in orders]
    yield from spreads.lock(session, [way.to_service for way in ways if not way.is_for_dialogs])
    catalog, now = yield from session.current()
    packed = []
    for order in orders:
        packed.append((yield from _pack(session, catalog, now, node, order)))
    return packed


def _pack(session: Session, catalog: Catalog, now: float, node: str, order: Order) -> Op[Packed]:
    before, flights = yield from lock(session, order.name)
    if before.is_broken or (flights and before.owner != node and not order.resend):
        return Packed(None, [])
    way, was_sealed = way_of(order.name), bool(flights and before.session_key)
    key = None if order.is_local else (yield from keyring.for_sending(catalog, now, way, was_sealed=was_sealed))
    if isinstance(key, Delay):
        return Packed(None, [], key=key)
    stream = replace(before, owner=node, session_key=key.row.id if key else None)
    is_fit = stream.broker == order.broker and (key is None) == (stream.seed is None)
    if not is_fit and not flights:
        # Only the holder of the seed can add to a sealed stream, or a forwarder could take a parcel's place in it.
        id = yield from divergence.next_id(before, order.broker, is_sealed=bool(key))
        seed, is_fit = id if key else None, True
        id = digest_id(seed.encode()) if seed else id
        stream = Outbound(order.name, id, order.broker, owner=node, session_key=stream.session_key, seed=seed)
    first = 0 if order.resend else len(flights)
    has_moved = has_strangers = False
    # While parcels are in flight to one broker, nothing new goes to another.
    room = (1 if way.is_bulk else WINDOW) - len(flights) if is_fit else 0
    if room > 0:
        known = rows_of(flights)
        rows = yield from streams.candidates(order.name, known, room * order.rows, of_dialogs=way.is_for_dialogs)
        ready, has_moved, has_strangers = yield from _sift(session, catalog, now, stream, rows, known)
        runs = list(_runs(ready, order.rows, order.size))[:room]
        yield from _pin(stream, [row for run in runs for row in run])
        made = [
            Flight(order.name, sequence, new_id(), len(run), msgspec.json.encode([row.id for row in run]).decode())
            for sequence, run in enumerate(runs, stream.acknowledged + len(flights))
        ]
        yield from insert_records(made)
        flights += made
    if stream != before:
        yield from insert_records([stream], replace=True)
    parcels = []
    for flight, previous in list(zip(flights, [stream.last_parcel, *(f.id for f in flights)], strict=False))[first:]:
        data = encode_items(list(starmap(Item, (yield from streams.contents(flight.rows)))))
        place = (stream.id, flight.sequence, flight.id, previous, stream.acknowledged)
        parcels.append(Parcel(*place, now, len(data), 0, data))
    return Packed(stream.broker, parcels, has_moved, key, stream.seed, has_strangers)


def _sift(
    session: Session, catalog: Catalog, now: float, stream: Outbound, rows: list[Candidate], known: list[int]
) -> Op[tuple[list[Candidate], bool, bool]]:
    """The rows that may go now, whether others have left the stream, and whether some keys are new to its broker.

    A row never goes while an earlier one of its lane is anywhere else, so order outlasts any change of route.
    """
    way = way_of(stream.name)
    lanes = list({row.lane for row in rows if row.lane is not None and row.sequence != 0})
    blockers = (yield from streams.blockers(lanes, known + [row.id for row in rows])) if lanes else {}
    # Whoever ends a dialog holds its lane, and must know whether the first message may have left.
    opening = [row.lane for row in rows if row.lane and row.sequence == 0]
    held = set(opening) - (yield from session.store.lock_lanes(opening, wait=False)) if opening else set()
    keys = {row.key for row in rows if row.key is not None}
    homes = {key: home for key in keys if (home := routing.home_of(catalog, now, way.to_service, key)) != stream.broker}
    strangers = {key for key, home in homes.items() if way.broker is None and not isinstance(home, Delay)}
    astray = {key for key, home in homes.items() if home is not None} - strangers
    ready, expired = [], []
    moves: dict[str | None, list[int]] = {}
    for row in rows:
        if row.key in astray:
            if not known:  # or it would come straight back, to follow what is in flight
                moves.setdefault(None, []).append(row.id)
        elif row.lane in blockers and (blocker := blockers[row.lane])[0] < row.id:
            if blocker[1] != stream.name and (blocker[1] is None or _may_carry(way_of(blocker[1]), way)):
                moves.setdefault(blocker[1], []).append(row.id)
        elif row.broker is not None and row.broker.partition("@")[0] != stream.broker:
            moves.setdefault(stream_name(replace(way, to_broker=row.broker)), []).append(row.id)
        elif row.size > 2 * BULK_BYTES and not way.is_bulk:
            moves.setdefault(bulk := stream_name(replace(way, is_bulk=True)), []).append(row.id)
            if row.lane is not None:
                blockers[row.lane] = (row.id, bulk)
        elif row.sequence is None and row.expires_at is not None and row.expires_at <= now:
            expired.append(row.id)
        elif row.lane not in held and row.key not in strangers:
            ready.append(row)
    for name, ids in moves.items():
        yield from streams.move(ids, name)
    if None in moves:
        yield from session.store.wake([UPKEEP])
    yield from transmission.refuse(expired, None, EXPIRED)
    return ready, bool(moves or expired), bool(strangers)


def _may_carry(other: Way, way: Way) -> bool:
    """A large message waits for its turn, rather than hold up a stream of small ones."""
    return other.is_bulk or not way.is_bulk


def _runs(rows: Sequence[Candidate], limit: int, max_bytes: int) -> Iterator[list[Candidate]]:
    run: list[Candidate] = []
    size = 0
    for row in rows:
        if run and (size + row.size > max_bytes or len(run) == min(limit, MAX_PARCEL_MESSAGES)):
            yield run
            run, size = [], 0
        run.append(row)
        size += row.size
    if run:
        yield run


def _pin(stream: Outbound, rows: Sequence[Candidate]) -> Op[None]:
    """A dialog stays with the broker that may have its first message."""
    first = [row.lane for row in rows if row.sequence == 0 and row.lane]
    if first and way_of(stream.name).from_initiator:
        yield from streams.pin([FarSide(handle, stream.broker or "") for handle in first])


def reroute(session: Session, name: str, after: int, *, pinned_too: bool) -> Op[int | None]:
    """Have a batch of a stream's rows routed afresh, but none that its broker may have. Returns the last one's id."""
    yield from streams.pin_plans(session.store)
    _, flights = yield from lock(session, name)
    rows = yield from streams.candidates(name, rows_of(flights), 5000, after, of_dialogs=way_of(name).is_for_dialogs)
    if ids := [row.id for row in rows if pinned_too or row.broker is None]:
        yield from streams.move(ids, None)
        yield from session.store.wake([UPKEEP])
    return rows[-1].id if rows else None


def restart(session: Session, service: str, spared: set[str]) -> Op[int]:
    """Streams that are sound, and lead to a broker that is `spared`, go on as they are."""
    count = 0
    for stream in (yield from streams.all_outbound()):
        if way_of(stream.name).to_service == service and (stream.is_broken or stream.broker not in spared):
            stream, flights = yield from lock(session, stream.name)
            count += sum(flight.size for flight in flights)
            yield from divergence.restart(stream, flights)
    return count
