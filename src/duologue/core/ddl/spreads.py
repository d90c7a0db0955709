"""Which brokers a service's keys are spread over. While that differs from the routes, the keys that would move wait."""

from collections.abc import Iterable

from duologue.core import routing
from duologue.core.catalog import Catalog
from duologue.core.ddl import changes
from duologue.core.session import Session
from duologue.store import streams
from duologue.store.effects import Op
from duologue.store.objects import Spread


def lock(session: Session, services: Iterable[str]) -> Op[None]:
    """Whoever numbers posts holds this, and reads the catalog afterwards. So none is on its way unseen."""
    if names := [f"spread {service}" for service in set(services)]:
        yield from session.store.lock_lanes(names, wait=True)


def holders(catalog: Catalog, service: str) -> Op[dict[str, list[str]]]:
    """Those of a service's brokers that may have had posts, each with the streams that took them there."""
    own, brokers = catalog.settings.broker_id, routing.whereabouts(catalog, service)
    found: dict[str, list[str]] = {own: []}
    for stream in (yield from streams.all_outbound()):
        way = routing.way_of(stream.name)
        if way.to_service == service and not way.is_for_dialogs and stream.broker is not None:
            # A stream that names no broker remembers only the last that it led to.
            for broker in [way.broker] if way.broker else brokers:
                found.setdefault(broker, []).extend([stream.name] if broker == (way.broker or stream.broker) else [])
    return {broker: names for broker, names in found.items() if broker in brokers}


def put(session: Session, catalog: Catalog, service: str, brokers: Iterable[str], heading: str = "") -> Op[Catalog]:
    row = Spread(service, " ".join(sorted(brokers)) + (heading and f">{heading}"))
    if row.brokers:
        return (yield from changes.apply(session, catalog, [row]))
    return (yield from changes.apply(session, catalog, removed=[row]))


def follow(session: Session, service: str) -> Op[None]:
    """After a service's routes change, spread the keys as the routes say, unless a broker must first be asked."""
    catalog, now = yield from session.current()
    if (spread := catalog.get(Spread, service)) and spread.heading:  # the routes may lead elsewhere now
        catalog = yield from put(session, catalog, service, spread.holders)
    brokers = routing.choices(catalog, now, service)
    if brokers != catalog.spreads.get(service, set()):
        yield from lock(session, [service])
        if not (yield from holders(catalog, service)):
            yield from put(session, catalog, service, brokers)


def head_for(session: Session, service: str, broker: str) -> Op[None]:
    """Note where routes that name no broker lead. Keys that are elsewhere then move, as if a route had named it."""
    yield from session.store.impatient()
    catalog = yield from changes.begin(session)
    _, now = yield from session.current()
    if not routing.choices(catalog, now, service):
        before = routing.whereabouts(catalog, service) or {broker}
        yield from put(session, catalog, service, before, "" if before == {broker} else broker)


def give_up(session: Session, catalog: Catalog, service: str, kept: set[str]) -> Op[Catalog]:
    """Stop waiting for all brokers but those `kept`."""
    return put(session, catalog, service, kept & catalog.spreads.get(service, frozenset()) or kept)
