"""Keeping keys under the master key, and the master key under secrets. It is slow to import."""

import os
import unicodedata
from functools import lru_cache

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from duologue.core.catalog import Catalog
from duologue.errors import KeyUnavailable
from duologue.store import secrets
from duologue.store.objects import MasterKey


class Lock(msgspec.Struct, frozen=True):
    """The master key under one secret."""

    is_stretched: bool
    salt: bytes
    sealed: bytes
    kept_in: str  # where that secret was; empty for a password that a person gave


def _encrypt(key: bytes, data: bytes, purpose: bytes) -> bytes:
    nonce = os.urandom(12)
    return nonce + AESGCM(key).encrypt(nonce, data, purpose)


def _decrypt(key: bytes, data: bytes, purpose: bytes) -> bytes | None:
    try:
        return AESGCM(key).decrypt(data[:12], data[12:], purpose)
    except InvalidTag, ValueError:
        return None


def _needs_stretching(secret: str) -> bool:
    return not (secret.startswith(secrets.GENERATED) and len(secret) >= len(secrets.GENERATED) + 64)


@lru_cache(maxsize=256)
def _derive(secret: str, salt: bytes) -> bytes:
    kdf = Scrypt(salt, 32, 2**15, 8, 3) if _needs_stretching(secret) else HKDF(SHA256(), 32, salt, b"duologue lock")
    # Keyboards differ in how they compose an accent.
    return kdf.derive(unicodedata.normalize("NFC", secret).encode("utf-8", "surrogatepass"))


def locks(master: MasterKey) -> list[Lock]:
    return msgspec.json.decode(master.locks, type=list[Lock])


def with_lock(master: MasterKey, key: bytes, secret: str) -> MasterKey:
    if open_with(master, secret) is not None:
        return master
    salt = os.urandom(16)
    kept_in = secrets.whereabouts(secret) if secret in secrets.available() else ""
    lock = Lock(_needs_stretching(secret), salt, _encrypt(_derive(secret, salt), key, b"master key"), kept_in)
    return msgspec.structs.replace(master, locks=msgspec.json.encode([*locks(master), lock]).decode())


def open_with(master: MasterKey, secret: str) -> bytes | None:
    fitting = (lock for lock in locks(master) if lock.is_stretched == _needs_stretching(secret))
    return next(filter(None, (_decrypt(_derive(secret, it.salt), it.sealed, b"master key") for it in fitting)), None)


def unlock(catalog: Catalog) -> bytes:
    master = catalog.get(MasterKey, 1)
    if master is None:
        raise KeyUnavailable("The database has no master key; make one with create_master_key", 28050)
    for secret in secrets.available():
        if key := open_with(master, secret):
            return key
    raise KeyUnavailable(f"The database's master key cannot be opened; {way_in(master)}")


def way_in(master: MasterKey) -> str:
    """What would open it here."""
    places = [lock.kept_in for lock in locks(master)]
    files = [place for place in places if place not in ("", secrets.PASSWORD_VARIABLE)]
    ways = [f"set {secrets.PASSWORD_VARIABLE} to its password"] * (len(files) < len(places))
    return ", or ".join(ways + [f"copy {file} to {secrets.key_file()}" for file in files[-1:]])


def pseudonym(catalog: Catalog, service: str) -> bytes:
    """By this a service knows an anonymous sender again, whatever the session key."""
    return HKDF(SHA256(), 16, None, b"duologue pseudonym " + service.encode()).derive(unlock(catalog))


def protect(catalog: Catalog, key: bytes, owner: bytes) -> bytes:
    """`owner` is the certificate or id that the key belongs to, so that rows cannot trade keys."""
    return _encrypt(unlock(catalog), key, owner)


def reveal(catalog: Catalog, protected: bytes, owner: bytes) -> bytes:
    if (key := _decrypt(unlock(catalog), protected, owner)) is None:
        raise KeyUnavailable("A stored key is damaged, or was kept under another master key; replace it")
    return key
