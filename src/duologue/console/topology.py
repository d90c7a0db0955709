"""The map: a tree from this broker, over its routes and peers, to the services. Findings say which hop is broken."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from duologue.console.messages import is_on_the_way
from duologue.console.queues import concerns
from duologue.console.visit import Context, Visit
from duologue.core.routing import LOCAL, PEER
from duologue.observe.findings import Finding, Severity, Step
from duologue.observe.status import Status
from duologue.observe.wording import counted

ANY = "any service"


@dataclass
class Hop:
    """A box, and the line that leads to it."""

    kind: str
    name: str
    detail: str = ""
    via: list[str] = field(default_factory=list)
    waiting: int = 0
    queue: str | None = None
    faults: list[Finding] = field(default_factory=list)
    beyond: list[Hop] = field(default_factory=list)

    @property
    def is_troubled(self) -> bool:
        return bool(self.faults) or self.kind == "nowhere" or any(hop.is_troubled for hop in self.beyond)

    def next(self, kind: str, name: str, detail: str = "") -> Hop:
        if (hop := next((hop for hop in self.beyond if (hop.kind, hop.name) == (kind, name)), None)) is None:
            self.beyond.append(hop := Hop(kind, name, detail))
        return hop


def _local(status: Status, faults: Sequence[Finding]) -> Hop:
    here = Hop("local", "In this database")
    for queue in status.queues:
        for service in queue.services:
            hop = here.next("service", service, f"{queue.depth:,} queued, {counted(queue.readers, 'reader')}")
            hop.queue = queue.name
            hop.faults = [finding for finding in faults if finding.step and concerns(finding, queue)]
    return here


def _mark(root: Hop, ways: Sequence[tuple[Hop, Hop]], finding: Finding) -> None:
    """`ways` has the first and last hop of each route that the finding concerns."""
    for first, last in ways:
        path = (finding.at or "").split("/")[1:]
        if finding.step in (Step.ACCEPTED, Step.RECEIVED):
            broken = last
        elif path:
            broken = first
            for name in path:
                broken = broken.next("peer", name, "further on")
            if finding.step is Step.FORWARDED and last in first.beyond:  # the service lies beyond that hop
                first.beyond.remove(last)
                broken.beyond.append(last)
        else:
            broken = first
        if finding not in broken.faults:
            broken.faults.append(finding)
    if not ways and finding.service:
        root.next("nowhere", "No way there").next("service", finding.service).faults.append(finding)
    elif not ways:
        root.faults.append(finding)


def tree(status: Status) -> Hop:
    faults = [finding for finding in status.findings if finding.severity is not Severity.INFO]
    root, here = Hop("broker", status.database, counted(len(status.nodes), "running node")), _local(status, faults)
    root.beyond += [here] * bool(here.beyond)
    for peer in status.peers:
        root.next("peer", peer.name, ", ".join(filter(None, [peer.state, peer.address])))
    ways: dict[str, list[tuple[Hop, Hop]]] = {}
    for route in status.routes:
        for address in filter(None, [route.address, route.mirror]):
            if address == LOCAL:
                continue
            first = root.next("peer" if address.startswith(PEER) else "address", address.removeprefix(PEER))
            if route.broker and not (route.service or route.depth):
                continue  # only the way back for replies
            last = first.next("service", route.service or ANY)
            last.via.append(route.name)
            last.waiting += route.depth
            ways.setdefault(route.name, []).append((first, last))
    placed = [finding for hop in here.beyond for finding in hop.faults]
    for finding in faults:
        if finding in placed or not (is_on_the_way(finding) or finding.at):
            continue
        names = {name for each in status.transmission if each.service == finding.service for name in each.routes}
        names |= {route.name for route in status.routes if finding.service and route.service == finding.service}
        chosen = [way for name in ([finding.route] if finding.route else sorted(names)) for way in ways.get(name, ())]
        if not chosen and finding.peer:
            chosen = [(hop := root.next("peer", finding.peer), hop)]
        _mark(root, chosen, finding)
    for each in status.transmission:
        if each.service and not any(name in ways for name in each.routes):
            is_local = any(hop.name == each.service for hop in here.beyond)
            (here if is_local else root.next("nowhere", "No way there")).next(
                "service", each.service
            ).waiting += each.depth
    return root


def map_(visit: Visit) -> Context:
    return {"findings": visit.findings(lambda f: f.step or is_on_the_way(f)), "root": tree(visit.latest())}
