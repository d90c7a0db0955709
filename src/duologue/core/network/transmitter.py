"""Decides when each stream is probed, sent and sent again. All that it remembers is about timing, and may be lost."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import Struct, field, json
from msgspec.structs import replace

from duologue.core import routing
from duologue.core.ddl import spreads
from duologue.core.network import outbound, settling
from duologue.core.network.isolation import together_or_singly
from duologue.core.network.outbound import Order, Packed
from duologue.core.network.pace import Pace
from duologue.core.network.switch import Mail, Port, Switch
from duologue.core.routing import LOCAL, Delay, Way, way_of
from duologue.core.security import policy
from duologue.core.session import Session, Verb
from duologue.core.trace import Kind
from duologue.errors import Busy, Deadlock
from duologue.store import streams
from duologue.store.effects import Op
from duologue.store.ids import Id, new_id
from duologue.store.records import Envelope
from duologue.store.streams import Backlog
from duologue.wire.frames import FRAGMENT_BYTES, MAX_PARCEL_MESSAGES, Ack, Answer, Packet, Parcel, Probe, Progress

RESEND_SECONDS = (4.0, 8.0, 16.0, 32.0, 64.0)
PROBE_SECONDS = (0.25, 0.5, 1.0, 2.0)
LOCATED_SECONDS = 5.0
STALL_SECONDS = 0.4
IDLE_SECONDS = 300.0
FRAGMENTS_AHEAD = 2
LINK_BYTES = 2 << 20
ORDERS_AT_ONCE = 4  # bounds a transaction's rows, and with them its locks and the memory


def _step(schedule: Sequence[float], count: int) -> float:
    return schedule[min(count, len(schedule) - 1)]


class _Large(Struct):
    """A parcel that goes fragment by fragment, as the receiver reports progress."""

    packet: Packet
    parcel: Parcel
    sent: int = 0


class _Stream(Struct):
    way: Way
    token: Id
    large: dict[Id, _Large] = {}
    context: object = None  # a change of route or connection is a reason to try again at once
    hop: str = ""
    broker: str | None = None  # that answered the last probe
    located_at: float = 0.0
    probes: int = 0
    probe_at: float = 0.0
    attempts: int = 0
    resend_at: float | None = None
    acknowledged: int = -1
    rows: int = MAX_PARCEL_MESSAGES
    pace: Pace = field(default_factory=Pace)
    connections: list[int] = []
    is_cut_off: bool = False  # our parcels left on a connection that has gone, so no late ack puts their resend off
    is_lost: bool = False
    is_blocked: bool = False  # its last turn yielded nothing, so it gives way to the others
    rerouted: tuple[object, int | None] = (None, None)
    served_at: float = 0.0
    rests_until: float = 0.0
    seen_at: float = 0.0
    position: int = 0
    moved_at: float = 0.0
    status: str = ""
    written: str = ""
    heard: str = ""  # the facts behind the status, for a diagnosis

    def retry_now(self) -> None:
        self.broker, self.probes, self.probe_at, self.attempts, self.resend_at = None, 0, 0.0, 0, 0.0
        self.acknowledged = -1  # or progress from before the outage would put the resend off


class Transmitter:
    def __init__(self, node: str, port: Port, switch: Switch, perform: Callable[[Verb[Any]], Any]) -> None:
        self._node = node
        self._port = port
        self._switch = switch
        self._perform = perform
        self._streams: dict[str, _Stream] = {}
        self._tokens: dict[Id, _Stream] = {}
        self._clock = -1.0

    def is_stalled(self, name: str) -> bool:
        """Whether a stream waits for something to be mended."""
        return name in self._streams and bool(self._streams[name].written)

    # What comes back

    def answered(self, mail: Mail, answer: Answer, clock: float) -> None:
        if (stream := self._tokens.get(answer.token)) is None:
            return
        stream.heard = json.encode((mail.packet.path, answer)).decode() if answer.reports else ""
        if answer.broker is None:
            where = f"At {mail.origin}: " if mail.packet.path else ""
            stream.broker, stream.status = None, Delay(answer.number or 9753, where + answer.reason).status
            stream.attempts, stream.resend_at = stream.attempts + 1, 0.0  # so that it goes as soon as this is mended
            return
        stream.broker, stream.located_at, stream.probes = answer.broker, clock, 0
        if answer.way_back:
            stream.status = f"The target has no way back. {answer.way_back}"
        elif stream.status.startswith("The target has no way back"):
            stream.status, stream.resend_at = "", 0.0
        elif stream.resend_at in (None, 0.0):
            stream.status = ""

    def progressed(self, progress: Progress, clock: float) -> None:
        for stream in self._streams.values():
            if (large := stream.large.get(progress.parcel)) and large.parcel.size == progress.size:
                if progress.have + FRAGMENTS_AHEAD * FRAGMENT_BYTES > large.sent:
                    stream.attempts, stream.resend_at, stream.status = 0, clock + RESEND_SECONDS[0], ""
                self._send_fragments(stream, large, progress.have)

    def settle(self, acks: Sequence[Ack], clock: float) -> None:
        for name, ack, parcels in self._perform(partial(settling.settle, acks=acks)):
            if (stream := self._streams.get(name)) is None:
                continue
            for id in parcels:
                stream.large.pop(id, None)
            if parcels:
                stream.pace.acknowledged(parcels, clock)
                stream.attempts, stream.resend_at, stream.status = 0, None, ""
                stream.probes = 0  # on a slow link they only wait behind the parcels
                # What followed a cut is sent again, so in a run of refusals little should follow.
                stream.rows = 4 if ack.cut else min(stream.rows * 4, MAX_PARCEL_MESSAGES)
            if ack.status or (parcels and ack.cut and not ack.cut.is_refusal):
                stream.retry_now()
                stream.probe_at, stream.status = clock + PROBE_SECONDS[0], ack.status

    # What goes out

    def transmit(self, backlogs: Sequence[Backlog], clock: float) -> bool:
        """Do what is due, and say whether there may be more."""
        orders = []
        has_more = False
        for backlog in backlogs:
            if backlog.name not in self._streams:
                stream = self._streams[backlog.name] = _Stream(way_of(backlog.name), new_id())
                self._tokens[stream.token] = stream
                stream.written = backlog.outbound.status if backlog.outbound else ""
            stream = self._streams[backlog.name]
            position = backlog.outbound.acknowledged if backlog.outbound else 0
            if stream.seen_at != self._clock or position != stream.position:
                stream.moved_at = clock
            stream.seen_at, stream.position = clock, position
            if backlog.outbound and backlog.outbound.is_broken:
                stream.written = stream.status = backlog.outbound.status
                continue
            if backlog.outbound is None or not backlog.outbound.status:
                stream.written = ""
            has_more |= self._follow_routes(stream, backlog)
            if order := self._consider(stream, backlog, clock):
                orders.append((stream.is_blocked, -stream.way.priority, stream.served_at, order))
        orders.sort()
        chosen = sorted(order for *_, order in orders[:ORDERS_AT_ONCE])
        has_more |= not all(is_blocked for is_blocked, *_ in orders[ORDERS_AT_ONCE:])
        for order, error in together_or_singly(partial(self._serve, clock=clock), chosen):
            stream = self._streams[order.name]
            stream.rests_until, stream.is_blocked = clock + RESEND_SECONDS[0], True
            stream.status = Delay(9753, f"The transmission queue could not be read: {error}").status
        has_more |= not all(self._streams[order.name].is_blocked for order in chosen)
        self._clock = clock
        self._write_statuses(backlogs)
        self._forget_idle(clock)
        return has_more

    def _serve(self, orders: Sequence[Order], clock: float) -> None:
        packed = self._perform(partial(outbound.pack, node=self._node, orders=orders))
        for order, outcome in sorted(zip(orders, packed, strict=True), key=lambda pair: -way_of(pair[0].name).priority):
            self._send(stream := self._streams[order.name], order, outcome, clock)
            if outcome.has_strangers:
                with suppress(Busy, Deadlock):
                    self._perform(partial(spreads.head_for, service=stream.way.to_service, broker=order.broker))
                    stream.is_blocked = False

    def _follow_routes(self, stream: _Stream, backlog: Backlog) -> bool:
        """Hand back rows that the routes would no longer put on this stream. Says whether there may be more."""
        catalog, now, way = self._port.catalog, self._port.now, stream.way
        assert catalog is not None
        fresh = routing.route(catalog, now, Envelope("", way.to_service, "", b"", to_broker=way.to_broker))
        is_unchosen = way.to_broker is not None and way.to_broker not in routing.choices(catalog, now, way.to_service)
        stream.is_lost = not isinstance(fresh, Way) or fresh.to_broker != way.to_broker
        stream.is_lost |= is_unchosen and not way.is_for_dialogs
        if not (stream.is_lost or (is_unchosen and way.from_initiator)):
            return False
        # Rows come back while an earlier one of their lane is in flight, so each is looked at once for each change.
        if stream.rerouted[0] != (cause := (catalog.version, stream.is_lost)) or (
            stream.is_lost and not backlog.parcels
        ):
            stream.rerouted = (cause, 0)
        if (after := stream.rerouted[1]) is not None:
            after = self._perform(partial(outbound.reroute, name=backlog.name, after=after, pinned_too=stream.is_lost))
            stream.rerouted = (cause, after)
        return after is not None

    def _packet(self, way: Way, broker: str | None, content: Parcel | Probe) -> Packet:
        assert self._port.catalog is not None
        own = self._port.catalog.settings.broker_id
        return Packet(way.to_service, broker, way.from_service, own, way.from_initiator, content, way.back)

    def _consider(self, stream: _Stream, backlog: Backlog, clock: float) -> Order | None:
        port, switch, stored = self._port, self._switch, backlog.outbound
        assert port.catalog is not None
        # Parcels in flight may have been stored, so they are for that broker alone.
        wanted = stored.broker if stored and backlog.parcels else stream.way.broker
        probe = self._packet(stream.way, wanted, Probe(stream.token))
        hops = switch.hops(port, probe) if port.catalog.settings.is_enabled else Delay(9791, "The broker is disabled")
        hops = port.hold or hops
        if stream.is_lost and not backlog.parcels:
            return None
        if isinstance(hops, Delay):
            stream.context, stream.status = None, hops.status
            return None
        is_local, was_sealed = hops == [LOCAL], bool(stored and backlog.parcels and stored.session_key)
        terms = None if is_local else policy.terms(port.catalog, port.now, stream.way, was_sealed=was_sealed)
        if isinstance(terms, Delay):
            stream.context, stream.status = None, terms.status
            return None
        probe = replace(probe, content=Probe(stream.token, terms=terms)) if terms else probe
        states = [switch.state(hop) for hop in hops]
        connections = [state for state in states if not isinstance(state, Delay)]
        if (context := (hops, switch.versions, connections)) != stream.context:
            stream.is_cut_off |= connections != stream.connections and bool(stored and stored.owner == self._node)
            stream.context, stream.connections = context, connections
            stream.retry_now()
        if all(isinstance(state, Delay) for state in states):
            stream.status = next((s.status for s in states if isinstance(s, Delay) and s.number), stream.status)
            return None
        is_overdue = self._is_overdue(stream, backlog, clock)
        if stream.broker is None or wanted not in (None, stream.broker) or clock > stream.located_at + LOCATED_SECONDS:
            if clock >= stream.probe_at:
                self._probe(stream, hops, probe, clock)
            # What has been found before is resent without waiting for an answer.
            if stream.broker is None or wanted not in (None, stream.broker):
                return None
        is_ours = not backlog.parcels or (stored is not None and stored.owner == self._node)
        if clock < stream.rests_until or not (is_overdue or (backlog.has_unpacked and is_ours and not stream.is_lost)):
            return None
        if stream.hop != LOCAL and switch.links.waiting_bytes(stream.hop) > LINK_BYTES:
            return None
        rows = 0 if stream.is_lost else stream.rows
        return Order(backlog.name, stream.broker, rows, stream.pace.parcel_bytes, is_overdue, is_local)

    @staticmethod
    def _is_overdue(stream: _Stream, backlog: Backlog, clock: float) -> bool:
        if not backlog.parcels or backlog.outbound is None:
            stream.resend_at, stream.is_cut_off = None, False
            stream.large.clear()
            stream.pace.forget()
            return False
        if stream.is_cut_off:
            stream.resend_at = 0.0
        # Another node may be sending. So long as the stream moves, it is left to that one.
        elif stream.resend_at is None or (stream.acknowledged not in (-1, backlog.outbound.acknowledged)):
            stream.attempts, stream.resend_at = 0, clock + RESEND_SECONDS[0]
        stream.acknowledged = backlog.outbound.acknowledged
        return clock >= stream.resend_at

    def _probe(self, stream: _Stream, hops: Sequence[str], probe: Packet, clock: float) -> None:
        if stream.probes >= len(PROBE_SECONDS) and not stream.status:
            stream.status = Delay(9753, f"No answer has come through {stream.hop}").status
        if stream.broker is None or stream.probes or stream.hop not in hops:
            stream.hop = self._switch.best(hops, stream.probes)
        stream.probe_at = clock + _step(PROBE_SECONDS, stream.probes)
        stream.probes += 1
        self._switch.send(self._port, stream.hop, probe)

    def _send(self, stream: _Stream, order: Order, packed: Packed, clock: float) -> None:
        stream.served_at, stream.is_blocked = clock, not (packed.parcels or packed.has_moved)
        if isinstance(packed.key, Delay):
            stream.status = packed.key.status
            return
        if order.resend and stream.resend_at:
            stream.attempts += 1
            stream.probe_at = stream.located_at = 0.0  # to find out why
            silence = Delay(9753, f"Sent through {stream.hop}, but no acknowledgement has come back")
            stream.status = stream.status or silence.status
        elif order.resend:
            stream.attempts, stream.is_cut_off = 0, False
        if order.resend or (packed.parcels and stream.resend_at is None):
            stream.resend_at = clock + _step(RESEND_SECONDS, stream.attempts)
        for plain in packed.parcels:
            stream.pace.sent(plain.id, plain.size, clock)
            packet = self._packet(stream.way, packed.broker, parcel := plain)
            if packed.key:
                packet = replace(packet, content=(parcel := packed.key.seal(packet, plain, packed.seed)))
            if parcel.size <= FRAGMENT_BYTES:
                self._switch.send(self._port, stream.hop, packet)
            else:
                large = stream.large[parcel.id] = _Large(packet, parcel)
                self._send_fragments(stream, large, 0)

    def _send_fragments(self, stream: _Stream, large: _Large, have: int) -> None:
        parcel = large.parcel
        large.sent = max(large.sent, have)
        while large.sent < min(parcel.size, have + FRAGMENTS_AHEAD * FRAGMENT_BYTES):
            fragment = replace(parcel, offset=large.sent, data=parcel.data[large.sent : large.sent + FRAGMENT_BYTES])
            self._switch.send(self._port, stream.hop, replace(large.packet, content=fragment))
            large.sent += FRAGMENT_BYTES

    def _write_statuses(self, backlogs: Sequence[Backlog]) -> None:
        changed = {}
        for backlog in backlogs:
            stream = self._streams[backlog.name]
            if backlog.parcels and stream.status.endswith("(9795)"):
                stream.status += ". It may have these messages; if it is gone for good, call restart_transmission"
            # What stops this node is no news while another node keeps the stream moving.
            if stream.status != stream.written and not (
                stream.status and self._clock < stream.moved_at + STALL_SECONDS
            ):
                changed[backlog.name] = stream
        if changed:
            statuses = [(name, new_id(), stream.status, stream.heard) for name, stream in changed.items()]
            self._perform(partial(_set_statuses, statuses=statuses))
        for stream in changed.values():
            stream.written = stream.status
            if stream.status:
                self._port.note(
                    Kind.TRANSMISSION.event("Delayed", stream.status, is_fault=True, service=stream.way.to_service)
                )

    def _forget_idle(self, clock: float) -> None:
        for name in [name for name, stream in self._streams.items() if clock > stream.seen_at + IDLE_SECONDS]:
            del self._tokens[self._streams.pop(name).token]


def _set_statuses(session: Session, statuses: Sequence[tuple[str, Id, str, str]]) -> Op[None]:
    yield from session.store.impatient()
    yield from streams.set_statuses(statuses)
