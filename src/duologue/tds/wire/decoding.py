"""Parameters' types and values, from the wire."""

import math
import struct
from collections.abc import Callable
from datetime import timedelta, timezone
from decimal import Decimal
from functools import lru_cache
from typing import Any
from uuid import UUID

from duologue.tds.wire import types as tds
from duologue.tds.wire.handshake import lacking
from duologue.tds.wire.reader import Malformed, Reader, utf16
from duologue.tsql.errors import SqlError
from duologue.tsql.values import convert, dates, types
from duologue.tsql.values.types import MAX, SqlType

_ULONGLONG = struct.Struct("<Q")
_NULL = 0x1F
_UTF8 = 0x04
_FIXED = {code: types.spelled(name) for name, code in tds.FIXED.items()}
_NOT_NULL = {0x30: "tinyint", 0x32: "bit", 0x34: "smallint", 0x38: "int", 0x3A: "smalldatetime", 0x3B: "real"}
_NOT_NULL |= {0x3C: "money", 0x3D: "datetime", 0x3E: "float", 0x7A: "smallmoney", 0x7F: "bigint"}
_SIZED = {code: name for name, code in tds.SIZED.items()}
_SCALED = {code: name for name, code in tds.SCALED.items()}
_LONG = {0x22: types.BYTES, 0x23: types.TEXT, 0x63: types.NTEXT}  # image, text and ntext
_LACKING = {0x62: "A sql_variant", 0xF0: "A CLR", 0xF3: "A table-valued", 0xF4: "A json", 0xF5: "A vector"}


def _signed(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)


def _unsigned(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _float(data: bytes) -> float:
    value: float = struct.unpack("<d" if len(data) == 8 else "<f", data)[0]
    if not math.isfinite(value):
        raise ValueError(value)
    return value


def _datetime(data: bytes) -> Any:
    days, ticks = struct.unpack("<iI", data)
    return dates.fit(dates.EPOCH + timedelta(days, ticks / 300), types.DATETIME)


_READ_FIXED: dict[str, Callable[[bytes], Any]] = {
    "tinyint": _unsigned,
    **dict.fromkeys(("smallint", "int", "bigint"), _signed),
    "bit": lambda data: int(any(data)),
    **dict.fromkeys(("real", "float"), _float),
    "smallmoney": lambda data: Decimal(_signed(data)).scaleb(-4),
    "money": lambda data: Decimal(_signed(data[4:] + data[:4])).scaleb(-4),
    "smalldatetime": lambda data: dates.EPOCH + timedelta(_unsigned(data[:2]), minutes=_unsigned(data[2:])),
    "datetime": _datetime,
    "uniqueidentifier": lambda data: UUID(bytes_le=data),
}


def _scaled(data: bytes, type: SqlType) -> Any:
    size = tds.time_bytes(type.scale)
    if len(data) != size + {"time": 0, "datetime2": 3, "datetimeoffset": 5}[type.name]:
        raise ValueError(data)
    clock = timedelta(microseconds=_unsigned(data[:size]) * 10**6 // 10**type.scale)
    if clock.days:
        raise ValueError(clock)
    moment = tds.DAY_ONE + timedelta(_unsigned(data[size : size + 3])) + clock
    if type.name != "datetimeoffset":
        return moment.time() if type.name == "time" else moment
    offset = timedelta(minutes=_signed(data[-2:]))
    return (moment + offset).replace(tzinfo=timezone(offset))


def _exact(data: bytes, type: SqlType) -> Decimal:
    digits = _unsigned(data[1:])
    if digits >= 10**type.precision:
        raise ValueError(digits)
    return Decimal(digits if data[0] else -digits).scaleb(-type.scale, convert.EXACT)


def _chunked(reader: Reader) -> bytes | None:
    [total] = reader.unpack(_ULONGLONG)
    if total == tds.CHUNKED_NULL:
        return None
    data = bytearray()
    while size := reader.ulong():
        data += reader.take(size)
    if total not in (len(data), tds.CHUNKED_UNKNOWN):
        raise Malformed("a value's chunks do not add up to its length")
    return bytes(data)


@lru_cache(maxsize=1024)
def _sized_type(code: int, size: int) -> SqlType:
    name = _SIZED[code]
    if size > 8000:
        return SqlType(name if "var" in name else name.replace("char", "varchar").replace("bin", "varbin"), MAX)
    return SqlType(name, max(size // 2 if name[0] == "n" else size, 1))


def _string(reader: Reader, code: int) -> tuple[SqlType, Any]:
    size = reader.ulong() if code in _LONG else reader.ushort()
    type = _LONG.get(code) or _sized_type(code, size)
    collation = reader.take(5) if type.family == "text" else b""
    if code in _LONG:
        data = None if (length := reader.ulong()) == 0xFFFFFFFF else reader.take(length)
    elif size == tds.UNLIMITED:
        data = _chunked(reader)
    else:
        data = None if (length := reader.ushort()) == tds.UNLIMITED else reader.take(length)
    if data is None or not collation:
        return type, data
    if type.is_unicode:
        return type, utf16(data)
    return (types.NTEXT, data.decode()) if collation[3] & _UTF8 else (type, convert.decode(data, type))


def _xml(reader: Reader) -> Any:
    if reader.byte():  # the names of a schema collection
        reader.text(reader.byte())
        reader.text(reader.byte())
        reader.text(reader.ushort())
    return convert.convert(_chunked(reader), types.BYTES, types.XML)


def _value(reader: Reader, code: int) -> tuple[SqlType, Any]:
    if code in _SIZED or code in _LONG:
        return _string(reader, code)
    if code == _NULL:
        return types.NULL, None
    if code == tds.XML:
        return types.XML, _xml(reader)
    if name := _NOT_NULL.get(code):
        return _FIXED[tds.FIXED[name]], _READ_FIXED[name](reader.take(tds.FIXED[name][1]))
    if code in _LACKING:
        raise lacking(f"{_LACKING[code]} parameter", "Send its value as text, XML or JSON text")
    if code == tds.DATE:
        data = reader.take(reader.byte())
        return types.DATE, (tds.DAY_ONE + timedelta(_unsigned(data))).date() if data else None
    size = reader.byte()
    if code in _SCALED:
        if size > 7:
            raise ValueError(size)
        type, data = SqlType(_SCALED[code], scale=size), reader.take(reader.byte())
        return type, _scaled(data, type) if data else None
    if code in (tds.DECIMALN, tds.NUMERICN):
        type, data = types.decimal(reader.byte(), reader.byte()), reader.take(reader.byte())
        if not max(type.scale, 1) <= type.precision <= 38:
            raise ValueError(type)
        return type, _exact(data, type) if data else None
    data = reader.take(reader.byte())
    # Some drivers give a NULL no size.
    found = _FIXED.get((code, len(data) or size)) or (types.NULL if not data and not size else None)
    if found is None:
        raise Malformed(f"a parameter has the unknown type 0x{code:02X} of size {size}")
    return found, _READ_FIXED[found.name](data) if data else None


def read_value(reader: Reader, position: int) -> tuple[SqlType, Any]:
    code = reader.byte()
    try:
        return _value(reader, code)
    except ValueError, OverflowError:
        raise SqlError(
            8023, f"Parameter {position} of the request is not a valid value of its data type (0x{code:02X}).", line=1
        ) from None
