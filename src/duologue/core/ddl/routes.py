"""Routes."""

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from duologue.core import arguments, routing
from duologue.core.arguments import Duration, Handle
from duologue.core.catalog import Catalog
from duologue.core.ddl import changes, spreads
from duologue.core.routing import CONFIGURATION, LOCAL, PEER, TRANSPORT
from duologue.core.session import Session
from duologue.errors import InvalidArgument
from duologue.store import transmission
from duologue.store.effects import Op
from duologue.store.objects import Peer, Route

MAX_ROUTE_NAME = 400  # pairing joins the names of a peer and a service


def check_address(value: object) -> str:
    text = arguments.text(value, "an address", arguments.MAX_FAR_NAME).strip()
    # A port alone would be looked up as a host, and 0 would be every interface.
    if not text.isdigit() and (address := routing.tcp_address(text if "://" in text else f"tcp://{text}")):
        return address
    raise InvalidArgument(f"{text!r} is not an address; write it as HOST:PORT, such as 127.0.0.1:4022", 9744)


def _hop(catalog: Catalog, address: str | None, peer: str | None) -> str:
    if (address is None) == (peer is None):
        raise InvalidArgument('a route needs either address= ("tcp://host:port", "LOCAL" or "TRANSPORT") or peer=')
    if peer is not None:
        if catalog.network.msdb is not None:  # the peers of an instance are in its msdb
            return PEER + arguments.name(peer, "peer")
        return PEER + catalog.need(Peer, peer, 15151).name
    keyword = arguments.text(address, "an address", arguments.MAX_FAR_NAME).strip().upper()
    return keyword if keyword in (LOCAL, TRANSPORT) else check_address(address)


def _edit(
    route: Route,
    now: float,
    service: str | UnsetType | None,
    broker: Handle | UnsetType | None,
    mirror: str | UnsetType | None,
    lifetime: Duration | UnsetType | None,
) -> Route:
    if service is not UNSET:
        name = None if service is None else arguments.name(service, "service", arguments.MAX_FAR_NAME)
        route = replace(route, service=name)
    if broker is not UNSET:
        route = replace(route, broker=None if broker is None else arguments.uuid(broker, "a route's broker"))
    if mirror is not UNSET:
        route = replace(route, mirror=None if mirror is None else check_address(mirror))
    if lifetime is None:
        route = replace(route, expires_at=None)
    elif lifetime is not UNSET:
        route = replace(route, expires_at=now + arguments.seconds(lifetime, "lifetime", positive=True, number=9746))
    if route.mirror is not None:
        if route.service is None or route.broker is None:
            raise InvalidArgument("a route with a mirror address needs both service= and broker=", 9661)
        if not route.address.startswith("tcp://"):
            raise InvalidArgument("a route with a mirror address needs a TCP address as well", 9743)
        if route.address == route.mirror:
            raise InvalidArgument("a route's address and mirror address must differ", 9747)
    if route.broker is not None and route.service is None and not route.address.startswith(PEER):
        raise InvalidArgument("a route with a broker needs service= too, unless it leads to a peer", 9662)
    if route.address == TRANSPORT and route.service is not None:
        raise InvalidArgument("a TRANSPORT route takes the address from each service's name, so it names none", 9745)
    return route


def _put(session: Session, catalog: Catalog, route: Route) -> Op[None]:
    if route.service is not None and CONFIGURATION in catalog.routes:
        # Its notice is answered, so the next may go as soon as this route has gone.
        yield from transmission.release_dedupe(CONFIGURATION, route.service)
    needs_node = route.address != LOCAL or route.service == CONFIGURATION
    network = replace(catalog.network, was_routed=catalog.network.was_routed or needs_node)
    yield from changes.apply(session, catalog, [route, network])
    yield from _follow(session, [catalog.get(Route, route.id) or route, route])


def _follow(session: Session, changed: list[Route]) -> Op[None]:
    for service in sorted({route.service for route in changed if route.service is not None}):
        yield from spreads.follow(session, service)


def create_route(
    session: Session,
    name: str,
    *,
    service: str | None = None,
    address: str | None = None,
    peer: str | None = None,
    broker: Handle | None = None,
    mirror: str | None = None,
    lifetime: Duration | None = None,
) -> Op[None]:
    """Send what is for `service` (None: any) to `peer`, or to `address`: "tcp://host:port", "LOCAL" or "TRANSPORT".

    `broker` is the id of the database that has the service. Routes to several of those share the load.
    """
    arguments.name(name, "route", MAX_ROUTE_NAME)
    catalog = yield from changes.begin(session)
    _, now = yield from session.current()
    blank = Route(changes.id_for(catalog, Route, name), name, None, None, _hop(catalog, address, peer))
    route = _edit(blank, now, service, broker, mirror, lifetime)
    existing = catalog.find(Route, name) or route
    # Repeated later, the same lifetime ends later, and is still the same option.
    if not changes.exists(catalog, replace(route, expires_at=route.expires_at and (existing.expires_at or now))):
        yield from _put(session, catalog, route)


def alter_route(
    session: Session,
    name: str,
    *,
    service: str | UnsetType | None = UNSET,
    address: str | None = None,
    peer: str | None = None,
    broker: Handle | UnsetType | None = UNSET,
    mirror: str | UnsetType | None = UNSET,
    lifetime: Duration | UnsetType | None = UNSET,
) -> Op[None]:
    """Change the options given. What waits is tried again at once."""
    catalog = yield from changes.begin(session)
    _, now = yield from session.current()
    route = catalog.need(Route, name, 15151)
    if address is not None or peer is not None:
        route = replace(route, address=_hop(catalog, address, peer))
    yield from _put(session, catalog, _edit(route, now, service, broker, mirror, lifetime))


def drop_route(session: Session, name: str) -> Op[None]:
    """Drop a route. Messages that used it wait for another."""
    catalog = yield from changes.begin(session)
    route = catalog.need(Route, name, 15151)
    yield from changes.apply(session, catalog, removed=[route])
    yield from _follow(session, [route])
