"""The receiver's side of a stream: each parcel is stored once, and only after the one before it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec.structs import replace

from duologue.core import trace
from duologue.core.arguments import nests_too_deeply
from duologue.core.delivery import Delivery, Refuse
from duologue.core.network import strays
from duologue.core.network.admission import NO_SERVICE, obstacle
from duologue.core.network.divergence import after_cut
from duologue.core.security import policy
from duologue.core.security.policy import Denial
from duologue.core.session import Session
from duologue.core.trace import Kind
from duologue.store import credentials, endpoints, streams
from duologue.store.effects import Op
from duologue.store.fixed import ERROR, REPLIES
from duologue.store.ids import Id, new_id
from duologue.store.objects import Service
from duologue.store.records import Endpoint, Envelope
from duologue.store.rows import insert_records
from duologue.store.streams import FarSide, Inbound
from duologue.wire.frames import Ack, Cut, Item, Packet, Parcel

if TYPE_CHECKING:  # a lazy import would load as soon as a record's field names it
    from duologue.core.security.sealing import Key


class Arrived(NamedTuple):
    packet: Packet
    parcel: Parcel
    items: Sequence[Item]
    origin: str
    key: Key | None = None  # that opened it


def accept(session: Session, arrivals: Sequence[Arrived]) -> Op[list[tuple[Packet, Ack, str]]]:
    """Store parcels, and return what to tell each stream's sender, with the status of the last such telling."""
    ids = list({arrived.parcel.stream for arrived in arrivals})
    yield from streams.pin_plans(session.store)
    yield from session.store.lock_lanes([f"inbound {id}" for id in ids], wait=True)
    catalog, now = yield from session.current()
    before = {row.id: row for row in (yield from streams.inbound(ids))}
    conversations = {item.conversation_id for arrived in arrivals for item in arrived.items if item.conversation_id}
    sides = (yield from endpoints.of_conversations(list(conversations))) if conversations else []
    known = (yield from streams.far_sides([side[0].handle for side in sides])) if sides else []
    delivery = Delivery(session, catalog, now, sides)
    room = yield from strays.room(each.packet.path[0] for each in arrivals if any(_strays(delivery, each)))
    intake = _Intake(delivery, dict(before), known, room)
    acks: dict[Id, tuple[Packet, Ack]] = {}
    for arrived in sorted(arrivals, key=lambda arrived: arrived.parcel.sequence):
        ack = intake.take(arrived)
        if ack.stream not in acks or not (acks[ack.stream][1].status or acks[ack.stream][1].is_behind):
            acks[ack.stream] = (arrived.packet, ack)
    yield from insert_records([row for id, row in intake.positions.items() if row != before.get(id)], replace=True)
    yield from insert_records(list(set(intake.far_sides.values()) - set(known)), replace=True)
    for _, key in sorted(intake.keys.items()):
        yield from credentials.keep_session_key(replace(key.row, used_at=now))
    yield from intake.delivery.write()
    return [(*answer, before[id].status if id in before else "") for id, answer in acks.items()]


def _is_stray(delivery: Delivery, packet: Packet, conversation_id: Id | None) -> bool:
    return bool(packet.path) and not packet.needs_grant and delivery.side(conversation_id, True) is None


def _strays(delivery: Delivery, arrived: Arrived) -> list[bool]:
    """Which of a parcel's items are replies to no dialog here. An empty parcel counts as one."""
    ids = [item.conversation_id for item in arrived.items]
    return [_is_stray(delivery, arrived.packet, id) for id in ids or [None]]


def is_next(position: Inbound, parcel: Parcel) -> bool:
    """The duplicate check. The number says where a parcel belongs, and its predecessor in which history."""
    return parcel.sequence == position.received and parcel.previous == position.last_parcel


def _is_object(headers: str) -> bool:
    try:
        return not nests_too_deeply(headers.encode()) and isinstance(msgspec.json.decode(headers), dict)
    except msgspec.DecodeError:
        return False


