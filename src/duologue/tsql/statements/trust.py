"""Turns T-SQL's principals, permissions and endpoint into the broker's own owners, grants and peers.

It runs after each statement that may change them, and leaves alone what was set up in Python.
"""

import re
from functools import partial

import msgspec

from duologue.core.catalog import Catalog as BrokerCatalog
from duologue.core.ddl import changes
from duologue.core.ddl.network import configure_network
from duologue.core.security import master_key
from duologue.core.session import Session
from duologue.errors import InUse
from duologue.store import credentials
from duologue.store.credentials import OWN, Credential
from duologue.store.effects import Op
from duologue.store.fixed import DBO, FORWARDING, PUBLIC
from duologue.store.objects import Certificate, Grant, Peer, Service
from duologue.tsql import principals
from duologue.tsql.access.rights import Rights, Securable
from duologue.tsql.errors import SqlError
from duologue.tsql.statements.editing import Editor
from duologue.tsql.storage.objects import Endpoint, Option, Ownership, SigningKey, User
lazy from duologue.core.security import vault
lazy from duologue.node.network import pairing, tls

_APPLIED = "send grants"
_LOGIN, _ACCOUNT = "login.", "login.windows"


def _owner(editor: Editor, kind: str, name: str) -> str | None:
    entry = editor.catalog.entries.get(Ownership(schema=kind, name=name).key)
    return entry.owner if entry else None


def reconcile(editor: Editor) -> None:
    broker = editor.work.broker_catalog(editor.database)
    mapped = {user.certificate: user.name for user in editor.catalog.all(User)}
    remote = {PUBLIC}
    for row in broker.all(Certificate):
        user = mapped.get(row.name) or _owner(editor, "CERTIFICATE", row.name) or row.owner
        if user != row.owner:
            editor.tx.alter_certificate(row.name, user=user)
        if (
            row.private_key is None
            and editor.catalog.find(User, user)
            and not editor.catalog.find(SigningKey, row.name)
        ):
            remote.add(user)
    for service in broker.all(Service):
        if owner := _owner(editor, "SERVICE", service.name):
            editor.tx.set_service_owner(service.name, owner)
    _grant(editor, broker, remote - {DBO})
    if editor.catalog.all(Endpoint):
        apply_endpoint(editor)


def _grant(editor: Editor, broker: BrokerCatalog, users: set[str]) -> None:
    """Transport security guards no service on SQL Server, so a service that has a remote user is open to any peer."""
    rights = [Rights(editor.catalog, user, on_server=False) for user in users]
    wanted = {
        (service.name, each.principal or "")
        for each in rights
        for service in broker.all(Service)
        if each.holds("SEND", each.named("SERVICE", service.name)) and not each.is_denied("CONNECT")
    }
    kept = editor.catalog.find(Option, _APPLIED)
    applied = msgspec.json.decode(kept.value if kept else "[]", type=set[tuple[str, str]])
    for name, user in sorted(wanted - applied):
        editor.tx.grant_send(name, user=user)
        editor.tx.grant_send(name, PUBLIC)
    for name, user in sorted(applied - wanted):
        editor.tx.revoke_send(name, user=user)
        if all(other != name for other, _ in wanted):
            editor.tx.revoke_send(name, PUBLIC)
    if wanted != applied:
        editor.save([Option(name=_APPLIED, value=msgspec.json.encode(sorted(wanted)).decode())])


def _peers(editor: Editor, broker: BrokerCatalog, endpoint: Endpoint) -> dict[str, bytes]:
    """Each certificate of a login that may connect: its own, or one that its user in master owns."""
    catalog = editor.catalog
    peers: dict[str, bytes] = {}
    for login in principals.logins(catalog):
        users = {user.name for user in catalog.all(User) if user.login_id == login.id}
        theirs = [row for row in broker.all(Certificate) if row.name == login.certificate or row.owner in users]
        rights = Rights(catalog, login.name, on_server=True) if theirs and login.enabled else None
        if rights and rights.holds("CONNECT", Securable("ENDPOINT", endpoint.qualified)):
            name = re.sub("[^A-Za-z0-9_.-]", "_", login.name)[:40]
            peers |= {f"{_LOGIN}{name}.{row.id}": row.certificate for row in theirs}
    return peers


def apply_endpoint(editor: Editor, *, is_changed: bool = False) -> None:
    """`editor` is master's. The transport's settings are in msdb, which in an instance commits on its own."""
    broker, msdb = editor.work.broker_catalog(editor.database), editor.context.session.server.msdb
    endpoint = next(iter(editor.catalog.all(Endpoint)), None)
    own, peers = None, {}
    if endpoint and endpoint.state == "STARTED":
        peers = _peers(editor, broker, endpoint)
        if endpoint.certificate is None:
            own = tls.account_credential(OWN)
            peers[_ACCOUNT] = own.certificate
        else:
            row = broker.need(Certificate, endpoint.certificate)
            own = Credential(OWN, row.certificate, vault.reveal(broker, row.private_key or b"", row.certificate))
    is_apart = msdb is not editor.database
    home = msdb.broker.engine.aside(Session.current)[0] if is_apart else broker
    if not is_changed and peers == {peer.name: peer.certificate for peer in _managed(home)}:
        return
    if is_apart and editor.work.count:
        raise SqlError(574, "A statement that changes the endpoint or its logins cannot be used inside a transaction.")
    (msdb.broker.engine.aside if is_apart else editor.tx.perform)(
        partial(_apply, endpoint=endpoint, own=own, peers=peers)
    )


def _managed(home: BrokerCatalog) -> list[Peer]:
    return [peer for peer in home.all(Peer) if peer.name.startswith(_LOGIN) and peer.broker is None]


def _apply(session: Session, endpoint: Endpoint | None, own: Credential | None, peers: dict[str, bytes]) -> Op[None]:
    home = yield from changes.begin(session)
    managed, current = _managed(home), (yield from credentials.find(OWN))
    if own is not None and (current is None or current.certificate != own.certificate):
        if paired := [peer.name for peer in home.all(Peer) if peer not in managed]:
            raise InUse(f"the endpoint would replace the certificate that peer {paired[0]!r} trusts; revoke that first")
        yield from master_key.keep(session, own)
    if gone := [peer for peer in managed if peers.get(peer.name) != peer.certificate]:
        yield from changes.apply(
            session,
            (yield from changes.begin(session)),
            removed=[*gone, *(Grant(FORWARDING, peer.name) for peer in gone)],
        )
    for name in sorted(peers.keys() - {peer.name for peer in managed if peer not in gone}):
        yield from pairing.put_peer(session, Peer(0, name, peers[name]))
        # CONNECT is all that a forwarding endpoint asks for.
        yield from changes.apply(session, (yield from changes.begin(session)), [Grant(FORWARDING, name)])
    if endpoint is None or endpoint.state != "STARTED":
        yield from configure_network(session, listen=None, forwarding=False)
    else:
        host = "0.0.0.0" if endpoint.ip is None else f"[{endpoint.ip}]" if ":" in endpoint.ip else endpoint.ip
        yield from configure_network(
            session,
            listen=f"{host}:{endpoint.port}",
            forwarding=endpoint.forwards,
            forward_megabytes=endpoint.megabytes,
        )
