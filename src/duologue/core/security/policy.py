"""What the catalog says about a stream: how it must be sealed, and whether what arrives may be taken."""

from duologue.core.catalog import Catalog
from duologue.core.message import moment
from duologue.core.routing import Delay, Way
from duologue.core.trace import Kind
from duologue.errors import KeyUnavailable
from duologue.store.fixed import DBO, PUBLIC, REQUIRED
from duologue.store.ids import is_digest
from duologue.store.objects import Certificate, Owner, Service, UserGrant
from duologue.store.records import Endpoint
from duologue.store.reports import Event
from duologue.wire.frames import Packet, Parcel, Probe, Terms
lazy from duologue.core.security import vault

NO_BINDING, NO_CERTIFICATE, NO_PRIVATE_KEY, EXPIRED = 9727, 9731, 9733, 28025
NO_CONTEXT, NOT_AUTHENTIC, NOT_SECURED, NO_PERMISSION = 11229, 11230, 11232, 11215
REPLY = Terms("", "")
"""Stands for the session key that the dialog's initiator chose."""


class Denial(Delay, frozen=True):
    """Why a packet is not taken. Each is audited."""

    subclass: str

    def event(self, packet: Packet) -> Event:
        kind = Kind.CORRUPTED if self.subclass == "Seal" else Kind.AUDIT_CONVERSATION
        peer = "/".join(packet.path) or None
        return kind.event(
            self.subclass, self.cause, is_fault=True, number=self.number, service=packet.to_service, peer=peer
        )


def demand(catalog: Catalog, service: str, *, is_asked: bool = False) -> str | None:
    """The security of a dialog or post for `service`. It outlasts the binding, so that dropping one leaks nothing."""
    return REQUIRED if is_asked or service in catalog.bindings else None


def _locked(catalog: Catalog) -> Denial | None:
    try:
        vault.unlock(catalog)
    except KeyUnavailable as error:
        return Denial(error.number or NO_CONTEXT, str(error), "Run As Target Failure")
    return None


def _out_of_date(row: Certificate, now: float) -> Denial | None:
    if row.starts_at <= now < row.expires_at:
        return None
    problem, when = ("is not valid until", row.starts_at) if now < row.starts_at else ("expired on", row.expires_at)
    cause = f"The certificate {row.name!r} of user {row.owner!r} {problem} {moment(when):%Y-%m-%d %H:%M} UTC"
    return Denial(EXPIRED, f"{cause}; install a valid one", "No Certificate")


def _choose(catalog: Catalog, now: float, user: str, *, to_sign: bool) -> Certificate | Delay:
    """Of a user's valid and active certificates, the last to expire."""
    rows = [row for row in catalog.all(Certificate) if row.owner == user and row.is_active]
    if to_sign and not (rows := [row for row in rows if row.private_key]):
        remedy = "make one with create_certificate, or make the binding anonymous"
        return Delay(NO_PRIVATE_KEY, f"The sender, {user!r}, has no active certificate with a private key; {remedy}")
    if not rows:
        remedy = "install the target's with create_certificate"
        return Delay(NO_CERTIFICATE, f"User {user!r} of the remote service binding has no active certificate; {remedy}")
    best = max(rows, key=lambda row: (_out_of_date(row, now) is None, row.expires_at, row.id))
    return _out_of_date(best, now) or best


def terms(catalog: Catalog, now: float, way: Way, *, was_sealed: bool = False) -> Terms | Delay | None:
    """The certificates with which a stream leaves the instance, or why it must wait. None if it goes unsealed."""
    if way.from_initiator is False:
        return None if way.security is None else _locked(catalog) or REPLY
    binding = catalog.bindings.get(way.to_service)
    if binding is None:
        if way.security is None and not was_sealed:
            return None
        cause = f"Encryption is required, and service {way.to_service!r} has no remote service binding"
        return Delay(NO_BINDING, f"{cause}; create one, or begin dialogs with encryption off")
    service = catalog.find(Service, way.from_service or "")
    owner = catalog.get(Owner, service.id) if service else None
    recipient = _choose(catalog, now, binding.owner, to_sign=False)
    signer = None if binding.is_anonymous else _choose(catalog, now, owner.owner if owner else DBO, to_sign=True)
    if isinstance(recipient, Delay):
        return recipient
    if isinstance(signer, Delay):
        return signer
    return _locked(catalog) or Terms(recipient.fingerprint, signer.fingerprint if signer else "")


def denial(catalog: Catalog, now: float, packet: Packet) -> Denial | None:
    """Why this broker does not take a parcel, or would not take the one that a probe announces."""
    content = packet.content
    if not packet.path or not isinstance(content, Parcel | Probe):
        return None
    claimed = content.terms if isinstance(content, Probe) else content.seal.terms if content.seal else None
    if claimed is None and isinstance(content, Parcel) and is_digest(content.stream):
        return Denial(NOT_SECURED, "An unsealed parcel named a sealed stream", "No Security Header")
    if packet.from_initiator is False:
        return None if claimed is None else _locked(catalog)
    if claimed is None:
        return _unpermitted(catalog, packet, None, is_sealed=False)
    own, signer = catalog.certificates.get(claimed.recipient), catalog.certificates.get(claimed.signer)
    if own is None or own.private_key is None:
        cause = f"The target has no private key for the certificate {claimed.recipient[:16]} that the binding uses"
        return Denial(NO_PRIVATE_KEY, f"{cause}; install its current certificate at the sender", "No Certificate")
    if claimed.signer and signer is None:
        cause = f"The target does not have the sender's certificate {claimed.signer[:16]}"
        return Denial(NO_CERTIFICATE, f"{cause}; install it there with create_certificate", "No Certificate")
    return (
        _out_of_date(own, now)
        or (signer and _out_of_date(signer, now))
        or _unpermitted(catalog, packet, signer.owner if signer else None, is_sealed=True)
        or _locked(catalog)
    )


def intrusion(endpoint: Endpoint, origin: str, *, is_sealed: bool) -> Denial | None:
    """A secured dialog takes only sealed messages, from the sender that began it."""
    if endpoint.security and not is_sealed:
        return Denial(NOT_SECURED, "The dialog is secured, and the message is not.", "No Security Header")
    if endpoint.far_user not in (None, origin):
        return Denial(11233, "The dialog was begun by another sender.", "Run As Target Failure")
    return None


def _unpermitted(catalog: Catalog, packet: Packet, user: str | None, *, is_sealed: bool) -> Denial | None:
    """A service that has ever been granted to a user takes only from its users.

    A forwarder could send unsigned messages beside the signed ones that it carries, so those wait for such a grant.
    """
    service = packet.to_service or ""
    grants = (catalog.get(UserGrant, service, name) for name in (user, PUBLIC))
    is_open = service not in catalog.guarded and (user is None or len(packet.path) == 1)
    if is_open or any(grant and grant.is_granted for grant in grants):
        return None
    if not is_sealed:
        cause = f"Service {service!r} takes only signed messages; create a remote service binding at the sender"
        return Denial(NOT_SECURED, cause, "No Security Header")
    who = "An anonymous sender" if user is None else f"User {user!r}"
    remedy = f"there, call grant_send({service!r}, user={user or PUBLIC!r})"
    return Denial(NO_PERMISSION, f"{who} has no SEND permission on {service!r}; {remedy}", "Run As Target Failure")
