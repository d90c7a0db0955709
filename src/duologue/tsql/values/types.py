"""The types, and the Python values that stand for them.

| Family | Value |
|---|---|
| integer, bit | `int` |
| exact, float | `Decimal`, `float` |
| text, xml | `str` |
| binary | `bytes` |
| moment | `datetime` (with a zone for datetimeoffset), `date` or `time` |
| guid | `UUID` |
| variant | `Variant` |
"""

from functools import reduce
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from duologue.tsql.errors import SqlError, invalid

type Family = Literal[
    "null", "bit", "integer", "exact", "float", "text", "binary", "moment", "guid", "xml", "node", "variant"
]
MAX = -1

# In rising order of precedence.
_FAMILIES: dict[str, Family] = {
    "null": "null",
    **dict.fromkeys(("binary", "varbinary"), "binary"),
    **dict.fromkeys(("char", "varchar", "nchar", "nvarchar"), "text"),
    "uniqueidentifier": "guid",
    "timestamp": "binary",
    "bit": "bit",
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint"), "integer"),
    **dict.fromkeys(("smallmoney", "money", "decimal"), "exact"),
    **dict.fromkeys(("real", "float"), "float"),
    **dict.fromkeys(("time", "date", "smalldatetime", "datetime", "datetime2", "datetimeoffset"), "moment"),
    "xml": "xml",
    "sql_variant": "variant",
    "node": "node",
}
_PRECEDENCE = {name: rank for rank, name in enumerate(_FAMILIES)}
RANGES = {
    "tinyint": (0, 255),
    "smallint": (-(2**15), 2**15 - 1),
    "int": (-(2**31), 2**31 - 1),
    "bigint": (-(2**63), 2**63 - 1),
}
_DIGITS = {"bit": 1, "tinyint": 3, "smallint": 5, "int": 10, "bigint": 19}
SIZES = {
    "bit": 1,
    "tinyint": 1,
    "smallint": 2,
    "int": 4,
    "bigint": 8,
    "smallmoney": 4,
    "money": 8,
    "real": 4,
    "float": 8,
}
SIZES |= {"date": 3, "time": 5, "smalldatetime": 4, "datetime": 8, "datetime2": 8, "datetimeoffset": 10}
SIZES |= {"uniqueidentifier": 16, "timestamp": 8, "null": 4}


class SqlType(Struct, frozen=True, gc=False, omit_defaults=True):
    name: str
    length: int = 0  # characters or bytes, or MAX
    precision: int = 0
    scale: int = 0
    collation: str | None = None  # "binary" or "case", where it is not the default
    schemas: str | None = None  # the schema collection of typed xml

    @property
    def family(self) -> Family:
        return _FAMILIES[self.name]

    @property
    def is_unicode(self) -> bool:
        return self.name in ("nchar", "nvarchar")

    @property
    def is_number(self) -> bool:
        return self.family in ("bit", "integer", "exact", "float")

    def __str__(self) -> str:
        return {"decimal": "numeric", "null": "int"}.get(self.name, self.name)


class Variant(NamedTuple):
    type: SqlType
    value: Any


NULL = SqlType("null")
VARIANT = SqlType("sql_variant")
BIT, TINYINT, SMALLINT, INT, BIGINT = (SqlType(name) for name in _DIGITS)
FLOAT = SqlType("float")
MONEY = SqlType("money", precision=19, scale=4)
DATE = SqlType("date")
DATETIME = SqlType("datetime", scale=3)
DATETIME2 = SqlType("datetime2", scale=7)
DATETIMEOFFSET = SqlType("datetimeoffset", scale=7)
GUID = SqlType("uniqueidentifier")
XML = SqlType("xml")
NODE = SqlType("node")
SYSNAME = SqlType("nvarchar", 128)
NTEXT = SqlType("nvarchar", MAX)
TEXT = SqlType("varchar", MAX)
BYTES = SqlType("varbinary", MAX)

