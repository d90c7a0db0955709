"""GROUP BY, the aggregates, and window functions."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import reduce
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from duologue.tsql.errors import Unsupported, invalid
from duologue.tsql.frame import Bound, Frame, constant
from duologue.tsql.functions import registry as functions
from duologue.tsql.query import scalars
from duologue.tsql.query.scope import Binding, Scope, new_slot
from duologue.tsql.storage.rows import sort
from duologue.tsql.syntax import tree as t
from duologue.tsql.values import types
from duologue.tsql.values.collation import order_key, row_key
from duologue.tsql.values.convert import EXACT, fit_exact, fit_float, fit_integer
from duologue.tsql.values.operators import divide
from duologue.tsql.values.types import BIGINT, INT, SqlType

_SPREADS: dict[str, Callable[[list[float]], float]] = {"STDEV": statistics.stdev, "STDEVP": statistics.pstdev}
_SPREADS |= {"VAR": statistics.variance, "VARP": statistics.pvariance}
NAMES = frozenset({"COUNT", "COUNT_BIG", "SUM", "AVG", "MIN", "MAX", "STRING_AGG", *_SPREADS})
WINDOW_NAMES = frozenset({"ROW_NUMBER", "RANK", "DENSE_RANK", "NTILE", "LAG", "LEAD", "FIRST_VALUE"})
State = list[Any]
"""The current row of each of a query's sources."""


class Ordering:
    def __init__(self, terms: Sequence[tuple[Bound, bool]]) -> None:
        self.terms = terms
        self._keys = [(itemgetter(n), order_key(bound.type), down) for n, (bound, down) in enumerate(terms)]
        self.peer = row_key([bound.type for bound, _ in terms])

    def values(self, frame: Frame) -> list[Any]:
        return [bound.run(frame) for bound, _ in self.terms]

    def sort(self, items: list[Any]) -> list[Any]:
        """Sort lists that start with `values`."""
        sort(items, self._keys)
        return items


def _ordering(scope: Scope, order: Sequence[t.Order]) -> Ordering:
    return Ordering([(scalars.expression(scope, term.value), term.descending) for term in order])


class Aggregate(NamedTuple):
    read: Callable[[Frame], Any]
    finish: Callable[[list[Any]], Any]  # of the values that are not NULL
    type: SqlType


def _total(name: str, type: SqlType) -> tuple[Callable[[list[Any]], Any], SqlType]:
    if type.family == "integer":
        result = types.stronger(type, INT)
        fit = fit_integer(result)
        return (lambda values: divide(fit(sum(values)), len(values) if name == "AVG" else 1)), result
    if type.family == "float":
        return (lambda values: fit_float(types.FLOAT)(sum(values) / (len(values) if name == "AVG" else 1))), types.FLOAT
    if type.family != "exact":
        raise invalid(8117, f"Operand data type {type} is invalid for {name.lower()} operator.")
    exact = types.decimal(38, max(type.scale, 6 * (name == "AVG"))) if type.name == "decimal" else types.MONEY
    unit = Decimal(1).scaleb(-exact.scale)

    def finish(values: list[Any]) -> Any:
        total = EXACT.divide(reduce(EXACT.add, values), len(values) if name == "AVG" else 1)
        return fit_exact(exact)(total.quantize(unit, "ROUND_DOWN", EXACT))

    return finish, exact


def _joined(scope: Scope, node: t.Call, args: list[Bound]) -> Aggregate:
    text, separator = map(functions.as_text, args)
    ordering = _ordering(scope, node.within)

    def read(frame: Frame) -> Any:
        return None if (value := text.run(frame)) is None else [*ordering.values(frame), separator.run(frame), value]

    def finish(items: list[Any]) -> Any:
        return (items[0][-2] or "").join(item[-1] for item in ordering.sort(items)) if items else None

    return Aggregate(read, finish, functions.longest(text.type))


def _aggregate(scope: Scope, node: t.Call) -> Aggregate:
    name = node.name
    args = [scalars.expression(scope, arg) for arg in node.args] or [constant(1, INT)] * name.startswith("COUNT")
    if len(args) != 1 + (name == "STRING_AGG"):
        raise invalid(174, f"The {name.lower()} function requires {1 + (name == 'STRING_AGG')} argument(s).", 15)
    if name == "STRING_AGG":
        return _joined(scope, node, args)
    type = args[0].type
    finish: Callable[[list[Any]], Any]
    if name.startswith("COUNT"):
        finish, result = len, INT if name == "COUNT" else BIGINT
    elif name in _SPREADS:
        args, least = [args[0].to(types.FLOAT)], 1 if name.endswith("P") else 2
        finish, result = (lambda values: _SPREADS[name](values) if len(values) >= least else None), types.FLOAT
    elif name in ("MIN", "MAX"):
        pick: Any = min if name == "MIN" else max
        order = order_key(type)
        finish, result = (lambda values: pick(values, key=order)), type
    else:
        finish, result = _total(name, type)
    key = row_key([type]) if node.distinct else None

    def of(values: list[Any]) -> Any:
        if key is not None:
            values = list({key([value]): value for value in values}.values())
        return finish(values) if values or finish is len else None

    return Aggregate(args[0].run, of, result)


