"""The cryptography of dialog security: RSA-OAEP and RSA-PSS for a session key, AES-256-SIV under it. Slow to import.

SIV is deterministic, so a parcel that is sent again has the same bytes and its fragments still fit together.
"""

import os

import msgspec
from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from msgspec.structs import replace

from duologue.core.catalog import Catalog
from duologue.core.security import vault, x509
from duologue.core.security.policy import REPLY
from duologue.store.credentials import SessionKey
from duologue.store.ids import Id, digest_id, is_digest
from duologue.wire.frames import Ack, Answer, Packet, Parcel, Seal, Terms

KEY_BYTES = 64
_TAG_BYTES = 16
_PSS = padding.PSS(padding.MGF1(SHA256()), padding.PSS.DIGEST_LENGTH)
_encode = msgspec.msgpack.encode


class Forged(Exception):
    """What arrived was not made by whom it claims, or was changed."""


def _public(catalog: Catalog, fingerprint: str) -> rsa.RSAPublicKey:
    key = x509.stored_certificate(catalog.certificates[fingerprint].certificate).public_key()
    assert isinstance(key, rsa.RSAPublicKey)
    return key


def _private(catalog: Catalog, fingerprint: str) -> rsa.RSAPrivateKey:
    row = catalog.certificates[fingerprint]
    key = x509.stored_key(vault.reveal(catalog, row.private_key or b"", row.certificate))
    assert isinstance(key, rsa.RSAPrivateKey)
    return key


def _label(service: str, terms: Terms) -> bytes:
    """It names the signer, so that nobody else can sign a wrapped key and pass its messages off as theirs."""
    return _encode(("duologue session key", service, terms))


def _oaep(label: bytes) -> padding.OAEP:
    return padding.OAEP(padding.MGF1(SHA256()), SHA256(), label)


def key_id(service: str, terms: Terms, wrapped: bytes, signature: bytes) -> Id:
    return digest_id(_encode((_label(service, terms), wrapped, signature)))


def _row(
    catalog: Catalog, now: float, service: str, terms: Terms, offer: tuple[bytes, bytes], key: bytes
) -> SessionKey:
    id = key_id(service, terms, *offer)
    secret = vault.protect(catalog, key, id.encode())
    return SessionKey(id, False, service, terms.recipient, terms.signer, None, *offer, secret, now)


def new_key(catalog: Catalog, now: float, service: str, terms: Terms) -> SessionKey:
    key, label = os.urandom(KEY_BYTES), _label(service, terms)
    wrapped = _public(catalog, terms.recipient).encrypt(key, _oaep(label))
    signature = _private(catalog, terms.signer).sign(label + wrapped, _PSS, SHA256()) if terms.signer else b""
    row = _row(catalog, now, service, terms, (wrapped, signature), key)
    return replace(row, is_own=True, far_user=catalog.certificates[terms.recipient].owner)


def take_key(catalog: Catalog, now: float, service: str, terms: Terms, offer: tuple[bytes, bytes]) -> SessionKey:
    """The session key that an initiator offers."""
    label, (wrapped, signature) = _label(service, terms), offer
    try:
        if terms.signer:
            _public(catalog, terms.signer).verify(signature, label + wrapped, _PSS, SHA256())
        key = _private(catalog, terms.recipient).decrypt(wrapped, _oaep(label))
    except InvalidSignature, ValueError:
        raise Forged from None
    if len(key) != KEY_BYTES:
        raise Forged
    return _row(catalog, now, service, terms, offer, key)


def _header(packet: Packet, parcel: Parcel, data: bytes) -> list[bytes]:
    """All that no hop may change. The body's tag stands for the body."""
    address = (packet.to_service, packet.to_broker, packet.from_service, packet.from_broker, packet.from_initiator)
    return [b"header", _encode((address, replace(parcel, offset=0, data=b"", seal=None))), data[:_TAG_BYTES]]


class Key:
    """A session key that is ready for use."""

    def __init__(self, catalog: Catalog, row: SessionKey) -> None:
        self.row = row
        self._pseudonym = vault.pseudonym(catalog, row.service)
        self._cipher = AESSIV(vault.reveal(catalog, row.secret, row.id.encode()))

    def _decrypt(self, data: bytes, context: list[bytes]) -> bytes:
        try:
            return self._cipher.decrypt(data, context)
        except InvalidTag, ValueError:
            raise Forged from None

    def seal(self, packet: Packet, parcel: Parcel, seed: Id | None) -> Parcel:
        """`seed` is what the stream's id is the digest of. Showing it proves that the stream is the sender's."""
        row, data = self.row, self._cipher.encrypt(parcel.data, [b"items", parcel.id.encode()])
        parcel = replace(parcel, size=len(data), data=data)
        proof = self._cipher.encrypt(self._pseudonym + (seed or "").encode(), _header(packet, parcel, data))
        if packet.from_initiator is False:
            return replace(parcel, seal=Seal(row.id, REPLY, b"", b"", proof))
        return replace(parcel, seal=Seal(row.id, Terms(row.recipient, row.signer), row.wrapped, row.signature, proof))

    def open(self, packet: Packet, parcel: Parcel, seal: Seal, data: bytes) -> tuple[bytes, Id]:
        """The items, and the digest of the sender's pseudonym."""
        proof = self._decrypt(seal.proof, _header(packet, parcel, data))
        pseudonym, seed = proof[: len(self._pseudonym)], proof[len(self._pseudonym) :]
        if is_digest(parcel.stream) and digest_id(seed) != parcel.stream:
            raise Forged
        return self._decrypt(data, [b"items", parcel.id.encode()]), digest_id(pseudonym)

    def prove(self, question: Packet, answer: Answer) -> bytes:
        """Ties the answer about a move to the question, as the broker that answers saw it."""
        asked = (question.to_service, question.to_broker, question.from_initiator, question.content)
        return self._cipher.encrypt(b"move", [b"answer", _encode((asked, replace(answer, proof=b"")))])

    def seal_ack(self, ack: Ack) -> Ack:
        """Encrypted as well, since the reason for a refusal may quote the message."""
        return Ack(ack.stream, 0, "", key=self.row.id, sealed=self._cipher.encrypt(_encode(ack), [b"ack"]))

    def open_ack(self, ack: Ack) -> Ack:
        try:
            inner = msgspec.msgpack.decode(self._decrypt(ack.sealed, [b"ack"]), type=Ack)
        except msgspec.DecodeError, UnicodeError, RecursionError:
            raise Forged from None
        return replace(inner, key=self.row.id)
