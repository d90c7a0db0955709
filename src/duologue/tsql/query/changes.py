"""INSERT, UPDATE and DELETE. Each reads all that it needs before it writes."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from duologue.tsql import names
from duologue.tsql.errors import SqlError, Unsupported, invalid
from duologue.tsql.events import Column
from duologue.tsql.frame import Bound, Frame, Row, Run
from duologue.tsql.query import common, relations, scalars, select, sources
from duologue.tsql.query.scope import Context, Scope
from duologue.tsql.query.writer import Writer
from duologue.tsql.statements.registry import ACTIONS, COMMANDS
from duologue.tsql.syntax import tree as t
from duologue.tsql.values.collation import fold
from duologue.tsql.values.convert import converter


class Target:
    """What a statement writes to: a table, or a query of one."""

    def __init__(self, context: Context, relation: relations.Relation, node: t.Source, verb: str) -> None:
        through, self.columns = relation.through, relation.columns
        stored = through.stored if through else relation.stored
        if stored is None:
            raise Unsupported(f"{verb} of anything but a table, or a query of one table,")
        self.positions = through.positions if through else range(len(self.columns))
        self.is_indirect = through is not None
        self._context, self._inner = context, through.context if through else context
        self._view = None
        if self._inner is not context and isinstance(node, t.Table):
            self._view = names.need(context, node.name)
        self.writer = Writer(context, stored)
        self.need(verb)

    def need(self, action: str) -> None:
        if self._view is not None:
            self._context.need(action, self._view.database, self._view.entry.qualified)
        if (database := self.writer.stored.database) is not None:
            self._inner.need(action, database, self.writer.table.qualified)

    def position(self, name: str) -> int:
        """In the table, of a column as the statement names it."""
        for column, position in zip(self.columns, self.positions, strict=True):
            if fold(column.name) == fold(name):
                if position is None:
                    raise invalid(4406, f"Update or insert failed because '{name}' is a derived or constant field.")
                return position
        raise invalid(207, f"Invalid column name '{name}'.")

    @property
    def written(self) -> list[Column]:
        """The columns of `inserted` and `deleted`."""
        return [column for column, n in zip(self.columns, self.positions, strict=True) if n is not None]

    def project(self, row: Row) -> Row:
        return [row[n] for n in self.positions if n is not None] if row and self.is_indirect else row


class Inserter:
    """Adds rows that have values for some of a table's columns."""

    def __init__(self, context: Context, target: t.Table, columns: Sequence[str], width: int | None = None) -> None:
        self.target = Target(context, relations.relation(Scope(context), target, None), target, "INSERT")
        self.writer = writer = self.target.writer
        self.table = table = writer.table
        computed = [n for n, column in enumerate(table.columns) if column.computed]
        implied = [n for n in self.target.positions if n is not None and n != writer.identity and n not in computed]
        self.given = list(map(self.target.position, columns)) if columns or width == 0 else implied
        if len(set(self.given)) < len(self.given) or set(self.given) & set(computed):
            raise invalid(264, f"The column list for '{table.name}' repeats a column, or names a computed one.")
        self._has_list = bool(columns)
        self._defaults = [(n, run) for n, run in writer.defaults.items() if n not in self.given]
        if width is not None:
            self.check_width(width)

    def check_width(self, width: int) -> None:
        if width != len(self.given) and not self._has_list:
            raise invalid(213, "Column name or number of supplied values does not match table definition.")
        if width != len(self.given):
            number, word = (109, "more") if width < len(self.given) else (110, "fewer")
            raise invalid(number, f"There are {word} columns in the INSERT statement than values specified.", 15)

    def converter(self, columns: Sequence[Column]) -> Callable[[Sequence[Row]], list[Row]]:
        self.check_width(len(columns))
        changes = [
            converter(c.type, self.table.columns[n].type, "store") for c, n in zip(columns, self.given, strict=True)
        ]
        return lambda rows: [
            [v if c is None or v is None else c(v) for c, v in zip(changes, row, strict=True)] for row in rows
        ]

    def completed(self, frame: Frame, values: Sequence[Row]) -> list[list[Any]]:
        """Whole rows, with their defaults."""
        writer, table = self.writer, self.table
        if writer.identity is not None and (writer.identity in self.given) != (
            frame.session.identity_insert == (table.id, table.name)
        ):
            if writer.identity in self.given:
                raise SqlError(
                    544,
                    f"Cannot insert explicit value for identity column in table '{table.name}' when "
                    "IDENTITY_INSERT is set to OFF.",
                )
            raise SqlError(545, f"Explicit value must be specified for identity column in table '{table.name}'.")
        rows = []
        for source in values:
            row: list[Any] = [None] * len(table.columns)
            for n, value in zip(self.given, source, strict=True):
                row[n] = value
            for n, default in self._defaults:
                row[n] = default(frame)
            rows.append(row)
        return rows

    def add(self, frame: Frame, values: Sequence[Row], output: Outputs | None = None) -> int:
        writer, rows = self.writer, self.completed(frame, values)
        writer.begin(frame)
        with writer.atomic(frame, len(rows), has_more=bool(output)):
            is_replaced = writer.fire(frame, "INSERT", rows, [], instead=True)
            added: Sequence[Row] = rows if is_replaced else writer.insert(frame, rows, self.given)
            if output:
                output.emit(frame, [((), row, ()) for row in added])
            if not is_replaced:
                writer.fire(frame, "INSERT", added, [])
        return len(added)


