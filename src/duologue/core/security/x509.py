"""Making, reading and writing certificates and their keys. It is slow to import."""

import re
from datetime import datetime
from json import detect_encoding

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.types import CertificateIssuerPrivateKeyTypes, PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, NoEncryption, PrivateFormat

from duologue.errors import InvalidArgument, LimitExceeded

MAX_BYTES = 64 << 10


def self_signed(
    key: CertificateIssuerPrivateKeyTypes, common_name: str, start: datetime, end: datetime, serial: int | None = None
) -> bytes:
    # X.509 gives a common name 64 bytes.
    name = common_name.encode()[:64].decode(errors="ignore")
    # TLS finds a certificate by its subject, and scripts give the same one to every side. The key tells them apart.
    mark = x509.SubjectKeyIdentifier.from_public_key(key.public_key()).digest.hex()
    subject = x509.Name(
        [x509.NameAttribute(x509.NameOID.COMMON_NAME, name), x509.NameAttribute(x509.NameOID.DN_QUALIFIER, mark)]
    )
    builder = x509.CertificateBuilder(
        subject, subject, key.public_key(), serial or x509.random_serial_number(), start, end
    )
    builder = builder.add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
    return der(builder.sign(key, None if isinstance(key, Ed25519PrivateKey) else hashes.SHA256()))


def title(certificate: x509.Certificate) -> str:
    """Its subject, as it was given."""
    parts = [each for each in certificate.subject if each.oid != x509.NameOID.DN_QUALIFIER]
    return x509.Name(parts).rfc4514_string().removeprefix("CN=").replace("\0", "")


def _pem_or_der(data: str | bytes) -> tuple[bytes, bool]:
    raw = data.encode() if isinstance(data, str) else bytes(memoryview(data))
    if len(raw) > MAX_BYTES:
        raise LimitExceeded(f"a certificate or key may have {MAX_BYTES:,} bytes, and this has more", 15208)
    text = raw.decode(detect_encoding(raw), "replace")
    return (re.sub(r"\s*[\r\n]\s*", "\n", text).encode(), True) if "-----BEGIN" in text else (raw, False)


def read_certificate(data: str | bytes) -> x509.Certificate:
    """From PEM or DER."""
    try:
        raw, is_pem = _pem_or_der(data)
        certificate = (x509.load_pem_x509_certificate if is_pem else x509.load_der_x509_certificate)(raw)
        certificate.subject.rfc4514_string()
        certificate.public_key()
    except LimitExceeded:
        raise
    except ValueError, TypeError, x509.InvalidVersion, UnsupportedAlgorithm:
        raise InvalidArgument("the certificate is not an X.509 certificate in PEM or DER form", 15208) from None
    return certificate


def read_key(certificate: x509.Certificate, data: str | bytes, password: str | None = None) -> bytes:
    """A certificate's private key, from PEM or DER, as plain DER."""
    try:
        raw, is_pem = _pem_or_der(data)
        load = serialization.load_pem_private_key if is_pem else serialization.load_der_private_key
        key = load(raw, password.encode() if password else None)
    except LimitExceeded:
        raise
    except ValueError, TypeError, UnsupportedAlgorithm:
        form = "a key in PEM or DER form with that password" if password else "an unencrypted key in PEM or DER form"
        raise InvalidArgument(f"the private key is not {form}", 15208) from None
    if key.public_key() != certificate.public_key():
        raise InvalidArgument("the private key does not belong to the certificate", 15208)
    return key_der(key)


def der(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(Encoding.DER)


def stored_certificate(certificate: bytes) -> x509.Certificate:
    return x509.load_der_x509_certificate(certificate)


def pem(certificate: bytes) -> bytes:
    return stored_certificate(certificate).public_bytes(Encoding.PEM)


def key_der(key: PrivateKeyTypes) -> bytes:
    return key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption())


def stored_key(data: bytes) -> PrivateKeyTypes:
    """It was checked when it was stored, and checking an RSA key is slow."""
    return serialization.load_der_private_key(data, None, unsafe_skip_rsa_key_validation=True)


def key_pem(data: bytes, password: str) -> bytes:
    return stored_key(data).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password.encode()))
