"""Functions that look at the catalogs."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import UUID

from duologue.store.objects import Certificate
from duologue.tsql import names, principals
from duologue.tsql.access import visibility
from duologue.tsql.access.rights import standing
from duologue.tsql.databases import SYSTEM_IDS
from duologue.tsql.errors import Unsupported
from duologue.tsql.frame import Bound, Frame
from duologue.tsql.functions.registry import STRING, binder, function
from duologue.tsql.query import scope
from duologue.tsql.statements import cursors
from duologue.tsql.storage.host import HostRows
from duologue.tsql.storage.objects import Module, ServerMembership, Table, UserType
from duologue.tsql.syntax.parser import parse_name
from duologue.tsql.values import collation, types
from duologue.tsql.values.collation import fold
from duologue.tsql.values.types import INT, SYSNAME
from duologue.tsql.views import objects as object_views
from duologue.tsql.views import registry as views
from duologue.tsql.views import server as server_views

if TYPE_CHECKING:
    from duologue.tsql.views.registry import Look, Record


def _look(frame: Frame) -> Look:
    return views.Look(frame.session, frame.session.database)


def _find(frame: Frame, text: str, space: str = "object") -> names.Found | None:
    name, session = parse_name(text), frame.session
    if _find not in frame.memo:  # another session may have dropped it
        frame.memo[_find] = session.work.refresh(session.database)
    return names.find(scope.Context(frame.session, {}, frame.module), name, space, follow=False) if name else None


def _visible(frame: Frame, text: str) -> names.Found | None:
    found = _find(frame, text)
    return found if found and visibility.shows(frame.session, found.database, found.entry) else None


def _object(frame: Frame, id: int, database_id: int | None = None) -> Record:
    looks = (
        [_look(frame)]
        if database_id is None
        else [e for e in _look(frame).everywhere() if e.database.id == database_id]
    )
    return next((each for look in looks for each in object_views.everything(look) if each["object_id"] == id), {})


@function("OBJECT_ID", [STRING, STRING], INT, 1, with_frame=True)
def _object_id(frame: Frame, text: str, kind: str = "") -> int | None:
    name, kind = parse_name(text), kind.strip().upper()
    if name is None:
        return None
    if name.name.startswith("#"):
        is_there = fold(name.database or frame.session.database.name) == "tempdb" and frame.session.temporary(name.name)
        return views.temporary_id(name.name) if is_there and kind in ("", "U") else None
    if found := _visible(frame, text):
        return found.entry.id if kind in ("", object_views.kind_of(found.entry)) else None
    if (key := ((name.schema or "").lower(), name.name.lower())) in views.VIEWS:
        return object_views.view_id(key)
    if key[0] == "sys":
        return next(
            (each["object_id"] for each in object_views.everything(_look(frame)) if each["name"] == key[1]), None
        )
    tables = [t for t in _look(frame).catalog.all(Table) if fold(t.schema) == fold(name.schema or "dbo")]
    rules = [
        rule for table in tables for rule in table.rules if rule.kind not in ("IX", "UX") and kind in ("", rule.kind)
    ]
    return next((rule.id for rule in rules if fold(rule.name) == fold(name.name)), None)


function("OBJECT_NAME", [INT, INT], SYSNAME, 1, with_frame=True)(
    lambda frame, id, database=None: (
        frame.module.name
        if frame.module and frame.module.id == id and not database
        else _object(frame, id, database).get("name")
    )
)
function("OBJECT_SCHEMA_NAME", [INT, INT], SYSNAME, 1, with_frame=True)(
    lambda frame, *ids: _object(frame, *ids).get("schema")
)
function("OBJECT_DEFINITION", [INT], types.NTEXT, with_frame=True)(
    lambda frame, id: (module := _look(frame).catalog.by_id(Module, id)) and _look(frame).text(module)
)

_PROPERTIES = {
    "istable": "U",
    "isusertable": "U",
    "isview": "V",
    "isprocedure": "P",
    "istrigger": "TR",
    "isqueue": "SQ",
}
_PROPERTIES |= {"isscalarfunction": "FN", "isinlinefunction": "IF", "istablefunction": "IF TF", "isforeignkey": "F"}
_PROPERTIES |= {"isprimarykey": "PK", "isconstraint": "PK UQ F C D", "ismsshipped": "", "isdefaultcnst": "D"}


_TABLE_PROPERTIES: dict[str, Callable[[Table], bool]] = {
    "tablehasidentity": lambda table: table.identity is not None,
    "tablehasprimarykey": lambda table: any(rule.kind == "PK" for rule in table.rules),
}


@function("OBJECTPROPERTY OBJECTPROPERTYEX", [INT, STRING], INT, with_frame=True)
def _objectproperty(frame: Frame, id: int, property: str) -> int | None:
    if has := _TABLE_PROPERTIES.get(property.lower()):
        return None if (table := _look(frame).catalog.by_id(Table, id)) is None else int(has(table))
    if property.lower() not in _PROPERTIES:
        raise Unsupported(f"The object property {property}")
    found = _object(frame, id)
    return int(found["type"] in _PROPERTIES[property.lower()].split()) if found else None


def _table(frame: Frame, text: str) -> Table | None:
    found = _visible(frame, text)
    return found.entry if found and isinstance(found.entry, Table) else None


@function("COL_LENGTH", [STRING, STRING], types.SMALLINT, with_frame=True)
def _col_length(frame: Frame, table: str, name: str) -> int | None:
    found = _table(frame, table)
    return next(
        (object_views.size(c.type) for c in (found.columns if found else ()) if fold(c.name) == fold(name)), None
    )


@function("COL_NAME", [INT, INT], SYSNAME, with_frame=True)
def _col_name(frame: Frame, id: int, number: int) -> str | None:
    table = _look(frame).catalog.by_id(Table, id)
    return table.columns[number - 1].name if table and 1 <= number <= len(table.columns) else None


@function("COLUMNPROPERTY", [INT, STRING, STRING], INT, with_frame=True)
def _columnproperty(frame: Frame, id: int, name: str, property: str) -> int | None:
    table = _look(frame).catalog.by_id(Table, id)
    for number, column in enumerate(table.columns if table else (), 1):
        known = {"columnid": number, "allowsnull": column.nullable}
        known |= {"isidentity": bool(column.identity), "iscomputed": bool(column.computed)}
        if property.lower() not in known:
            raise Unsupported(f"The column property {property}")
        if fold(column.name) == fold(name):
            return int(known[property.lower()])
    return None


def _identity_setting(part: int, frame: Frame, text: str) -> Decimal | None:
    table = _table(frame, text)
    return next((Decimal(c.identity[part]) for c in (table.columns if table else ()) if c.identity), None)


function("IDENT_SEED", [STRING], types.decimal(38, 0), with_frame=True)(partial(_identity_setting, 0))
function("IDENT_INCR", [STRING], types.decimal(38, 0), with_frame=True)(partial(_identity_setting, 1))


@function("IDENT_CURRENT", [STRING], types.decimal(38, 0), with_frame=True)
def _ident_current(frame: Frame, text: str) -> Decimal | None:
    found = _visible(frame, text)
    if found is None or not isinstance(table := found.entry, Table) or table.identity is None:
        return None
    last = HostRows(found.database, table).last_identity(frame.session.work)
    return Decimal((table.columns[table.identity].identity or (1,))[0] if last is None else last)


@function("TYPE_ID", [STRING], INT, with_frame=True)
def _type_id(frame: Frame, text: str) -> int | None:
    found = _find(frame, text, UserType.space)
    return found.entry.id if found else object_views.TYPE_IDS.get(text.lower())


def _lookup(
    id_name: str, name_name: str, known: Callable[[Frame], dict[str, int]], current: Callable[[Frame], str]
) -> None:
    """A pair of functions from name to id and back. Without an argument, each is about the session."""

    @function(id_name, [STRING], INT, 1, with_frame=True)
    def to_id(frame: Frame, name: str | None = None) -> int | None:
        wanted = fold(current(frame) if name is None else name)
        return next((id for each, id in known(frame).items() if fold(each) == wanted), None)

    @function(name_name, [INT], SYSNAME, 1, with_frame=True)
    def to_name(frame: Frame, id: int | None = None) -> str | None:
        return current(frame) if id is None else next((name for name, each in known(frame).items() if each == id), None)


def _login(frame: Frame) -> str:
    return frame.session.identity.login or "sa"


def _user(frame: Frame) -> str:
    return principals.current_user(frame.session, frame.session.database)


def _logins(frame: Frame) -> dict[str, int]:
    return {login.name: login.id for login in principals.logins(_look(frame).master.catalog)}


_lookup(
    "DB_ID",
    "DB_NAME",
    lambda f: (
        (SYSTEM_IDS if f.session.server.instance else {}) | {each.name: each.id for each in f.session.server.all()}
    ),
    lambda f: f.session.database.name,
)
_lookup(
    "SCHEMA_ID", "SCHEMA_NAME", lambda f: object_views.schema_ids(_look(f).catalog), lambda f: f.session.default_schema
)
_lookup(
    "USER_ID DATABASE_PRINCIPAL_ID",
    "USER_NAME USER CURRENT_USER SESSION_USER",
    lambda frame: {user.name: user.id for user in principals.users(_look(frame).catalog)},
    _user,
)
_lookup("SUSER_ID", "SUSER_NAME SYSTEM_USER", _logins, _login)
function("TYPE_NAME", [INT], SYSNAME)(
    lambda id: next((name for name, each in object_views.TYPE_IDS.items() if each == id), None)
)
function("ORIGINAL_LOGIN", [], SYSNAME, with_frame=True)(lambda frame: frame.session.original_login or "sa")
function("SUSER_SID", [STRING], types.SqlType("varbinary", 85), 1, with_frame=True)(
    lambda frame, name=None: (
        server_views.sid(name or _login(frame)) if fold(name or "sa") in map(fold, _logins(frame)) else None
    )
)
function("SUSER_SNAME", [types.BYTES], SYSNAME, 1, with_frame=True)(
    lambda frame, sid=None: (
        _login(frame) if sid is None else next((n for n in _logins(frame) if server_views.sid(n) == sid), None)
    )
)


@function("IS_MEMBER IS_ROLEMEMBER", [STRING, STRING], INT, 1, with_frame=True)
def _is_member(frame: Frame, role: str, user: str | None = None) -> int | None:
    catalog, user = _look(frame).catalog, user or _user(frame)
    if principals.find_user(catalog, role) is None:
        return None
    return int(fold(role) in principals.roles(catalog, user) or (user == "dbo" and "deny" not in fold(role)))


@binder("HAS_PERMS_BY_NAME", 3)
def _has_permission(context: scope.Context, args: list[Bound]) -> Bound:
    reads = [arg.to(types.NTEXT).run for arg in args]

    def run(frame: Frame) -> int:
        session, (name, kind, permission) = frame.session, (read(frame) for read in reads)
        kind, permission = (kind or "SERVER").upper(), (permission or "").upper()
        if kind not in ("SERVER", "DATABASE", "OBJECT") or permission == "ANY":
            raise Unsupported(f"HAS_PERMS_BY_NAME of {permission} on a {kind}")
        found = _find(frame, name or "") if kind == "OBJECT" else None
        database = (
            session.server.find(name) if kind == "DATABASE" and name else found.database if found else session.database
        )
        if database is None or (kind == "OBJECT" and found is None):
            return 0
        held = None if session.identity.is_unrestricted else standing(session, database)
        rights = held and (held.server if kind == "SERVER" else held.database)
        return int(rights is None or rights.holds(permission, rights.object(found.entry) if found else None))

    return Bound(run, INT)


@function("IS_SRVROLEMEMBER", [STRING, STRING], INT, 1, with_frame=True)
def _is_server_member(frame: Frame, role: str, login: str | None = None) -> int | None:
    master, login = _look(frame).master.catalog, login or _login(frame)
    if principals.find_login(master, role) is None:
        return None
    return int(fold(login) == "sa" or fold(role) in principals.roles(master, login, ServerMembership))


_DATABASE_PROPERTIES = {
    "status": "ONLINE",
    "version": "957",  # goes with PRODUCT_VERSION; scripts ask for it to see whether a database exists
    "collation": collation.DEFAULT,
    "updateability": "READ_WRITE",
}
_DATABASE_COLUMNS = {"useraccess": "user_access_desc", "recovery": "recovery_model_desc"}


@function("DATABASEPROPERTYEX", [STRING, STRING], SYSNAME, with_frame=True)
def _database_property(frame: Frame, name: str, property: str) -> str | None:
    if column := _DATABASE_COLUMNS.get(property.lower()):
        return next(
            (each[column] for each in server_views.databases(_look(frame)) if fold(each["name"]) == fold(name)), None
        )
    if property.lower() not in _DATABASE_PROPERTIES:
        raise Unsupported(f"The database property {property}")
    return _DATABASE_PROPERTIES[property.lower()] if frame.session.server.find(name) else None


@function("PARSENAME", [STRING, INT], SYSNAME)
def _parsename(text: str, piece: int) -> str | None:
    parts = [name or plain for name, plain in re.findall(r"(?:^|\.)(?:\[([^\]]*)\]|([^.]*))", text)][::-1]
    return parts[piece - 1] or None if 1 <= piece <= len(parts) <= 4 else None


@function("CURSOR_STATUS", [STRING, STRING], types.SMALLINT, with_frame=True)
def _cursor_status(frame: Frame, _: str, name: str) -> int:
    cursor = cursors.find(frame, name.lower())
    return -3 if cursor is None else -1 if cursor.rows is None else int(bool(cursor.rows))


def _certificates(frame: Frame) -> list[Certificate]:
    look = _look(frame)
    rows = [{"row": row} for row in look.broker.all(Certificate)]
    return [each["row"] for each in visibility.records(look.session, look.database, "certificates", rows)]


function("CERT_ID", [STRING], INT, with_frame=True)(
    lambda frame, name: next((row.id for row in _certificates(frame) if fold(row.name) == fold(name)), None)
)
function("CERTENCODED", [INT], types.BYTES, with_frame=True)(
    lambda frame, id: next((row.certificate for row in _certificates(frame) if row.id == id), None)
)


@function("GET_TRANSMISSION_STATUS", [types.GUID], types.nvarchar(4000), with_frame=True)
def _transmission_status(frame: Frame, handle: UUID) -> Any:
    session = frame.session
    session.catch_up()
    return session.work.tx(session.database).get_transmission_status(handle)
