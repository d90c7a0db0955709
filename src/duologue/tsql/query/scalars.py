"""Compiles expressions. A condition gives True, False or None."""

import operator
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from duologue.tsql import names, routines
from duologue.tsql.errors import SqlError, Unsupported, invalid
from duologue.tsql.frame import Bound, Frame, Run, constant
from duologue.tsql.functions import registry as functions
from duologue.tsql.query import aggregates, methods, select
from duologue.tsql.query.scope import Context, Scope
from duologue.tsql.storage.host import HostRows
from duologue.tsql.storage.objects import Sequence
from duologue.tsql.syntax import tree as t
from duologue.tsql.values import collation, types
from duologue.tsql.values.convert import Mode, convert, converter
from duologue.tsql.values.operators import operation
from duologue.tsql.values.types import BIT, INT, SqlType

_OPERATORS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def expression(scope: Scope, node: t.Expr) -> Bound:
    return _COMPILERS[type(node)](scope, node)


def value(context: Context, node: t.Expr, type: SqlType | None = None, mode: Mode = "assign") -> Bound:
    """An expression outside any query."""
    bound = expression(Scope(context), node)
    return bound if type is None else assignable(context, bound, type, mode)


def assignable(context: Context, bound: Bound, type: SqlType, mode: Mode = "assign") -> Bound:
    converted = bound.to(type, mode)
    return methods.validated(context, converted) if type.schemas and bound.type != type else converted


def variable_type(context: Context, name: str) -> SqlType:
    declared = context.variables[name]
    if not isinstance(declared, SqlType | t.Name):
        raise invalid(137, f'Must declare the scalar variable "{name}".', 15)
    return names.scalar_type(context, declared)


def _variable(scope: Scope, node: t.Variable) -> Bound:
    return Bound(operator.itemgetter(node.name), variable_type(scope.context, node.name))


def _misplaced(scope: Scope, node: t.Expr) -> Bound:
    raise invalid(156, f"Incorrect syntax near '{'DEFAULT' if isinstance(node, t.Default) else '*'}'.", 15)


def _unary(scope: Scope, node: t.Unary) -> Bound:
    operand = expression(scope, node.operand)
    type = INT if operand.type == types.NULL else operand.type
    if node.op == "~" and type.family in ("bit", "integer"):
        mask = {"bit": 1, "tinyint": 255}.get(type.name, -1)
        return operand.mapped(lambda number: number ^ mask, type)
    if node.op == "~" or type.family not in ("integer", "exact", "float"):
        raise invalid(8117, f"Operand data type {type} is invalid for {'minus' if node.op == '-' else '~'} operator.")
    if type.family == "integer":
        negation = operation("-", types.SMALLINT, type)
        return operand.mapped(lambda number: negation.apply(0, number), negation.result)
    return operand.mapped(lambda number: number and (number.copy_negate() if type.family == "exact" else -number), type)


def _beside(bound: Bound, other: SqlType) -> Bound:
    """Beside a decimal, an integer literal has just the digits that it needs."""
    if bound.is_constant and bound.type == INT and other.name == "decimal":
        return bound.to(types.decimal(len(str(abs(bound.value or 0))), 0))
    return bound


def _chain(scope: Scope, node: t.Chain) -> Bound:
    first = expression(scope, node.first)
    type = first.type
    steps: list[tuple[Any, Run, Callable[[Any, Any], Any]]] = []
    for op, operand in node.rest:
        right = _beside(expression(scope, operand), type)
        if not steps:
            first = _beside(first, right.type)
            type = first.type
        found = operation(op, type, right.type)
        steps.append((converter(type, found.left), right.to(found.right).run, found.apply))
        type = found.result
    start = first.run

    def run(frame: Frame) -> Any:
        result = start(frame)
        for change, read, apply in steps:
            other = read(frame)
            if result is None or other is None:
                return None
            result = apply(result if change is None else change(result), other)
        return result

    return Bound(run, type)


def _case(scope: Scope, node: t.Case) -> Bound:
    results = [expression(scope, result) for _, result in node.branches]
    results.append(constant(None, types.NULL) if node.otherwise is None else expression(scope, node.otherwise))
    *thens, otherwise = functions.unified(results)
    tests = [test if node.subject is None else t.Compare("=", node.subject, test) for test, _ in node.branches]
    branches = [(expression(scope, test).run, then.run) for test, then in zip(tests, thens, strict=True)]

    def run(frame: Frame) -> Any:
        for test, then in branches:
            if test(frame):
                return then(frame)
        return otherwise.run(frame)

    return Bound(run, otherwise.type)


