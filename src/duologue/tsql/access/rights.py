"""The permissions that a session holds, on the server and in one database."""

import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from duologue.store.objects import Certificate
from duologue.tsql import principals
from duologue.tsql.databases import SYSTEM_IDS, Database
from duologue.tsql.errors import Ends, SqlError
from duologue.tsql.storage.catalog import Catalog
from duologue.tsql.storage.objects import Entry, Login, Ownership, Permission, Schema, ServerMembership, User
from duologue.tsql.syntax.tree import Name
from duologue.tsql.values.collation import fold

if TYPE_CHECKING:
    from duologue.tsql.session import Session

KEPT_SECONDS = 1.0
"""How long a session may go on with a permission that another process has revoked."""

_DEFINED = ("TABLE", "VIEW", "PROCEDURE", "FUNCTION", "QUEUE", "SYNONYM", "TYPE", "XML SCHEMA COLLECTION")
_MANAGED = ("SCHEMA", "SERVICE", "CONTRACT", "MESSAGE TYPE", "ROUTE", "DATABASE EVENT NOTIFICATION")
_WRITES = ("INSERT", "UPDATE", "DELETE")
_ROLE_GRANTS = {
    "db_owner": ["CONTROL"],
    "db_ddladmin": [
        "REFERENCES",
        *(f"CREATE {kind}" for kind in _DEFINED),
        *(f"ALTER ANY {kind}" for kind in _MANAGED),
    ],
    "db_securityadmin": ["ALTER ANY ROLE", "CREATE SCHEMA", "VIEW DEFINITION"],
    "db_accessadmin": ["ALTER ANY USER", "CREATE SCHEMA"],
    "db_datareader": ["SELECT"],
    "db_datawriter": _WRITES,
}
_ROLE_DENIALS = {"db_denydatareader": ["SELECT"], "db_denydatawriter": _WRITES}
_SERVER_ROLE_GRANTS = {"securityadmin": ["ALTER ANY LOGIN"], "dbcreator": ["CREATE ANY DATABASE"]}
_IN_ALL = ("SELECT", "INSERT", "UPDATE", "DELETE", "EXECUTE", "REFERENCES")
_IN_SCHEMAS = ("OBJECT", "TYPE", "XML SCHEMA COLLECTION")
_EXACT_NAMES = ("SERVICE", "CONTRACT", "MESSAGE TYPE")


class Securable(NamedTuple):
    kind: str
    name: Name = Name("")
    owner: str | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        name = self.name
        return self.kind, fold(name.schema or ""), name.name if self.kind in _EXACT_NAMES else fold(name.name)


DATABASE, SERVER = Securable("DATABASE"), Securable("SERVER")


