"""What the system views and functions show to a principal."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from duologue.store.objects import Service
from duologue.tsql.access import guard
from duologue.tsql.access.rights import Standing, standing
from duologue.tsql.databases import Database
from duologue.tsql.principals import SERVER_CLASSES
from duologue.tsql.storage.catalog import Catalog
from duologue.tsql.storage.objects import (
    Entry,
    Login,
    Module,
    Permission,
    QueueSettings,
    Sequence,
    ServerMembership,
    Synonym,
    Table,
)
from duologue.tsql.values.collation import fold

if TYPE_CHECKING:
    from duologue.tsql.session import Session

Record = Mapping[str, Any]

_DIALOG_VIEWS = ("conversation_endpoints", "conversation_groups", "transmission_queue")
_SECURITY_VIEWS = ("routes", "certificates", "symmetric_keys", "remote_service_bindings", "event_notifications")


def _held(session: Session, database: Database) -> Standing | None:
    """None for one who sees everything."""
    held = None if session.identity.is_unrestricted else standing(session, database)
    return None if held is None or held.server.is_supreme else held


def _shows(held: Standing, entry: Entry) -> bool:
    server, rights = held.server, held.database
    if isinstance(entry, Table | Module | Synonym | Sequence | QueueSettings):
        return rights.knows(rights.object(entry))
    if isinstance(entry, Login | ServerMembership) or (isinstance(entry, Permission) and entry.kind in SERVER_CLASSES):
        return (
            fold(entry.name) in server.names or server.holds("ALTER ANY LOGIN") or server.holds("VIEW ANY DEFINITION")
        )
    return not isinstance(entry, Permission) or fold(entry.name) in rights.names or rights.holds("VIEW DEFINITION")


def shows(session: Session, database: Database, entry: Entry) -> bool:
    return (held := _held(session, database)) is None or _shows(held, entry)


def shows_state(session: Session, database: Database) -> bool:
    """Whether it may know figures that cover the whole database."""
    held = _held(session, database)
    return held is None or held.server.holds("VIEW SERVER STATE") or held.database.holds("VIEW DATABASE STATE")


def catalog(session: Session, database: Database, whole: Catalog) -> Catalog:
    if (held := _held(session, database)) is None:
        return whole
    return Catalog(whole.version, [entry for entry in whole.entries.values() if _shows(held, entry)])


def text(session: Session, database: Database, module: Module) -> str | None:
    held = _held(session, database)
    return module.text if held is None or held.database.holds("VIEW DEFINITION", held.database.object(module)) else None


def records(session: Session, database: Database, view: str, found: Iterable[Record]) -> Iterable[Record]:
    if (held := _held(session, database)) is None:
        return found
    server, rights = held.server, held.database
    if view in _DIALOG_VIEWS and not rights.holds("CONTROL"):
        broker = session.work.broker_catalog(database)
        own = [
            service
            for service in broker.all(Service)
            if (queue := guard.queue_of(rights, broker, service))
            and (rights.holds("RECEIVE", rights.object(queue)) or rights.holds("SELECT", rights.object(queue)))
        ]
        keys = {key for service in own for key in (service.id, service.name)}
        return [record for record in found if record.get("service_id", record.get("from_service_name")) in keys]
    if view.startswith("dm_db_"):
        return found if shows_state(session, database) else []
    if view.startswith("dm_") and not server.holds("VIEW SERVER STATE"):
        is_owner = rights.holds("VIEW DATABASE STATE") and view.startswith("dm_broker")
        return [
            record
            for record in found
            if record.get("session_id") == session.id or (is_owner and record.get("database_id") == database.id)
        ]
    if view.endswith("endpoints") and view not in _DIALOG_VIEWS:
        return found if server.holds("VIEW ANY DEFINITION") else []
    return [] if view in _SECURITY_VIEWS and not rights.holds("VIEW DEFINITION") else found
