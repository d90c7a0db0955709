"""Whom a node talks to, as of one version of the catalog."""

import ssl
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property

from duologue.core.routing import Delay
from duologue.store.credentials import Credential
from duologue.store.objects import Peer
lazy from duologue.core.security import x509
lazy from duologue.node.network import tls

EXPIRED = 28055


class Trust:
    def __init__(self, own: Credential | None = None, peers: Sequence[Peer] = (), locked: Delay | None = None) -> None:
        self.locked = locked
        """Why our own key cannot be read."""
        self.own = own
        self.peers = {peer.name: peer for peer in peers}
        self.by_certificate = {peer.certificate: peer for peer in peers}

    def _context(self, *, is_server: bool) -> ssl.SSLContext:
        trusted = [peer.certificate for peer in self.peers.values() if is_server or peer.invitation is None]
        return tls.context(self.own or tls.new_credential(""), trusted, is_server=is_server)

    @cached_property
    def server(self) -> ssl.SSLContext:
        return self._context(is_server=True)

    @cached_property
    def client(self) -> ssl.SSLContext:
        return self._context(is_server=False)

    @cached_property
    def _expires_at(self) -> datetime | None:
        return x509.stored_certificate(self.own.certificate).not_valid_after_utc if self.own else None

    @property
    def fault(self) -> Delay | None:
        """Why no peer would accept a new connection."""
        if self._expires_at and self._expires_at < datetime.now(UTC):
            return Delay(EXPIRED, "This side's transport certificate has expired; run `duologue security renew`")
        return self.locked

    def refusal(self, certificate: bytes, name: str | None = None) -> Delay | None:
        """Why whoever showed this certificate, and logged in under `name` if given, may not be connected."""
        peer = self.by_certificate.get(certificate)
        if peer is None or name not in (None, peer.name):
            return Delay(28035, "The certificate is not that of a peer, or no longer is")
        return None if peer.may_connect else Delay(28034, f"Peer {peer.name!r} has no CONNECT permission")
