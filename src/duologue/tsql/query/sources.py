"""FROM and WHERE. A compiled source is a generator that puts each of its rows into the frame in turn."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from duologue.tsql.errors import invalid
from duologue.tsql.events import Column
from duologue.tsql.frame import Frame, Row, Run
from duologue.tsql.query import documents, methods, relations, scalars, select
from duologue.tsql.query.scope import Scope, new_slot
from duologue.tsql.storage.rows import Scan
from duologue.tsql.syntax import tree as t
from duologue.tsql.values import types
from duologue.tsql.values.collation import equality_key

Steps = Callable[[Frame], Iterator[None]]
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<=", "<>": "<>"}
_PROBES_BEFORE_HASHING = 2
_ROW_LOCKS = {"UPDLOCK", "XLOCK", "REPEATABLEREAD", "READCOMMITTEDLOCK"}
_TABLE_LOCKS = {"HOLDLOCK", "SERIALIZABLE", "TABLOCKX"}


class Reader:
    """Reads one relation, passing it the comparisons that it can use."""

    def __init__(
        self, scope: Scope, alias: str, relation: relations.Relation, hints: frozenset[str], is_steady: bool
    ) -> None:
        self.relation = relation
        self.binding = scope.bind(alias, relation.columns)
        self.filters: list[tuple[int, str, Run]] = []
        self.order: Sequence[tuple[int, bool]] = ()
        self.limit: Run | None = None
        self.is_target = False
        self.hints = hints
        self.lock = "table" if hints & _TABLE_LOCKS else None
        if hints & _ROW_LOCKS and not self.lock:
            self.lock_rows()
        self._is_steady = is_steady  # its rows do not depend on those of other sources

    def lock_rows(self) -> None:
        self.lock = self.lock or ("skip" if "READPAST" in self.hints else "rows")

    def rows(self, frame: Frame) -> Sequence[Row]:
        filters = [(position, op, read(frame)) for position, op, read in self.filters]
        options = frame.session.options
        is_whole = all(value is not None for _, _, value in filters)
        if not is_whole and options.ansi_nulls:
            return ()
        lock = self.lock
        if options.locks_reads and frame.session.work.count and not self.hints & {"NOLOCK", "READUNCOMMITTED"}:
            lock = "table"
        scan = Scan(filters if is_whole else (), None if self.is_target else frozenset(self.binding.used), lock=lock)
        probes = frame.memo[self] = frame.memo.get(self, 0) + 1
        if probes > _PROBES_BEFORE_HASHING and self._is_steady and not (lock or self._is_indexed(frame, scan)):
            return self._remembered(frame, scan)
        if self.limit is not None and is_whole:
            scan = scan._replace(order=self.order, limit=self.limit(frame))
        return self.relation.rows(frame, scan)

    def _is_indexed(self, frame: Frame, scan: Scan) -> bool:
        stored = self.relation.stored
        return stored is not None and any(op == "=" and stored.open(frame).is_indexed(n) for n, op, _ in scan.filters)

    def _remembered(self, frame: Frame, scan: Scan) -> Sequence[Row]:
        """The inner side of a join is read once, and hashed on the columns that are compared for equality."""
        equal = [(n, equality_key(self.relation.columns[n].type), value) for n, op, value in scan.filters if op == "="]
        place = (self, len(equal))
        if place not in frame.memo:
            index: dict[Any, list[Row]] = defaultdict(list)
            for row in self.relation.rows(frame, scan._replace(filters=())):
                index[tuple(key(row[n]) if key and row[n] is not None else row[n] for n, key, _ in equal)].append(row)
            frame.memo[place] = index
        found: Sequence[Row] = frame.memo[place].get(tuple(key(value) if key else value for _, key, value in equal), ())
        return found

    def steps(self, frame: Frame) -> Iterator[None]:
        slot, check = self.binding.slot, frame.session.check_cancelled
        check()
        for row in self.rows(frame):
            frame[slot] = row
            yield


class From:
    """The sources of one query, bound into `scope`."""

    def __init__(
        self, scope: Scope, source: t.Source | None, where: t.Expr | None, target: t.Source | None = None
    ) -> None:
        self.scope = scope
        self.readers: list[Reader] = []
        self.target: Reader | None = None
        self._target = target
        self._can_filter = True
        steps = _once if source is None else self._source(source)
        self.is_fully_filtered = where is None or self._push(where, self.readers)
        """Whether a lone source has been given the whole condition."""
        self.is_fully_filtered &= len(self.readers) == 1
        test = None if where is None else scalars.expression(scope, where).run
        self.steps: Steps = steps if test is None else lambda frame: (None for _ in steps(frame) if test(frame))

    def _source(self, node: t.Source) -> Steps:
        if isinstance(node, t.Join):
            return self._join(node)
        scope, reads, first = self.scope, self.scope.context.reads, new_slot()
        start = len(reads)
        hints: frozenset[str] = frozenset()
        if isinstance(node, t.Table):
            relation = relations.relation(scope, node, None if node is self._target else "SELECT")
            alias, hints = node.alias or node.name.name, node.hints
        elif isinstance(node, t.Derived):
            plan = (select.changeable if node is self._target else select.nested)(scope, node.query)
            alias, relation = node.alias, select.relation_of(plan, node.columns, node.alias)
        elif isinstance(node, t.OpenJson):
            alias, relation = node.alias, documents.json_relation(scope, node)
        elif isinstance(node, t.OpenXml):
            alias, relation = node.alias, documents.relation(scope, node)
        else:
            assert isinstance(node, t.Nodes)
            if node.method.name != "nodes":
                raise invalid(317, f"Table-valued function '{node.method.name}' cannot have a column alias.")
            found = methods.items(scope, node.method)
            alias = node.alias
            relation = relations.Relation(
                [Column(node.column, types.NODE)], lambda f, _: [(item,) for item in found(f) or ()]
            )
        reader = Reader(scope, alias, relation, hints, is_steady=all(slot > first for slot in reads[start:]))
        self.readers.append(reader)
        if node is self._target:
            self.target, reader.is_target = reader, True
        return reader.steps

    def _push(self, condition: t.Expr, readers: Sequence[Reader]) -> bool:
        """Give each reader the comparisons of its columns with values known before it runs. Say whether that is all."""
        if isinstance(condition, t.Logic) and condition.op == "AND":
            return all([self._push(operand, readers) for operand in condition.operands])  # noqa: C419
        if not (isinstance(condition, t.Compare) and self._can_filter):
            return False
        sides = (condition.left, condition.right)
        for (own, other), op in ((sides, condition.op), (sides[::-1], _MIRRORED[condition.op])):
            if not isinstance(own, t.Column) or any(isinstance(node, t.Query | t.UserCall) for node in t.walk(other)):
                continue
            reads = self.scope.context.reads
            column = scalars.expression(self.scope, own)
            start = len(reads)
            converted, value = scalars.comparable(column, scalars.expression(self.scope, other))
            for reader in readers:
                slot = reader.binding.slot
                is_known = all(0 <= read < slot for read in reads[start:])
                if converted.column and converted.column[0] == slot and is_known and _alike(column.type, value.type):
                    reader.filters.append((converted.column[1], op, value.run))
                    return True
        return False

    def _join(self, node: t.Join) -> Steps:
        start = len(self.readers)
        left = self._source(node.left)
        middle = len(self.readers)
        right = self._source(node.right)
        lefts, rights = blanks(self.readers[start:middle]), blanks(self.readers[middle:])
        is_two_sided = node.kind in ("RIGHT", "FULL")
        self._can_filter &= not is_two_sided
        if node.on is not None:
            self._push(node.on, self.readers[middle:])
        test = scalars.expression(self.scope, node.on).run if node.on is not None else lambda frame: True
        keeps_left = node.kind in ("LEFT", "FULL")

        def steps(frame: Frame) -> Iterator[None]:
            for _ in left(frame):
                is_matched = False
                for _ in right(frame):
                    if test(frame):
                        is_matched = True
                        yield
                if keeps_left and not is_matched:
                    frame.update(rights)
                    yield

        def two_sided(frame: Frame) -> Iterator[None]:
            states = [[(slot, frame[slot]) for slot, _ in rights] for _ in right(frame)]
            unmatched = dict(enumerate(states))
            for _ in left(frame):
                frame.session.check_cancelled()
                is_matched = False
                for n, state in enumerate(states):
                    frame.update(state)
                    if test(frame):
                        is_matched = True
                        unmatched.pop(n, None)
                        yield
                if keeps_left and not is_matched:
                    frame.update(rights)
                    yield
            for state in unmatched.values():
                frame.update([*lefts, *state])
                yield

        return two_sided if is_two_sided else steps


def blanks(readers: Sequence[Reader]) -> list[tuple[int, Row]]:
    """The rows of an outer join's side that has no match."""
    return [(each.binding.slot, (None,) * (len(each.binding.columns) + 1)) for each in readers]


def _once(frame: Frame) -> Iterator[None]:
    yield


def _alike(column: types.SqlType, value: types.SqlType) -> bool:
    """Whether the value can be bound as a parameter for the column."""
    return column.family == value.family or (column.family in ("bit", "exact") and value.family == "integer")
