"""Who a session is, in a database and on the server."""

import hashlib
import hmac
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from duologue.tsql.errors import SqlError
from duologue.tsql.permissions import Identity
from duologue.tsql.storage.catalog import Catalog
from duologue.tsql.storage.objects import Entry, Login, Membership, Option, Schema, ServerMembership, User
from duologue.tsql.values.collation import fold

if TYPE_CHECKING:
    from duologue.tsql.databases import Database
    from duologue.tsql.session import Session

COST = (2**14, 8, 5)
"""scrypt's N, r and p: one of the settings that OWASP gives as the least."""
SERVER_CLASSES = ("SERVER", "ENDPOINT", "LOGIN", "SERVER ROLE")
_SERVER_PERMISSIONS = ("SERVER", "SQL", "ENDPOINT", "LOGIN", "ANY DATABASE", "ANY DEFINITION", "ASSEMBLY", "TRACE")
_ROLES = "db_owner db_accessadmin db_securityadmin db_ddladmin - db_backupoperator db_datareader db_datawriter"
_ROLES += " db_denydatareader db_denydatawriter"
_SERVER_ROLES = "public sysadmin securityadmin serveradmin setupadmin processadmin diskadmin dbcreator bulkadmin"
BUILT_IN_USERS = [
    User(name="public", id=0, is_role=True),
    *(User(name=name, id=id) for id, name in enumerate(("dbo", "guest", "INFORMATION_SCHEMA", "sys"), 1)),
    *(User(name=name, id=id, is_role=True) for id, name in enumerate(_ROLES.split(), 16384) if name != "-"),
]
BUILT_IN_LOGINS = [
    Login(name="sa", id=1),
    *(Login(name=n, id=id, is_role=True) for id, n in enumerate(_SERVER_ROLES.split(), 2)),
]


def digest(password: str, salt: bytes | None = None, cost: Sequence[int] = ()) -> str:
    (n, r, p), salt = cost or COST, salt or os.urandom(16)
    hashed = hashlib.scrypt(password.encode("utf-8", "surrogatepass"), salt=salt, n=n, r=r, p=p)
    return f"scrypt${n},{r},{p}${salt.hex()}${hashed.hex()}"


def is_password(password: str, stored: str) -> bool:
    _, cost, salt, _ = stored.split("$")
    return hmac.compare_digest(digest(password, bytes.fromhex(salt), [*map(int, cost.split(","))]), stored)


def class_of(clauses: dict[str, Any]) -> str:
    """The class of what a GRANT, DENY or REVOKE is about."""
    is_global = any(word in permission for permission in clauses["permissions"] for word in _SERVER_PERMISSIONS)
    return clauses["class"] or ("SERVER" if is_global else "DATABASE")


def users(catalog: Catalog) -> list[User]:
    return BUILT_IN_USERS + catalog.all(User)


def logins(master: Catalog) -> list[Login]:
    """A built-in login is recorded too, once it has been altered."""
    return list({login.id: login for login in BUILT_IN_LOGINS + master.all(Login)}.values())


def find_user(catalog: Catalog, name: str) -> User | None:
    return next((user for user in users(catalog) if fold(user.name) == fold(name)), None)


def find_login(master: Catalog, name: str) -> Login | None:
    return next((login for login in logins(master) if fold(login.name) == fold(name)), None)


def roles(catalog: Catalog, member: str, kind: type[Membership] = Membership) -> set[str]:
    """The principal itself and every role that it is in, folded."""
    found = {fold(member), "public"}
    while more := {fold(each.schema) for each in catalog.all(kind) if fold(each.name) in found} - found:
        found |= more
    return found


def _owner_login(catalog: Catalog) -> str:
    found = catalog.find(Option, "owner")
    return found.value if found else "sa"


def _is_administrator(master: Catalog, login: str) -> bool:
    return login == "sa" or "sysadmin" in roles(master, login, ServerMembership)


def _login_of(master: Catalog, user: User) -> Login | None:
    login = find_login(master, user.login or "")
    return login if login is not None and login.id == user.login_id else None


def acting_login(session: Session) -> str | None:
    """The login whose permissions count. One who acts as a user has none, unless that user's database is trusted."""
    identity, server = session.identity, session.server
    if identity.is_unrestricted:
        return "sa"
    master = session.work.catalog(server.master)
    if identity.user is None:
        login = find_login(master, identity.login or "")
    else:
        home = server.find(identity.database or "")
        catalog = home and session.work.catalog(home)
        trust = catalog and catalog.find(Option, "TRUSTWORTHY")
        if not (catalog and trust and trust.value == "ON" and _is_administrator(master, _owner_login(catalog))):
            return None
        user = catalog.find(User, identity.user)
        if identity.user == "dbo":
            login = find_login(master, _owner_login(catalog))
        else:
            login = _login_of(master, user) if user else None
    return login.name if login else None


def current_user(session: Session, database: Database) -> str:
    identity = session.identity
    if identity.user is not None and identity.database == database.name:
        return identity.user
    if (name := acting_login(session)) in (None, "sa"):
        return "dbo" if name else "guest"
    master, catalog = session.work.catalog(session.server.master), session.work.catalog(database)
    if _is_administrator(master, name or "") or _owner_login(catalog) == name:
        return "dbo"
    return next((user.name for user in catalog.all(User) if user.login == name and _login_of(master, user)), "guest")


def default_schema(catalog: Catalog, user: str) -> str:
    found = catalog.find(User, user)
    return found.default_schema if found else "dbo"


def adopt_schema(session: Session) -> None:
    """After a change of database or of identity."""
    if session.identity.is_unrestricted:
        session.default_schema = "dbo"
    else:
        session.default_schema = default_schema(
            session.work.catalog(session.database), current_user(session, session.database)
        )


def owner(session: Session, database: Database, entry: Entry) -> str:
    schema = session.work.catalog(database).find(Schema, entry.schema)
    return entry.owner or (schema and schema.owner) or "dbo"


def become(session: Session, database: Database, name: str) -> None:
    """Act as a user of this database."""
    user = find_user(session.work.catalog(database), name)
    if user is None or user.is_role:
        raise SqlError(
            15517, f'Cannot execute as the database principal because the principal "{name}" does not exist.'
        )
    session.identity = Identity(user.login or session.identity.login, user.name, database.name)
    session.default_schema = user.default_schema