def _cast(scope: Scope, node: t.Cast) -> Bound:
    operand, target = expression(scope, node.operand), names.scalar_type(scope.context, node.type)
    if operand.type.family == target.family == "text":
        target = replace(target, collation=operand.type.collation)
    if node.style is None:
        bound = assignable(scope.context, operand, target, "cast")
    elif (style := expression(scope, node.style).to(INT)).is_constant:
        bound = operand.to(target, "cast", style.value)
    else:
        bound = Bound(lambda frame: convert(operand.run(frame), operand.type, target, "cast", style.run(frame)), target)
    if not node.is_try:
        return bound

    def attempt(frame: Frame) -> Any:
        try:
            return bound.run(frame)
        except Unsupported:
            raise
        except SqlError:
            operand.run(frame)  # an error in the operand itself is not excused
            return None

    return Bound(attempt, target)


def _collate(scope: Scope, node: t.Collate) -> Bound:
    operand = expression(scope, node.operand)
    if operand.type.family != "text":
        raise invalid(447, f"Expression type {operand.type} is invalid for COLLATE clause.")
    return Bound(operand.run, replace(operand.type, collation=node.collation))


def _call(scope: Scope, node: t.Call) -> Bound:
    if node.over is not None or node.name in aggregates.NAMES:
        return aggregates.call(scope, node)
    if node.name in functions.VOLATILE:
        scope.context.reads.append(-1)
    return functions.bind(scope.context, node.name, [expression(scope, arg) for arg in node.args])


def _user_call(scope: Scope, node: t.UserCall) -> Bound:
    return routines.scalar_function(scope, node)


def _next_value(scope: Scope, node: t.NextValue) -> Bound:
    database, sequence = names.need(scope.context, node.sequence)
    if not isinstance(sequence, Sequence):
        raise invalid(11726, f"Object '{node.sequence}' is not a sequence object.")
    scope.context.need("UPDATE", database, sequence.qualified)
    scope.context.reads.append(-1)
    counter = HostRows(database, sequence.counter)

    def run(frame: Frame) -> int:
        frame.session.work.write(database)
        [value] = counter.next_identities(frame.session.work, 1)
        if not sequence.least <= value <= sequence.most:
            raise SqlError(11728, f"The sequence object '{sequence.name}' has reached its minimum or maximum value.")
        return value

    return Bound(run, sequence.base)


def _subquery(scope: Scope, node: t.Subquery) -> Bound:
    type, rows = _single_column(scope, node.query)

    def run(frame: Frame) -> Any:
        found = rows(frame)
        if len(found) > 1:
            raise SqlError(
                512,
                "Subquery returned more than 1 value. This is not permitted when the subquery "
                "follows =, !=, <, <= , >, "
                ">= or when the subquery is used as an expression.",
            )
        return found[0][0] if found else None

    return Bound(run, type)


def _single_column(scope: Scope, query: t.Query) -> tuple[SqlType, Run]:
    plan = select.nested(scope, query)
    if len(plan.columns) != 1:
        raise invalid(
            116,
            "Only one expression can be specified in the select list when the subquery is not introduced with EXISTS.",
        )
    return plan.columns[0].type, plan.rows


def comparable(left: Bound, right: Bound) -> tuple[Bound, Bound]:
    """Both operands in the type in which they are compared. One that needs no conversion stays a column."""
    a, b = left.type, right.type
    type = types.stronger(a, b)
    if a.family == b.family == "text":
        type = replace(type, collation=a.collation or b.collation)
        left, right = (
            side if side.type.collation == type.collation else side._replace(column=None) for side in (left, right)
        )
        return left._replace(type=type), right._replace(type=type)
    exact = ("bit", "integer", "exact")
    if (a.family in exact and b.family in exact) or a.family == b.family == "binary":
        return left, right
    return left.to(type), right.to(type)


def _comparison(op: str, type: SqlType) -> Callable[[Any, Any], Any]:
    compare = _OPERATORS[op]
    key = collation.equality_key(type) if op in ("=", "<>") else collation.order_key(type)
    return compare if key is None else lambda a, b: compare(key(a), key(b))


