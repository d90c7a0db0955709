"""Allows or refuses each thing that a statement does."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast
from uuid import UUID

from duologue.core.catalog import Catalog as BrokerCatalog
from duologue.store import endpoints
from duologue.store.fixed import DEFAULT
from duologue.store.objects import Queue, Service
from duologue.tsql import names
from duologue.tsql.access import definitions
from duologue.tsql.access.rights import Rights, Standing, standing
from duologue.tsql.databases import Database
from duologue.tsql.errors import Ends, SqlError
from duologue.tsql.permissions import Access
from duologue.tsql.storage.objects import Entry, Module, key_of
from duologue.tsql.values.collation import fold

if TYPE_CHECKING:
    from duologue.tsql.frame import Frame
    from duologue.tsql.session import Session

MAX_REMEMBERED_DIALOGS = 1000

_CHAINED = ("SELECT", "INSERT", "UPDATE", "DELETE", "EXECUTE", "RECEIVE")
_ON_DIALOGS = ("SEND", "END CONVERSATION", "MOVE CONVERSATION", "BEGIN CONVERSATION TIMER")
# Any system procedure that is in neither of these needs an administrator.
_PUBLIC_PROCEDURES: tuple[str, ...] = ("sp_getapplock", "sp_releaseapplock", "sp_set_session_context", "sp_helptext")
_PUBLIC_PROCEDURES += ("sp_xml_preparedocument", "sp_xml_removedocument")
# These are T-SQL, whose statements are checked in their turn.
_PUBLIC_PROCEDURES += (
    "sp_who",
    "sp_who2",
    "sp_help",
    "sp_helpindex",
    "sp_spaceused",
    "sp_msforeachdb",
    "sp_msforeachtable",
)
_OWNERS_PROCEDURES = {"sp_addrolemember", "sp_droprolemember", "sp_recompile", "sp_refreshview", "sp_refreshsqlmodule"}
_OWNERS_PROCEDURES |= {"sp_rename", "sp_settriggerorder", "sp_addrole", "sp_droprole", "sp_adduser", "sp_dropuser"}
_OWNERS_PROCEDURES |= {"sp_addextendedproperty", "sp_updateextendedproperty", "sp_dropextendedproperty"}


def guard(frame: Frame, accesses: Sequence[Access]) -> None:
    session = frame.session
    for access in accesses:
        if _refusal(frame, access) is not None:
            # What was granted a moment ago, perhaps by another process, counts at once.
            session.standings.clear()
            session.work.broker_catalog(access.database)
            if (refusal := _refusal(frame, access)) is not None:
                raise refusal


def no_entry(session: Session, database: Database) -> SqlError:
    message = (
        f'The server principal "{session.identity.login or "sa"}" is not able to access the database "{database.name}" '
        "under the current security context."
    )
    return SqlError(916, message, Ends.SCOPE, level=14, state=2)


def _denied(permission: str, access: Access, schema: str | None, name: str) -> SqlError:
    where = f"the object '{name}', database '{access.database.name}', schema '{schema}'"
    return SqlError(229, f"The {permission} permission was denied on {where}.", level=14, state=5)


def _refusal(frame: Frame, access: Access) -> SqlError | None:
    action, database, name, through, detail = access
    held = standing(frame.session, database)
    rights = held.database
    if held.server.is_supreme:
        return None
    if rights.principal is None:
        return no_entry(frame.session, database)
    if action in _ON_DIALOGS or action == "BEGIN DIALOG":
        return None if rights.is_supreme else _dialogs(frame, access, rights)
    if action in _CHAINED:
        if name.schema in ("sys", "INFORMATION_SCHEMA"):  # a view chooses its rows for itself
            is_allowed = action == "SELECT" or name.name in _PUBLIC_PROCEDURES
            is_allowed = is_allowed or (name.name in _OWNERS_PROCEDURES and rights.holds("CONTROL"))
        else:
            known = rights.catalog.entries.get(key_of("object", name.schema or "dbo", name.name))
            is_allowed = _may_use(rights, action, known or Entry(name=name.name, schema=name.schema or "dbo"), through)
        return None if is_allowed else _denied(action, access, name.schema, name.name)
    if action.startswith("EXECUTE AS"):
        return _impersonation(held, action.removeprefix("EXECUTE AS "), name.name)
    if action == "USE" or definitions.is_allowed(frame, action, name, detail, through):
        return None
    target = f" '{name}'" if name.name else ""
    if action.startswith("CREATE"):
        return SqlError(262, f"{action} permission denied for{target} in database '{database.name}'.", level=14)
    return SqlError(15247, f"User does not have permission to perform this action: {action}{target}.")


def _is_chained(rights: Rights, owner: str | None, through: Module | None) -> bool:
    """What a module does to its owner's other objects in the same database needs no permission."""
    known = through and rights.catalog.entries.get(through.key)
    if through is None or known is None or (known.id, known.created) != (through.id, through.created):
        return False
    return fold(rights.object(known).owner or "dbo") == fold(owner or "dbo")


