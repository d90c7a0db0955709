"""Where a message goes: Service Broker's matching of routes, and its choice among them."""

import re
from collections.abc import Collection, Sequence, Set
from functools import lru_cache
from hashlib import blake2b

import msgspec
from msgspec import Struct

from duologue.core.catalog import Catalog
from duologue.store.fixed import DEFAULT_CONTRACT_ID, REPLIES
from duologue.store.objects import Queue, Route, Service, Spread
from duologue.store.records import Envelope

LOCAL = "LOCAL"
TRANSPORT = "TRANSPORT"
PEER = "peer:"
CONFIGURATION = "SQL/ServiceBroker/BrokerConfiguration"
DEFAULT_PORT = 4022
BULK_BYTES = 128 << 10
AWAITING_CONFIGURATION = 9770
KEY_IS_MOVING = 9700

_ADDRESS = re.compile(
    r"tcp://([a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?(/.*)?", re.IGNORECASE | re.DOTALL | re.ASCII
)


class Delay(Struct, frozen=True):
    """The message waits in the transmission queue, until the catalog changes."""

    number: int
    cause: str

    @property
    def status(self) -> str:
        return f"{self.cause} ({self.number})"


class Way(Struct, frozen=True, array_like=True):
    """What the messages of one stream share. Whatever can hold one of them up holds up all, and no others."""

    to_service: str
    to_broker: str | None  # for the reply to a request, followed by "@" and the path that the request took
    from_service: str | None
    from_initiator: bool | None
    priority: int
    is_bulk: bool = False
    security: str | None = None  # as on an endpoint

    @property
    def is_for_dialogs(self) -> bool:
        return self.from_initiator is not None

    @property
    def broker(self) -> str | None:
        return self.to_broker and self.to_broker.partition("@")[0]

    @property
    def back(self) -> tuple[str, ...] | None:
        _, is_given, path = (self.to_broker or "").partition("@")
        return tuple(filter(None, path.split("/"))) if is_given else None


@lru_cache(maxsize=4096)
def stream_name(way: Way) -> str:
    return msgspec.json.encode(way).decode()


@lru_cache(maxsize=4096)
def way_of(stream: str) -> Way:
    return msgspec.json.decode(stream, type=Way)


def tcp_address(text: str, *, is_prefix: bool = False) -> str | None:
    """`tcp://host:port` in its one spelling, or None if the text is no such address."""
    match = _ADDRESS.fullmatch(text)
    if not match or not (is_prefix or match[3] in (None, "/")) or not 0 < int(match[2] or DEFAULT_PORT) < 65536:
        return None
    return f"tcp://{match[1].lower()}:{int(match[2] or DEFAULT_PORT)}"


def named_routes(catalog: Catalog, now: float, service: str, broker: str | None, spread: str = "") -> list[Route]:
    """The first three rules of matching. `spread` picks among several brokers, and picks the same each time."""
    named = _live(catalog, now, service)
    if broker is not None:
        return (
            [route for route in named if route.broker == broker]
            or [route for route in _live(catalog, now, None) if route.broker == broker]
            or [route for route in named if route.broker is None]
        )
    if not named or (unnamed := [route for route in named if route.broker is None]):
        return named and unnamed
    chosen = pick(choices(catalog, now, service), spread)
    return [route for route in named if route.broker == chosen]


def choices(catalog: Catalog, now: float, service: str) -> set[str]:
    """The brokers among which a message that names none is given to one."""
    routes = _live(catalog, now, service)
    return {route.broker for route in routes if route.broker} if all(route.broker for route in routes) else set()


def pick(brokers: Collection[str], spread: str) -> str:
    """The highest score wins, so adding a broker moves only the keys that go to it."""
    if len(brokers) == 1:
        return next(iter(brokers))
    return max(brokers, key=lambda broker: blake2b(f"{broker}{spread}".encode(), digest_size=8).digest())


def home_of(catalog: Catalog, now: float, service: str, key: str) -> str | Delay | None:
    """The one broker to which a key may be posted, if it has one."""
    if not (brokers := choices(catalog, now, service) or _found(catalog, service)):
        return None
    new, before = pick(brokers, key), whereabouts(catalog, service) or brokers
    return new if before == brokers or (old := pick(before, key)) == new else _moving(service, old)


def whereabouts(catalog: Catalog, service: str) -> Set[str]:
    """The brokers that have a service's keys. Those of a local service are here until they have moved."""
    return catalog.spreads.get(service) or ({catalog.settings.broker_id} if catalog.find(Service, service) else set())


def _found(catalog: Catalog, service: str) -> Set[str]:
    """Where routes that name no broker were last found to lead."""
    if (spread := catalog.get(Spread, service)) is None:
        return frozenset()
    return {spread.heading} if spread.heading else catalog.spreads[service]