def _compare(scope: Scope, node: t.Compare) -> Bound:
    left, right = comparable(expression(scope, node.left), expression(scope, node.right))
    compare, first, second = _comparison(node.op, left.type), left.run, right.run
    is_plain = node.op in ("=", "<>") and any(
        isinstance(side, t.Literal | t.Variable) for side in (node.left, node.right)
    )

    def run(frame: Frame) -> Any:
        a, b = first(frame), second(frame)
        if a is not None and b is not None:
            return compare(a, b)
        return (a is b) == (node.op == "=") if is_plain and not frame.session.options.ansi_nulls else None

    return Bound(run, BIT)


def _logic(scope: Scope, node: t.Logic) -> Bound:
    operands = [expression(scope, operand).run for operand in node.operands]
    decisive = node.op == "OR"

    def run(frame: Frame) -> Any:
        result: bool | None = not decisive
        for operand in operands:
            found = operand(frame)
            if found is decisive:
                return decisive
            if found is None:
                result = None
        return result

    return Bound(run, BIT)


def _is_null(scope: Scope, node: t.IsNull) -> Bound:
    run = expression(scope, node.operand).run
    return Bound(lambda frame: run(frame) is None, BIT)


def _like(scope: Scope, node: t.Like) -> Bound:
    operand, pattern = (functions.as_text(expression(scope, part)) for part in (node.operand, node.pattern))
    escape = constant("", types.TEXT) if node.escape is None else functions.as_text(expression(scope, node.escape))
    is_sensitive = bool(operand.type.collation or pattern.type.collation)
    pads = not (operand.type.is_unicode or pattern.type.is_unicode)

    def run(frame: Frame) -> bool | None:
        text, form, mark = operand.run(frame), pattern.run(frame), escape.run(frame)
        if text is None or form is None or mark is None:
            return None
        if len(mark) != (node.escape is not None):
            raise SqlError(506, f'The invalid escape character "{mark}" was specified in a LIKE predicate.')
        matches = collation.pattern(form, mark, is_sensitive).fullmatch
        return bool(matches(text) or (pads and text.endswith(" ") and matches(text.rstrip(" "))))

    return Bound(run, BIT)


def _any_of(scope: Scope, node: t.AnyOf) -> Bound:
    type, rows = _single_column(scope, node.query)
    left, right = comparable(expression(scope, node.operand), Bound(operator.itemgetter(0), type))
    compare, key = _comparison(node.op, left.type), collation.equality_key(left.type) or (lambda value: value)

    def run(frame: Frame) -> bool | None:
        found, operand = rows(frame), left.run(frame)
        if not found or operand is None:
            return None if found else False
        if node.op == "=":
            # The rows of a subquery that is not correlated are the same list each time.
            if frame.memo.get(run, (None,))[0] is not found:
                frame.memo[run] = found, {None if (each := right.run(row)) is None else key(each) for row in found}
            keys = frame.memo[run][1]
            return key(operand) in keys or (None if None in keys else False)
        values = [right.run(row) for row in found]
        return any(each is not None and compare(operand, each) for each in values) or (
            None if None in values else False
        )

    return Bound(run, BIT)


def _exists(scope: Scope, node: t.Exists) -> Bound:
    rows = select.nested(scope, node.query, only_existence=True).rows
    return Bound(lambda frame: bool(rows(frame)), BIT)


def _updated(scope: Scope, node: t.Updated) -> Bound:
    if scope.context.fired is None:
        raise invalid(140, "Can only use IF UPDATE within a CREATE TRIGGER statement.", 15)
    position = scope.context.fired.position(node.column)
    return Bound(lambda frame: frame.firing is not None and position in frame.firing.updated, BIT)


_COMPILERS: dict[type, Callable[[Scope, Any], Bound]] = {
    t.Literal: lambda scope, node: constant(node.value, node.type),
    t.Column: lambda scope, node: scope.column(node.parts),
    t.Not: lambda scope, node: expression(scope, node.operand).mapped(operator.not_, BIT),
    t.Method: lambda scope, node: methods.call(scope, node),
    t.Variable: _variable,
    t.Default: _misplaced,
    t.Star: _misplaced,
    t.Unary: _unary,
    t.Chain: _chain,
    t.Case: _case,
    t.Cast: _cast,
    t.Collate: _collate,
    t.Call: _call,
    t.UserCall: _user_call,
    t.NextValue: _next_value,
    t.Identity: lambda scope, node: constant(None, names.scalar_type(scope.context, node.type)),
    t.Subquery: _subquery,
    t.Compare: _compare,
    t.Logic: _logic,
    t.IsNull: _is_null,
    t.Like: _like,
    t.AnyOf: _any_of,
    t.Exists: _exists,
    t.Updated: _updated,
}
