"""The database master key. Cryptography is slow to import, so each verb loads what it needs."""

import os

from msgspec.structs import replace

from duologue.core import arguments
from duologue.core.catalog import Catalog
from duologue.core.ddl import changes
from duologue.core.session import Session
from duologue.errors import AlreadyExists, InUse, InvalidArgument, NotFound
from duologue.store import credentials, secrets
from duologue.store.credentials import Credential
from duologue.store.effects import Op
from duologue.store.ids import new_id
from duologue.store.objects import Certificate, MasterKey
from duologue.store.rows import insert_records
lazy from duologue.core.security import vault

MAX_PASSWORD = 4096


def check_password(value: object) -> str:
    if not (password := arguments.text(value, "the password", MAX_PASSWORD).strip()):
        raise InvalidArgument("the password is empty; choose a long one", 15116)
    return password


def ensure(session: Session) -> Op[Catalog]:
    """Begin DDL that stores a key, and make the master key if there is none."""
    catalog = yield from changes.begin(session)
    if catalog.get(MasterKey, 1):
        return catalog
    _, now = yield from session.current()
    master = vault.with_lock(MasterKey(1, new_id(), now, False, "[]"), os.urandom(32), secrets.own())
    return (yield from changes.apply(session, catalog, [master]))


def keep(session: Session, credential: Credential) -> Op[None]:
    """Store a transport key."""
    catalog = yield from ensure(session)
    protected = vault.protect(catalog, credential.private_key, credential.certificate)
    yield from insert_records([replace(credential, private_key=protected)], replace=True)
    yield from changes.apply(session, catalog)


def kept(session: Session, name: str) -> Op[Credential | None]:
    if (found := (yield from credentials.find(name))) is None:
        return None
    catalog, _ = yield from session.current()
    return replace(found, private_key=vault.reveal(catalog, found.private_key, found.certificate))


def _need(catalog: Catalog) -> MasterKey:
    if master := catalog.get(MasterKey, 1):
        return master
    raise NotFound("the database has no master key; make one with create_master_key", 15151)


def check(session: Session) -> Op[None]:
    """Raise unless this process can open the master key."""
    vault.unlock((yield from session.current())[0])


def create_master_key(session: Session, password: str | None = None) -> Op[None]:
    """Make the key under which this database keeps its private and session keys. Storing one makes it too.

    This host's key file, or DUOLOGUE_MASTER_KEY, opens it. So does `password`, on any host.
    """
    secret = None if password is None else check_password(password)
    catalog = yield from ensure(session)
    master = _need(catalog)
    if secret is None or (master.has_password and vault.open_with(master, secret)):
        return
    if master.has_password:
        raise AlreadyExists("the master key exists with another password; change it with alter_master_key", 15578)
    master = vault.with_lock(replace(master, has_password=True), vault.unlock(catalog), secret)
    yield from changes.apply(session, catalog, [master])


def open_master_key(session: Session, password: str) -> Op[None]:
    """Let this host's key file open the master key from now on, as is needed after a restore on another host."""
    catalog = yield from changes.begin(session)
    master = _need(catalog)
    if (key := vault.open_with(master, check_password(password))) is None:
        raise InvalidArgument(f"that password does not open the master key; {vault.way_in(master)}", 15313)
    if (opened := vault.with_lock(master, key, secrets.own())) != master:
        yield from changes.apply(session, catalog, [opened])


def alter_master_key(session: Session, password: str) -> Op[None]:
    """Have only `password`, and this process's own secret, open the master key."""
    secret = check_password(password)
    catalog = yield from changes.begin(session)
    master, key = replace(_need(catalog), has_password=True, locks="[]"), vault.unlock(catalog)
    master = vault.with_lock(vault.with_lock(master, key, secret), key, secrets.own())
    yield from changes.apply(session, catalog, [master])


def drop_master_key(session: Session, *, force: bool = False) -> Op[None]:
    """Drop the master key. With `force`, for one that is lost, drop the keys that are kept under it too."""
    catalog = yield from changes.begin(session)
    master = _need(catalog)
    keyed = [row for row in catalog.all(Certificate) if row.private_key]
    if not arguments.flag(force, "force") and (keyed or (yield from credentials.any_kept())):
        what = f"the private key of certificate {keyed[0].name!r}" if keyed else "transport or session keys"
        raise InUse(f"the master key protects {what}; with force they are dropped too", 15580)
    yield from credentials.forget_all()
    yield from changes.apply(session, catalog, [replace(row, private_key=None) for row in keyed], [master])
