"""Functions on text."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from duologue.tsql.errors import SqlError, invalid
from duologue.tsql.events import Column
from duologue.tsql.frame import Bound, Frame, Run
from duologue.tsql.functions.registry import STRING, TABLES, applied, as_text, binder, function, longest
from duologue.tsql.values import collation, types
from duologue.tsql.values.convert import EXACT, checked_length, decode, encode
from duologue.tsql.values.types import BIGINT, INT, MAX, SqlType

if TYPE_CHECKING:
    from duologue.tsql.query.scope import Context

_SPECIFICATION = re.compile(r"%([-+0 #]*)(\*|\d{1,4})?(?:\.(\*|\d{1,4}))?(?:h|l|I64)?([diosuxX%])")


def _same(given: list[SqlType]) -> SqlType:
    return replace(given[0], name={"char": "varchar", "nchar": "nvarchar"}.get(given[0].name, given[0].name))


def _longer(given: list[SqlType]) -> SqlType:
    return longest(*given)


def _count(given: list[SqlType]) -> SqlType:
    return BIGINT if given[0].length == MAX else INT


def _length(count: int, name: str) -> int:
    if count < 0:
        raise SqlError(537, f"Invalid length parameter passed to the {name} function.", state=2)
    return count


def _upper(text: str) -> str:
    return text.upper() if text.isascii() else "".join(c.upper() if len(c.upper()) == 1 else c for c in text)


def _units(text: str) -> int:
    """SQL Server counts UTF-16 code units."""
    return len(text) if text.isascii() else len(encode(text, types.NTEXT)) // 2


function("LEN", [STRING], _count)(lambda text: _units(text.rstrip(" ")))
function("UPPER", [STRING], _same)(_upper)
function("LOWER", [STRING], _same)(collation.lower)
function("LTRIM", [STRING, STRING], _same, 1)(lambda text, characters=" ": text.lstrip(characters))
function("RTRIM", [STRING, STRING], _same, 1)(lambda text, characters=" ": text.rstrip(characters))
function("TRIM", [STRING, STRING], _same, 1)(lambda text, characters=" ": text.strip(characters))
function("REVERSE", [STRING], _same)(lambda text: text[::-1])
function("LEFT", [STRING, BIGINT], _same)(lambda text, count: text[: _length(count, "LEFT or SUBSTRING")])
function("RIGHT", [STRING, BIGINT], _same)(lambda text, count: text[max(len(text) - _length(count, "RIGHT"), 0) :])
function("SPACE", [INT], SqlType("varchar", 8000))(lambda count: " " * min(count, 8000) if count >= 0 else None)
function("ASCII", [STRING], INT)(lambda text: encode(text[0], types.TEXT)[0] if text else None)
function("UNICODE", [STRING], INT)(
    lambda text: int.from_bytes(encode(text[0], types.NTEXT)[:2], "little") if text else None
)
function("CHAR", [INT], SqlType("char", 1))(lambda code: decode(bytes([code]), types.TEXT) if 0 <= code < 256 else None)
function("NCHAR", [INT], SqlType("nchar", 1))(lambda code: chr(code) if 0 <= code < 65536 else None)
function("FN_VARBINTOHEXSTR", [types.BYTES], types.NTEXT)(lambda data: f"0x{data.hex()}")


@binder("SUBSTRING", 3)
def _substring(context: Context, args: list[Bound]) -> Bound:
    def cut(value: Any, start: int, count: int) -> Any:
        return value[max(start - 1, 0) : max(start - 1 + _length(count, "LEFT or SUBSTRING"), 0)]

    source = args[0] if args[0].type.family == "binary" else as_text(args[0])
    type = replace(source.type, name="varbinary") if source.type.family == "binary" else _same([source.type])
    return applied(cut, [source, args[1].to(BIGINT), args[2].to(BIGINT)], type)


def _searched(args: Sequence[Bound]) -> tuple[list[Bound], collation.Key]:
    texts = [as_text(arg) for arg in args]
    return texts, str if any(text.type.collation for text in texts) else collation.lower


@binder("CHARINDEX", 2, 3)
def _charindex(context: Context, args: list[Bound]) -> Bound:
    texts, key = _searched(args[:2])

    def find(part: str, text: str, start: int = 1) -> int:
        return int(key(text).find(key(part), max(start - 1, 0)) + 1) if part else 0

    return applied(find, [*texts, *(arg.to(BIGINT) for arg in args[2:])], _count([texts[1].type]))


@binder("PATINDEX", 2)
def _patindex(context: Context, args: list[Bound]) -> Bound:
    texts, key = _searched(args)

    def find(form: str, text: str) -> int:
        form = re.sub("%+", "%", form)
        found = collation.pattern(form, "", key is str).fullmatch(text)
        return 0 if not found else found.start(1) + 1 if form.startswith("%") and len(form) > 1 else 1

    return applied(find, texts, _count([texts[1].type]))


@binder("REPLACE", 3)
def _replace(context: Context, args: list[Bound]) -> Bound:
    texts, key = _searched(args)

    def substitute(text: str, old: str, new: str) -> str:
        if not old:
            return text
        parts, position = [], 0
        for part in key(text).split(key(old)):
            parts.append(text[position : position + len(part)])
            position += len(part) + len(old)
        checked_length(len(text) + len(new) * len(parts))
        return new.join(parts)

    return applied(substitute, texts, longest(*(text.type for text in texts)))


@binder("REPLICATE", 2)
def _replicate(context: Context, args: list[Bound]) -> Bound:
    type = longest(as_text(args[0]).type)

    def repeat(text: str, count: int) -> str | None:
        if type.length != MAX:
            count = min(count, type.length // max(len(text), 1))
        checked_length(len(text) * count)
        return text * count if count >= 0 else None

    return applied(repeat, [as_text(args[0]), args[1].to(BIGINT)], type)


@binder("STUFF", 4)
def _stuff(context: Context, args: list[Bound]) -> Bound:
    def stuff(text: str, start: int, count: int, new: str) -> str | None:
        return text[: start - 1] + new + text[start - 1 + count :] if 1 <= start <= len(text) and count >= 0 else None

    text, new = as_text(args[0]), as_text(args[3])
    optional = Bound(lambda frame: new.run(frame) or "", new.type)
    return applied(stuff, [text, args[1].to(BIGINT), args[2].to(BIGINT), optional], longest(text.type, new.type))


@function("TRANSLATE", [STRING] * 3, _longer)
def _translate(text: str, old: str, new: str) -> str:
    if len(old) != len(new):
        raise SqlError(9828, "The second and third arguments of TRANSLATE must contain an equal number of characters.")
    table = dict(zip(collation.lower(old)[::-1], new[::-1], strict=True))
    return "".join(table.get(key, c) for key, c in zip(collation.lower(text), text, strict=True))


def _concatenation(args: list[Bound], *, has_separator: bool) -> Bound:
    texts = [as_text(arg) for arg in args]
    type = longest(*sorted((text.type for text in texts), key=lambda type: type.length != MAX))

    def run(frame: Frame) -> str:
        values = [text.run(frame) for text in texts]
        separator = values.pop(0) or "" if has_separator else ""
        checked_length(sum(len(value) + len(separator) for value in values if value))
        return separator.join([value for value in values if value is not None])[
            : None if type.length == MAX else type.length
        ]

    return Bound(run, type)


binder("CONCAT", 2, 254)(lambda context, args: _concatenation(args, has_separator=False))
binder("CONCAT_WS", 3, 254)(lambda context, args: _concatenation(args, has_separator=True))


@function("QUOTENAME", [STRING, STRING], types.nvarchar(258), 1)
def _quotename(name: str, quote: str = "[") -> str | None:
    pair = next((pair for pair in ("[]", "''", '""', "()", "<>", "{}", "``") if (quote or "[")[0] in pair), None)
    return pair[0] + name.replace(pair[1], pair[1] * 2) + pair[1] if pair and len(name) <= 128 else None


@function("STR", [types.FLOAT, INT, INT], SqlType("varchar", 8000), 2)
def _str(number: float, length: int = 10, places: int = 0) -> str | None:
    if not (0 < length <= 8000 and places >= 0):
        return None
    for kept in range(min(places, 16), -1, -1) if abs(number) < 1e60 else ():
        if len(text := f"{Decimal(number).quantize(Decimal(1).scaleb(-kept), context=EXACT):f}") <= length:
            return text.rjust(length)
    return "*" * length


def format_message(template: str, args: Sequence[Any]) -> str:
    """The printf of RAISERROR and FORMATMESSAGE."""
    pending = list(args)

    def take() -> Any:
        return pending.pop(0) if pending else None

    def substitute(found: re.Match[str]) -> str:
        flags, width, precision, kind = found.groups()
        if kind == "%":
            return "%"
        width, precision = (min(int(take() or 0), 4000) if size == "*" else size for size in (width, precision))
        value = take()
        if value is None:
            return "(null)"
        if isinstance(value, bytes) and kind != "s":
            value = int.from_bytes(value[-8:])
        if not isinstance(value, str if kind == "s" else int):
            place = len(args) - len(pending)
            raise SqlError(
                2786, f"The data type of substitution parameter {place} does not match the format specification."
            )
        if isinstance(value, int) and value < 0 and kind in "ouxX":
            value += 2**32
        return str(f"%{flags}{width or ''}{'' if precision is None else f'.{precision}'}{kind}" % value)

    text = _SPECIFICATION.sub(substitute, template[:8000])
    return text if len(text) <= 2047 else f"{text[:2044]}..."


@binder("FORMATMESSAGE", 1, 21)
def _formatmessage(context: Context, args: list[Bound]) -> Bound:
    args = [args[0] if args[0].type.family == "integer" else as_text(args[0]), *args[1:]]

    def run(frame: Frame) -> str | None:
        template, *values = (arg.run(frame) for arg in args)
        if isinstance(template, int):
            template = (message := frame.session.user_message(template)) and message.text
        return template and format_message(template, values)

    return Bound(run, types.nvarchar(2048))


def _split(args: list[Bound]) -> tuple[list[Column], Run]:
    if len(args) not in (2, 3) or not all(arg.is_constant for arg in args[2:]):
        raise invalid(313, "STRING_SPLIT takes a text, a separator, and perhaps a constant that asks for ordinals.")
    text, separator = map(as_text, args[:2])
    ordinal = [Column("ordinal", BIGINT) for arg in args[2:] if arg.value]

    def rows(frame: Frame) -> list[tuple[str, int]]:
        value, mark = text.run(frame), separator.run(frame)
        if mark is None or len(mark) != 1:
            raise SqlError(214, "Procedure expects parameter 'separator' of type 'nchar(1)/nvarchar(1)'.")
        return [] if value is None else [(part, n) for n, part in enumerate(value.split(mark), 1)]

    return [Column("value", _same([text.type])), *ordinal], rows


TABLES["STRING_SPLIT"] = _split
