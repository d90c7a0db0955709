"""WITH: common table expressions and XML namespaces."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from duologue.tsql.errors import SqlError, invalid
from duologue.tsql.frame import Frame, Row
from duologue.tsql.query import relations, select
from duologue.tsql.query.scope import Scope, new_slot, renamed
from duologue.tsql.syntax import tree as t
from duologue.tsql.values.collation import fold


@contextmanager
def prefixed(scope: Scope, prefix: t.With | None) -> Iterator[None]:
    context = scope.context
    outer = context.common, context.namespaces
    if prefix is not None:
        context.namespaces = context.namespaces | prefix.namespaces
        for table in prefix.tables:
            context.common = context.common | {fold(table.name): _common(table, context.common)}
    yield
    context.common, context.namespaces = outer


def _common(table: t.Common, visible: dict[str, Any]) -> Callable[[Scope, bool], relations.Relation]:
    name, body = fold(table.name), table.query.body

    def recurses(part: t.Body) -> bool:
        return any(isinstance(n, t.Table) and n.name.schema is None and fold(n.name.name) == name for n in t.walk(part))

    def compiled(user: Scope, is_target: bool) -> relations.Relation:
        context, scope = user.context, Scope(user.context)
        outer, context.common = context.common, visible
        if isinstance(body, t.Combined) and recurses(body):
            parts = [body.first, *(part for _, part in body.rest)]
            if any(op != "UNION ALL" for op, _ in body.rest) or recurses(body.first):
                raise invalid(252, f"Recursive common table expression '{table.name}' needs an anchor and UNION ALL.")
            anchor = select.combined(
                scope, t.Combined(parts[0], [("UNION ALL", p) for p in parts[1:] if not recurses(p)])
            )
            plan = _recursive(scope, table, anchor, [part for part in parts if recurses(part)])
        else:
            plan = select.changeable(scope, table.query) if is_target else select.nested(scope, table.query)
        context.common = outer
        return select.relation_of(plan, table.columns, table.name)

    return compiled


def _recursive(scope: Scope, table: t.Common, anchor: select.Plan, members: list[t.Body]) -> select.Plan:
    slot, columns = new_slot(), renamed(anchor.columns, table.columns, table.name)

    def latest(user: Scope, is_target: bool) -> relations.Relation:
        user.context.reads.append(slot)
        return relations.Relation(columns, lambda frame, _: frame[slot])

    scope.context.common = scope.context.common | {fold(table.name): latest}
    steps = [select.converted(select.body_of(scope, member), columns) for member in members]

    limit = scope.context.max_recursion

    def generate(frame: Frame) -> Iterator[Row]:
        frame[slot] = anchor.rows(frame)
        for _ in range(limit + 1):
            yield from frame[slot]
            frame[slot] = [row for step in steps for row in step(frame)]
            if not frame[slot]:
                return
        raise SqlError(530, f"The statement terminated. The maximum recursion {limit} has been exhausted.")

    return select.Plan(columns, lambda frame: select.collect(generate(frame)))