class Grouping:
    """Collects the aggregates and windows of a query's select list, HAVING and ORDER BY."""

    def __init__(self, scope: Scope, group: Sequence[t.Expr]) -> None:
        self.slot, self.window_slot, self.number_slot = new_slot(), new_slot(), new_slot()
        self.is_numbered = False
        self.slots = [*(binding.slot for binding in scope.bindings), self.number_slot, self.slot, self.window_slot]
        self.aggregates: list[Aggregate] = []
        self.windows: list[Callable[[Frame, list[State]], dict[int, Any]]] = []
        self._loose: dict[tuple[int, int], str] = {}
        self._is_inside = False
        scope.grouping = self
        self.keys = [scalars.expression(scope, key) for key in group]
        self._grouped, self._loose = set(self._loose), {}

    def note(self, binding: Binding, position: int) -> None:
        if not self._is_inside:
            self._loose[binding.slot, position] = f"{binding.alias}.{binding.columns[position].name}"

    @contextmanager
    def inside(self) -> Iterator[None]:
        if self._is_inside:
            raise invalid(130, "Cannot perform an aggregate function on an expression containing an aggregate.")
        self._is_inside = True
        yield
        self._is_inside = False

    def check(self) -> None:
        for column, name in self._loose.items():
            if column not in self._grouped:
                raise invalid(
                    8120,
                    f"Column '{name}' is invalid in the select list because it is not contained in either an aggregate "
                    "function or the GROUP BY clause.",
                )

    def state(self, frame: Frame) -> State:
        return [frame[slot] for slot in self.slots]

    def replay(self, frame: Frame, states: Iterable[State]) -> Iterator[None]:
        for state in states:
            frame.update(zip(self.slots, state, strict=True))
            yield

    def groups(self, frame: Frame, rows: Iterator[None]) -> Iterator[None]:
        key = row_key([bound.type for bound in self.keys])
        found: dict[Any, tuple[State, list[list[Any]]]] = {}
        if not self.keys:
            found[()] = self.state(frame), [[] for _ in self.aggregates]
        for _ in rows:
            identity = key([bound.run(frame) for bound in self.keys])
            if identity not in found:
                found[identity] = self.state(frame), [[] for _ in self.aggregates]
            for aggregate, values in zip(self.aggregates, found[identity][1], strict=True):
                if (value := aggregate.read(frame)) is not None:
                    values.append(value)
        for state, collected in found.values():
            state[-2] = [each.finish(values) for each, values in zip(self.aggregates, collected, strict=True)]
        # SQL Server usually groups by sorting, and scripts are written against that order.
        ordering = Ordering([(bound, False) for bound in self.keys])
        return self.in_order(frame, self.replay(frame, [state for state, _ in found.values()]), ordering)

    def in_order(self, frame: Frame, rows: Iterator[None], ordering: Ordering) -> Iterator[None]:
        items = ordering.sort([[*ordering.values(frame), self.state(frame)] for _ in rows])
        return self.replay(frame, [item[-1] for item in items])

    def numbered(self, frame: Frame, rows: Iterator[None]) -> Iterator[None]:
        for number, _ in enumerate(rows, 1):
            frame[self.number_slot] = number
            yield

    def windowed(self, frame: Frame, rows: Iterator[None]) -> Iterator[None]:
        states = [self.state(frame) for _ in rows]
        results = [window(frame, states) for window in self.windows]
        for n, state in enumerate(states):
            state[-1] = [result[n] for result in results]
        return self.replay(frame, [states[n] for n in results[-1]])


Peers = list[list[Any]]
"""A partition's rows as runs that tie in the window's order. Each row is the values of the function's arguments."""


def _offset(sign: int) -> Callable[[Peers], list[Any]]:
    def values(runs: Peers) -> list[Any]:
        rows = [row for run in runs for row in run]
        places = [n + sign * (row[1] or 0) for n, row in enumerate(rows)]
        return [rows[place][0] if 0 <= place < len(rows) else row[2] for place, row in zip(places, rows, strict=True)]

    return values


