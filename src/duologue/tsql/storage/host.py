"""Reading and writing a table that the host database holds.

Only column names that we chose, comparisons and bound parameters reach the host. Everything else in a statement is
evaluated here, which is why both stores give the same answer and a script cannot call the host's functions.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import TYPE_CHECKING, Any

from duologue.store.effects import Sql
from duologue.tsql.frame import Row
from duologue.tsql.storage.encoding import encoding
from duologue.tsql.storage.objects import Column, Table
from duologue.tsql.storage.rows import Rows, Scan, following, in_clustered_order
from duologue.tsql.values.collation import equality_key, fold

if TYPE_CHECKING:
    from duologue.tsql.databases import Database
    from duologue.tsql.transactions import Work

MAX_SPELLINGS = 32


def host_name(table: Table, is_postgres: bool) -> str:
    # Qualified, or a name could find one of PostgreSQL's own catalogs first.
    return f'{"public." * is_postgres}"{table.host}"'


def indexed(column: Column, is_postgres: bool) -> str:
    """The expression that indexes hold and lookups compare. Both hosts agree on the case of ASCII letters alone."""
    name = f'"{column.host}"'
    if column.type.family != "text":
        return name
    trimmed = f'rtrim({name} COLLATE "C")' if is_postgres else f"rtrim({name})"
    return trimmed if column.type.collation else f"lower({trimmed})"


def _spellings(text: str) -> list[str] | None:
    """Every value of `indexed` that equals this text, if there are few."""
    folded = fold(text)
    if folded.isascii():
        return [folded]
    choices = [{c} if c.isascii() else {c, c.upper()[0], c.title()[0]} for c in folded]
    if 2 ** sum(len(choice) > 1 for choice in choices) > MAX_SPELLINGS:
        return None
    return sorted("".join(letters) for letters in product(*choices))


class HostRows(Rows):
    def __init__(self, database: Database, table: Table, *, is_guarded: bool = False) -> None:
        self.database = database
        self.table = table
        self._is_guarded = is_guarded
        self._key = table.id, table.created
        self._is_postgres = is_postgres = database.is_postgres
        self._name = host_name(table, is_postgres)
        # A prepared statement must not outlive the definition that it was written for.
        self._from = f"{self._name} /* {table.id} {table.modified} */"
        self._id, self._is_id = ("ctid::text", "ctid = $1::tid") if is_postgres else ("_rowid_", "_rowid_ = $1")
        self._columns = [f'"{column.host}"' for column in table.columns]
        self._encodings = [encoding(column.type, is_postgres) for column in table.columns]
        self._readers = [(n, found.read) for n, found in enumerate(self._encodings) if found.read]
        self._clustering = table.clustering
        self._indexed = {table.position(rule.columns[0]) for rule in table.rules if rule.is_index and not rule.text}

    def is_indexed(self, column: int) -> bool:
        return column in self._indexed and bool(self._encodings[column].compares)

    def _written(self, position: int, value: Any) -> Any:
        write = self._encodings[position].write
        return value if write is None or value is None else write(value)

    def _read(self, fetched: Sequence[Row]) -> list[Row]:
        rows: list[Row] = []
        for source in fetched:
            row = list(source)
            for n, read in self._readers:
                if row[n] is not None:
                    row[n] = read(row[n])
            rows.append(row)
        return rows

    def _condition(self, position: int, op: str, value: Any, params: list[Any]) -> str | None:
        column, compares = self.table.columns[position], self._encodings[position].compares
        if not (compares == "all" or (compares and op == "=")):
            return None
        if self.table.is_foreign and not self._is_postgres and column.type.family in ("moment", "guid"):
            return None  # SQLite holds these as text, in whatever form the application chose
        values: list[Any] | None = [value]
        if column.type.family == "text":
            values = [value.rstrip(" ")] if column.type.collation else _spellings(value)
        if values is None or (column.type.family == "bit" and value not in (0, 1)):
            return None
        params += [self._written(position, each) for each in values]
        slots = ", ".join(f"${len(params) - n}" for n in range(len(values)))
        return f"{indexed(column, self._is_postgres)} {'IN' if len(values) > 1 else op} ({slots})"

    def scan(self, work: Work, scan: Scan) -> list[Row]:
        params: list[Any] = []
        conditions = [self._condition(*each, params) for each in scan.filters]
        used = None if scan.used is None else scan.used.union(n for n, _ in self._clustering)
        columns = ", ".join(name if used is None or n in used else "NULL" for n, name in enumerate(self._columns))
        text = f"SELECT {columns}, {self._id if used is None else 'NULL'} FROM {self._from}"
        if any(conditions):
            text += f" WHERE {' AND '.join(filter(None, conditions))}"
        order = scan.order or self._clustering
        if scan.limit is not None and all(conditions) and all(self._encodings[n].compares == "all" for n, _ in order):
            text += self._order(order) + f" LIMIT {int(scan.limit)}"
        elif not (self._clustering or self._is_postgres or self.table.is_foreign):
            text += " ORDER BY _rowid_"
        if scan.lock:
            work.begin_host(self.database)
            if self._is_postgres and scan.lock == "table":
                work.fetch(self.database, Sql(f"LOCK TABLE {self._name} IN SHARE ROW EXCLUSIVE MODE"))
            elif self._is_postgres:
                text += {"share": " FOR KEY SHARE", "skip": " FOR UPDATE SKIP LOCKED"}.get(scan.lock, " FOR UPDATE")
        rows = self._read(work.fetch(self.database, Sql(text, params, prepare=not self.table.is_foreign)))
        return in_clustered_order(self.table, self._clustering, rows)

    def _order(self, order: Sequence[tuple[int, bool]]) -> str:
        terms = [
            f"{self._columns[n]} {'DESC' if down else 'ASC'}"
            + (" NULLS LAST" if down else " NULLS FIRST") * self.table.columns[n].nullable
            for n, down in order
        ]
        return f" ORDER BY {', '.join(terms)}" if terms else ""

    def hold(self, work: Work, rows: Sequence[Row]) -> bool:
        if not (self._is_postgres and rows):
            return True
        text = f"SELECT 1 FROM {self._from} WHERE ctid = ANY($1::text[]::tid[]) FOR UPDATE"
        return len(work.fetch(self.database, Sql(text, ([row[-1] for row in rows],)))) == len(rows)

    @contextmanager
    def _guard_lifted(self, work: Work) -> Iterator[None]:
        texts = ("INSERT INTO duologue.tsql_writing VALUES (1)", "DELETE FROM duologue.tsql_writing")
        if self._is_postgres:
            texts = ("SET LOCAL duologue.tsql_writing = on", "SET LOCAL duologue.tsql_writing = off")
        work.fetch(self.database, Sql(texts[0]))
        yield  # after an error, the statement's savepoint puts the guard back
        work.fetch(self.database, Sql(texts[1]))

    def _write(self, work: Work, text: str, params: Sequence[Any] = ()) -> Sequence[Row]:
        sql = Sql(text, params, prepare=not self.table.is_foreign)
        if not self._is_guarded:
            return work.fetch(self.database, sql)
        with self._guard_lifted(work):
            return work.fetch(self.database, sql)

    def insert(self, work: Work, row: Row, given: Sequence[int]) -> Row | None:
        positions = given if self.table.is_foreign else range(len(self._columns))
        names = ", ".join([self._columns[n] for n in positions])
        slots = ", ".join([f"${n + 1}" for n in range(len(positions))])
        text = f"INSERT INTO {self._from} " + (f"({names}) VALUES ({slots})" if positions else "DEFAULT VALUES")
        params = [self._written(n, row[n]) for n in positions]
        if self.table.is_foreign:
            return self._read(self._write(work, f"{text} RETURNING {', '.join(self._columns)}, NULL", params))[0]
        # An error would abort PostgreSQL's whole transaction, and a savepoint for each row is dear.
        added = self._write(work, f"{text} ON CONFLICT DO NOTHING RETURNING {self._id}", params)
        return (*row, added[0][0]) if added else None

    def update(self, work: Work, changes: Sequence[tuple[Row, Row]], columns: Sequence[int]) -> None:
        keys = [n for rule in self.table.rules if rule.is_unique for n in self.table.positions(rule.columns)]
        if len(changes) > 1 and any(old[n] != new[n] for old, new in changes for n in keys):
            # The hosts check keys row by row, so they would refuse to shift a run of them by one.
            self.delete(work, [old for old, _ in changes])
            for _, new in changes:
                if self.insert(work, new[:-1], ()) is None:
                    raise work.lost_race()
            return
        assignments = ", ".join(f"{self._columns[n]} = ${slot}" for slot, n in enumerate(columns, 2))
        for old, new in changes if columns else ():
            params = [old[-1], *(self._written(n, new[n]) for n in columns)]
            self._write(work, f"UPDATE {self._from} SET {assignments} WHERE {self._is_id}", params)

    def delete(self, work: Work, rows: Sequence[Row]) -> None:
        among = "ctid = ANY($1::text[]::tid[])" if self._is_postgres else "_rowid_ = ANY($1::int[])"
        if rows:
            self._write(work, f"DELETE FROM {self._from} WHERE {among}", ([row[-1] for row in rows],))

    def clear(self, work: Work) -> None:
        self._write(work, f"DELETE FROM {self._from}")

    def is_exact(self, position: int, value: Any) -> bool:
        """Whether the host's unique indexes treat this value as T-SQL does."""
        type = self.table.columns[position].type
        if value is None:
            return self._is_postgres
        if type.family == "text":
            return bool(type.collation or value.isascii())
        return type.name != "datetimeoffset" and (equality_key(type) is None or "var" not in type.name)

    # Identity

    @property
    def _sequence(self) -> str:
        return f'public."{self.table.id}_identity"'

    def next_identities(self, work: Work, count: int) -> list[int]:
        if self._is_postgres:
            text = f"SELECT nextval('{self._sequence}') FROM generate_series(1, $1::int)"
            return [value for (value,) in work.fetch(self.database, Sql(text, (count,), prepare=True))]
        values = following(self.table, self.last_identity(work), count)
        self.set_identity(work, values[-1])
        used = self.database.identities
        used[self._key] = values[-1]
        work.after_commit.append(lambda: used.pop(self._key, None))
        return values

    def last_identity(self, work: Work) -> int | None:
        text = f"SELECT last_value FROM {self._sequence} WHERE is_called"
        if not self._is_postgres:
            text = f"SELECT value FROM duologue.tsql_identity WHERE table_id = {self.table.id}"
        known = [value for (value,) in work.fetch(self.database, Sql(text))]
        known += [value for value in [self.database.identities.get(self._key)] if value is not None]
        is_rising = all(column.identity[1] > 0 for column in self.table.columns if column.identity)
        return (max if is_rising else min)(known, default=None)

    def set_identity(self, work: Work, last: int | None) -> None:
        self.database.identities.pop(self._key, None)
        if self._is_postgres:
            text = (
                f"ALTER SEQUENCE {self._sequence} RESTART"
                if last is None
                else f"SELECT setval('{self._sequence}', {last:d})"
            )
        elif last is None:
            text = f"DELETE FROM duologue.tsql_identity WHERE table_id = {self.table.id}"
        else:
            work.fetch(self.database, Sql("REPLACE INTO duologue.tsql_identity VALUES ($1, $2)", (self.table.id, last)))
            return
        work.fetch(self.database, Sql(text))
