"""Follows one message, real or imagined, as far as it gets. It goes by the same rules that deliver it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from dataclasses import replace as changed
from functools import partial
lazy from concurrent.futures import ThreadPoolExecutor

import msgspec
from msgspec.structs import replace

from duologue.core import routing
from duologue.core.network import causes, inquiries
from duologue.core.routing import LOCAL, PEER, Delay, Way
from duologue.core.security import policy
from duologue.observe.findings import Finding
from duologue.observe.remedies import Target
from duologue.observe.survey import Seen, Survey
from duologue.observe.transit import Journey, explain
from duologue.store import streams
from duologue.store.ids import new_id
from duologue.store.locating import Unsent
from duologue.store.objects import Peer
from duologue.store.records import Envelope
from duologue.wire.frames import PEER_NAME, Answer, Inquiry, Packet, Probe, Report, Terms

ASKED_AT_ONCE = 16
_OURS_TO_SAY = ("post-refused", "stream-broken", "no-node", "retrying", "key-moving")
_TOLD_BY_NODES = ("no-answer", "master-key-locked", "certificate-expired")


@dataclass(frozen=True)
class Trail:
    envelope: Envelope
    inquiry: Inquiry
    unsent: Unsent | None = None
    """The message's row, while it is in the transmission queue."""
    security: str | None = None  # as on its endpoint


@dataclass
class Outcome:
    findings: list[Finding] = field(default_factory=list)
    path: tuple[str, ...] = ()
    """The hops to the target, or to the one that stopped it. It is empty for this broker."""
    answer: Answer | None = None
    """The target's, if it was asked and would take the message."""
    is_remote: bool = False
    is_sealed: bool = False


def follow(survey: Survey, trail: Trail) -> Outcome:
    return _Follower(survey, trail).follow()


def follow_all(survey: Survey, trails: Sequence[Trail]) -> list[Outcome]:
    """Side by side if peers are asked, so that hosts which do not answer are waited for together."""
    if len(trails) < 2 or not (survey.may_ask and survey.instance[0].catalog.all(Peer)):
        return [follow(survey, trail) for trail in trails]
    with ThreadPoolExecutor(ASKED_AT_ONCE, "duologue-diagnosis") as pool:
        return list(pool.map(partial(follow, survey), trails))


def _trusted(report: Report) -> Report:
    """A peer's word must not have us give messages up, nor put text of its own in a remedy's prompt."""
    if report.code in _OURS_TO_SAY:
        return Report("blocked", text=report.text)
    if report.code in causes.LINK_CODES:
        name = report.name if re.match(PEER_NAME, report.name or "") else None
        return replace(report, name=name, address=routing.tcp_address(report.address or ""))
    return report


