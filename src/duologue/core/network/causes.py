"""Turns the reason why a packet stops into the facts from which a remedy is made.

A peer is told only of services that it may use, and of hops that its own packet takes.
"""

import re
from collections.abc import Iterable, Sequence
lazy from difflib import get_close_matches

from msgspec.structs import replace

from duologue.core import routing, trace
from duologue.core.catalog import Catalog
from duologue.core.routing import LOCAL, PEER, Delay
from duologue.core.security.policy import Denial
from duologue.store.fixed import FIRST_USER_ID, PUBLIC
from duologue.store.objects import Grant, Peer, Queue, Route, Service
from duologue.wire.frames import Packet, Probe, Report

_LINK_CODES = {
    **dict.fromkeys((9754, 9755, 9759, 28080), "unreachable"),
    **dict.fromkeys((28027, 28029), "handshake-failed"),
    **dict.fromkeys((9666, 9785), "no-peer"),
    9783: "unknown-host",
    28034: "connect-denied",
    28035: "certificate-unknown",
}
_CODES = {
    **_LINK_CODES,
    **dict.fromkeys((9750, 9770, 9793, 9795, 11210), "no-route"),
    **dict.fromkeys((9791, 28012), "broker-disabled"),
    **dict.fromkeys((11289, 11290), "forwarder-congested"),
    **dict.fromkeys((9727, 11232), "no-binding"),
    **dict.fromkeys((28025, 28055), "certificate-expired"),
    **dict.fromkeys((28054, 28050), "master-key-locked"),
    routing.KEY_IS_MOVING: "key-moving",
    9731: "no-certificate",
    9733: "no-private-key",
    9753: "no-answer",
    9792: "forwarding-off",
    11215: "no-permission",
    11217: "stream-broken",
    11219: "queue-disabled",
    11285: "route-loop",
}
# A connection's fault has one number whichever side turned the other away.
_FAR_SIDE = re.compile("closed the connection|refused this certificate")
_FAR_CODES = {"connect-denied": "connect-refused", "certificate-unknown": "certificate-refused"}
LINK_CODES = frozenset({*_LINK_CODES.values(), *_FAR_CODES.values(), "wrong-address"})


def code_of(delay: Delay) -> str:
    code = _CODES.get(delay.number, "blocked")
    return _FAR_CODES.get(code, code) if _FAR_SIDE.search(delay.cause) else code


def delay_of(status: str) -> Delay:
    """The reverse of `Delay.status`."""
    found = re.fullmatch(r"(.*) \((\d+)\)(.*)", status, re.DOTALL)
    return Delay(int(found[2]), found[1] + found[3]) if found else Delay(0, status)


def hop_name(hop: str) -> str:
    return hop.removeprefix(PEER)


def peer_at(home: Catalog, hop: str) -> Peer | None:
    return next((peer for peer in home.all(Peer) if hop in (PEER + peer.name, peer.address)), None)


def _peer_with(home: Catalog, broker: str | None) -> str | None:
    return next((peer.name for peer in home.all(Peer) if broker is not None and peer.broker == broker), None)


def route_of(router: Catalog, now: float, packet: Packet) -> Route | None:
    """The route that takes a packet out of the instance."""
    routes = routing.match(router, now, packet.to_service or "", packet.to_broker) if packet.back is None else []
    return next((route for route in routes if route.address != LOCAL), None)


def of_link(home: Catalog, router: Catalog, now: float, packet: Packet, hop: str, fault: Delay) -> Report:
    """Why there is no connection to a packet's next hop. `home` has the peers, and `router` the routes."""
    peer, route = peer_at(home, hop), route_of(router, now, packet)
    report = Report(
        code_of(fault),
        peer.name if peer else hop_name(hop) if hop.startswith(PEER) else None,
        route=route.name if route else None,
        broker=router.settings.broker_id,
        text=trace.clip(fault.cause),
        address=peer.address if peer else None if hop.startswith(PEER) else hop,
    )
    if report.name is None and route and (meant := _peer_with(home, route.broker)):
        return replace(report, code="wrong-address", name=meant)
    return report


