"""Logins, users, roles and permissions are recorded here. `permissions.authorize` is where they take effect."""

from typing import Any

from msgspec.structs import replace

from duologue.store.fixed import PUBLIC
from duologue.store.objects import Contract, MessageType, Service
from duologue.tsql import names, principals
from duologue.tsql.databases import Database
from duologue.tsql.errors import SqlError, Unsupported, missing
from duologue.tsql.events import Info
from duologue.tsql.frame import Frame
from duologue.tsql.query.scope import Context
from duologue.tsql.statements import broker_objects, network
from duologue.tsql.statements.editing import Editor
from duologue.tsql.statements.registry import VETS, NothingToDrop, definition
from duologue.tsql.storage.objects import Entry, Login, Membership, Option, Permission, Schema, ServerMembership, User
from duologue.tsql.syntax import tree as t
from duologue.tsql.values.collation import fold
from duologue.tsql.views import registry as views

_SPACES = {"OBJECT": "object", "TYPE": "type", "XML SCHEMA COLLECTION": "schemas"}
_NO_STRANGERS = (
    "Warning: unlike in SQL Server, a grant to public admits no peer whose certificate is unknown; messages wait in "
    "the transmission queue. With AUTHENTICATION = CERTIFICATE, install each peer's in master: CREATE CERTIFICATE "
    "Far FROM FILE = 'far.cer'; CREATE LOGIN Far FROM CERTIFICATE Far."
)


def _editor(context: Context, *, on_server: bool) -> Editor:
    return Editor(context, context.session.server.master if on_server else None)


def _find(editor: Editor, name: str, *, on_server: bool) -> User | Login | None:
    return principals.find_login(editor.catalog, name) if on_server else principals.find_user(editor.catalog, name)


def _need(editor: Editor, name: str, *, on_server: bool, action: str = "find") -> User | Login:
    if (found := _find(editor, name, on_server=on_server)) is None:
        raise missing("login" if on_server else "user", name, action)
    return found


def _check_new(editor: Editor, name: str, *, on_server: bool) -> None:
    if _find(editor, name, on_server=on_server):
        if on_server:
            raise SqlError(15025, f"The server principal '{name}' already exists.")
        raise SqlError(15023, f"User, group, or role '{name}' already exists in the current database.")


def _existing_login(context: Context, name: str) -> Login:
    login = principals.find_login(context.session.work.catalog(context.session.server.master), name)
    if login is None or login.is_role:
        raise SqlError(15007, f"'{name}' is not a valid login or you do not have permission.")
    return login


def _vet(node: t.Command) -> None:
    """A login FROM WINDOWS is accepted: it can own and be granted things, but has no password to log in with."""
    for clause in ("MUST_CHANGE", "NAME", *["PASSWORD"] * node.verb.endswith("USER")):
        if clause in node.clauses:
            raise Unsupported(f"{node.verb} WITH {clause}")


VETS.update(dict.fromkeys(("CREATE LOGIN", "ALTER LOGIN", "CREATE USER", "ALTER USER"), _vet))


@definition("CREATE LOGIN", "ALTER LOGIN")
def _login(context: Context, frame: Frame, node: t.Command) -> None:
    editor, clauses, name = _editor(context, on_server=True), node.clauses, node.name.name
    if node.verb.startswith("CREATE"):
        _check_new(editor, name, on_server=True)
        login: User | Login = Login(name=name, id=editor.new_id())
    else:
        login = _need(editor, name, on_server=True, action="alter")
    assert isinstance(login, Login)
    if "OLD_PASSWORD" in clauses and not (
        login.password and principals.is_password(clauses["OLD_PASSWORD"], login.password)
    ):
        raise missing("login", name, "alter")
    if "PASSWORD" in clauses:
        login = replace(login, password=principals.digest(clauses["PASSWORD"]) if clauses["PASSWORD"] else None)
    if "CERTIFICATE" in clauses:
        login = replace(login, certificate=network.certificate(editor, clauses["CERTIFICATE"]).name)
    database = clauses.get("DEFAULT_DATABASE", login.default_database)
    editor.save([replace(login, default_database=database, enabled=clauses.get("ENABLE", login.enabled))])
    network.reconcile(editor)


