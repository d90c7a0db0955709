"""The target's half of a diagnosis: would it take these messages, and what became of those that it took?

It only reads. A peer hears about its own messages alone, and nothing of the handler that reads them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from duologue.core import trace
from duologue.core.catalog import Catalog
from duologue.core.network import admission, causes, moves
from duologue.core.network.switch import Mail, Port, Switch
from duologue.core.routing import PEER, Delay
from duologue.core.security.keyring import Keyring
from duologue.core.session import Session, Verb
from duologue.core.unread import Readers
from duologue.store import census, endpoints, inspection, locating, streams
from duologue.store.effects import Op
from duologue.store.fixed import REPLIES_ID
from duologue.store.ids import Id, key_group, new_id
from duologue.store.inspection import Place
from duologue.store.objects import Contract, MessageType, Peer, Queue, Service
from duologue.store.records import Endpoint
from duologue.wire.frames import Answer, Echo, Inquiry, Packet, Probe, Report

ECHO_SECONDS = 2.0
MAX_INQUIRIES = 32  # in one step, and waiting for their echoes


def examine(session: Session, packet: Packet, probe: Probe) -> Op[Answer]:
    """A packet with no path is from this instance's own operator."""
    inquiry = probe.inquiry or Inquiry()
    catalog, now = yield from session.current()
    yield from census.pin_plans(session.store)
    answer = Answer(probe.token, catalog.settings.broker_id)
    endpoint, due = yield from _endpoint(packet, inquiry)
    if packet.path and not packet.needs_grant and endpoint is None:
        return answer
    service = catalog.find(Service, packet.to_service or "")
    queue = catalog.get(Queue, service.queue_id) if service else None
    if service is None or queue is None:
        delay = Delay(admission.NO_SERVICE, f"The target broker has no service {packet.to_service!r}")
        return replace(answer, reports=(causes.of_delay([catalog], catalog, now, packet, delay),))
    reports = []
    if mismatch := _mismatch(catalog, service, packet, inquiry, is_new=endpoint is None):
        reports.append(Report("contract-mismatch", text=trace.clip(mismatch)))
    origin = "/".join(packet.path) or None
    readers = Readers(session, now, max(0.0, inquiry.patience))
    yield from readers.look()
    places: Sequence[Place] = ()
    if not queue.status:
        reports += yield from readers.waiting(queue, ())
    elif inquiry.conversation_id or inquiry.message_id or inquiry.key is not None:
        places = yield from _places(session, service, endpoint, inquiry, origin)
        if places and queue.id != REPLIES_ID:
            reports += yield from readers.of_group(queue, places[0])
    elif queue.id != REPLIES_ID:
        reports += yield from readers.holds(queue, origin=origin)
        reports += yield from readers.waiting(queue, (yield from inspection.front(queue.id, origin)))
    return replace(answer, reports=tuple(map(_discreet, reports) if origin else reports), queued=len(places), due=due)


def _discreet(report: Report) -> Report:
    if report.code in ("contract-mismatch", "queue-disabled"):
        return report
    return replace(report, reader="", text="", count=0 if report.code == "group-held" else report.count)


def _endpoint(packet: Packet, inquiry: Inquiry) -> Op[tuple[Endpoint | None, int]]:
    """This side of the dialog, if it is the asker's, and the sequence number that it expects next."""
    sides = (yield from endpoints.of_conversations([inquiry.conversation_id])) if inquiry.conversation_id else []
    for endpoint, _ in sides:
        if endpoint.is_initiator != packet.from_initiator:
            far = next(iter((yield from streams.far_sides([endpoint.handle]))), None)
            if not packet.path or (far is not None and far.broker == packet.from_broker):
                return endpoint, far.receive_sequence if far else 0
    return None, 0


def _places(
    session: Session, service: Service, endpoint: Endpoint | None, inquiry: Inquiry, origin: str | None
) -> Op[list[Place]]:
    if inquiry.conversation_id:
        found = (yield from locating.of_dialog(endpoint.handle)) if endpoint else []
    elif inquiry.key is not None:
        found = yield from locating.of_key(session.store, service, key_group(service.name, inquiry.key), inquiry.key)
        # Anyone can guess a key, but only a sender knows the id of its dialog or post.
        found = [place for place in found if origin in (None, place.origin)]
    else:
        posts = yield from locating.of_post(service, inquiry.message_id or "")
        found = [place for place in posts if place.message_id == inquiry.message_id]
    return found


