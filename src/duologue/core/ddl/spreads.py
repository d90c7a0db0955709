"""Which brokers a service's keys are spread over. While that differs from the routes, the keys that would move wait."""

from collections.abc import Iterable

from duologue.core import routing
from duologue.core.catalog import Catalog
from duologue.core.ddl import changes
from duologue.core.session import Session
from duologue.store import locating, streams
from duologue.store.effects import Op
from duologue.store.objects import Service, Spread

_ANY_ID = 2**63 - 1


def lock(session: Session, services: Iterable[str]) -> Op[None]:
    """Whoever numbers posts holds this, and reads the catalog afterwards. So none is on its way unseen."""
    if names := [f"spread {service}" for service in set(services)]:
        yield from session.store.lock_lanes(names, wait=True)


def holders(catalog: Catalog, service: str) -> Op[dict[str, list[str]]]:
    """Those of a service's brokers that may have had posts, each with the streams that took them there."""
    own = catalog.settings.broker_id
    found: dict[str, list[str]] = {own: []}
    for stream in (yield from streams.all_outbound()):
        way = routing.way_of(stream.name)
        if way.to_service == service and not way.is_for_dialogs and stream.broker is not None:
            # A stream that names no broker remembers only the last that it led to.
            for broker in [way.broker] if way.broker else catalog.spreads.get(service, ()):
                found.setdefault(broker, []).extend([stream.name] if broker == (way.broker or stream.broker) else [])
    return {broker: names for broker, names in found.items() if broker in catalog.spreads.get(service, ())}


def put(session: Session, catalog: Catalog, service: str, brokers: Iterable[str], heading: str = "") -> Op[Catalog]:
    row = Spread(service, " ".join(sorted(brokers)) + (heading and f">{heading}"))
    if row.brokers:
        return (yield from changes.apply(session, catalog, [row]))
    return (yield from changes.apply(session, catalog, removed=[row]))


def _kept_here(catalog: Catalog, name: str) -> Op[set[str]]:
    """This broker, if keys that were never spread wait on a service of its own."""
    service = None if name in catalog.spreads else catalog.find(Service, name)
    has_keys = service is not None and (yield from locating.queued_keys(service, _ANY_ID, 1))
    return {catalog.settings.broker_id} if has_keys else set()


def follow(session: Session, catalog: Catalog, service: str) -> Op[None]:
    """After a route is made or altered, spread the keys as the routes say, unless a broker must first be asked."""
    _, now = yield from session.current()
    if (spread := catalog.get(Spread, service)) and spread.heading:  # the routes may lead elsewhere now
        catalog = yield from put(session, catalog, service, spread.holders)
    brokers = routing.choices(catalog, now, service)
    if brokers != catalog.spreads.get(service, set()):
        yield from lock(session, [service])
        if not (yield from holders(catalog, service)):
            yield from put(session, catalog, service, (yield from _kept_here(catalog, service)) or brokers)


def head_for(session: Session, service: str, broker: str) -> Op[None]:
    """Note where routes that name no broker lead. Keys that are elsewhere then move, as if a route had named it."""
    yield from session.store.impatient()
    catalog = yield from changes.begin(session)
    _, now = yield from session.current()
    if not routing.choices(catalog, now, service):
        before = catalog.spreads.get(service) or (yield from _kept_here(catalog, service)) or {broker}
        yield from put(session, catalog, service, before, "" if before == {broker} else broker)


def give_up(session: Session, catalog: Catalog, service: str, kept: set[str]) -> Op[Catalog]:
    """Stop waiting for all brokers but those `kept`."""
    return put(session, catalog, service, kept & catalog.spreads.get(service, frozenset()) or kept)