@definition("CREATE USER", "ALTER USER")
def _user(context: Context, frame: Frame, node: t.Command) -> None:
    editor, clauses, name = Editor(context), node.clauses, node.name.name
    if node.verb.startswith("CREATE"):
        _check_new(editor, name, on_server=False)
        user = User(name=name, id=editor.new_id())
        clauses = clauses if "CERTIFICATE" in clauses else {"LOGIN": name} | clauses
    elif (found := editor.catalog.find(User, name)) is None:
        raise missing("user", name, "alter")
    else:
        user = found
    if clauses.get("LOGIN"):
        login = _existing_login(context, clauses["LOGIN"])
        user = replace(user, login=login.name, login_id=login.id)
        if any(other.login_id == login.id and other.id != user.id for other in editor.catalog.all(User)):
            raise SqlError(15063, "The login already has an account under a different user name.")
    if "CERTIFICATE" in clauses:
        user = replace(user, certificate=network.certificate(editor, clauses["CERTIFICATE"]).name)
    editor.save([replace(user, default_schema=clauses.get("DEFAULT_SCHEMA", user.default_schema))])
    network.reconcile(editor)


@definition("CREATE ROLE", "CREATE SERVER ROLE")
def _create_role(context: Context, frame: Frame, node: t.Command) -> None:
    on_server = "SERVER" in node.verb
    editor = _editor(context, on_server=on_server)
    _check_new(editor, node.name.name, on_server=on_server)
    owner = node.clauses.get("AUTHORIZATION")
    owner = owner and _need(editor, owner, on_server=on_server).name
    editor.add((Login if on_server else User)(name=node.name.name, is_role=True, owner=owner))


def set_member(context: Context, role: str, member: str, *, is_member: bool, on_server: bool) -> None:
    editor = _editor(context, on_server=on_server)
    found = _find(editor, role, on_server=on_server)
    if found is None or not found.is_role:
        raise missing("role", role, "alter")
    entry = (ServerMembership if on_server else Membership)(
        schema=found.name, name=_need(editor, member, on_server=on_server).name
    )
    editor.save([entry] if is_member else [], [entry])
    network.reconcile(editor)


@definition("ALTER ROLE", "ALTER SERVER ROLE")
def _alter_role(context: Context, frame: Frame, node: t.Command) -> None:
    member = node.clauses.get("ADD") or node.clauses["DROP"]
    set_member(context, node.name.name, member, is_member="ADD" in node.clauses, on_server="SERVER" in node.verb)


@definition("DROP LOGIN", "DROP USER", "DROP ROLE", "DROP SERVER ROLE")
def _drop(context: Context, frame: Frame, node: t.Command) -> None:
    kind = node.verb.removeprefix("DROP ")
    on_server = kind in principals.SERVER_CLASSES
    editor = _editor(context, on_server=on_server)
    found = editor.catalog.find(Login, node.name.name) if on_server else editor.catalog.find(User, node.name.name)
    if found is None or found.is_role != kind.endswith("ROLE") or found.id == 1:
        if node.clauses["optional"]:
            raise NothingToDrop
        raise missing(kind.lower(), node.name, "drop")
    for database in context.session.server.all() if on_server else ():
        if (owner := editor.work.catalog(database).find(Option, "owner")) and owner.value == found.name:
            raise SqlError(15174, f"Login '{found.name}' owns the database '{database.name}'. Change its owner first.")
    entries = list(editor.catalog.entries.values())
    for entry in () if on_server else entries:
        if entry.owner == found.name and not isinstance(entry, Login):
            raise SqlError(15138, f"The database principal owns '{entry.name}' in the database, and cannot be dropped.")
    membership = ServerMembership if on_server else Membership
    gone: list[Entry] = [each for each in editor.catalog.all(membership) if found.name in (each.name, each.schema)]
    gone += [
        p
        for p in editor.catalog.all(Permission)
        if p.name == found.name and (p.kind in principals.SERVER_CLASSES) == on_server
    ]
    editor.drop(kind, found.qualified, [found, *gone])
    network.reconcile(editor)


