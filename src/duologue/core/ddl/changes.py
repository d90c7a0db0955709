"""How any DDL goes: lock the catalog, write the next version, and let what waited for it flow."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from duologue.core import dispatch, lineage, routing
from duologue.core.catalog import Catalog
from duologue.core.session import Session
from duologue.errors import AlreadyExists, InvalidArgument
from duologue.store import catalog as catalog_tables
from duologue.store.effects import Op
from duologue.store.fixed import DEFAULT_CONTRACT_ID, FIRST_USER_ID, TRANSMIT, UPKEEP
from duologue.store.objects import Named, Priority, Queue, Service, ServiceUsage, Settings
from duologue.store.rows import Record

# Each lane takes a lock until the DDL commits, so a long backlog is left to upkeep.
_FLUSHES = 4


def begin(session: Session) -> Op[Catalog]:
    yield from catalog_tables.lock(session.store)
    session.has_defined = True
    catalog, _ = yield from session.current()
    return catalog


def editable[N: Named](catalog: Catalog, kind: type[N], name: str) -> N:
    row = catalog.need(kind, name, 15151)
    if row.id < FIRST_USER_ID:
        raise InvalidArgument(f"the {kind.noun} {row.name!r} is built in, and cannot be changed or dropped", 9663)
    return row


def id_for(catalog: Catalog, kind: type[Named], name: str) -> int:
    """The id that the object of this name has, or that it will get. Ids are never reused."""
    row = catalog.find(kind, name)
    return row.id if row else catalog.settings.next_object_id


def exists(catalog: Catalog, wanted: Named, *, has_same_parts: bool = True, number: int = 2714) -> bool:
    """Whether a `create_*` has nothing to do. Raises if the name is taken by an object with other options."""
    row = catalog.find(type(wanted), wanted.name)
    if row is not None and not (has_same_parts and replace(wanted, name=row.name) == row):
        alter = f"alter_{row.noun.replace(' ', '_')}"
        raise AlreadyExists(f"the {row.noun} {row.name!r} exists with other options; change it with {alter}", number)
    return row is not None


def apply(
    session: Session,
    catalog: Catalog,
    put: Sequence[Record] = (),
    removed: Sequence[Record] = (),
    settings: Settings | None = None,
) -> Op[Catalog]:
    adds_services = settings is None and not removed and all(_is_new_service_part(catalog, row) for row in put)
    settings = settings or catalog.settings
    levels = settings.levels
    for priority in put:
        if isinstance(priority, Priority):
            levels |= 1 << priority.level
    next_id = max([settings.next_object_id, *(row.id + 1 for row in put if isinstance(row, Named))])
    settings = replace(
        settings, version=1 + (int.from_bytes(os.urandom(8)) >> 2), next_object_id=next_id, levels=levels
    )
    changed = catalog.changed(settings, put, removed)
    affected = [row for row in put if isinstance(row, Service)] if adds_services else changed.all(Service)
    if concluded := [new for old in affected if (new := _conclude(changed, old)) != old]:
        changed = changed.changed(settings, concluded, ())
    yield from catalog_tables.save([*put, *concluded, settings], removed)
    if lineage.is_networked(changed) and not lineage.is_networked(catalog):
        yield from lineage.guard(session)
    session.shared.catalog = changed
    for _ in range(_FLUSHES):
        if not (yield from dispatch.flush(session)):
            break
    yield from session.store.wake([UPKEEP, TRANSMIT, *(row.id for row in (*put, *removed) if isinstance(row, Queue))])
    return changed


def _is_new_service_part(catalog: Catalog, row: Record) -> bool:
    """Such a row bears on no other service."""
    return isinstance(row, ServiceUsage) or (isinstance(row, Service | Queue) and not catalog.get(type(row), row.id))


def _conclude(catalog: Catalog, service: Service) -> Service:
    level = catalog.level(DEFAULT_CONTRACT_ID, service.id, None)
    return replace(service, is_direct=routing.is_direct(catalog, service), post_priority=level)
