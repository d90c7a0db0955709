"""Functions that read JSON."""

import json
import re
from typing import Any

import msgspec

from duologue.tsql.errors import SqlError
from duologue.tsql.functions.registry import STRING, function
from duologue.tsql.values import types
from duologue.tsql.xml.serialized import json_string

_STEP = r'\.(\w+)|\."([^"]*)"|\[(\d{1,9})\]'


def follow(text: str, path: str, *, wants_container: bool) -> str | None:
    """The text of what a path leads to, as it was written."""
    parsed = re.fullmatch(rf"\s*(lax |strict )?\s*\$((?:{_STEP})*)\s*", path)
    if not parsed:
        raise SqlError(13607, f"JSON path is not properly formatted: '{path}'.")
    if not _is_json(text):
        raise SqlError(13609, "JSON text is not properly formatted.")
    found: Any = text.strip().encode()
    try:
        for name, quoted, index in re.findall(_STEP, parsed[2]):
            shape: Any = list[msgspec.Raw] if index else dict[str, msgspec.Raw]
            found = bytes(msgspec.json.decode(found, type=shape)[int(index) if index else name or quoted])
    except LookupError, msgspec.ValidationError:
        found = None
    if found is not None and (found[:1] in b"[{") == wants_container:
        return str(found.decode())
    if parsed[1] == "strict ":
        raise SqlError(13608, "Property cannot be found on the specified JSON path.")
    return None


def members(text: str) -> list[tuple[str, str | None, int]]:
    """The key, value and kind of each member of an object or array."""
    parts = msgspec.json.decode(text, type=list[msgspec.Raw] | dict[str, msgspec.Raw])
    found = []
    for key, raw in parts.items() if isinstance(parts, dict) else enumerate(parts):
        value = bytes(raw).decode()
        found.append((str(key), scalar(value), {"n": 0, '"': 1, "t": 3, "f": 3, "[": 4, "{": 5}.get(value[0], 2)))
    return found


def scalar(found: str | None) -> str | None:
    return None if found in (None, "null") else json.loads(found) if found.startswith('"') else found


@function("ISJSON", [STRING], types.INT)
def _is_json(text: str) -> int:
    try:
        return int(bytes(msgspec.json.decode(text.strip(), type=msgspec.Raw))[:1] in b"[{")
    except ValueError, RecursionError:
        return 0


@function("JSON_VALUE", [STRING, STRING], types.nvarchar(4000))
def _value(text: str, path: str) -> str | None:
    value = scalar(follow(text, path, wants_container=False))
    return value if len(value or "") <= 4000 else None


function("JSON_QUERY", [STRING, STRING], types.NTEXT, 1)(
    lambda text, path="$": follow(text, path, wants_container=True)
)


@function("STRING_ESCAPE", [STRING, STRING], types.NTEXT)
def _escape(text: str, kind: str) -> str:
    if kind.lower() != "json":
        raise SqlError(13622, "An invalid value was specified for argument 2.")
    return json_string(text)[1:-1]