def _securable(editor: Editor, kind: str, name: t.Name) -> t.Name:
    """The name under which permissions on it are recorded."""
    if kind in _SPACES:
        if fold(name.schema or "") == "sys":
            return t.Name(name.name.lower(), "sys")
        if found := names.find(editor.context, name, _SPACES[kind], follow=False):
            return found.entry.qualified
        if view := views.find(name):
            return t.Name(view.name, view.schema)
    elif kind in ("SERVICE", "CONTRACT", "MESSAGE TYPE"):
        record: Any = {"SERVICE": Service, "CONTRACT": Contract}.get(kind, MessageType)
        return t.Name(broker_objects.need(editor, record, name.name).name)
    elif kind == "SCHEMA":
        if schema := editor.catalog.find(Schema, name.name):
            return schema.qualified
        if fold(name.name) in map(fold, names.BUILT_IN_SCHEMAS):
            return t.Name(fold(name.name))
    elif kind in ("SERVER", "DATABASE"):
        if not name.name or kind == "SERVER" or editor.context.session.server.find(name.name) is editor.database:
            return t.Name("")
    elif kind in ("USER", "ROLE", "LOGIN", "SERVER ROLE"):
        return _need(editor, name.name, on_server=kind in principals.SERVER_CLASSES).qualified
    elif known := network.securable(editor, kind, name.name):
        return t.Name(known)
    raise missing(kind.lower(), name)


@definition("GRANT", "DENY", "REVOKE")
def _permit(context: Context, frame: Frame, node: t.Command) -> None:
    clauses = node.clauses
    kind = principals.class_of(clauses)
    on_server = kind in principals.SERVER_CLASSES
    editor = _editor(context, on_server=on_server)
    securable = _securable(editor, kind, node.name)
    state = "D" if node.verb == "DENY" else "W" if clauses["option"] and node.verb == "GRANT" else "G"
    entries = [
        Permission(
            name=_need(editor, name, on_server=on_server).name,
            permission=each,
            kind=kind,
            securable=securable,
            state=state,
        )
        for name in clauses["principals"]
        for each in clauses["permissions"]
    ]
    if node.verb == "GRANT" and any((each.kind, each.name) == ("ENDPOINT", PUBLIC) for each in entries):
        frame.session.emit(Info(_NO_STRANGERS, 0, 0, 1, frame.session.line, frame.procedure))
    if node.verb != "REVOKE":
        editor.save(entries)
    elif clauses["option"]:
        editor.save([entry for entry in entries if getattr(editor.catalog.entries.get(entry.key), "state", "") == "W"])
    else:
        editor.save(removed=entries)
    network.reconcile(editor)


def set_database_owner(context: Context, database: Database, login: str) -> None:
    Editor(context, database).save([Option(name="owner", value=_existing_login(context, login).name)])


@definition("ALTER AUTHORIZATION")
def _authorization(context: Context, frame: Frame, node: t.Command) -> None:
    kind, owner = node.clauses["class"], node.clauses["TO"]
    if kind == "DATABASE":
        return set_database_owner(context, context.session.server.need(node.name.name), owner or "sa")
    if kind in ("USER", "ROLE", "LOGIN", "SERVER ROLE"):
        raise Unsupported(f"ALTER AUTHORIZATION ON {kind}")
    editor = _editor(context, on_server=kind in principals.SERVER_CLASSES)
    name = _securable(editor, kind, node.name)
    found = names.find(context, name, _SPACES[kind], follow=False) if kind in _SPACES else None
    entry = found.entry if found else editor.catalog.find(Schema, name.name) if kind == "SCHEMA" else None
    if entry is not None:
        editor.save([replace(entry, owner=editor.user(owner))])
    elif kind == "ENDPOINT":
        _need(editor, owner or "sa", on_server=True)
    else:
        editor.own(kind, name.name, owner or "dbo")
    return network.reconcile(editor)