class _Follower:
    def __init__(self, survey: Survey, trail: Trail) -> None:
        self.survey, self.here, self.trail = survey, survey.here, trail
        self.outcome = Outcome()
        envelope, stream = trail.envelope, trail.unsent and trail.unsent.stream
        self.stream, flights = self.here.engine.single(lambda _: streams.outbound(stream)) if stream else (None, [])
        self.way = routing.route(self.here.catalog, self.here.now, envelope)
        way = self.way if isinstance(self.way, Way) else Way(envelope.to_service, envelope.to_broker, None, None, 0)
        # What is in flight may have been stored, so it is for that broker alone.
        wanted = self.stream.broker if self.stream and flights else way.broker
        sender = (envelope.from_service, self.here.catalog.settings.broker_id, envelope.from_initiator)
        self.probe = Probe(new_id(), trail.inquiry)
        self.packet = Packet(envelope.to_service, wanted, *sender, self.probe, way.back)
        route = causes.route_of(self.here.catalog, self.here.now, self.packet)
        self.journey = Journey(self.here, survey.home.target, envelope, trail.inquiry, wanted, route, bool(flights))

    def follow(self) -> Outcome:
        here, unsent = self.here, self.trail.unsent
        if isinstance(self.way, Delay):
            self._stopped(self.way)
        elif self.way is None:
            self._examine(here)
        else:
            self._leave()
        if unsent and unsent.is_parked and not any(f.code == "contract-mismatch" for f in self.outcome.findings):
            self._note(Report("post-refused", text=unsent.status))
        if self.stream and self.stream.is_broken:
            self._note(Report("stream-broken", text=self.stream.status))
        if unsent and not isinstance(self.way, Delay):
            if not (self.survey.is_transmitting if unsent.stream else here.has_node):
                self._note(Report("no-node", seconds=here.now - unsent.enqueued_at))
            elif self.stream and self.stream.status and not self.outcome.findings:
                self._note(Report("retrying", text=self.stream.status))
        return self.outcome

    def _note(self, report: Report, at: Target | None = None) -> None:
        self.outcome.findings.append(explain(report, at or self.here.target, self.journey))

    def _stopped(self, delay: Delay) -> None:
        catalogs = [seen.catalog for seen in self.survey.instance]
        report = causes.of_delay(catalogs, self.here.catalog, self.here.now, self.packet, delay)
        owners = [seen for seen in self.survey.instance if seen.catalog.network.database_name == report.name]
        self._note(report, owners[0].target if report.code == "broker-disabled" and report.name and owners else None)

    def _examine(self, host: Seen) -> None:
        self.outcome.path = (host.target.at,) if host.target.at else ()
        if not host.catalog.settings.is_enabled:
            return self._note(Report("broker-disabled"), host.target)
        self.outcome.answer = host.engine.single(partial(inquiries.examine, packet=self.packet, probe=self.probe))
        for report in self.outcome.answer.reports:
            self._note(report, host.target)
        return None

    def _leave(self) -> None:
        here, packet, service = self.here, self.packet, self.trail.envelope.to_service
        self.outcome.is_remote = True
        routes = routing.match(here.catalog, here.now, service, packet.to_broker)
        host = self.survey.host(service, packet.to_broker)
        if packet.back is None:
            hops = routing.choose(routes, service, packet.to_broker, is_hosted=host is not None)
        else:
            hops = [PEER + packet.back[0] if packet.back else LOCAL]
        if isinstance(hops, Delay):
            self._stopped(hops)
        elif hops != [LOCAL]:
            self._ask(hops)
        elif host is None:
            self._stopped(Delay(9795, f"Broker {packet.to_broker} is not in this instance"))
        else:
            self._examine(host)

    def _ask(self, hops: list[str]) -> None:
        """The hops are alternatives, so only if all fail is there a fault."""
        terms = self._terms()
        if isinstance(terms, Delay):
            report = Report(causes.code_of(terms), text=terms.cause)
            # A node may well open a master key that this process cannot.
            return self._recall(hops[0]) if report.code == "master-key-locked" else self._note(report)
        self.outcome.is_sealed = terms is not None
        probe = replace(self.probe, terms=terms)
        packet = replace(self.packet, content=probe, back=self.packet.back and self.packet.back[1:])
        faults = []
        for hop in hops:
            address = self._address(hop)
            if isinstance(address, str) and self.survey.may_ask and self.survey.asker:
                heard = self.survey.asker.ask(hop, address, packet)
                if not isinstance(heard, Delay):
                    return self._heard(*heard, is_fresh=True)
                faults.append((hop, heard))
            elif isinstance(address, Delay):
                faults.append((hop, address))
        if len(faults) < len(hops):
            return self._recall(hops[0])
        hop, fault = faults[0]
        report = self._of_link(hop, fault)
        if report.code == "no-answer":
            self.journey = changed(self.journey, asked=report.name)
        if report.name not in self.survey.connected or report.code == "no-answer":
            return self._note(report)
        if report.code in ("certificate-unknown", "certificate-refused"):
            self._note(replace(report, count=1))
        return self._recall(hop)  # the nodes reach it, though this process does not

    def _terms(self) -> Terms | Delay | None:
        here, envelope, unsent = self.here, self.trail.envelope, self.trail.unsent
        way = Way(
            envelope.to_service, None, envelope.from_service, envelope.from_initiator, 0, security=self.trail.security
        )
        if unsent and unsent.stream:
            way = routing.way_of(unsent.stream)
        was_sealed = self.journey.is_in_flight and bool(self.stream and self.stream.session_key)
        return policy.terms(here.catalog, here.now, way, was_sealed=was_sealed)

    def _address(self, hop: str) -> str | Delay | None:
        """None for a peer that only dials us."""
        home = self.survey.home.catalog
        peer = causes.peer_at(home, hop)
        if not home.all(Peer):
            return Delay(9666, "This broker has no peers")
        if not hop.startswith(PEER):
            return hop
        if peer is None or peer.invitation is not None:
            return Delay(9785, f"There is no peer {causes.hop_name(hop)!r}")
        if not peer.may_connect:
            return Delay(28034, f"Peer {peer.name!r} has no CONNECT permission")
        return None if peer.joining else peer.address

    def _of_link(self, hop: str, fault: Delay) -> Report:
        self.outcome.path = (causes.hop_name(hop),)
        return causes.of_link(self.survey.home.catalog, self.here.catalog, self.here.now, self.packet, hop, fault)

    def _heard(self, path: tuple[str, ...], answer: Answer, *, is_fresh: bool) -> None:
        self.outcome.path = path
        if is_fresh and answer.broker is not None:
            self.outcome.answer = answer
        for report in answer.reports:
            # With no node here, the last hop of the way back is bound to be down.
            if report.way_back and report.code == "unreachable" and not self.survey.is_transmitting:
                continue
            self._note(_trusted(report), Target(at="/".join((*path, *(report.way_back or ())))))

    def _recall(self, hop: str) -> None:
        """Go by what the nodes were last told."""
        self.outcome.path = (causes.hop_name(hop),)
        stream = self.stream
        if stream is None or not stream.status or stream.is_broken:
            return None
        if stream.heard:
            path, answer = msgspec.json.decode(stream.heard, type=tuple[tuple[str, ...], Answer])
            if path and answer.reports[0].text in stream.status:
                return self._heard(path, answer, is_fresh=False)
        fault = causes.delay_of(stream.status)
        report = self._of_link(hop, fault)
        is_known = report.code in causes.LINK_CODES or report.code in _TOLD_BY_NODES
        return self._note(report if is_known else Report("blocked", text=fault.cause))