class Rights:
    """One principal's, with those of its roles. They are a login's if `catalog` is read for the server."""

    def __init__(
        self,
        catalog: Catalog,
        principal: str | None,
        *,
        on_server: bool,
        is_supreme: bool = False,
        signers: Sequence[str] = (),
    ) -> None:
        self.catalog = catalog
        self.principal = principal or next(iter(signers), None)
        self.top = top = SERVER if on_server else DATABASE
        self.names: set[str] = set()
        for name in filter(None, (principal, *signers)):
            self.names |= principals.roles(catalog, name, *[ServerMembership] * on_server)
        self._states: dict[tuple[str, str, str], dict[str, set[str]]] = {}
        self._answers: dict[tuple[str, Securable], bool] = {}
        self.open_queues: set[tuple[int, object]] = set()
        """Each queue whose dialogs it has been found free to use, with the module that it did so from."""
        for each in catalog.all(Permission):
            if fold(each.name) in self.names and (each.kind in principals.SERVER_CLASSES) == on_server:
                given = _IN_ALL if each.permission == "ALL" and each.kind == "OBJECT" else [each.permission]
                self._add(Securable(each.kind, each.securable), given, each.state)
        for role in self.names:
            self._add(top, (_SERVER_ROLE_GRANTS if on_server else _ROLE_GRANTS).get(role, ()), "G")
            self._add(top, () if on_server else _ROLE_DENIALS.get(role, ()), "D")
        is_control = on_server and (
            "sysadmin" in self.names or self._found(["CONTROL SERVER"], [top]) in ({"G"}, {"W"})
        )
        self.is_supreme = is_supreme or is_control
        """Whether it is an administrator, or dbo, whom nothing can be denied."""

    def _add(self, securable: Securable, permissions: Iterable[str], state: str) -> None:
        for permission in permissions:
            self._states.setdefault(securable.key, {}).setdefault(permission, set()).add(state)

    def _found(self, permissions: list[str], scopes: list[Securable]) -> set[str]:
        held = [self._states.get(scope.key, {}) for scope in scopes]
        return {state for each in held for permission in permissions for state in each.get(permission, ())}

    def _scopes(self, securable: Securable) -> list[Securable]:
        inside = [self.schema(securable.name.schema or "dbo")] if securable.kind in _IN_SCHEMAS else []
        return [securable, *inside, self.top]

    def _owns(self, scopes: list[Securable]) -> bool:
        return self.is_supreme or any(scope.owner is not None and fold(scope.owner) in self.names for scope in scopes)

    def _states_of(self, permission: str, securable: Securable) -> set[str]:
        """Those of the permission itself, and of all that imply it."""
        scopes = self._scopes(securable)
        if self._owns(scopes):
            return {"W"}
        states = self._found([permission, "CONTROL"], scopes)
        if permission == "ALTER":
            kind = "SCHEMA" if securable.kind in _IN_SCHEMAS else securable.kind
            states |= self._found([f"ALTER ANY {kind}"], [self.top])
        elif permission.startswith(("CREATE ", "ALTER ANY ")):
            wider = permission.replace("CREATE ", "ALTER ANY ")
            states |= self._found([wider, "ALTER"], [self.top])
        elif permission == "SELECT":
            states |= self._found(["RECEIVE"], [securable])
        elif permission == "VIEW DEFINITION":
            states |= self._states_of("ALTER", securable) - {"D"}
        return states

    def holds(self, permission: str, securable: Securable | None = None) -> bool:
        key = permission, securable or self.top
        if (answer := self._answers.get(key)) is None:
            states = self._states_of(*key)
            answer = self._answers[key] = bool(states) and "D" not in states
        return answer

    def is_denied(self, permission: str) -> bool:
        return "D" in self._states_of(permission, self.top)

    def may_grant(self, permission: str, securable: Securable) -> bool:
        return self.holds(permission, securable) and "W" in self._found([permission], [securable])

    def knows(self, securable: Securable) -> bool:
        """Whether it holds any permission on it, and so may see that it exists."""
        return any(self.holds(each, securable) for each in (*_IN_ALL, "RECEIVE", "VIEW DEFINITION"))

    # Securables, each with its owner

    def schema(self, name: str) -> Securable:
        found = self.catalog.find(Schema, name)
        return Securable("SCHEMA", Name(name), (found and found.owner) or "dbo")

    def object(self, entry: Entry, kind: str = "OBJECT") -> Securable:
        return Securable(kind, entry.qualified, entry.owner or self.schema(entry.schema).owner)

    def named(self, kind: str, name: str) -> Securable:
        """Anything that is not in a schema."""
        if kind == "SCHEMA":
            return self.schema(name)
        key = Ownership(schema=kind, name=name).key
        found = self.catalog.find(User, name) if kind == "ROLE" else self.catalog.entries.get(key)
        is_same = found is not None and (kind not in _EXACT_NAMES or found.name == name)
        return Securable(kind, Name(name), found.owner if found and is_same else None)


class Standing(NamedTuple):
    server: Rights
    database: Rights
    """Its `principal` is None if the session may not enter the database."""
    definitions: int
    until: float


def _signers(session: Session, database: Database, entries: Sequence[User | Login]) -> list[str]:
    """Those made from a certificate that has signed the running module, whose permissions it adds."""
    if not session.identity.signers:
        return []
    known = session.work.broker_catalog(database).all(Certificate)
    names = {each.name for each in known if each.fingerprint in session.identity.signers}
    return [entry.name for entry in entries if entry.certificate in names]


def _standing(session: Session, database: Database) -> Standing:
    server, work = session.server, session.work
    definitions = server.definitions
    for each in {server.master, database}:
        work.refresh(each)
    master, catalog = work.catalog(server.master), work.catalog(database)
    if session.login_id is not None and session.login_id not in {each.id for each in principals.logins(master)}:
        # Or the session would have the rights of the next login that is given its name.
        raise SqlError(18456, f"The login '{session.original_login}' has been dropped.", Ends.TRANSACTION, level=20)
    login = principals.acting_login(session)
    on_server = Rights(
        master,
        login,
        on_server=True,
        is_supreme=login == "sa",
        signers=_signers(session, server.master, master.all(Login)),
    )
    user: str | None = principals.current_user(session, database)
    signers = _signers(session, database, catalog.all(User))
    rights = Rights(catalog, user, on_server=False, is_supreme=user == "dbo" or on_server.is_supreme, signers=signers)
    is_open_to_guests = server.instance is not None and database.name in SYSTEM_IDS
    if rights.is_denied("CONNECT") or (user == "guest" and not (is_open_to_guests or rights.holds("CONNECT"))):
        rights = Rights(catalog, None, on_server=False, signers=signers)
    work.rest()
    return Standing(on_server, rights, definitions, time.monotonic() + KEPT_SECONDS)


def standing(session: Session, database: Database) -> Standing:
    """It is kept for a moment, so that a run of statements costs no trips to the catalogs."""
    key = session.identity, database
    found = session.standings.get(key)
    if found is None or found.definitions != session.server.definitions or found.until < time.monotonic():
        found = session.standings[key] = _standing(session, database)
    return found