def _tiles(runs: Peers) -> list[Any]:
    tiles = runs[0][0][0]
    if not tiles or tiles < 1:
        raise invalid(4116, "The function 'ntile' takes only a positive int or bigint expression as its input.", 15)
    size, extra = divmod(sum(map(len, runs)), tiles)
    return [tile + 1 for tile in range(tiles if size else extra) for _ in range(size + (tile < extra))]


def _ranks(runs: Peers) -> list[Any]:
    ranks: list[Any] = []
    for run in runs:
        ranks += [len(ranks) + 1] * len(run)
    return ranks


def _running(aggregate: Aggregate) -> Callable[[Peers], list[Any]]:
    def values(runs: Peers) -> list[Any]:
        seen: list[Any] = []
        found: list[Any] = []
        for run in runs:
            seen += [row[0] for row in run if row[0] is not None]
            found += [aggregate.finish(seen)] * len(run)
        return found

    return values


def _window_function(scope: Scope, node: t.Call) -> tuple[list[Bound], Callable[[Peers], list[Any]], SqlType]:
    name = node.name
    if name in NAMES:
        aggregate = _aggregate(scope, node)
        return [Bound(aggregate.read, aggregate.type)], _running(aggregate), aggregate.type
    args = [scalars.expression(scope, arg) for arg in node.args]
    if name in ("LAG", "LEAD") and args:
        value, distance, default = (*args, *[constant(1, INT), constant(None, types.NULL)][len(args) - 1 :])[:3]
        return [value, distance.to(BIGINT), default.to(value.type)], _offset(-1 if name == "LAG" else 1), value.type
    if name == "FIRST_VALUE" and args:
        return args, lambda runs: [runs[0][0][0]] * sum(map(len, runs)), args[0].type
    if name == "NTILE" and args:
        return [args[0].to(BIGINT)], _tiles, BIGINT
    if name == "ROW_NUMBER":
        return [], lambda runs: list(range(1, sum(map(len, runs)) + 1)), BIGINT
    if name == "DENSE_RANK":
        return [], lambda runs: [rank for rank, run in enumerate(runs, 1) for _ in run], BIGINT
    if name == "RANK":
        return [], _ranks, BIGINT
    raise Unsupported(f"The window function {name}")


def _window(scope: Scope, grouping: Grouping, node: t.Call, over: t.Window) -> SqlType:
    args, compute, type = _window_function(scope, node)
    split = len(over.partition)
    ordering = _ordering(scope, [*(t.Order(key, False) for key in over.partition), *over.order])
    partition = row_key([bound.type for bound, _ in ordering.terms[:split]])

    def run(frame: Frame, states: list[State]) -> dict[int, Any]:
        items = [
            [*ordering.values(frame), [arg.run(frame) for arg in args], n]
            for n, _ in enumerate(grouping.replay(frame, states))
        ]
        results: dict[int, Any] = {}
        for _, members in groupby(ordering.sort(items), lambda item: partition(item[:split])):
            rows = list(members)
            runs = [[item[-2] for item in peers] for _, peers in groupby(rows, lambda item: ordering.peer(item[:-2]))]
            results.update(zip([item[-1] for item in rows], compute(runs), strict=True))
        return results

    grouping.windows.append(run)
    return type


def _is_unordered(over: t.Window) -> bool:
    """As in ORDER BY (SELECT NULL)."""
    parts = t.walk(over.order)
    return not over.partition and not any(isinstance(part, t.Column | t.Source | t.Call | t.UserCall) for part in parts)


def call(scope: Scope, node: t.Call) -> Bound:
    grouping = scope.grouping
    if grouping is None:
        raise invalid(147, f"{node.name} may appear only in a select list, HAVING or ORDER BY.", 15)
    if node.name == "ROW_NUMBER" and node.over is not None and _is_unordered(node.over):
        # Scripts number the first rows of a huge cross join, which must not be read to its end.
        grouping.is_numbered = True
        return Bound(itemgetter(grouping.number_slot), BIGINT)
    if node.over is not None:
        type = _window(scope, grouping, node, node.over)
        slot, position = grouping.window_slot, len(grouping.windows) - 1
    else:
        with grouping.inside():
            grouping.aggregates.append(_aggregate(scope, node))
        slot, position, type = grouping.slot, len(grouping.aggregates) - 1, grouping.aggregates[-1].type
    return Bound(lambda frame: frame[slot][position], type)
