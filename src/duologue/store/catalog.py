"""Reading and changing the catalog's tables."""

from collections.abc import Sequence
from itertools import groupby

from duologue.store.contract import Store
from duologue.store.effects import Op, Sql
from duologue.store.objects import CATALOG, Settings
from duologue.store.rows import Record, columns, delete_records, insert_records, read


def _all[R: Record](kind: type[R]) -> Op[list[R]]:
    return read(kind, (yield Sql(f"SELECT {columns(kind, 't')} FROM duologue.{kind.table} t")))


def load() -> Op[tuple[Settings, list[Record]]]:
    [settings] = yield from _all(Settings)
    while True:
        rows: list[Record] = []
        for kind in CATALOG:
            rows += yield from _all(kind)
        # Each statement has its own snapshot, so the rows agree only if no DDL committed between them.
        [latest] = yield from _all(Settings)
        if latest == settings:
            return settings, rows
        settings = latest


def lock(store: Store) -> Op[None]:
    """Wait for other DDL. Senders and receivers only read this row, so they go on."""
    yield from store.begin()
    yield Sql("SELECT 1 FROM duologue.broker FOR UPDATE")


def save(put: Sequence[Record], removed: Sequence[Record]) -> Op[None]:
    for _, run in groupby(removed, type):
        yield from delete_records(list(run))
    for _, run in groupby(put, type):
        yield from insert_records(list(run), replace=True)
