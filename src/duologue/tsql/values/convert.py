"""CAST, CONVERT and implicit conversion. A converter is chosen once for a pair of types, and never sees NULL."""

import codecs
import math
import re
import struct
import unicodedata
from collections.abc import Callable
from datetime import timedelta
from decimal import ROUND_HALF_UP, Context, Decimal, InvalidOperation
from functools import lru_cache, partial
from typing import Any, Literal
from uuid import UUID

from duologue.tsql.errors import SqlError, Unsupported, fatal, invalid
from duologue.tsql.values import dates
from duologue.tsql.values.types import MAX, RANGES, SIZES, SqlType, Variant, overflow
from duologue.tsql.xml import nodes

type Converter = Callable[[Any], Any]
type Mode = Literal["cast", "assign", "store"]
"""Explicit; implicit; or into a column, where text that does not fit is an error."""

EXACT = Context(prec=80, rounding=ROUND_HALF_UP)
MAX_VALUE_LENGTH = 2**28

# Windows-1252 as Windows has it: its five gaps stand for the control characters.
_CODE_PAGE = "".join(bytes([n]).decode("cp1252", "ignore") or chr(n) for n in range(256))
_TO_CODE_PAGE = codecs.charmap_build(_CODE_PAGE)
_OUTSIDE = re.compile(f"[^{re.escape(_CODE_PAGE)}]")
_INTEGER = re.compile(r" *([+-]?) *(\d{0,40}) *", re.ASCII)
_DECIMAL = re.compile(r"\s*[+-]?(\d+(\.\d*)?|\.\d+)\s*", re.ASCII)
_GUID = re.compile(r"\{?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})", re.IGNORECASE)


def _best_fit(found: re.Match[str]) -> str:
    base = unicodedata.normalize("NFD", found[0])[0]
    return base if base.isascii() else "?" * (1 + (ord(found[0]) > 0xFFFF))


def narrow(text: str) -> str:
    return text if text.isascii() else _OUTSIDE.sub(_best_fit, text)


def encode(text: str, type: SqlType) -> bytes:
    if type.is_unicode:
        return text.encode("utf-16-le", "surrogatepass")
    return codecs.charmap_encode(text, "replace", _TO_CODE_PAGE)[0]


def decode(data: bytes, type: SqlType) -> str:
    if type.is_unicode:
        return (data + b"\0" * (len(data) % 2)).decode("utf-16-le", "surrogatepass")
    return codecs.charmap_decode(data, "strict", _CODE_PAGE)[0]


def checked_length(length: int) -> None:
    if length > MAX_VALUE_LENGTH:
        raise SqlError(7119, f"Attempting to grow LOB beyond maximum allowed size of {MAX_VALUE_LENGTH} characters.")


def _same(value: Any) -> Any:
    return value


def _chain(first: Converter, second: Converter) -> Converter:
    if _same in (first, second):
        return second if first is _same else first
    return lambda value: second(first(value))


def _fit_length(target: SqlType, mode: Mode) -> Converter:
    length = target.length
    if length == MAX:
        return _same
    pad: Any = " " if target.family == "text" else b"\0"
    is_fixed = "var" not in target.name

    def fit(value: Any) -> Any:
        if len(value) <= length:
            return value.ljust(length, pad) if is_fixed else value
        if mode == "store" and value[length:].strip(pad):
            raise SqlError(8152, "String or binary data would be truncated.")
        return value[:length]

    return fit


def fit_integer(target: SqlType, source: object = "expression") -> Converter:
    low, high = RANGES[target.name]

    def fit(value: int) -> int:
        if low <= value <= high:
            return value
        if source in ("int", "smallint"):
            raise SqlError(220, f"Arithmetic overflow error for data type {target}, value = {value}.", state=2)
        raise overflow("expression", target)

    return fit


def fit_exact(target: SqlType, source: object = "expression") -> Converter:
    unit = Decimal(1).scaleb(-target.scale)
    bits = {"money": 63, "smallmoney": 31}.get(target.name)
    limit = Decimal(2**bits).scaleb(-4) if bits else Decimal(10 ** (target.precision - target.scale))

    def fit(value: Any) -> Decimal:
        try:
            rounded = Decimal(value).quantize(unit, context=EXACT)
        except InvalidOperation:
            raise overflow(source, target) from None
        if rounded.copy_abs() >= limit:
            raise overflow(source, target)
        return rounded or rounded.copy_abs()

    return fit


def fit_float(target: SqlType) -> Converter:
    def fit(value: Any) -> float:
        number = float(value)
        if not math.isfinite(number) or (target.name == "real" and abs(number) > 3.4028234e38):
            raise overflow("expression", target)
        return struct.unpack("f", struct.pack("f", number))[0] if target.name == "real" else number

    return fit


def _not_converted(value: str, source: SqlType, target: SqlType) -> SqlError:
    return fatal(245, f"Conversion failed when converting the {source} value '{value[:200]}' to data type {target}.")


