"""The ids of messages, dialogs and groups."""

import os
from functools import lru_cache
from hashlib import sha256
from itertools import count, islice
from typing import Annotated

type Id = Annotated[str, "uuid"]
"""A UUID in its usual spelling. As text it means the same to every driver."""


def _spell(digits: str, version: str) -> Id:
    return f"{digits[:8]}-{digits[8:12]}-{version}{digits[13:16]}-8{digits[17:20]}-{digits[20:32]}"


def new_id() -> Id:
    return _spell(os.urandom(16).hex(), "4")


def digest_id(data: bytes) -> Id:
    return _spell(sha256(data).hexdigest(), "8")


def is_digest(id: Id) -> bool:
    """False for those of `new_id`."""
    return id[14] == "8"


_serials = count(int.from_bytes(os.urandom(3)) << 8)


def message_ids(how_many: int) -> list[Id]:
    """Ids that start with a serial number, so that keyless posts lie together in the index of groups.

    Each call draws the other 90 bits afresh, which keeps them unique in forked and cloned processes too.
    """
    rest = _spell(os.urandom(16).hex(), "8")[8:]
    return [f"{serial & 0xFFFFFFFF:08x}{rest}" for serial in islice(_serials, how_many)]


@lru_cache(maxsize=4096)
def key_group(service: str, key: str) -> Id:
    """The group of a service's posts with one key. PostgreSQL's `duologue.key_group` gives the same."""
    return digest_id(key_lane(service, key).encode())


def key_lane(service: str, key: str) -> str:
    return f"{len(service)}:{service}{key}"


def reply_line(handle: Id) -> int:
    """Stands for a queue id in a wait for one request's reply."""
    return -int(handle.replace("-", ""), 16)