def _moving(service: str, old: str) -> Delay:
    return Delay(KEY_IS_MOVING, f"Its key is moving, once broker {old} has handled its earlier posts to {service!r}")


def destinations(catalog: Catalog, now: float, service: str) -> set[str]:
    """The brokers that a service's keys are to be spread over. There are none if its posts stay here."""
    if brokers := choices(catalog, now, service):
        return brokers
    found = set(_found(catalog, service))
    return found if found and isinstance(route(catalog, now, Envelope("", service, "", b"")), Way) else set()


def _live(catalog: Catalog, now: float, service: str | None) -> list[Route]:
    return [route for route in catalog.routes.get(service, ()) if route.expires_at is None or route.expires_at > now]


def match(catalog: Catalog, now: float, service: str, broker: str | None, spread: str = "") -> list[Route]:
    return named_routes(catalog, now, service, broker, spread) or [
        route for route in _live(catalog, now, None) if route.broker is None
    ]


def choose(routes: Sequence[Route], service: str, broker: str | None, *, is_hosted: bool) -> list[str] | Delay:
    """The next hops, which are alternatives to each other. `is_hosted` says whether the instance has the target."""
    addresses = list(dict.fromkeys(route.address for route in routes))
    if mirrored := [hop for route in routes if route.mirror for hop in (route.address, route.mirror)]:
        return mirrored
    if is_hosted and (LOCAL in addresses or (broker is not None and not routes)):
        return [LOCAL]
    if remote := [address for address in addresses if address not in (LOCAL, TRANSPORT)]:
        return remote
    if TRANSPORT in addresses and (address := tcp_address(service, is_prefix=True)):
        return [address]
    if broker is not None:
        return Delay(9795, f"No route leads to service {service!r} at broker {broker}")
    if LOCAL in addresses:
        return Delay(9793, f"The target service {service!r} was not found")
    return Delay(9750, f"No route matches the target service {service!r}")


def route(catalog: Catalog, now: float, envelope: Envelope) -> Delay | Way | None:
    """None if a message is for this broker's own services; else its way to another broker, or why it must wait."""
    if not catalog.settings.is_enabled:
        return Delay(9791, "The broker is disabled")
    name, broker, own = envelope.to_service, envelope.to_broker, catalog.settings.broker_id
    service = catalog.find(Service, name)
    if broker != own and not (name == REPLIES and broker is not None):
        home = None if envelope.key is None else home_of(catalog, now, name, envelope.key)
        if isinstance(home, Delay):
            return home
        spread = envelope.conversation_id or envelope.key or envelope.message_id
        routes = match(catalog, now, name, broker, spread if name in catalog.routes else "")
        is_named = bool(routes) and (routes[0].service or routes[0].broker) is not None
        broker = broker or (routes[0].broker if routes else None)
        if not (is_named or service) and name != CONFIGURATION and _live(catalog, now, CONFIGURATION):
            return Delay(AWAITING_CONFIGURATION, f"No route names {name!r}; the configuration service has been asked")
        is_here = broker == own or (broker is None and service is not None)
        # Which services the instance's other databases have is for a node to find out.
        hops = choose(routes, name, broker, is_hosted=is_here or catalog.network.database_name is not None)
        if isinstance(hops, Delay):
            return hops
        is_away = not (is_here and hops == [LOCAL])
        if home is not None and home != own and not is_away:
            return _moving(name, home)
    else:
        is_away = broker != own
    if not is_away:
        return closed_queue(catalog, service) if service else None
    priority = envelope.priority if envelope.handle else catalog.level(DEFAULT_CONTRACT_ID, None, name)
    return Way(name, broker, envelope.from_service, envelope.from_initiator, priority)


def closed_queue(catalog: Catalog, service: Service) -> Delay | None:
    queue = catalog.get(Queue, service.queue_id)
    assert queue is not None
    return None if queue.status else Delay(11219, f"The target queue {queue.name!r} is disabled")


def is_direct(catalog: Catalog, service: Service) -> bool:
    """Whether messages for a local service may skip the rules. That must hold whatever the time."""
    lasting = any(route.address == LOCAL and route.expires_at is None for route in catalog.routes.get(None, ()))
    return (
        catalog.network.trace_until is None
        and lasting
        and service.name not in catalog.routes
        and service.name not in catalog.spreads
        and route(catalog, 0, Envelope("", service.name, "", b"")) is None
    )


def need_target(catalog: Catalog, name: str) -> Service | None:
    """A local service, or None for one that may be elsewhere. A route that has expired still counts."""
    hops = choose(match(catalog, 0, name, None), name, None, is_hosted=catalog.network.database_name is not None)
    if name in catalog.routes or CONFIGURATION in catalog.routes or not isinstance(hops, Delay):
        return catalog.find(Service, name)
    return catalog.need(Service, name)
