"""What a query asks of a table, and the tables that live in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from duologue.tsql.frame import Row
from duologue.tsql.storage.objects import Table
from duologue.tsql.values.collation import Key, order_key, row_key

if TYPE_CHECKING:
    from duologue.tsql.transactions import Work


class Scan(NamedTuple):
    """Hints. A table may return more rows than they describe, since the query checks each one anyway."""

    filters: Sequence[tuple[int, str, Any]] = ()  # a column, an operator, and a value of the column's family
    used: frozenset[int] | None = None
    order: Sequence[tuple[int, bool]] = ()
    limit: int | None = None  # only if the filters are the whole condition
    lock: str | None = None  # "rows", "share" (their keys), "skip" (rows that nobody else holds) or "table"

    def equal(self, column: int) -> Any:
        return next((value for position, op, value in self.filters if (position, op) == (column, "=")), None)


def sort(items: list[Any], keys: Sequence[tuple[Callable[[Any], Any], Key | None, bool]]) -> None:
    """Sort in place by (value of an item, its collation, descending), with NULL lowest."""

    def rank(read: Callable[[Any], Any], key: Key | None, item: Any) -> tuple[Any, ...]:
        value = read(item)
        return () if value is None else (value if key is None else key(value),)

    for read, key, descending in reversed(keys) if len(items) > 1 else ():
        items.sort(key=partial(rank, read, key), reverse=descending)


def in_clustered_order(table: Table, clustering: Sequence[tuple[int, bool]], rows: list[Row]) -> list[Row]:
    """Scripts lean on this order, though SQL Server does not promise it."""
    if len(rows) > 1:
        sort(rows, [(partial(_cell, n), order_key(table.columns[n].type), down) for n, down in clustering])
    return rows


def _cell(position: int, row: Row) -> Any:
    return row[position]


class Rows(ABC):
    """A table's rows. Each has its values, then whatever identifies it."""

    table: Table

    @abstractmethod
    def scan(self, work: Work, scan: Scan) -> list[Row]: ...

    @abstractmethod
    def insert(self, work: Work, row: Row, given: Sequence[int]) -> Row | None:
        """Add a row and return it, unless it breaks a unique index."""

    @abstractmethod
    def update(self, work: Work, changes: Sequence[tuple[Row, Row]], columns: Sequence[int]) -> None: ...

    @abstractmethod
    def delete(self, work: Work, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def next_identities(self, work: Work, count: int) -> list[int]: ...

    @abstractmethod
    def last_identity(self, work: Work) -> int | None: ...

    @abstractmethod
    def set_identity(self, work: Work, last: int | None) -> None: ...

    def hold(self, work: Work, rows: Sequence[Row]) -> bool:
        """Lock rows that were read without locks, and say whether they are still as they were."""
        return True

    def is_indexed(self, column: int) -> bool:
        return False


class MemoryRows(Rows):
    """A temporary table, which a rollback restores, or a table variable, which it does not."""

    def __init__(self, table: Table, *, is_temporary: bool = False) -> None:
        self.is_temporary = is_temporary
        self.creator: object = None  # the session whose end drops it
        self._ids = count()
        self._last: int | None = None
        self.redefine(table, [])

    def redefine(self, table: Table, rows: Sequence[Row]) -> None:
        self.table = table
        self._clustering = table.clustering
        self._rows: dict[int, Row] = {}
        self._indexes: list[tuple[list[int], Key, dict[Any, Row]]] = []
        for rule in table.rules:
            if rule.is_unique and rule.text is None:
                positions = table.positions(rule.columns)
                self._indexes.append((positions, row_key([table.columns[n].type for n in positions]), {}))
        self._swap([], rows)

    def _swap(self, old: Sequence[Row], new: Sequence[Row]) -> None:
        for positions, key, index in self._indexes:
            for row in old:
                index.pop(key([row[n] for n in positions]), None)
            index.update((key([row[n] for n in positions]), row) for row in new)
        for id in {row[-1] for row in old} - {row[-1] for row in new}:
            self._rows.pop(id, None)
        self._rows.update((row[-1], row) for row in new)

    def _change(self, work: Work, old: Sequence[Row], new: Sequence[Row]) -> None:
        self._swap(old, new)
        (work.undo if self.is_temporary else work.statement_undo).append(partial(self._swap, new, old))

    def scan(self, work: Work, scan: Scan) -> list[Row]:
        for positions, key, index in self._indexes if scan.filters else ():
            if None not in (values := [scan.equal(n) for n in positions]):
                return [row] if (row := index.get(key(values))) else []
        return in_clustered_order(self.table, self._clustering, list(self._rows.values()))

    def insert(self, work: Work, row: Row, given: Sequence[int]) -> Row | None:
        if any(key([row[n] for n in positions]) in index for positions, key, index in self._indexes):
            return None
        self._change(work, [], [stored := (*row, next(self._ids))])
        return stored

    def update(self, work: Work, changes: Sequence[tuple[Row, Row]], columns: Sequence[int]) -> None:
        self._change(work, [old for old, _ in changes], [new for _, new in changes])

    def delete(self, work: Work, rows: Sequence[Row]) -> None:
        self._change(work, rows, [])

    def next_identities(self, work: Work, count: int) -> list[int]:
        values = following(self.table, self._last, count)
        self._last = values[-1]
        return values

    def last_identity(self, work: Work) -> int | None:
        return self._last

    def set_identity(self, work: Work, last: int | None) -> None:
        self._last = last


def following(table: Table, last: int | None, count: int) -> list[int]:
    seed, step = next(column.identity for column in table.columns if column.identity)
    return [(seed if last is None else last + step) + n * step for n in range(count)]
