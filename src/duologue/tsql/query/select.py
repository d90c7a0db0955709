"""Queries: select lists, set operators, ordering, TOP and FOR XML."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

from duologue.tsql.errors import SqlError, Unsupported, invalid
from duologue.tsql.events import Column
from duologue.tsql.frame import Bound, Frame, Row, Run
from duologue.tsql.functions import registry as functions
from duologue.tsql.query import aggregates, common, relations, scalars, sources
from duologue.tsql.query.scope import Scope, new_slot, renamed
from duologue.tsql.storage import objects
from duologue.tsql.syntax import tree as t
from duologue.tsql.values import types
from duologue.tsql.values.collation import fold, row_key
from duologue.tsql.values.convert import converter
from duologue.tsql.xml import explicit, nodes, serialized

MAX_ROWS = 5_000_000
MAX_COLUMNS = 4096


class Plan(NamedTuple):
    columns: list[Column]
    rows: Callable[[Frame], list[Row]]
    tables: Sequence[str | None] = ()  # the alias that each column comes from
    origins: Sequence[objects.Column | None] = ()  # what SELECT INTO copies of each column's definition
    through: relations.Through | None = None


def collect(rows: Iterable[Row]) -> list[Row]:
    found = list(islice(rows, MAX_ROWS + 1))
    if len(found) > MAX_ROWS:
        raise SqlError(701, f"The query has more than {MAX_ROWS:,} rows; read them in parts.", level=17)
    return found


def nested(scope: Scope, node: t.Query, *, only_existence: bool = False) -> Plan:
    """A query inside another. Unless it reads the outer rows, it runs once for the statement."""
    reads, first = scope.context.reads, new_slot()
    start = len(reads)
    if any(item.variable for item in t.walk(node.body) if isinstance(item, t.Item)):
        raise invalid(141, "A SELECT statement that assigns a value to a variable must not be a subquery.", 15)
    body = node.body
    if only_existence and isinstance(body, t.Select) and body.top is None and not (node.order or node.serialized):
        one = t.Literal(1, types.INT)
        items = [t.Item(one) if isinstance(item.value, t.Star) else item for item in body.items]
        node = t.Query(t.Select(items, False, t.Top(one), None, body.source, body.where, body.group, body.having))
    plan = query(scope, node)
    if any(slot < first for slot in reads[start:]):
        return plan

    def rows(frame: Frame) -> list[Row]:
        if rows not in frame.memo:
            frame.memo[rows] = plan.rows(frame)
        found: list[Row] = frame.memo[rows]
        return found

    return plan._replace(rows=rows)


def relation_of(plan: Plan, names: Sequence[str], owner: str) -> relations.Relation:
    return relations.Relation(
        renamed(plan.columns, names, owner), lambda frame, _: plan.rows(frame), None, plan.through
    )


def changeable(scope: Scope, node: t.Query) -> Plan:
    """A query that a statement writes through. Each of its rows ends with the row of the table that it comes from."""
    body = node.body
    if not isinstance(body, t.Select) or not isinstance(body.source, t.Table) or body.distinct or node.serialized:
        raise Unsupported("Writing through a query that does not simply select from one table")
    with common.prefixed(scope, node.prefix):
        return _select(scope, body, node, body.source)


def query(scope: Scope, node: t.Query) -> Plan:
    scope.context.max_recursion = node.max_recursion or scope.context.max_recursion
    with common.prefixed(scope, node.prefix):
        body = node.body
        if not isinstance(body, t.Select) and (node.order or node.offset):
            plan = _ordered(scope, body_of(scope, body), node)
        else:
            plan = _select(scope, body, node) if isinstance(body, t.Select) else body_of(scope, body)
        return plan if node.serialized is None else _serialize(scope, plan, node, node.serialized)


def body_of(scope: Scope, node: t.Body) -> Plan:
    if isinstance(node, t.Combined):
        return combined(scope, node)
    if not isinstance(node, t.Values):
        return query(scope, node if isinstance(node, t.Query) else t.Query(node))
    if len({len(row) for row in node.rows}) > 1:
        raise invalid(10709, "The number of columns for each row in a table value constructor must be the same.")
    cells = [
        functions.unified([scalars.expression(scope, cell) for cell in column])
        for column in zip(*node.rows, strict=True)
    ]
    runs = [[cell.run for cell in row] for row in zip(*cells, strict=True)]
    return Plan(
        [Column("", column[0].type) for column in cells], lambda frame: [[run(frame) for run in row] for row in runs]
    )


def converted(plan: Plan, columns: Sequence[Column]) -> Callable[[Frame], list[Row]]:
    if len(plan.columns) != len(columns):
        raise invalid(
            205,
            "All queries combined using a UNION, INTERSECT or EXCEPT operator must have an equal "
            "number of expressions.",
        )
    changes = [converter(have.type, want.type) for have, want in zip(plan.columns, columns, strict=True)]
    if not any(changes):
        return plan.rows
    return lambda frame: [
        [v if c is None or v is None else c(v) for c, v in zip(changes, row, strict=True)] for row in plan.rows(frame)
    ]


def _distinct(rows: Iterable[Row], key: Callable[[Row], Any]) -> Iterator[Row]:
    seen = set()
    for row in rows:
        if (identity := key(row)) not in seen:
            seen.add(identity)
            yield row


def combined(scope: Scope, node: t.Combined) -> Plan:
    plans = [body_of(scope, part) for part in (node.first, *(part for _, part in node.rest))]
    columns = [
        Column(same[0].name, types.common([c.type for c in same]))
        for same in zip(*(p.columns for p in plans), strict=False)
    ]
    first, *rest = (converted(plan, columns) for plan in plans)
    ops = [op for op, _ in node.rest]
    key = row_key([column.type for column in columns]) if set(ops) - {"UNION ALL"} else tuple

    def rows(frame: Frame) -> list[Row]:
        found = list(first(frame))
        for op, part in zip(ops, rest, strict=True):
            if op.startswith("UNION"):
                found += part(frame)
            else:
                others = set(map(key, part(frame)))
                found = [row for row in found if (key(row) in others) == (op == "INTERSECT")]
            if op != "UNION ALL":
                found = list(_distinct(found, key))
        return found

    return Plan(columns, rows)


def row_count(scope: Scope, node: t.Expr) -> Run:
    read = scalars.expression(Scope(scope.context, scope.parent), node).to(types.BIGINT).run

    def run(frame: Frame) -> int:
        count: int | None = read(frame)
        if count is None or count < 0:
            raise SqlError(1014, "A TOP or FETCH clause contains an invalid value.", level=15)
        return count

    return run


def _page(scope: Scope, node: t.Query) -> Callable[[Frame, Iterable[Any]], Iterable[Any]]:
    if node.offset is None:
        return lambda frame, rows: rows
    skip, take = row_count(scope, node.offset), node.fetch and row_count(scope, node.fetch)
    return lambda frame, rows: islice(islice(rows, skip(frame), None), take(frame) if take else None)


def _output_position(term: t.Order, names: Sequence[str]) -> int | None:
    value = term.value
    if isinstance(value, t.Literal) and value.type == types.INT:
        if not 1 <= value.value <= len(names):
            raise invalid(108, f"The ORDER BY position number {value.value} is out of range.")
        return int(value.value - 1)
    if isinstance(value, t.Column) and len(value.parts) == 1:
        return next((n for n, name in enumerate(names) if fold(name) == fold(value.parts[0])), None)
    return None


def _ordered(scope: Scope, plan: Plan, node: t.Query) -> Plan:
    terms = []
    for term in node.order:
        bare = t.Order(t.Column(term.value.parts[-1:]), False) if isinstance(term.value, t.Column) else term
        position = _output_position(bare, [column.name for column in plan.columns])
        if position is None:
            raise invalid(104, "ORDER BY items must appear in the select list if the statement contains a UNION.")
        terms.append((Bound(itemgetter(position), plan.columns[position].type), term.descending))
    ordering, page = aggregates.Ordering(terms), _page(scope, node)

    def rows(frame: Frame) -> list[Row]:
        items = ordering.sort([[*ordering.values(row), row] for row in plan.rows(frame)])  # type: ignore[arg-type]
        return list(page(frame, (item[-1] for item in items)))

    return plan._replace(rows=rows)


def outputs(scope: Scope, items: Sequence[t.Item]) -> list[tuple[str, Bound]]:
    """A select list. An item that assigns a variable does so when it is run."""
    if len({item.variable is None for item in items}) > 1:
        raise invalid(
            141,
            "A SELECT statement that assigns a value to a variable must not be combined with "
            "data-retrieval operations.",
            15,
        )
    found = []
    for item in items:
        if isinstance(item.value, t.Star):
            found += scope.star(item.value.qualifier)
        elif item.variable is not None:
            found.append(("", assignment(scope, item.variable, scalars.expression(scope, item.value))))
        else:
            name = (
                item.alias
                if item.alias is not None
                else item.value.parts[-1]
                if isinstance(item.value, t.Column)
                else ""
            )
            found.append((name, scalars.expression(scope, item.value)))
    if len(found) > MAX_COLUMNS:
        raise invalid(1056, f"The select list has more than the maximum of {MAX_COLUMNS} elements.", 15)
    for _, bound in found:
        converter(bound.type, types.XML if bound.type == types.NODE else bound.type)
    return found


def assignment(scope: Scope, variable: str, value: Bound) -> Bound:
    bound = scalars.assignable(scope.context, value, scalars.variable_type(scope.context, variable))
    read = bound.run

    def assign(frame: Frame) -> Any:
        found = frame[variable] = read(frame)
        return found

    return Bound(assign, bound.type)


def _select(parent: Scope, node: t.Select, outer: t.Query, target: t.Table | None = None) -> Plan:
    scope = Scope(parent.context, parent)
    source = sources.From(scope, node.source, node.where, target)
    grouping = aggregates.Grouping(scope, node.group)
    named = outputs(scope, node.items)
    having = node.having and scalars.expression(scope, node.having).run
    terms = []
    for term in outer.order:
        position = _output_position(term, [name for name, _ in named])
        terms.append(
            (scalars.expression(scope, term.value) if position is None else named[position][1], term.descending)
        )
    ordering = aggregates.Ordering(terms)
    is_grouped = bool(node.group or grouping.aggregates or having)
    if is_grouped:
        grouping.check()
    runs = [bound.run for _, bound in named]
    key = row_key([bound.type for _, bound in named]) if node.distinct else None
    if key and not terms:
        ordering = aggregates.Ordering([(bound, False) for _, bound in named])
    top, page = _top(scope, node.top, ordering), _page(scope, outer)
    is_plain = source.is_fully_filtered and not (is_grouped or grouping.windows or grouping.is_numbered or key)
    if is_plain and node.top and not (node.top.percent or node.top.ties):
        [reader] = source.readers
        reader.order = [
            (bound.column[1], down) for bound, down in terms if bound.column and bound.column[0] == reader.binding.slot
        ]
        reader.limit = row_count(scope, node.top.count) if len(reader.order) == len(terms) else None
        if target is not None:
            reader.lock_rows()
    lone = source.readers[0] if len(source.readers) == 1 and not is_grouped else None
    stored = lone.relation.stored if lone else None
    positions = [b.column[1] if lone and b.column and b.column[0] == lone.binding.slot else None for _, b in named]
    through = None
    if target is not None:
        if lone is None or stored is None:
            raise Unsupported("Writing through a query that groups, or that does not read a table")
        through = relations.Through(scope.context, stored, positions)
        runs.append(itemgetter(lone.binding.slot))
    assigns = node.items[0].variable is not None

    def rows(frame: Frame) -> list[Row]:
        steps = source.steps(frame)
        if is_grouped:
            steps = grouping.groups(frame, steps)
        if having:
            steps = (None for _ in steps if having(frame))
        if grouping.is_numbered:
            steps = grouping.numbered(frame, steps)
        if grouping.windows:
            steps = grouping.windowed(frame, steps)
        if ordering.terms:
            steps = grouping.in_order(frame, steps, ordering)
        if assigns:  # a row that is left out must assign nothing
            steps = islice(page(frame, steps), frame.session.options.rowcount or None)
        found: Iterable[Row] = ([run(frame) for run in runs] for _ in steps)
        found = top(frame, found if key is None else _distinct(found, key))
        return collect(found if assigns else page(frame, found))

    aliases = {binding.slot: binding.alias for binding in scope.bindings}
    aliases |= {
        reader.binding.slot: str(table.name)
        for reader, table in zip(source.readers, leaves(node.source), strict=True)
        if isinstance(table, t.Table) and table.alias is None
    }
    tables = [aliases.get(bound.column[0]) if bound.column else None for _, bound in named]
    origins = [None if stored is None or n is None else stored.table.columns[n] for n in positions]
    return Plan([Column(name, bound.type) for name, bound in named], rows, tables, origins, through)


def leaves(source: t.Source | None) -> list[t.Source]:
    if isinstance(source, t.Join):
        return leaves(source.left) + leaves(source.right)
    return [source] if source else []


def _top(
    scope: Scope, top: t.Top | None, ordering: aggregates.Ordering
) -> Callable[[Frame, Iterable[Row]], Iterable[Row]]:
    if top is None:
        return lambda frame, rows: rows
    if top.percent:
        if top.ties:
            raise Unsupported("TOP ... PERCENT WITH TIES")
        share = scalars.expression(scope, top.count).to(types.FLOAT).run
        return lambda frame, rows: (found := collect(rows))[: math.ceil(len(found) * (share(frame) or 0) / 100)]
    count = row_count(scope, top.count)

    def with_ties(frame: Frame, rows: Iterable[Row]) -> Iterator[Row]:
        last, limit = None, count(frame)
        for n, row in enumerate(rows):
            rank = ordering.peer(ordering.values(frame))
            if n >= limit and rank != last:
                return
            last = rank
            yield row

    return with_ties if top.ties else lambda frame, rows: islice(rows, count(frame))


def _is_json(value: t.Expr) -> bool:
    if isinstance(value, t.Subquery):
        clause = value.query.serialized
        return clause is not None and clause.format == "JSON" and "WITHOUT_ARRAY_WRAPPER" not in clause.options
    return isinstance(value, t.Call) and value.name == "JSON_QUERY"


def _serialize(scope: Scope, plan: Plan, node: t.Query, clause: t.Serialized) -> Plan:
    tables = plan.tables or [None] * len(plan.columns)
    fields = [serialized.Field(*column, table) for column, table in zip(plan.columns, tables, strict=True)]
    is_typed = "TYPE" in clause.options
    if clause.mode == "EXPLICIT":
        write = explicit.writer(clause.root, fields)
    elif clause.format == "XML":
        write = serialized.xml_writer(clause, fields, scope.context.namespaces)
    else:
        items = node.body.items if isinstance(node.body, t.Select) else []
        inner = {item.alias for item in items if _is_json(item.value)}
        write = serialized.json_writer(clause, fields, [field.name in inner for field in fields])

    def rows(frame: Frame) -> list[Row]:
        found = plan.rows(frame)
        return [[nodes.from_text(write(found)) if is_typed else write(found)]] if found else []

    return Plan([Column("", types.XML if is_typed else types.NTEXT)], rows)