def _mismatch(catalog: Catalog, service: Service, packet: Packet, inquiry: Inquiry, *, is_new: bool) -> str | None:
    contract = catalog.find(Contract, inquiry.contract or "")
    if inquiry.contract and (
        contract is None or (is_new and packet.from_initiator and not catalog.accepts(service, contract))
    ):
        return f"does not accept contract {inquiry.contract!r}"
    for name in inquiry.types:
        type = catalog.find(MessageType, name)
        if type is None:
            return f"does not know the message type {name!r}"
        usage = catalog.usage(contract.id, type) if contract else None
        if contract and not (usage and (usage.by_initiator if packet.from_initiator else usage.by_target)):
            sender = "initiator" if packet.from_initiator else "target"
            return f"has a contract {contract.name!r} that does not let the {sender} send {name!r}"
    return None


class _Pending(Struct):
    packet: Packet
    answer: Answer
    echo: Packet
    hop: str
    until: float


class Inquiries:
    """Answers peers. For a dialog it first sends an echo the way that an acknowledgement would go."""

    def __init__(self, port: Port, switch: Switch, perform: Callable[[Verb[Any]], Any], keyring: Keyring) -> None:
        self._keyring = keyring
        self._port = port
        self._switch = switch
        self._perform = perform
        self._pending: dict[Id, _Pending] = {}

    def step(self, asked: Sequence[tuple[Packet, Probe]], clock: float) -> None:
        for packet, probe in asked[: MAX_INQUIRIES - len(self._pending)]:
            if probe.move:
                answer = self._perform(partial(moves.examine, packet=packet, token=probe.token, move=probe.move))
                assert self._port.catalog is not None
                answer = self._keyring.prove(self._port.catalog, self._port.now, packet, probe, answer)
                self._switch.answer(packet, answer)
            else:
                self._test_way_back(packet, self._perform(partial(examine, packet=packet, probe=probe)), clock)
        for token, pending in list(self._pending.items()):
            state = self._switch.state(pending.hop)
            if isinstance(state, Delay) and state.number:
                self._finish(token, self._astray(pending.packet, pending.echo, state))
            elif clock >= pending.until:
                silence = Delay(9753, f"Nothing has come back through {causes.hop_name(pending.hop)}")
                self._finish(token, self._astray(pending.packet, pending.echo, silence))

    def _test_way_back(self, packet: Packet, answer: Answer, clock: float) -> None:
        echo, hop = self._switch.way_back(self._port, packet, Echo(token := new_id()))
        is_direct = len(packet.path) == 1 and hop == PEER + packet.path[0]
        if echo.back is not None or is_direct or self._is_impostor(packet):
            self._switch.answer(packet, answer)
        elif isinstance(hop, Delay):
            self._switch.answer(packet, replace(answer, reports=(*answer.reports, self._astray(packet, echo, hop))))
        else:
            self._pending[token] = _Pending(packet, answer, echo, hop, clock + ECHO_SECONDS)
            self._switch.send(self._port, hop, echo)

    def _is_impostor(self, packet: Packet) -> bool:
        """A peer that asks in the name of another must not learn the way to that one."""
        home = self._switch.home.catalog
        owners = [peer.name for peer in home.all(Peer) if peer.broker == packet.from_broker] if home else []
        return len(packet.path) == 1 and owners not in ([], [packet.path[0]])

    def _astray(self, packet: Packet, echo: Packet, trouble: Delay) -> Report:
        assert self._port.catalog is not None
        return causes.of_way_back(self._port.catalog, self._port.now, echo, packet.path[0], trouble)

    def answered(self, mail: Mail, answer: Answer) -> bool:
        """Whether it is the answer to an echo."""
        if (pending := self._pending.get(answer.token)) is None:
            return False
        path, report = mail.packet.path, next(iter(answer.reports), None)
        if report is None:
            self._finish(answer.token)
        elif not path or (len(path) == 1 and report.code == "no-route" and report.name is None):
            trouble = Delay(0, f"It leads to {causes.hop_name(pending.hop)}, which does not know the way")
            self._finish(answer.token, self._astray(pending.packet, pending.echo, trouble))
        else:
            self._finish(answer.token, replace(report, way_back=path))
        return True

    def _finish(self, token: Id, *reports: Report) -> None:
        pending = self._pending.pop(token)
        self._switch.answer(pending.packet, replace(pending.answer, reports=(*pending.answer.reports, *reports)))
