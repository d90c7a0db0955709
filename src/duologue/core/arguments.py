"""Checks of what callers pass in, and the limits on it."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import accumulate
from typing import Any
from uuid import UUID

import msgspec

from duologue.errors import InvalidArgument, LimitExceeded
from duologue.store.ids import Id

type Duration = float | timedelta
type Handle = UUID | str
type Key = str | int | UUID
type Headers = Mapping[str, Any]

MAX_BODY_BYTES = 128 << 20
MAX_HEADER_BYTES = 64 << 10
MAX_HEADER_DEPTH = 32
MAX_KEY_BYTES = 1024
MAX_NAME = 128
MAX_FAR_NAME = 256
MAX_GROUPS = 1000
MAX_INT = 2**31 - 1

BATCH_ROWS = 1000
BATCH_BYTES = 64 << 20

_NOT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]+', re.DOTALL)
_PACKED_NON_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]")


def _utf8(value: str, what: str) -> bytes:
    try:
        return value.encode()
    except UnicodeEncodeError as error:
        raise InvalidArgument(f"{what} is not valid Unicode: it has a lone surrogate at {error.start}") from None


def text(value: object, what: str, limit: int) -> str:
    """Text that both databases can store."""
    if not isinstance(value, str):
        raise InvalidArgument(f"{what} must be a str, not {type(value).__name__}")
    if len(value) > limit:
        raise LimitExceeded(f"{what} has {len(value):,} characters, and the limit is {limit:,}")
    if b"\0" in _utf8(value, what):
        raise InvalidArgument(f"{what} contains a NUL character; remove it")
    return str.__str__(value)  # a member of an enum would print as its name


def name(value: object, noun: str, limit: int = MAX_NAME) -> str:
    if type(value) is str and len(value) <= limit and value.isprintable() and value.strip():
        return value
    checked = text(value, f"the name of a {noun}", limit)
    if not checked.strip():
        raise InvalidArgument(f"the name of a {noun} cannot be blank")
    return checked


def many[T](values: Iterable[T], what: str) -> list[T]:
    if isinstance(values, str | bytes | bytearray | memoryview | Mapping) or not isinstance(values, Iterable):
        raise InvalidArgument(f"{what} must be a list, not {type(values).__name__}")
    return list(values)


def flag(value: object, what: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidArgument(f"{what} must be True or False, not {value!r}")
    return value


def choice[T](value: object, what: str, options: Mapping[str, T]) -> T:
    if not isinstance(value, str) or value.lower() not in options:
        raise InvalidArgument(f"{what} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return options[value.lower()]


def _shown(number: float) -> str:
    # Python refuses to print an int of thousands of digits.
    return "a number that long" if isinstance(number, int) and number.bit_length() > 128 else str(number)


def count(value: object, what: str, low: int = 1, high: int = MAX_INT, number: int | None = None) -> int:
    if not isinstance(value, int) or isinstance(value, bool):
        raise InvalidArgument(f"{what} must be an int, not {type(value).__name__}", number)
    if not low <= value <= high:
        kind = LimitExceeded if value > high else InvalidArgument
        raise kind(f"{what} must be from {low} to {high:,}, not {_shown(value)}", number)
    return int(value)


def seconds(value: object, what: str, *, positive: bool = False, number: int | None = None) -> float:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if not isinstance(value, int | float) or isinstance(value, bool):
        raise InvalidArgument(f"{what} must be seconds or a timedelta, not {type(value).__name__}", number)
    if not (0 < value <= MAX_INT or (value == 0 and not positive)):
        low = "above 0" if positive else "at least 0"
        raise InvalidArgument(f"{what} must be {low} and at most {MAX_INT:,} seconds, not {_shown(value)}", number)
    return float(value)


def patience(value: Duration | None, what: str) -> float:
    """How long to wait. None is for ever."""
    return math.inf if value is None or value == math.inf else seconds(value, what)


def uuid(value: object, what: str, number_if_none: int | None = None) -> Id:
    if isinstance(value, UUID):
        return str(value)
    try:
        return str(UUID(text(value, what, 64)))
    except ValueError:
        number = number_if_none if value is None else None
        raise InvalidArgument(f"{what} must be a UUID, not {value!r:.80}", number) from None


def handle(value: object) -> Id:
    if value is None:
        raise InvalidArgument("the conversation handle is None; a post has no handle, since it has no dialog", 8418)
    return uuid(value, "a conversation handle")


def group(value: object) -> Id:
    return uuid(value, "a conversation group", 8420)


def key(value: object, what: str = "a key") -> str:
    if isinstance(value, int) and not isinstance(value, bool):
        if value.bit_length() > 4 * MAX_KEY_BYTES:
            raise LimitExceeded(f"{what} has more than {MAX_KEY_BYTES:,} digits; use a hash of it")
        value = str(int(value))
    elif isinstance(value, UUID):
        value = str(value)
    if type(value) is str and len(value) <= MAX_KEY_BYTES and value.isascii() and "\0" not in value:
        return value
    checked = text(value, what, MAX_KEY_BYTES)
    if (size := len(checked.encode())) > MAX_KEY_BYTES:
        raise LimitExceeded(f"{what} has {size:,} bytes, and the limit is {MAX_KEY_BYTES:,}; use a hash of it")
    return checked


def _check_finite(value: object) -> None:
    """msgspec writes NaN and infinity as null. MessagePack keeps their bits, which spares most values the slow look."""
    with suppress(OverflowError, TypeError, ValueError):
        if not _PACKED_NON_FINITE.search(msgspec.msgpack.encode(value)):
            return
    pending = [msgspec.to_builtins(value, enc_hook=lambda raw: None, builtin_types=[bytes])]
    while pending:
        if isinstance(item := pending.pop(), dict | list | tuple):
            pending += item.values() if isinstance(item, dict) else item
        elif isinstance(item, float) and not math.isfinite(item):
            raise ValueError(f"it holds the number {item}; use None or text in its place")


def _json(value: object, what: str) -> bytes:
    try:
        data = msgspec.json.encode(value)
        if b"null" in data:
            _check_finite(value)
        return data
    except (TypeError, ValueError, RecursionError, msgspec.EncodeError) as error:
        raise InvalidArgument(f"{what} cannot be written as JSON: {error}") from error


def body(value: object) -> bytes:
    if type(value) is bytes:
        data = value
    elif value is None:
        raise InvalidArgument('a body cannot be None; use b"" for an empty one', 8433)
    elif isinstance(value, str):
        data = _utf8(value, "the body")
    else:
        data = bytes(value) if isinstance(value, bytes | bytearray | memoryview) else _json(value, "the body")
    if len(data) > MAX_BODY_BYTES:
        raise LimitExceeded(
            f"the body has {len(data):,} bytes, and the limit is {MAX_BODY_BYTES >> 20} MiB; split it, or store it "
            "elsewhere and send a reference"
        )
    return data


def headers(value: Headers | None) -> str | None:
    if value is None:
        return None
    if not isinstance(value, Mapping) or not all(isinstance(header, str) for header in value):
        raise InvalidArgument("headers must be a dict whose keys are str")
    data = _json(dict(value), "a header")
    if len(data) > MAX_HEADER_BYTES:
        raise LimitExceeded(
            f"the headers have {len(data):,} bytes, and the limit is {MAX_HEADER_BYTES:,}; use the body"
        )
    if data.count(b"[") + data.count(b"{") > MAX_HEADER_DEPTH and nests_too_deeply(data):
        raise LimitExceeded(f"the headers nest more than {MAX_HEADER_DEPTH} deep; use the body")
    return data.decode() if value else None


def nests_too_deeply(json: bytes) -> bool:
    """Without parsing, since what a parser can follow depends on the version of Python and on the stack."""
    brackets = _NOT_BRACKETS.sub(b"", json)
    return max(accumulate(1 if each in b"[{" else -1 for each in brackets), default=0) > MAX_HEADER_DEPTH


def batches(bodies: Sequence[bytes]) -> Iterator[slice]:
    """Runs of bodies that are small enough for one statement."""
    for first in range(0, len(bodies), BATCH_ROWS):
        run = bodies[first : first + BATCH_ROWS]
        step = max(1, BATCH_BYTES // max(1, *map(len, run)))
        for start in range(first, first + len(run), step):
            yield slice(start, min(start + step, first + len(run)))
