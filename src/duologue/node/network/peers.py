"""A broker's methods for its peers. In an instance they work on msdb, and on this database's routes and grants."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Literal
from uuid import UUID

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from duologue.api.engine import Engine
from duologue.core import arguments
from duologue.core.arguments import Duration
from duologue.core.ddl import changes
from duologue.core.ddl.routes import check_address
from duologue.core.message import maybe_uuid, moment
from duologue.core.routing import PEER
from duologue.core.security import master_key
from duologue.core.session import Session
from duologue.store import credentials, reports
from duologue.store.effects import Op
from duologue.store.objects import Grant, Peer, Route
lazy from duologue.node.network import pairing, tls


@dataclass(frozen=True)
class PeerInfo:
    name: str
    state: Literal["invited", "expired", "joining", "paired", "connected", "denied"]
    address: str | None
    broker: UUID | None
    may_send_to: list[str]
    routed_services: list[str]
    expires_at: datetime
    """When the invitation ends, or else the certificate."""
    fingerprint: str


def list_peers(engine: Engine) -> list[PeerInfo]:
    own, _ = engine.single(Session.current)
    if own.network.msdb is None and not own.all(Peer):
        return []
    with pairing.home(engine) as msdb:
        catalog, now = msdb.single(Session.current)
        connected = msdb.single(lambda _: reports.connected_peers())
    found = []
    for peer in sorted(catalog.all(Peer), key=lambda row: row.name):
        info = PeerInfo(
            peer.name,
            "joining"
            if peer.joining
            else "denied"
            if not peer.may_connect
            else "connected"
            if peer.name in connected
            else "paired",
            peer.address,
            maybe_uuid(peer.broker),
            sorted(grant.service for grant in own.all(Grant) if grant.peer == peer.name and grant.service),
            sorted(route.service for route in own.all(Route) if route.service and route.address == PEER + peer.name),
            tls.read_certificate(peer.certificate).not_valid_after_utc,
            sha256(peer.certificate).hexdigest(),
        )
        if peer.invitation is not None:
            ends = msgspec.json.decode(peer.invitation, type=pairing.Terms).expires_at
            info = dataclasses.replace(info, state="invited" if now < ends else "expired", expires_at=moment(ends))
        found.append(info)
    return found


class Peers:
    """Certificates are slow to import, so each method loads what it needs."""

    engine: Engine

    def invite(
        self,
        name: str,
        *,
        address: str,
        services: Iterable[str] = (),
        remote_services: Iterable[str] = (),
        expires_in: Duration = timedelta(hours=24),
    ) -> str:
        """An invitation, good for one `join`, with which a peer `name` reaches `services` at our `address`.

        The peer may offer `remote_services` in return, and any service whose name is `name` or starts with `name/`.
        """
        seconds = arguments.seconds(expires_in, "expires_in", positive=True)
        return pairing.invite(self.engine, name, address, services, remote_services, seconds)

    def join(
        self, invitation: str, *, name: str | None = None, services: Iterable[str] = (), address: str | None = None
    ) -> PeerInfo:
        """Take an invitation, and know the inviter as `name`. It may send to `services`, and dial us at `address`.

        If the inviter cannot be reached, the state is "joining", and a node finishes when it can be.
        """
        joined = pairing.join(self.engine, invitation, name, services, address)
        return next(peer for peer in self.peers() if peer.name == joined)

    def revoke(self, name: str) -> None:
        """Drop a peer or an invitation, with its grants and routes. Its connections are closed."""
        pairing.revoke(self.engine, name)

    def peers(self) -> list[PeerInfo]:
        """The peers and open invitations, by name."""
        return list_peers(self.engine)

    def certificate(self) -> bytes:
        """This side's transport certificate, as DER, for a peer's `create_peer`. It is made on first use."""
        with pairing.home(self.engine) as msdb:
            return msdb.single(pairing.own_certificate)

    def set_certificate(self, certificate: str | bytes, private_key: str | bytes) -> None:
        """Use a certificate and key of your own, as PEM or DER, for new connections."""
        credential = tls.read_credential(credentials.OWN, certificate, private_key)
        with pairing.home(self.engine) as msdb:
            msdb.single(lambda session: master_key.keep(session, credential))

    def renew_certificate(self) -> bytes:
        """Replace the transport certificate and key, and return the new certificate for each peer's `alter_peer`.

        Open connections last until their peer has it. A new one is refused until then, and messages wait.
        """
        fresh = tls.new_credential(credentials.OWN)
        self.set_certificate(fresh.certificate, fresh.private_key)
        return fresh.certificate

    def create_peer(
        self, name: str, certificate: str | bytes, *, address: str | None = None, connect: bool = True
    ) -> None:
        """Trust a certificate, as PEM or DER, without an invitation. It gets no grant but `connect`, and no route."""
        pinned = tls.der(tls.read_certificate(certificate))
        hop = None if address is None else check_address(address)
        peer = Peer(0, pairing.peer_name(name), pinned, hop, may_connect=arguments.flag(connect, "connect"))

        def verb(session: Session) -> Op[None]:
            catalog = yield from changes.begin(session)
            if not changes.exists(catalog, replace(peer, id=changes.id_for(catalog, Peer, name))):
                yield from pairing.put_peer(session, peer)

        with pairing.home(self.engine) as msdb:
            msdb.single(verb)

    def alter_peer(
        self,
        name: str,
        *,
        address: str | UnsetType | None = UNSET,
        connect: bool | UnsetType = UNSET,
        certificate: str | bytes | UnsetType = UNSET,
    ) -> None:
        """Change a peer's address, its CONNECT permission or its certificate."""

        def verb(session: Session) -> Op[None]:
            peer = before = (yield from changes.begin(session)).need(Peer, name, 15151)
            if address is not UNSET:
                peer = replace(peer, address=None if address is None else check_address(address))
            if connect is not UNSET:
                peer = replace(peer, may_connect=arguments.flag(connect, "connect"))
            if certificate is not UNSET:
                peer = replace(peer, certificate=tls.der(tls.read_certificate(certificate)), invitation=None)
            yield from pairing.put_peer(session, peer, replacing=before.certificate)

        with pairing.home(self.engine) as msdb:
            msdb.single(verb)