class _Intake:
    def __init__(
        self, delivery: Delivery, positions: dict[Id, Inbound], far_sides: Sequence[FarSide], room: strays.Room
    ) -> None:
        self._room = room
        self.delivery = delivery
        self.positions = positions
        self.far_sides = {side.handle: side for side in far_sides}
        self.keys: dict[Id, Key] = {}
        """Those that have opened a dialog, and so are needed for its replies."""

    def take(self, arrived: Arrived) -> Ack:
        packet, parcel, origin = arrived.packet, arrived.parcel, arrived.origin
        start = Inbound(parcel.stream, 0, "", None, origin, packet.from_broker or "", packet.to_service or "")
        position = self.positions.get(parcel.stream, start)
        delay = obstacle(self.delivery.catalog, self.delivery.now, packet)
        is_stray = all(_strays(self.delivery, arrived))
        if position is start and is_stray and is_next(start, parcel) and (delay is None or delay.number == NO_SERVICE):
            delay, position = self._room.take_stream(packet.path[0]) or delay, replace(start, stray_of=packet.path[0])
        # For want of its service a parcel is cut instead, which frees its posts to follow the service elsewhere.
        status = delay.status if delay and delay.number != NO_SERVICE else ""
        if isinstance(delay, Denial):
            self.delivery.events.append(delay.event(packet))
        elif delay:
            self._undeliverable(arrived, delay.number, delay.cause)
        if not status and is_next(position, parcel):
            cut = Cut(0, delay.number, trace.clip(delay.cause), False) if delay else self._store(arrived)
            position = self.positions[parcel.stream] = replace(
                position,
                received=position.received + 1,
                last_parcel=after_cut(parcel.id) if cut else parcel.id,
                cut=msgspec.json.encode(cut).decode() if cut else None,
                stray_of=position.stray_of if is_stray else None,
                purge_at=None,
            )
        elif not status and parcel.sequence < position.received and position.cut is None:
            self._undeliverable(arrived, 11218, "A duplicate was acknowledged again and dropped")
        cut = msgspec.json.decode(position.cut, type=Cut) if position.cut else None
        is_behind = position.received < parcel.floor
        return Ack(parcel.stream, position.received, position.last_parcel, cut, is_behind, trace.clip(status))

    def _undeliverable(self, arrived: Arrived, number: int | None, reason: str, item: Item | None = None) -> None:
        item = item or next(iter(arrived.items), None)
        self.delivery.events.append(
            Kind.UNDELIVERABLE.event(
                "Sequenced Message",
                reason,
                is_fault=True,
                number=number,
                service=arrived.packet.to_service,
                peer=arrived.origin,
                conversation_id=item.conversation_id if item else None,
                sequence=item.sequence if item else None,
            )
        )

    def _store(self, arrived: Arrived) -> Cut | None:
        packet, parcel, items, origin, _ = arrived
        delivery, service = self.delivery, packet.to_service or ""
        # Clocks differ, so a deadline is carried over as the time that it had left.
        shift = delivery.now - parcel.sent_at
        for item in items:
            expires_at = None if item.expires_at is None else item.expires_at + shift
            envelope = Envelope(item.message_id, service, item.type, item.body, item.headers, item.key, expires_at)
            if item.headers is not None and not _is_object(item.headers):
                refuse: Refuse | None = Refuse(8430, "The headers are not a JSON object that can be read.")
            elif item.conversation_id is None:
                refuse = delivery.offer(envelope, origin)
            else:
                refuse = self._offer_in_dialog(arrived, item, envelope)
            if refuse is not None:
                self._undeliverable(arrived, refuse.number, refuse.reason, item)
                return Cut(item.row, refuse.number, trace.clip(refuse.reason), True)
        return None

    def _offer_in_dialog(self, arrived: Arrived, item: Item, envelope: Envelope) -> Refuse | None:
        packet, delivery, sender = arrived.packet, self.delivery, arrived.packet.from_broker or ""
        envelope = replace(
            envelope,
            key=None,
            conversation_id=item.conversation_id,
            from_initiator=packet.from_initiator,
            from_service=packet.from_service,
            contract=item.contract,
            sequence=item.sequence,
        )
        if item.type == ERROR and _is_stray(delivery, packet, item.conversation_id) and not self._room.take_error(item):
            self._undeliverable(arrived, 11212, "An Error for a dialog that is not here was dropped, for want of room")
            return None
        side = delivery.side(item.conversation_id, not packet.from_initiator)
        if side and packet.path and (denial := policy.intrusion(side[0], arrived.origin, is_sealed=bool(arrived.key))):
            delivery.events.append(denial.event(packet))
            return Refuse(denial.number, denial.cause)
        if side is not None and (refuse := self._check_place(side[0], envelope, sender, arrived.origin)):
            return refuse
        # Nobody sets up a route to the built-in reply service, so its endpoint keeps the path that led here.
        far_broker = f"{sender}@{'/'.join(packet.path)}" if packet.from_service == REPLIES else sender
        refuse = delivery.offer(envelope, arrived.origin, far_broker, arrived.key.row.id if arrived.key else None)
        if arrived.key and side is None and refuse is None and packet.from_initiator:
            self.keys[arrived.key.row.id] = arrived.key
        side = delivery.side(item.conversation_id, not packet.from_initiator)
        if side is not None and refuse is None:
            handle = side[0].handle
            self.far_sides[handle] = FarSide(handle, sender, (item.sequence or 0) + 1, arrived.parcel.stream)
        elif side is None and item.type == ERROR and packet.from_initiator:
            # An Error overtakes what it withdrew, so the first message may yet come, and must not open the dialog.
            purge_at = delivery.now + delivery.session.shared.keep_closed
            ids = (new_id(), item.conversation_id or "", False, new_id())
            delivery.add_endpoint(Endpoint(*ids, 0, 0, packet.from_service or "", sender, 5, None, "CD", 0, purge_at))
        return refuse

    def _check_place(self, endpoint: Endpoint, envelope: Envelope, sender: str, origin: str) -> Refuse | None:
        delivery, far_side = self.delivery, self.far_sides.get(endpoint.handle)
        service = delivery.catalog.name_of(Service, endpoint.service_id)
        if endpoint.own_state not in ("SO", "CO"):
            return None
        if far_side is None or far_side.broker != sender or service not in (None, envelope.to_service):
            reason = "The conversation is with another broker or service."
            delivery.events.append(
                Kind.AUDIT_CONVERSATION.event(
                    "Run As Target Failure",
                    reason,
                    is_fault=True,
                    peer=origin,
                    conversation_id=endpoint.conversation_id,
                )
            )
            return Refuse(8495, reason)
        side = delivery.side(endpoint.conversation_id, endpoint.is_initiator)
        if envelope.type == ERROR or envelope.sequence == far_side.receive_sequence or (side and side[1]):
            return None
        # Streams neither lose nor repeat, so one of the two databases has gone back in time.
        reason = (
            f"Message {envelope.sequence} arrived where {far_side.receive_sequence} was due, so a database was "
            "restored or copied."
        )
        delivery.fail(endpoint, 11217, reason)
        return Refuse(11217, reason)
