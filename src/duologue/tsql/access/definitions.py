"""What each statement of DDL needs. One that is not listed here needs an administrator."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from duologue.store.fixed import DEFAULT
from duologue.tsql import names, principals
from duologue.tsql.access.rights import DATABASE, Rights, Securable, standing
from duologue.tsql.databases import Database
from duologue.tsql.query.scope import Context
from duologue.tsql.storage.objects import Entry, Module, Permission, QueueSettings
from duologue.tsql.syntax import tree as t
from duologue.tsql.values.collation import fold

if TYPE_CHECKING:
    from duologue.tsql.frame import Frame

_SPACES = {"TYPE": "type", "XML SCHEMA COLLECTION": "schemas"}
_OBJECTS = ("TABLE", "VIEW", "PROCEDURE", "FUNCTION", "TRIGGER", "QUEUE", "SYNONYM")
_BROKER = ("SERVICE", "CONTRACT", "MESSAGE TYPE", "ROUTE")
# These reach beyond the database.
_SERVER_OPTIONS = {"TRUSTWORTHY", "DB_CHAINING", "OWNER"}


class Asker:
    """Answers for one statement, whose names it resolves as the statement will."""

    def __init__(self, frame: Frame, database: Database, through: Module | None) -> None:
        self.session = frame.session
        self.context = Context(frame.session, {}, through)
        self.database = database
        self.server, self.rights, *_ = standing(frame.session, database)

    def find(self, name: t.Name, kind: str = "OBJECT", *, follow: bool = False) -> tuple[Rights, Entry]:
        """An object that is missing counts as one of its schema's, since it may be there by the time it is used."""
        found = names.find(self.context, name, _SPACES.get(kind, "object"), follow=follow)
        database = found.database if found else names.database_of(self.context, name) or self.database
        entry = found.entry if found else Entry(name=name.name, schema=name.schema or self.session.default_schema)
        return standing(self.session, database).database, entry

    def may(self, permission: str, name: t.Name, kind: str = "OBJECT", *, follow: bool = False) -> bool:
        rights, entry = self.find(name, kind, follow=follow)
        return rights.holds(permission, rights.object(entry, kind))

    def may_here(self, permission: str, name: t.Name) -> bool:
        return name.database is None and self.may(permission, name)

    def may_refer(self, kind: str, name: str) -> bool:
        return name == DEFAULT or self.rights.holds("REFERENCES", self.rights.named(kind, name))

    def may_be(self, user: str | None) -> bool:
        rights = self.rights
        return user is None or fold(user) in rights.names or rights.holds("IMPERSONATE", rights.named("USER", user))

    def may_run_as(self, execute_as: str | None, entry: Entry) -> bool:
        """Even AS OWNER needs it: SQL Server lets whoever can alter a schema become its owner that way."""
        if execute_as in (None, "SELF", "CALLER"):
            return True
        return self.may_be(self.rights.object(entry).owner if execute_as == "OWNER" else execute_as[1:])

    def securable(self, kind: str, name: t.Name) -> Securable:
        if kind == "OBJECT" or kind in _SPACES:
            return self.rights.object(self.find(name, kind)[1], kind)
        return DATABASE if kind == "DATABASE" else self.rights.named(kind, name.name)


def _in_schema(asker: Asker, action: str, noun: str, name: t.Name, node: Any) -> bool:
    kind = noun if noun in _SPACES else "OBJECT"
    rights, entry = asker.find(name, kind, follow=action == "TRUNCATE")
    if isinstance(node, t.Module) or action == "CREATE":  # these do not look in dbo for a name without a schema
        home = t.Name(name.name, name.schema or asker.session.default_schema, name.database)
        rights, entry = asker.find(home, kind)
    in_schema, itself = rights.holds("ALTER", rights.schema(entry.schema)), rights.object(entry, kind)
    if isinstance(node, t.Module) and node.table is not None:
        table = asker.find(node.table, follow=True)[1]
        entry = asker.find(t.Name(name.name, table.schema))[1]
        is_allowed = asker.may("ALTER", node.table, follow=True)
    elif isinstance(entry, Module) and entry.parent and action == "DROP":
        is_allowed = in_schema or rights.holds("CONTROL", itself)
    elif action == "CREATE" or (action == "CREATE OR ALTER" and not entry.id):
        is_allowed = in_schema and rights.holds(f"CREATE {noun}")
    elif action == "DROP":
        is_allowed = in_schema or rights.holds("CONTROL", itself)
    else:
        is_allowed = rights.holds("ALTER", itself)
    if isinstance(node, t.Module):
        return is_allowed and asker.may_run_as(node.execute_as, entry)
    parents = [each.references for each in t.walk(node) if isinstance(each, t.Constraint) and each.references]
    return (
        is_allowed
        and all(asker.may("REFERENCES", parent, follow=True) for parent in parents if parent != name)
        and _may_activate(asker, entry, node.clauses.get("ACTIVATION") or {} if node else {})
    )


def _may_activate(asker: Asker, queue: Entry, activation: dict[str, Any]) -> bool:
    if "EXECUTE" in activation:
        return asker.may_run_as(activation["EXECUTE"], queue)
    if "PROCEDURE_NAME" in activation and isinstance(queue, QueueSettings) and queue.execute_as is not None:
        return asker.may_run_as(f"'{queue.execute_as}" if queue.execute_as else "OWNER", queue)
    return True