def _parse_number(source: SqlType, target: SqlType, text: str) -> Any:
    if target.name == "bit" and (word := text.strip().lower()) in ("true", "false"):
        return word == "true"
    if target.family in ("bit", "integer"):
        if not (found := _INTEGER.fullmatch(text)):
            raise _not_converted(text, source, target)
        number = int(found[1] + (found[2] or "0"))
        low, high = RANGES.get(target.name, (number, number))
        if not low <= number <= high:
            raise fatal(248, f"The conversion of the {source} value '{text}' overflowed an {target} column.")
        return number
    if target.name.endswith("money"):
        text = re.sub(r"[$,€£]", "", text)
    if target.name != "decimal" and not text.strip():
        return 0
    mantissa, mark, exponent = text.lower().partition("e")
    is_float = target.family == "float"
    if not _DECIMAL.fullmatch(mantissa) or (mark and not (is_float and re.fullmatch(r"[+-]?[0-9]+ *", exponent))):
        raise fatal(8114, f"Error converting data type {source} to {target}.", 5)
    return float(text) if is_float else Decimal(text)


def _days(moment: Any) -> float:
    return float((moment - dates.EPOCH) / timedelta(days=1))


def _to_number(source: SqlType, target: SqlType, mode: Mode, style: int | None) -> Converter | None:
    family = source.family
    read: Converter
    if family == "text":
        read = partial(_parse_number, source, target)
    elif family == "binary" and target.family in ("bit", "integer"):
        size = SIZES[target.name]
        read = lambda data: int.from_bytes(data[-size:].rjust(size, b"\0"), signed=size > 1)  # noqa: E731
    elif source.name.endswith("datetime"):
        read = _days
    elif source.is_number:
        read = _same
    else:
        return None
    if target.name == "bit":
        return _chain(read, lambda number: int(number != 0))
    if target.family == "integer":
        if source.name.endswith(("money", "datetime")):
            read = _chain(read, lambda number: int(Decimal(number).to_integral_value(ROUND_HALF_UP)))
        elif family in ("exact", "float"):
            read = int
        elif family == "integer" and SIZES[source.name] <= SIZES[target.name]:
            return _same
        return _chain(read, fit_integer(target, source.name))
    return _chain(read, fit_exact(target, source) if target.family == "exact" else fit_float(target))


def _spell_float(style: int | None, number: float) -> str:
    text = f"{number:.6g}" if not style else f"{number:.{ {1: 7, 3: 16}.get(style, 15) }e}"
    return re.sub(r"(?<=e[+-])\d+", lambda found: found[0].zfill(3), text)


def _to_text(source: SqlType, target: SqlType, mode: Mode, style: int | None) -> Converter | None:
    family, fit = source.family, _fit_length(target, mode)
    if family == "text":
        if 0 < source.length <= target.length and "var" in target.name:
            fit = _same
        return _chain(narrow if source.is_unicode and not target.is_unicode else _same, fit)
    if family == "binary":
        if style in (1, 2):
            return _chain(lambda data: "0x" * (style == 1) + data.hex().upper(), fit)
        return _chain(lambda data: decode(data, target), fit)
    if family == "moment":
        return _chain(lambda moment: dates.spell(moment, source, style), fit)
    spell: Converter = str
    if family == "guid":
        spell = lambda guid: str(guid).upper()  # noqa: E731
    elif family == "float":
        spell = partial(_spell_float, style)
    elif family == "exact":
        places = source.scale if source.name == "decimal" or style in (2, 126) else 2
        form = "{:,f}" if style == 1 and source.name != "decimal" else "{:f}"
        spell = lambda number: form.format(number.quantize(Decimal(1).scaleb(-places), context=EXACT))  # noqa: E731
    elif family == "xml" and not target.is_unicode:
        spell = _narrow_xml

    def whole(value: Any) -> Any:
        text = spell(value)
        if target.length == MAX or len(text) <= target.length:
            return fit(text)
        if family == "xml":
            raise SqlError(6354, "Target string size is too small to represent the XML instance", state=10)
        if source.name in ("tinyint", "smallint", "int") and not target.is_unicode:
            return fit("*")
        if family == "guid" and not target.is_unicode:
            raise SqlError(8170, "Insufficient result space to convert uniqueidentifier value to char.", state=2)
        raise overflow(source if family == "exact" else "expression", target)

    return whole


def _narrow_xml(text: str) -> str:
    if _OUTSIDE.search(text):
        raise SqlError(6355, "Conversion of one or more characters from XML to target collation impossible")
    return text


def _from_hex(style: int, text: str) -> bytes:
    if not re.fullmatch(("0[xX]" if style == 1 else "") + "(?:[0-9a-fA-F]{2})*+", text):
        raise fatal(8114, "Error converting data type varchar to varbinary.", 5)
    return bytes.fromhex(text[2 * (style == 1) :])


