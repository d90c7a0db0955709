"""The tokens that make up a reply."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any

from duologue.tds.wire import types as tds
from duologue.tds.wire.encoding import encoder, widened
from duologue.tds.wire.handshake import SERVER_VERSION, TDS_7_2, TDS_8
from duologue.tsql.errors import SqlError
from duologue.tsql.events import Info
from duologue.tsql.values.types import MAX, SqlType

DONE, DONE_PROCEDURE, DONE_IN_PROCEDURE = 0xFD, 0xFE, 0xFF
MORE, FAILED, COUNTED, ATTENTION, END_OF_CALL = 0x01, 0x02, 0x10, 0x20, 0x80
ROW = b"\xd1"
COMMANDS = {"SELECT": 0xC1, "INSERT": 0xC3, "DELETE": 0xC4, "UPDATE": 0xC5, "EXECUTE": 0xE0}
SERVER_NAME = "duologue"
MAX_MESSAGE = 8000

_RETURN_STATUS, _COLUMNS, _ERROR, _INFO, _RETURN_VALUE, _LOGIN_ACK, _CHANGE = 0x79, 0x81, 0xAA, 0xAB, 0xAC, 0xAD, 0xE3
_DATABASE, _LANGUAGE, _PACKET_SIZE, _COLLATION, _RESET = 1, 2, 4, 7, 18
_TRANSACTION = {"begin": 8, "commit": 9, "rollback": 10}
_NULLABLE = struct.pack("<IH", 0, 0x0001)  # no user type, and the flags

done = struct.Struct("<BHHQ").pack
"""Takes the token, its status, the command and the count of rows."""


def _text(text: str, size: int = 1) -> bytes:
    data = text.encode("utf-16-le", "surrogatepass")[: 2 * (255 if size == 1 else MAX_MESSAGE)]
    data = data.decode("utf-16-le", "replace").encode("utf-16-le")  # half a surrogate pair is fatal to some drivers
    return (len(data) // 2).to_bytes(size, "little") + data


def _sized(token: int, data: bytes) -> bytes:
    return struct.pack("<BH", token, len(data)) + data


def _change(kind: int, new: bytes, old: bytes = b"\0") -> bytes:
    return _sized(_CHANGE, bytes([kind]) + new + old)


def message(said: Info | SqlError, line_bytes: int = 4) -> bytes:
    start = struct.pack("<iBB", said.number, said.state & 0xFF, said.level) + _text(said.message, 2)
    line = said.line.to_bytes(4, "little")[:line_bytes]
    token = _ERROR if isinstance(said, SqlError) else _INFO
    return _sized(token, start + _text(SERVER_NAME) + _text(said.procedure or "") + line)


def database_changed(old: str, new: str) -> bytes:
    return _change(_DATABASE, _text(new), _text(old))


def transaction_changed(change: str, descriptor: int) -> bytes:
    value = struct.pack("<BQ", 8, descriptor)
    return _change(_TRANSACTION[change], value) if change == "begin" else _change(_TRANSACTION[change], b"\0", value)


def was_reset() -> bytes:
    return _change(_RESET, b"\0")


def welcome(version: int, database: str, packet_size: int) -> bytes:
    # Drivers check the program's name to tell SQL Server's dialect from Sybase's.
    program = _text("Microsoft SQL Server") + SERVER_VERSION
    return b"".join(
        [
            database_changed("master", database),
            _change(_COLLATION, b"\5" + tds.COLLATION),
            _change(_LANGUAGE, _text("us_english")),
            _sized(_LOGIN_ACK, struct.pack(">BI", 1, version) + program),
            _change(_PACKET_SIZE, _text(str(packet_size)), _text("4096")),
            done(DONE, 0, 0, 0),
        ]
    )


def rejection(version: int, errors: Sequence[SqlError]) -> bytes:
    """The answer to a login that failed. A client too old to be served must still be able to read it."""
    is_old = TDS_8 != version < TDS_7_2
    said = b"".join(message(error, 2 if is_old else 4) for error in errors)
    return said + done(DONE, FAILED, 0, 0)[: 9 if is_old else None]


def columns(names_and_types: Sequence[tuple[str, SqlType]]) -> bytes:
    described = [_NULLABLE + encoder(type).info + _text(name) for name, type in names_and_types]
    return struct.pack("<BH", _COLUMNS, len(described)) + b"".join(described)


def return_status(status: int) -> bytes:
    return struct.pack("<Bi", _RETURN_STATUS, status)


def return_values(outputs: Iterable[tuple[int, str, SqlType, Any]]) -> bytes:
    """Each has its position in the call, its name, type and value. Large objects go last, for drivers to stream."""
    small: list[bytes] = []
    large: list[bytes] = []
    for position, name, declared, value in outputs:
        type = widened(declared, [value])
        info, null, write = encoder(type)
        start = struct.pack("<BH", _RETURN_VALUE, position) + _text(name) + b"\1" + _NULLABLE
        group = large if type.length == MAX or type.name == "xml" else small
        group += (start, info, null if value is None else write(value))
    return b"".join(small + large)