class Outputs:
    """The OUTPUT clauses of a statement."""

    def __init__(self, parent: Scope, node: t.Change, target: Target) -> None:
        scope = Scope(parent.context, parent)
        columns, self._project = target.written, target.project
        self._old = scope.bind("deleted", columns).slot if node.verb != "INSERT" else "unused"
        self._new = scope.bind("inserted", columns).slot if node.verb != "DELETE" else "unused"
        self._clauses = []
        if node.outputs:
            target.need("SELECT")
        for clause in node.outputs:
            named = select.outputs(scope, clause.items)
            shape = [Column(name, bound.type) for name, bound in named]
            into = clause.into and Inserter(scope.context, clause.into, clause.columns)
            self._clauses.append((shape, [bound.run for _, bound in named], into, into and into.converter(shape)))

    def __bool__(self) -> bool:
        return bool(self._clauses)

    def emit(self, frame: Frame, changes: Sequence[tuple[Row, Row, Any]]) -> None:
        for shape, runs, into, fit in self._clauses:
            rows = []
            for old, new, state in changes:
                frame.update(state)
                frame[self._old], frame[self._new] = self._project(old), self._project(new)
                rows.append([run(frame) for run in runs])
            if into and fit:
                into.add(frame, fit(rows))
            else:
                frame.session.show(shape, rows)


def limit_of(scope: Scope, top: t.Top | None) -> Run:
    if top is not None and top.percent:
        raise Unsupported("TOP ... PERCENT in INSERT, UPDATE or DELETE")
    count = top and select.row_count(scope, top.count)
    return lambda frame: count(frame) if count else frame.session.options.rowcount or None


def cell_of(scope: Scope, writer: Writer, position: int, node: t.Expr) -> Run:
    if isinstance(node, t.Default):
        return writer.defaults.get(position, lambda frame: None)
    return scalars.assignable(
        scope.context, scalars.expression(scope, node), writer.table.columns[position].type, "store"
    ).run


def _insert(scope: Scope, node: t.Change) -> Run:
    context, source = scope.context, node.rows
    inserter = Inserter(context, node.target, node.columns, 0 if source is None else None)
    read: Callable[[Frame], Sequence[Row]]
    if source is None:
        read = lambda frame: [()]  # noqa: E731
    elif isinstance(source, t.Statement):
        action = COMMANDS[source.verb] if isinstance(source, t.Command) else ACTIONS[type(source)]
        execute = action.build(context, source)

        def read(frame: Frame) -> Sequence[Row]:
            with frame.session.capturing() as results:
                execute(frame)
            return [row for result in results for row in inserter.converter(result.columns)(result.rows)]

    elif isinstance(source.body, t.Values):
        for row in source.body.rows:
            inserter.check_width(len(row))
        cells = [
            [cell_of(scope, inserter.writer, *pair) for pair in zip(inserter.given, row, strict=True)]
            for row in source.body.rows
        ]
        read = lambda frame: [[cell(frame) for cell in row] for row in cells]  # noqa: E731
    else:
        plan = select.query(scope, source)
        fit = inserter.converter(plan.columns)
        read = lambda frame: fit(plan.rows(frame))  # noqa: E731
    output, limit = Outputs(scope, node, inserter.target), limit_of(scope, node.top)
    # What it reads must still be true when it writes, as in INSERT ... WHERE NOT EXISTS.
    reads_tables = any(access.action == "SELECT" for access in context.accesses)

    def run(frame: Frame) -> None:
        if reads_tables:
            inserter.writer.begin(frame)
        frame.session.done("INSERT", inserter.add(frame, read(frame)[: limit(frame)], output))

    return run