def _may_use(rights: Rights, permission: str, entry: Entry, through: Module | None) -> bool:
    securable = rights.object(entry)
    return rights.holds(permission, securable) or _is_chained(rights, securable.owner, through)


def _impersonation(held: Standing, kind: str, name: str) -> SqlError | None:
    rights = held.database if kind == "USER" else held.server
    if fold(name) == fold(rights.principal or "") or rights.holds("IMPERSONATE", rights.named(kind, name)):
        return None
    message = (
        f'Cannot execute as the {"database" if kind == "USER" else "server"} principal because the principal "{name}" '
        "does not exist, this type of principal cannot be impersonated, or you do not have permission."
    )
    return SqlError(15517 if kind == "USER" else 15406, message)


def _service_of(session: Session, database: Database, handle: UUID) -> int | None:
    """A dialog never changes its service, so one lookup serves for all its messages."""
    known = session.dialog_services
    if (database, handle) not in known:
        sides = session.work.run(database, lambda _: endpoints.with_peers([str(handle)]))
        found = [endpoint.service_id for endpoint, _ in sides if endpoint.handle == str(handle)]
        if not found:
            raise SqlError(8426, f'The conversation handle "{str(handle).upper()}" is not found.')
        if len(known) >= MAX_REMEMBERED_DIALOGS:
            known.clear()
        known[database, handle] = found[0]
    return known[database, handle]


def queue_of(rights: Rights, broker: BrokerCatalog, service: Service | None) -> Entry | None:
    queue = broker.get(Queue, service.queue_id) if service else None
    return names.queue_settings(rights.catalog, queue) if queue else None


def _dialogs(frame: Frame, access: Access, rights: Rights) -> SqlError | None:
    """Every verb needs RECEIVE on the queue of the dialog's own service."""
    session, database = frame.session, access.database
    values = cast(Callable[["Frame"], Any], access.detail)(frame)
    broker = database.broker.engine.shared.catalog or session.work.broker_catalog(database)
    if access.action == "BEGIN DIALOG":
        source, contract = values
        securable = rights.named("CONTRACT", contract)
        is_chained = _is_chained(rights, securable.owner, access.through)
        if not (contract == DEFAULT or is_chained or rights.holds("REFERENCES", securable)):
            return SqlError(229, f"The REFERENCES permission was denied on the contract '{contract}'.", level=14)
        services = [broker.find(Service, source)]
    else:
        services = [broker.get(Service, _service_of(session, database, handle)) for handle in values]
    module = access.through and (access.through.id, access.through.created)
    for service in services:
        if service and (service.queue_id, module) in rights.open_queues:
            continue
        if service is None or (queue := queue_of(rights, broker, service)) is None:
            if not rights.holds("CONTROL"):
                return SqlError(8423, "The service of this dialog does not exist, or you do not have permission.")
        elif not _may_use(rights, "RECEIVE", queue, access.through):
            return _denied("RECEIVE", access, queue.schema, queue.name)
        else:
            rights.open_queues.add((service.queue_id, module))
    return None