def _broker(asker: Asker, action: str, noun: str, node: t.Command) -> bool:
    rights, clauses = asker.rights, node.clauses
    itself = rights.named(noun, node.name.name)
    return (
        (rights.holds(f"CREATE {noun}") if action == "CREATE" else rights.holds("ALTER", itself))
        and asker.may_be(clauses.get("AUTHORIZATION"))
        and ("QUEUE" not in clauses or asker.may_here("REFERENCES", clauses["QUEUE"]))
        and all(asker.may_refer("CONTRACT", name) for change, name in clauses.get("contracts", ()) if change == "ADD")
        and all(asker.may_refer("MESSAGE TYPE", name) for name, _ in clauses.get("usages", ()))
    )


def _database(asker: Asker, node: t.Command) -> bool:
    if node.clauses.keys() & _SERVER_OPTIONS:
        return False
    if node.verb == "CREATE DATABASE":
        return asker.server.holds("CREATE ANY DATABASE")
    database = asker.session.server.find(node.name.name) if node.name.name else asker.database
    permission = "ALTER" if node.verb == "ALTER DATABASE" else "CONTROL"
    if database is None:
        return asker.server.holds("CREATE ANY DATABASE")
    return standing(asker.session, database).database.holds(permission)


def _login(asker: Asker, node: t.Command) -> bool:
    server, name, clauses = asker.server, node.name.name, node.clauses
    is_own = node.verb == "ALTER LOGIN" and fold(name) == fold(server.principal or "")
    if is_own and clauses.keys() in ({"PASSWORD", "OLD_PASSWORD"}, {"DEFAULT_DATABASE"}):
        return True
    is_administrator = fold(name) == "sa" or Rights(server.catalog, name, on_server=True).is_supreme
    return server.holds("ALTER ANY LOGIN") and not is_administrator and "CERTIFICATE" not in clauses


def _user(asker: Asker, node: t.Command) -> bool:
    # Pointing a user at one's own login or certificate would hand over its permissions.
    is_mapping = "CERTIFICATE" in node.clauses or (node.verb == "ALTER USER" and "LOGIN" in node.clauses)
    is_mapping |= node.verb == "ALTER USER" and "DEFAULT_SCHEMA" in node.clauses and not asker.may_be(node.name.name)
    return asker.rights.holds("CONTROL" if is_mapping else "ALTER ANY USER")


def _role(asker: Asker, node: t.Command) -> bool:
    rights, name = asker.rights, node.name.name
    if node.verb == "CREATE ROLE":
        return rights.holds("CREATE ROLE") and asker.may_be(node.clauses.get("AUTHORIZATION"))
    if any(role.startswith("db_") for role in principals.roles(rights.catalog, name)):
        return rights.holds("CONTROL")
    return rights.holds("ALTER", rights.named("ROLE", name))


def _schema(asker: Asker, node: t.Command) -> bool:
    rights = asker.rights
    if node.verb == "CREATE SCHEMA":
        return rights.holds("CREATE SCHEMA") and asker.may_be(node.clauses.get("AUTHORIZATION"))
    return rights.holds("ALTER ANY SCHEMA") or rights.holds("CONTROL", rights.schema(node.name.name))


def _permit(asker: Asker, node: t.Command) -> bool:
    kind = principals.class_of(node.clauses)
    if kind in principals.SERVER_CLASSES or node.name.database is not None:
        return False
    rights, securable = asker.rights, asker.securable(kind, node.name)
    if rights.holds("CONTROL", securable):
        return True
    # A grant replaces a denial, so the grant option alone must not reach one.
    is_denying = any(
        each.state == "D" and Securable(each.kind, each.securable).key == securable.key
        for each in rights.catalog.all(Permission)
    )
    permissions = node.clauses["permissions"]
    return node.verb == "GRANT" and not is_denying and all(rights.may_grant(each, securable) for each in permissions)


def _authorization(asker: Asker, node: t.Command) -> bool:
    kind, owner = node.clauses["class"], node.clauses["TO"]
    if kind == "DATABASE" or kind in principals.SERVER_CLASSES or node.name.database is not None:
        return False
    securable = asker.securable(kind, node.name)
    owner = owner or asker.rights.schema(securable.name.schema or "dbo").owner
    return asker.rights.holds("TAKE OWNERSHIP", securable) and asker.may_be(owner)


def _keys(asker: Asker, node: t.Command) -> bool:
    """Only an administrator reaches files."""
    return asker.rights.holds("CONTROL") and not node.clauses.keys() & {"FILE", "PRIVATE KEY"}


_RULES: dict[str, Callable[[Asker, t.Command], bool]] = {
    "DATABASE": _database,
    "LOGIN": _login,
    "USER": _user,
    "ROLE": _role,
    "SCHEMA": _schema,
    "AUTHORIZATION": _authorization,
    "BROKER PRIORITY": lambda asker, node: asker.rights.holds("ALTER"),
    "EVENT NOTIFICATION": lambda asker, node: asker.may("ALTER", node.clauses["QUEUE"]),
    **dict.fromkeys(("MASTER KEY", "CERTIFICATE", "REMOTE SERVICE BINDING"), _keys),
}


def is_allowed(frame: Frame, verb: str, name: t.Name, node: Any, through: Module | None) -> bool:
    action, _, noun = ("CREATE OR ALTER", "", verb[16:]) if verb.startswith("CREATE OR ALTER") else verb.partition(" ")
    if noun in _OBJECTS or noun in _SPACES:
        database = frame.session.server.find(name.database) if name.database else None
        return _in_schema(Asker(frame, database or frame.session.database, through), action, noun, name, node)
    asker = Asker(frame, frame.session.database, through)
    if action in ("GRANT", "DENY", "REVOKE"):
        return _permit(asker, node)
    if noun in _BROKER:
        return _broker(asker, action, noun, node)
    return action in ("CREATE", "ALTER", "DROP") and noun in _RULES and _RULES[noun](asker, node)
