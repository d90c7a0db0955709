"""One version of a database's T-SQL objects, and the statements that load and change it."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from duologue.core.session import Session
from duologue.store import catalog as broker_tables
from duologue.store.effects import Op, Sql
from duologue.tsql.storage.objects import Entry, Module, Stored, key_of

_decode = msgspec.json.Decoder(Stored).decode


class Catalog:
    def __init__(self, version: int, entries: Iterable[Entry]) -> None:
        self.version = version
        self.entries = {entry.key: entry for entry in entries}
        self.compiled: dict[object, Any] = {}
        """What has been worked out from this version, and goes with it."""

    def all[E: Entry](self, kind: type[E]) -> list[E]:
        return sorted((entry for entry in self.entries.values() if type(entry) is kind), key=lambda entry: entry.id)

    def find[E: Entry](self, kind: type[E], name: str, schema: str = "") -> E | None:
        entry = self.entries.get(key_of(kind.space, schema, name))
        return entry if isinstance(entry, kind) else None

    def by_id[E: Entry](self, kind: type[E], id: int | None) -> E | None:
        return next((entry for entry in self.entries.values() if entry.id == id and isinstance(entry, kind)), None)

    def triggers(self, table_id: int) -> list[Module]:
        return [module for module in self.all(Module) if module.parent == table_id] if table_id else []


def load(known: Catalog | None) -> Op[Catalog]:
    [(version,)] = yield Sql("SELECT version FROM duologue.tsql_state", prepare=True)
    if known is not None and known.version == version:
        return known
    # One statement, so that the entries are those of the version.
    rows = yield Sql("SELECT s.version, o.entry FROM duologue.tsql_state s LEFT JOIN duologue.tsql_object o ON 1 = 1")
    return Catalog(rows[0][0], [_decode(entry) for _, entry in rows if entry])


def lock(session: Session, known: Catalog | None) -> Op[Catalog]:
    """Wait for other DDL, the broker's included."""
    yield from broker_tables.lock(session.store)
    return (yield from load(known))


def new_id() -> Op[int]:
    [(id,)] = yield Sql("UPDATE duologue.tsql_state SET last_id = last_id + 1 RETURNING last_id")
    return int(id)


def save(catalog: Catalog, put: Sequence[Entry], removed: Sequence[Entry]) -> Op[Catalog]:
    entries = dict(catalog.entries)
    for entry in (*removed, *put):
        if entries.pop(entry.key, None):
            yield Sql("DELETE FROM duologue.tsql_object WHERE key = $1", (entry.key,))
    for entry in put:
        entries[entry.key] = entry
        yield Sql("INSERT INTO duologue.tsql_object VALUES ($1, $2)", (entry.key, msgspec.json.encode(entry).decode()))
    version = int.from_bytes(os.urandom(7))  # random, because DDL can roll back
    yield Sql("UPDATE duologue.tsql_state SET version = $1", (version,))
    return Catalog(version, entries.values())