_PLAIN = {t.name: t for t in (BIT, TINYINT, SMALLINT, INT, BIGINT, MONEY, DATE, DATETIME, GUID, XML, VARIANT)}
_PLAIN |= {name: SqlType(name) for name in ("real", "smalldatetime")}
_PLAIN |= {"sysname": SYSNAME, "text": TEXT, "ntext": NTEXT, "image": BYTES, "integer": INT}
_PLAIN |= {"smallmoney": SqlType("smallmoney", precision=10, scale=4)}
_PLAIN |= dict.fromkeys(("timestamp", "rowversion"), SqlType("timestamp", 8))


def nvarchar(length: int) -> SqlType:
    return SqlType("nvarchar", length)


def decimal(precision: int, scale: int) -> SqlType:
    return SqlType("decimal", precision=precision, scale=scale)


def longest(name: str) -> int:
    return 4000 if name[0] == "n" else 8000


def sized(name: str, length: int) -> SqlType:
    """The type of a literal."""
    return SqlType(name, MAX if length > longest(name) else max(length, 1))


def builtin(name: str, sizes: tuple[int, ...] = (), default_length: int = 1) -> SqlType | None:
    name = {"numeric": "decimal", "dec": "decimal", "character": "char"}.get(name, name)
    if name in _PLAIN:
        if sizes:
            raise invalid(2716, f"Cannot specify a column width on data type {name}.")
        return _PLAIN[name]
    if name == "decimal":
        precision, scale = (*sizes, 0)[:2] if sizes else (18, 0)
        if not (1 <= precision <= 38 and 0 <= scale <= precision):
            raise invalid(2750, f"The precision {precision} and scale {scale} are not valid; the maximum is 38.")
        return decimal(precision, scale)
    if name == "float":
        return _PLAIN["real"] if sizes and sizes[0] <= 24 else FLOAT
    if name in ("time", "datetime2", "datetimeoffset"):
        if sizes and not 0 <= sizes[0] <= 7:
            raise invalid(1002, f"Specified scale {sizes[0]} is invalid.", 15)
        return SqlType(name, scale=sizes[0] if sizes else 7)
    if _FAMILIES.get(name) not in ("text", "binary"):
        return None
    length = sizes[0] if sizes else default_length
    if not (1 <= length <= longest(name) or (length == MAX and "var" in name)):
        raise invalid(131, f"The size ({length}) given to the type '{name}' must be from 1 to {longest(name)}.", 15)
    return SqlType(name, length)


def spelled(text: str) -> SqlType:
    """A built-in type from its usual spelling, such as `nvarchar(60)`."""
    name, _, sizes = text.lower().replace(" ", "").rstrip(")").partition("(")
    parts = sizes.split(",") if sizes else []
    valid = all(part == "max" or (part.isdecimal() and len(part) < 9) for part in parts)
    found = builtin(name, tuple(MAX if part == "max" else int(part) for part in parts)) if valid else None
    if found is None:
        raise invalid(9500, f"The data type '{text}' is invalid.")
    return found


def digits(type: SqlType) -> tuple[int, int]:
    """Precision and scale, when the type meets a decimal."""
    return (type.precision, type.scale) if type.family == "exact" else (_DIGITS.get(type.name, 18), 0)


def stronger(left: SqlType, right: SqlType) -> SqlType:
    return left if _PRECEDENCE[left.name] >= _PRECEDENCE[right.name] else right


def _common(left: SqlType, right: SqlType) -> SqlType:
    winner = stronger(left, right)
    if left == right or NULL in (left, right):
        return winner
    if left.family == right.family and winner.length:
        length = (
            MAX if MAX in (left.length, right.length) else min(max(left.length, right.length), longest(winner.name))
        )
        return SqlType(winner.name, length, collation=left.collation or right.collation)
    if winner.name == "decimal" and left.is_number and right.is_number:
        (p1, s1), (p2, s2) = digits(left), digits(right)
        whole = max(p1 - s1, p2 - s2)
        scale = min(max(s1, s2), 38 - whole)
        return decimal(whole + scale, scale)
    return left if left.name == right.name and left.scale > right.scale else winner


def common(types: list[SqlType]) -> SqlType:
    """The type of a CASE or UNION over these."""
    return reduce(_common, types)


def overflow(source: Any, target: SqlType) -> SqlError:
    return SqlError(8115, f"Arithmetic overflow error converting {source} to data type {target}.", state=2)
