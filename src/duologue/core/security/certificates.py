"""Certificates for dialog security. Cryptography is slow to import, so each verb loads what it needs."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path

from msgspec.structs import replace
lazy from cryptography.hazmat.primitives.asymmetric import rsa

from duologue.core import arguments
from duologue.core.ddl import changes
from duologue.core.message import moment
from duologue.core.security import master_key
from duologue.core.session import Session
from duologue.errors import AlreadyExists, InvalidArgument, NotFound
from duologue.store.effects import Op
from duologue.store.fixed import DBO, PUBLIC
from duologue.store.objects import Certificate
lazy from duologue.core.security import vault, x509
lazy from duologue.core.security.x509 import MAX_BYTES

type Source = bytes | str | os.PathLike[str]
"""PEM or DER, or the path of a file that has it."""

KEY_BITS = 3072
MIN_KEY_BITS, MAX_KEY_BITS = 2048, 8192
LIFETIME = timedelta(days=365)
CLOCK_SLACK = timedelta(days=1)


@dataclass(frozen=True)
class CertificateInfo:
    name: str
    user: str
    subject: str
    has_private_key: bool
    is_active: bool
    starts_at: datetime
    expires_at: datetime
    fingerprint: str


def user_name(value: object) -> str:
    name = arguments.name(value, "user")
    if name.casefold() == PUBLIC:
        raise InvalidArgument("'public' stands for everybody, so it cannot own a certificate; name a user", 28083)
    return name


def read_source(source: Source, what: str) -> bytes | str:
    if isinstance(source, bytes) or (isinstance(source, str) and "-----BEGIN" in source):
        return source
    try:
        with Path(source).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except (OSError, TypeError, ValueError) as error:
        # What was given may be a key, so it is not quoted.
        reason = getattr(error, "strerror", None) or "give PEM, DER or a path"
        raise InvalidArgument(f"the {what}'s file cannot be read: {reason}", 15208) from None


def _date(value: datetime | None, default: datetime, what: str) -> datetime:
    if value is not None and not (isinstance(value, datetime) and 1970 <= value.year < 9999):
        raise InvalidArgument(f"{what} must be a datetime from 1970 to 9998", 15297)
    return default if value is None else value.replace(tzinfo=value.tzinfo or UTC, microsecond=0)


def create_certificate(
    session: Session,
    name: str,
    source: Source | None = None,
    *,
    user: str = DBO,
    private_key: Source | None = None,
    password: str | None = None,
    subject: str | None = None,
    starts_at: datetime | None = None,
    expires_at: datetime | None = None,
    active: bool = True,
) -> Op[None]:
    """Make a certificate and private key for `user`, good for a year unless `expires_at` (UTC if naive) is given.

    Or install the one in `source`, with its `private_key` and that key's `password` if it is this side's own.
    One that is not `active` is accepted from peers, and not used for sending.
    """
    name, user, active = arguments.name(name, "certificate"), user_name(user), arguments.flag(active, "active")
    if any(
        (private_key, password) if source is None else (subject, starts_at, expires_at, not private_key and password)
    ):
        raise InvalidArgument(
            "a new certificate takes subject=, starts_at= and expires_at=; one from a source takes private_key= and, "
            "with that, password="
        )
    catalog = yield from changes.begin(session)
    existing = catalog.find(Certificate, name)
    if source is not None:
        public = x509.read_certificate(read_source(source, "certificate"))
        secret = None if password is None else arguments.text(password, "the password", master_key.MAX_PASSWORD)
        key = None if private_key is None else x509.read_key(public, read_source(private_key, "private key"), secret)
    else:
        now = moment((yield from session.current())[1])
        end = _date(expires_at, _date(starts_at, now, "starts_at") + LIFETIME, "expires_at")
        start = _date(starts_at, min(now, end) - CLOCK_SLACK, "starts_at")
        if end <= start:
            raise InvalidArgument("a certificate must expire after it starts", 15297)
        title = name if subject is None else arguments.name(subject, "subject", 4000)
        if existing and existing.private_key and existing.owner == user:
            dates = ((starts_at, start, existing.starts_at), (expires_at, end, existing.expires_at))
            if all(given is None or date.timestamp() == kept for given, date, kept in dates):
                return
        fresh = rsa.generate_private_key(65537, KEY_BITS)
        public, key = x509.read_certificate(x509.self_signed(fresh, title, start, end)), x509.key_der(fresh)
    strength = public.public_key()
    if not (isinstance(strength, rsa.RSAPublicKey) and MIN_KEY_BITS <= strength.key_size <= MAX_KEY_BITS):
        raise InvalidArgument(f"dialog security needs an RSA key of {MIN_KEY_BITS} to {MAX_KEY_BITS} bits", 15208)
    der = x509.der(public)
    for other in catalog.all(Certificate):
        if other is existing and (other.certificate, other.owner, bool(other.private_key)) == (der, user, bool(key)):
            return
        if other is existing or other.certificate == der:
            raise AlreadyExists(
                f"the certificate {other.name!r} has that name or that content; drop it, or make another", 15232
            )
    if key is not None:
        catalog = yield from master_key.ensure(session)
    shown = x509.title(public)
    row = Certificate(
        *(catalog.settings.next_object_id, name, user, der, key and vault.protect(catalog, key, der), shown),
        *(sha256(der).hexdigest(), public.not_valid_before_utc.timestamp(), public.not_valid_after_utc.timestamp()),
        active,
    )
    yield from changes.apply(session, catalog, [row])


def alter_certificate(session: Session, name: str, *, user: str | None = None, active: bool | None = None) -> Op[None]:
    """Give a certificate to another user, or say whether it is used for sending."""
    catalog = yield from changes.begin(session)
    row = catalog.need(Certificate, name, 15151)
    row = replace(
        row,
        owner=row.owner if user is None else user_name(user),
        is_active=row.is_active if active is None else arguments.flag(active, "active"),
    )
    yield from changes.apply(session, catalog, [row])


def drop_certificate(session: Session, name: str) -> Op[None]:
    """Drop a certificate. What needs it then waits with the reason."""
    catalog = yield from changes.begin(session)
    yield from changes.apply(session, catalog, removed=[catalog.need(Certificate, name, 15151)])


def backup_certificate(
    session: Session,
    name: str,
    path: str | os.PathLike[str] | None = None,
    *,
    private_key: str | os.PathLike[str] | None = None,
    password: str | None = None,
) -> Op[bytes]:
    """A certificate as PEM, for a peer's `create_certificate`. It is also written to `path`, which must be new.

    With `private_key`, another new path, the key is written there under `password`.
    """
    catalog, _ = yield from session.current()
    row = catalog.need(Certificate, name, 15151)
    files = [] if path is None else [(Path(path), x509.pem(row.certificate), 0o644)]
    if (private_key is None) != (password is None):
        raise InvalidArgument("a private key is only written under a password; give private_key= and password=", 15240)
    if private_key is not None:
        if row.private_key is None:
            raise NotFound(f"certificate {row.name!r} has no private key here", 15246)
        master_key.check_password(password)
        key = x509.key_pem(vault.reveal(catalog, row.private_key, row.certificate), password or "")
        files.append((Path(private_key), key, 0o600))
    _write_new(files)
    return x509.pem(row.certificate)


def _write_new(files: list[tuple[Path, bytes, int]]) -> None:
    made: list[Path] = []
    for path, data, mode in files:
        try:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                made.append(path)
                file.write(data)
        except OSError as error:
            for each in made:
                each.unlink()
            raise InvalidArgument(f"{path} cannot be written: {error.strerror}; name a new file", 15240) from None


def certificates(session: Session) -> Op[list[CertificateInfo]]:
    """The certificates for dialog security, by name."""
    catalog, _ = yield from session.current()
    return [
        CertificateInfo(
            *(row.name, row.owner, row.subject, row.private_key is not None, row.is_active),
            *(moment(row.starts_at), moment(row.expires_at), row.fingerprint),
        )
        for row in sorted(catalog.all(Certificate), key=lambda row: row.name.casefold())
    ]