def _target(node: t.Change) -> tuple[t.Source, t.Source]:
    """The table in FROM that the statement changes. One that FROM lacks is joined to it."""
    name = node.target.name
    tables = [each for each in select.leaves(node.source) if isinstance(each, t.Table)]
    aliased = [
        each
        for each in select.leaves(node.source)
        if name.schema is None and fold(getattr(each, "alias", None) or "") == fold(name.name)
    ]
    named = [each for each in tables if fold(each.name.name) == fold(name.name)]
    found = aliased or [each for each in named if each.alias is None] or named
    if len(found) > 1:
        raise invalid(8154, f"The table '{name}' is ambiguous.")
    if found and node.source is not None:
        return found[0], node.source
    return node.target, node.target if node.source is None else t.Join("INNER", node.target, node.source)


def assignments(scope: Scope, node: t.Change, target: Target) -> tuple[list[int], list[tuple[int | None, Run]]]:
    writer, table, steps = target.writer, target.writer.table, []
    for item in node.assignments:
        position = None if item.alias is None else target.position(item.alias)
        if position is not None and (position == writer.identity or position in writer.automatic):
            raise invalid(8102, f"Cannot update identity, timestamp or computed column '{item.alias}'.")
        if position is None:
            bound = scalars.expression(scope, item.value)
        else:
            bound = Bound(cell_of(scope, writer, position, item.value), table.columns[position].type)
        steps.append((position, (select.assignment(scope, item.variable, bound) if item.variable else bound).run))
    columns = [position for position, _ in steps if position is not None]
    if len(set(columns)) < len(columns):
        raise invalid(264, "A column name is specified more than once in the SET clause.")
    return columns, sorted(steps, key=lambda step: step[0] is not None)  # variables are assigned first


def assigned(frame: Frame, row: Row, steps: Sequence[tuple[int | None, Run]]) -> list[Any]:
    new = list(row)
    for position, step in steps:
        value = step(frame)
        if position is not None:
            new[position] = value
    return new


def _modify(parent: Scope, node: t.Change) -> Run:
    context, verb = parent.context, node.verb
    scope = Scope(context, parent)
    leaf, joined = _target(node)
    source = sources.From(scope, joined, node.where, leaf)
    reader = source.target
    assert reader is not None
    target = Target(context, reader.relation, leaf, verb)
    writer, is_indirect = target.writer, target.is_indirect
    columns, steps = assignments(scope, node, target)
    if reader.binding.used or is_indirect:
        target.need("SELECT")
    output, limit = Outputs(scope, node, target), limit_of(scope, node.top)
    reader.hints |= node.target.hints
    locks_as_it_reads = source.is_fully_filtered and not is_indirect
    if locks_as_it_reads:
        reader.lock_rows()
        reader.limit = limit
    slot, slots = reader.binding.slot, [binding.slot for binding in scope.bindings]

    def matches(frame: Frame) -> list[tuple[Row, Any]]:
        while True:
            found: dict[Any, tuple[Row, Any]] = {}
            for _ in source.steps(frame):
                row = frame[slot][-1] if is_indirect else frame[slot]
                if row and (id := row[-1]) is not None and id not in found:
                    found[id] = row, [(each, frame[each]) for each in slots]
            chosen = list(islice(found.values(), limit(frame)))
            if locks_as_it_reads or writer.stored.open(frame).hold(frame.session.work, [row for row, _ in chosen]):
                return chosen
            frame.memo.clear()  # a rival changed one of them first, so look again

    def run(frame: Frame) -> None:
        writer.begin(frame)
        chosen = matches(frame)
        old, new = [row for row, _ in chosen], []
        for row, state in chosen if verb == "UPDATE" else ():
            frame.update(state)
            new.append(assigned(frame, row, steps))
        with writer.atomic(frame, len(old), has_more=bool(output)):
            is_replaced = writer.fire(frame, verb, new, old, columns, instead=True)
            if not is_replaced and verb == "UPDATE":
                writer.update(frame, old, new, columns)
            elif not is_replaced:
                writer.delete(frame, old)
            output.emit(frame, [(row, new[n] if new else (), state) for n, (row, state) in enumerate(chosen)])
            if not is_replaced:
                writer.fire(frame, verb, new, old, columns)
        frame.session.done(verb, len(old))

    return run


def change(context: Context, node: t.Change) -> Run:
    scope = Scope(context)
    context.max_recursion = node.max_recursion or context.max_recursion
    with common.prefixed(scope, node.prefix):
        return (_insert if node.verb == "INSERT" else _modify)(scope, node)
