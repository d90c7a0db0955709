"""Reading and writing any kind of record."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, ClassVar, get_args, get_type_hints

import msgspec

from duologue.store.effects import Many, Op, Row
from duologue.store.ids import Id


class Record(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A row of `table`. Its fields are the columns, and the first `key_length` of them identify it."""

    table: ClassVar[str]
    key_length: ClassVar[int] = 1


def names(kind: type[Record]) -> str:
    return ", ".join(kind.__struct_fields__)


@cache
def columns(kind: type[Record], alias: str) -> str:
    """The select list for a kind of record."""
    hints = get_type_hints(kind, include_extras=True)
    casts = {name: "::text" if Id in (hint, *get_args(hint)) else "" for name, hint in hints.items()}
    return ", ".join(f"{alias}.{name}{casts[name]}" for name in kind.__struct_fields__)


def slots(count: int) -> str:
    return ", ".join(f"${number}" for number in range(1, count + 1))


def read[R: Record](kind: type[R], rows: Iterable[Row]) -> list[R]:
    # Not strict, because SQLite's booleans are integers.
    return [msgspec.convert(row, kind, strict=False) for row in rows]


def values(record: Record) -> tuple[Any, ...]:
    return msgspec.structs.astuple(record)


def key_of(record: Record) -> tuple[Any, ...]:
    return values(record)[: record.key_length]


@cache
def _insert(kind: type[Record], replace: bool) -> str:
    fields = kind.__struct_fields__
    text = f"INSERT INTO duologue.{kind.table} ({names(kind)}) VALUES ({slots(len(fields))})"
    if not replace:
        return text
    changes = ", ".join(f"{name} = excluded.{name}" for name in fields[kind.key_length :])
    return f"{text} ON CONFLICT ({', '.join(fields[: kind.key_length])}) DO " + (
        f"UPDATE SET {changes}" if changes else "NOTHING"
    )


def insert_records(records: Sequence[Record], *, replace: bool = False) -> Op[None]:
    """Add records of one kind. With `replace`, each takes the place of the row that has its key."""
    if records:
        yield Many(_insert(type(records[0]), replace), [values(record) for record in records])


def delete_records(records: Sequence[Record]) -> Op[None]:
    """Remove records of one kind."""
    if records:
        kind = type(records[0])
        key = kind.__struct_fields__[: kind.key_length]
        text = f"DELETE FROM duologue.{kind.table} WHERE ({', '.join(key)}) = ({slots(len(key))})"
        yield Many(text, [key_of(record) for record in records])