def _datetime_bytes(moment: Any) -> bytes:
    span = moment - dates.EPOCH
    return struct.pack(">iI", span.days, round((span.seconds + span.microseconds / 1e6) * 300))


def _to_binary(source: SqlType, target: SqlType, mode: Mode, style: int | None) -> Converter | None:
    family, fit = source.family, _fit_length(target, mode)
    if family == "binary":
        return fit
    if family == "text":
        return _chain(partial(_from_hex, style) if style else lambda text: encode(text, source), fit)
    if family == "xml":
        return _chain(lambda text: b"\xff\xfe" + text.encode("utf-16-le") if text else b"", fit)
    if family == "guid":
        return _chain(lambda guid: guid.bytes_le, fit)
    if source.name == "datetime":
        return _chain(_datetime_bytes, fit)
    if family not in ("bit", "integer"):
        raise Unsupported(f"Converting {source} to {target}")
    size, length = SIZES[source.name], target.length

    def pack(number: int) -> bytes:
        data = number.to_bytes(size, signed=size > 1)
        return data if length == MAX else data[-length:].rjust(0 if "var" in target.name else length, b"\0")

    return pack


def _to_moment(source: SqlType, target: SqlType, mode: Mode, style: int | None) -> Converter | None:
    if source.family == "text":
        return lambda text: dates.fit(dates.parse(text, target, style), target)
    if source.family == "moment" and {source.name, target.name} != {"date", "time"}:
        return lambda value: dates.fit(dates.as_datetime(value), target)
    if not target.name.endswith("datetime"):
        return None

    def from_days(days: Any) -> Any:
        if source.family == "binary":
            whole, ticks = struct.unpack(">iI", days[-8:].rjust(8, b"\0"))
            days = whole + ticks / 300 / 86400
        try:
            return dates.fit(dates.EPOCH + timedelta(days=float(days)), target)
        except OverflowError:
            raise overflow("expression", target) from None

    return from_days if source.is_number or source.family == "binary" else None


def _parse_guid(text: str) -> UUID:
    if not (found := _GUID.match(text)):
        raise fatal(8169, "Conversion failed when converting from a character string to uniqueidentifier.", 2)
    return UUID(found[1])


def _to_guid(source: SqlType, target: SqlType, mode: Mode, style: int | None) -> Converter | None:
    if source.family == "binary":
        return lambda data: UUID(bytes_le=data[:16].ljust(16, b"\0"))
    return _parse_guid if source.family == "text" else None


def _to_xml(source: SqlType, target: SqlType, mode: Mode, style: int | None) -> Converter | None:
    keep_space = style in (1, 3)
    if source.family == "text":
        return lambda text: nodes.from_text(text, source.is_unicode, keep_space)
    if source.family == "binary":
        return lambda data: nodes.from_bytes(data, keep_space)
    return _same if source.family == "xml" else None


def _to_variant(source: SqlType, target: SqlType, mode: Mode, style: int | None) -> Converter | None:
    return None if source.length == MAX or source.name in ("xml", "timestamp") else partial(Variant, source)


def _from_variant(source: SqlType, target: SqlType, mode: Mode, style: int | None) -> Converter | None:
    # Whatever its type, a moment is spelled as a datetime is.
    spelling = 0 if style is None and target.family == "text" else style
    return lambda held: convert(
        held.value, held.type, target, "cast", spelling if held.type.family == "moment" else style
    )


_BY_TARGET = {
    "variant": _to_variant,
    "text": _to_text,
    "binary": _to_binary,
    "moment": _to_moment,
    "guid": _to_guid,
    "xml": _to_xml,
}


def _is_explicit_only(source: SqlType, target: SqlType) -> bool:
    if source.family in ("xml", "variant"):
        return target.family != source.family
    if target.family == "binary":
        return source.family in ("text", "moment")
    return source.family == "moment" and target.is_number


@lru_cache(maxsize=2048)
def converter(source: SqlType, target: SqlType, mode: Mode = "assign", style: int | None = None) -> Converter | None:
    """None means that values need no change."""
    if source == target or "null" in (source.name, target.name):
        return None
    if source.family == "node":
        raise invalid(493, "A column that nodes() returned can be used only with exist(), nodes(), query() or value().")
    make = _from_variant if source.family == "variant" else _BY_TARGET.get(target.family, _to_number)
    found = make(source, target, mode, style)
    if found is None and mode == "cast":
        raise invalid(529, f"Explicit conversion from data type {source} to {target} is not allowed.")
    if found is None:
        raise invalid(206, f"Operand type clash: {source} is incompatible with {target}")
    if mode != "cast" and _is_explicit_only(source, target):
        raise invalid(
            257,
            f"Implicit conversion from data type {source} to {target} is not allowed. "
            "Use the CONVERT function to run this query.",
        )
    return None if found is _same else found


def convert(value: Any, source: SqlType, target: SqlType, mode: Mode = "assign", style: int | None = None) -> Any:
    change = converter(source, target, mode, style)
    return value if change is None or value is None else change(value)
