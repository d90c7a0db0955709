"""Writes rows to one table, keeping its defaults, constraints and triggers."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from duologue.tsql import names, routines
from duologue.tsql.errors import SqlError
from duologue.tsql.events import Info
from duologue.tsql.frame import Firing, Frame, Row, Run
from duologue.tsql.query import definitions, relations, scalars
from duologue.tsql.query.scope import Context
from duologue.tsql.storage.host import HostRows
from duologue.tsql.storage.objects import Rule, Table
from duologue.tsql.storage.rows import Scan
from duologue.tsql.values import types
from duologue.tsql.values.collation import row_key
from duologue.tsql.values.convert import convert


class Key:
    """Some columns of a table, by which rows can be found."""

    def __init__(self, stored: relations.Stored, rule: Rule, columns: Sequence[str]) -> None:
        self.stored = stored
        self.rule = rule
        self.positions = stored.table.positions(tuple(columns))
        self.types = [stored.table.columns[n].type for n in self.positions]
        self.identify = row_key(self.types)

    def of(self, row: Row) -> list[Any]:
        return [row[n] for n in self.positions]

    def find(self, frame: Frame, values: Sequence[Any], lock: str | None = None) -> list[Row]:
        filters = [(n, "=", value) for n, value in zip(self.positions, values, strict=True) if value is not None]
        rows = self.stored.open(frame).scan(frame.session.work, Scan(filters, lock=lock))
        return [row for row in rows if self.identify(self.of(row)) == self.identify(values)]


class Writer:
    def __init__(self, context: Context, stored: relations.Stored, made: dict[int, Writer] | None = None) -> None:
        self.stored = stored
        self.table = table = stored.table
        self.identity = table.identity
        scope = definitions.row_scope(context, table)
        self._slot = scope.bindings[0].slot

        def stored_value(position: int, text: str) -> Run:
            return scalars.assignable(
                context, definitions.compiled(scope, text), table.columns[position].type, "store"
            ).run

        rules = [rule for rule in table.rules if rule.enabled]
        self.defaults = {
            (n := table.position(r.columns[0])): stored_value(n, r.text or "") for r in rules if r.kind == "D"
        }
        self._computed = [
            (n, stored_value(n, column.computed)) for n, column in enumerate(table.columns) if column.computed
        ]
        self._versions = [n for n, column in enumerate(table.columns) if column.type.name == "timestamp"]
        self.automatic = [n for n, _ in self._computed] + self._versions
        self._required = [n for n, column in enumerate(table.columns) if not (column.nullable or table.is_foreign)]
        tests = {
            r.name: definitions.compiled(scope, r.text, is_condition=True).run
            for r in rules
            if r.text and r.kind != "D"
        }
        self._checks = [(rule, tests[rule.name]) for rule in rules if rule.kind == "C"]
        self._unique = [(Key(stored, rule, rule.columns), tests.get(rule.name)) for rule in rules if rule.is_unique]
        self._parents: list[tuple[Key, Key]] = []
        self._children: list[tuple[Key, Key, Writer | None]] = []
        self._triggers = []
        if stored.database is not None:
            catalog = names.catalog(context, stored.database)
            self._triggers = [trigger for trigger in catalog.triggers(table.id) if trigger.enabled]
            self._link(context, catalog.all(Table), (made or {}) | {table.id: self})
        self.is_special = any(each.is_instead for each in self._triggers) or any(r.ignore_duplicates for r in rules)
        """Whether a row that it is given may not be written."""
        self._is_simple = not (self._triggers or self._parents or self._children or table.is_foreign)

    def _link(self, context: Context, tables: list[Table], made: dict[int, Writer]) -> None:
        database = self.stored.database
        assert database is not None
        for other in tables:
            for rule in self.table.rules:
                if rule.references == other.id and rule.enabled:
                    parent = relations.host_table(context, database, other)
                    self._parents.append((Key(self.stored, rule, rule.columns), Key(parent, rule, rule.referenced)))
            for rule in other.rules:
                if rule.references == self.table.id and rule.enabled:
                    child = relations.host_table(context, database, other)
                    writer = (
                        (made.get(other.id) or Writer(context, child, made)) if rule.on_delete or rule.follows else None
                    )
                    self._children.append(
                        (Key(self.stored, rule, rule.referenced), Key(child, rule, rule.columns), writer)
                    )

    def begin(self, frame: Frame) -> None:
        if self.stored.database is not None:
            frame.session.work.write(self.stored.database)

    def atomic(self, frame: Frame, count: int, *, has_more: bool = False) -> AbstractContextManager[None]:
        """One plain row is written whole or not at all, and needs no savepoint."""
        is_risky = self.stored.database is not None and (count > 1 or not self._is_simple)
        return frame.session.work.atomic(needs_savepoint=is_risky or has_more)

    # Checks

    def _complete(self, frame: Frame, row: list[Any], verb: str) -> None:
        self.compute(frame, row)
        self.check(frame, row, verb)

    def compute(self, frame: Frame, row: list[Any]) -> None:
        frame[self._slot] = row
        for n in self._versions:
            row[n] = frame.session.server.next_version()
        for n, compute in self._computed:
            row[n] = compute(frame)

    def check(self, frame: Frame, row: Row, verb: str, *, only_nulls: bool = False) -> None:
        frame[self._slot] = row
        for n in self._required:
            if row[n] is None:
                place = f"column '{self.table.columns[n].name}', table '{self._full_name}'"
                raise SqlError(
                    515,
                    f"Cannot insert the value NULL into {place}; column does not allow nulls. {verb} fails.",
                    state=2,
                )
        for rule, test in () if only_nulls else self._checks:
            if test(frame) is False:
                raise self._conflict(verb, "CHECK", rule, self.table)

    @property
    def _full_name(self) -> str:
        database = self.stored.database
        return f"{database.name}.{self.table.qualified}" if database else self.table.name

    def _conflict(self, verb: str, kind: str, rule: Rule, table: Table) -> SqlError:
        database = self.stored.database.name if self.stored.database else "tempdb"
        return SqlError(
            547,
            f'The {verb} statement conflicted with the {kind} constraint "{rule.name}". '
            f'The conflict occurred in database "{database}", table "{table.qualified}".',
            state=0,
        )

    def _duplicate(self, key: Key, row: Row) -> SqlError:
        shown = [convert(v, type, types.NTEXT, "cast") for v, type in zip(key.of(row), key.types, strict=True)]
        tail = f"The duplicate key value is ({', '.join('<NULL>' if text is None else text for text in shown)})."
        rule, table = key.rule, self.table.qualified
        if rule.kind == "UX":
            message = f"Cannot insert duplicate key row in object '{table}' with unique index '{rule.name}'. {tail}"
            return SqlError(2601, message, level=14)
        kind = "PRIMARY KEY" if rule.kind == "PK" else "UNIQUE KEY"
        message = (
            f"Violation of {kind} constraint '{rule.name}'. Cannot insert duplicate key in object '{table}'. {tail}"
        )
        return SqlError(2627, message, level=14)

    def _is_covered(self, frame: Frame, test: Run | None, row: Row) -> bool:
        frame[self._slot] = row
        return test is None or bool(test(frame))

    def _clash(self, frame: Frame, row: Row, *, only_doubtful: bool) -> Key | None:
        rows = self.stored.open(frame)
        for key, test in self._unique:
            is_exact = not isinstance(rows, HostRows) or all(rows.is_exact(n, row[n]) for n in key.positions)
            if (only_doubtful and is_exact and test is None) or not self._is_covered(frame, test, row):
                continue
            # The host's index will not stop a rival from adding the same key, so keep rivals out.
            found = key.find(frame, key.of(row), "table" if only_doubtful else None)
            if any(self._is_covered(frame, test, other) for other in found):
                return key
        return None

    def check_unique(self, frame: Frame, rows: Sequence[Row], changed: Sequence[int] | None = None) -> None:
        """These rows are about to replace those with the same ids. Without `changed`, they are the whole table."""
        ids = {row[-1] for row in rows}
        for key, test in self._unique:
            seen = set()
            for row in rows if changed is None or test or set(changed) & set(key.positions) else ():
                if self._is_covered(frame, test, row):
                    others = [] if changed is None else key.find(frame, key.of(row))
                    is_taken = any(other[-1] not in ids and self._is_covered(frame, test, other) for other in others)
                    if is_taken or key.identify(key.of(row)) in seen:
                        raise self._duplicate(key, row)
                    seen.add(key.identify(key.of(row)))

    def check_parents(self, frame: Frame, rows: Sequence[Row], verb: str, changed: Sequence[int] | None = None) -> None:
        for own, parent in self._parents:
            for row in rows if changed is None or set(changed) & set(own.positions) else ():
                if None not in own.of(row) and not parent.find(frame, own.of(row), "share"):
                    raise self._conflict(verb, "FOREIGN KEY", own.rule, parent.stored.table)

    def _release_children(self, frame: Frame, rows: Sequence[Row], verb: str) -> None:
        for own, child, writer in self._children:
            gone = [own.of(row) for row in rows if None not in own.of(row)]
            orphans = [o for key in gone if not own.find(frame, key) for o in child.find(frame, key, "rows")]
            if orphans and not (verb == "DELETE" and own.rule.on_delete):
                raise self._conflict(verb, "REFERENCE", own.rule, child.stored.table)
            if orphans and writer is not None and own.rule.on_delete == "CASCADE":
                writer.delete(frame, orphans)
                writer.fire(frame, "DELETE", [], orphans)
            elif orphans and writer is not None:
                emptied = [[None if n in child.positions else v for n, v in enumerate(row)] for row in orphans]
                writer.update(frame, orphans, emptied, child.positions)
                writer.fire(frame, "UPDATE", emptied, orphans, child.positions)

    def _move_children(self, frame: Frame, old: Sequence[Row], new: Sequence[Row]) -> None:
        for own, child, writer in self._children:
            if writer is None or not own.rule.follows:
                continue
            before, after = [], []
            for was, now in zip(old, new, strict=True):
                key = dict(zip(child.positions, own.of(now), strict=True))
                is_moved = own.of(was) != own.of(now) and None not in own.of(was)
                for row in child.find(frame, own.of(was), "rows") if is_moved else ():
                    before.append(row)
                    after.append([key.get(n, value) for n, value in enumerate(row)])
            if before:
                writer.update(frame, before, after, child.positions)
                writer.fire(frame, "UPDATE", after, before, child.positions)

    # Writes

    def insert(self, frame: Frame, rows: list[list[Any]], given: Sequence[int]) -> list[Row]:
        session, target, identity = frame.session, self.stored.open(frame), self.identity
        if identity is not None and rows:
            self._number(frame, rows, identity, is_given=identity in given)
        added = []
        for row in rows:
            self._complete(frame, row, "INSERT")
            clash = self._clash(frame, row, only_doubtful=True) if self._unique else None
            if not clash and (stored := target.insert(session.work, row, given)):
                added.append(stored)
                continue
            clash = clash or self._clash(frame, row, only_doubtful=False)
            if clash is None:
                raise session.work.lost_race()
            if not clash.rule.ignore_duplicates:
                raise self._duplicate(clash, row)
            session.emit(Info("Duplicate key was ignored.", 3604))
        self.check_parents(frame, added, "INSERT")
        if added:
            session.last_identity = frame["@@identity"] = None if identity is None else added[-1][identity]
        return added

    def _number(self, frame: Frame, rows: list[list[Any]], position: int, *, is_given: bool) -> None:
        target, work, column = self.stored.open(frame), frame.session.work, self.table.columns[position]
        if not is_given:
            for row, value in zip(rows, target.next_identities(work, len(rows)), strict=True):
                row[position] = convert(value, types.BIGINT, column.type)
        elif values := [int(row[position]) for row in rows if row[position] is not None]:
            last = target.last_identity(work)
            furthest = max if column.identity and column.identity[1] > 0 else min
            target.set_identity(work, furthest(values if last is None else [*values, last]))

    def update(self, frame: Frame, old: Sequence[Row], new: list[list[Any]], columns: Sequence[int]) -> None:
        for row in new:
            self._complete(frame, row, "UPDATE")
        changed = [n for n in (*columns, *self.automatic) if any(a[n] != b[n] for a, b in zip(old, new, strict=True))]
        self.check_unique(frame, new, changed)
        self.stored.open(frame).update(frame.session.work, list(zip(old, new, strict=True)), changed)
        self.check_parents(frame, new, "UPDATE", changed)
        if any(set(changed) & set(own.positions) for own, _, _ in self._children):
            self._move_children(frame, old, new)
            self._release_children(frame, old, "UPDATE")

    def delete(self, frame: Frame, rows: Sequence[Row]) -> None:
        self.stored.open(frame).delete(frame.session.work, rows)
        self._release_children(frame, rows, "DELETE")

    def fire(
        self,
        frame: Frame,
        verb: str,
        new: Sequence[Row],
        old: Sequence[Row],
        columns: Sequence[int] = (),
        *,
        instead: bool = False,
    ) -> bool:
        """Run the triggers of one kind, and say whether there were any."""
        triggers = [each for each in self._triggers if verb in each.events and each.is_instead == instead]
        # A trigger does not fire itself.
        triggers = [each for each in triggers if frame.session.innermost_trigger != (self.stored.database, each.id)]
        for trigger in sorted(triggers, key=lambda each: each.rank(verb)) if len(triggers) > 1 else triggers:
            assert self.stored.database is not None
            updated = set(range(len(self.table.columns)) if verb == "INSERT" else columns)
            routines.fire(frame, self.stored.database, trigger, Firing(self.table, list(new), list(old), updated))
        return bool(triggers)