def of_way_back(host: Catalog, now: float, ack: Packet, came_from: str, trouble: Delay) -> Report:
    """Why the target's own routes do not take an acknowledgement home."""
    route = route_of(host, now, ack) or _expired(host, now, ack)
    return Report(
        "wrong-return-route" if route else "no-return-route",
        known_as=came_from,
        route=route.name if route else None,
        text=trace.clip(trouble.cause),
        way_back=(),
    )


def of_delay(catalogs: Sequence[Catalog], router: Catalog, now: float, packet: Packet, delay: Delay) -> Report:
    """`catalogs` are those of the instance, starting with the one that has the peers."""
    report = Report(code_of(delay), known_as=next(iter(packet.path), None), text=trace.clip(delay.cause))
    match report.code:
        case "no-permission" if isinstance(delay, Denial):
            terms = packet.content.terms if isinstance(packet.content, Probe) else None
            signer = router.certificates.get(terms.signer) if terms else None
            return replace(report, code="user-denied", name=signer.owner if signer else PUBLIC)
        case "no-permission":
            near = _nearest(packet, _visible(catalogs, packet))
            exists = any(
                catalog.find(Service, name := packet.to_service or "") or name in catalog.routes for catalog in catalogs
            )
            # Whether the service exists is not told, but a near match is no help if it does.
            return replace(report, code="mistyped-service", name=near) if near and not exists else report
        case "queue-disabled":
            service = router.find(Service, packet.to_service or "")
            queue = router.get(Queue, service.queue_id) if service else None
            return replace(report, name=queue.name if queue else None)
        case "route-loop" | "forwarding-off":
            route = route_of(router, now, packet)
            return replace(report, route=route.name if route else None)
        case "forwarder-congested":
            return replace(report, count=catalogs[0].network.forward_bytes >> 20)
        case "no-route":
            return _lost(catalogs, router, now, packet, report)
    return report


def _lost(catalogs: Sequence[Catalog], router: Catalog, now: float, packet: Packet, report: Report) -> Report:
    home, service = catalogs[0], packet.to_service or ""
    if route := _expired(router, now, packet):
        return replace(report, code="route-expired", route=route.name)
    is_ours = any(catalog.settings.broker_id == packet.to_broker for catalog in catalogs)
    if not is_ours and (peer := _peer_with(home, packet.to_broker)) and (not packet.path or not packet.needs_grant):
        return replace(report, name=peer)
    if not packet.needs_grant:
        return report
    for catalog in catalogs:
        if catalog.find(Service, service) and packet.to_broker not in (None, catalog.settings.broker_id):
            return replace(report, code="wrong-broker-id", broker=catalog.settings.broker_id)
        if catalog.find(Service, service) and not catalog.settings.is_enabled:
            return replace(report, code="broker-disabled", name=catalog.network.database_name)
    if packet.to_broker is not None and (onward := routing.named_routes(router, now, service, None)):
        return replace(report, code="wrong-broker-id", broker=onward[0].broker)
    if any(catalog.find(Service, service) for catalog in catalogs):
        return replace(report, code="no-local-route")
    if near := _nearest(packet, _visible(catalogs, packet)):
        return replace(report, code="mistyped-service", name=near)
    peers = [peer.name for peer in home.all(Peer)]
    if packet.path:
        return report if home.network.forwarding and not is_ours else replace(report, code="no-service")
    return replace(report, name=peers[0] if len(peers) == 1 else None, code="no-route" if peers else "no-service")


def _expired(router: Catalog, now: float, packet: Packet) -> Route | None:
    route = route_of(router, 0, packet)
    return route if route and route.expires_at is not None and route.expires_at <= now else None


def _visible(catalogs: Sequence[Catalog], packet: Packet) -> Iterable[str]:
    for catalog in catalogs:
        if packet.path:
            yield from (grant.service for grant in catalog.all(Grant) if grant.peer in (packet.path[0], PUBLIC))
        else:
            yield from (service.name for service in catalog.all(Service) if service.id >= FIRST_USER_ID)
            yield from filter(None, catalog.routes)


def _nearest(packet: Packet, names: Iterable[str]) -> str | None:
    known = {name.casefold(): name for name in names if name != packet.to_service}
    near = get_close_matches((packet.to_service or "").casefold(), known, n=1, cutoff=0.75)
    return known[near[0]] if near else None
