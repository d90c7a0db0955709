"""What names mean while a statement is compiled."""

from collections.abc import Callable, Sequence
from copy import copy
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from duologue.tsql.errors import invalid
from duologue.tsql.events import Column
from duologue.tsql.frame import Bound, Frame
from duologue.tsql.permissions import Access, authorize
from duologue.tsql.storage.objects import Module, Table
from duologue.tsql.syntax import tree as t
from duologue.tsql.values.collation import fold
from duologue.tsql.values.types import SqlType

if TYPE_CHECKING:
    from duologue.tsql.databases import Database
    from duologue.tsql.query.aggregates import Grouping
    from duologue.tsql.session import Session
    from duologue.tsql.storage.catalog import Catalog

MAX_VIEW_NESTING = 32
new_slot = count().__next__
"""Numbers the sources of all queries. One that was bound earlier has a lower number."""


class Context:
    """The compilation of one statement. Its closures are shared by sessions, so they must not keep `session`."""

    def __init__(
        self,
        session: Session,
        variables: dict[str, t.Declared],
        module: Module | None = None,
        fired: Table | None = None,
    ) -> None:
        self.session = session
        self.database: Database = session.database
        self.variables = variables
        self.module = module
        self.fired = fired
        self.checks: list[Callable[[Frame], bool]] = []
        """The plan is good for as long as these hold."""
        self.accesses: list[Access] = []
        self.is_planning = False
        """Whether its accesses will be authorized each time the plan runs. If not, each is as it is met."""
        self.reads: list[int] = []
        """The source of each column that has been named, in order. -1 stands for a value that changes by itself."""
        self.namespaces: dict[str, str] = {}
        self.common: dict[str, Any] = {}
        self.depth = 0
        self.max_recursion = 100
        self.catalogs: dict[Database, Catalog] = {}

    def inside(self, database: Database, module: Module, variables: dict[str, t.Declared]) -> Context:
        """The context of a view or inline function that this statement uses."""
        inner = copy(self)
        inner.database, inner.module, inner.variables, inner.depth = database, module, variables, self.depth + 1
        inner.namespaces, inner.common, inner.fired = {}, {}, None
        if inner.depth > MAX_VIEW_NESTING:
            raise invalid(217, f"Maximum view or function nesting level exceeded (limit {MAX_VIEW_NESTING}).")
        return inner

    def need(self, action: str, database: Database, name: t.Name, detail: object = None) -> None:
        self.accesses.append(Access(action, database, name, self.module, detail))
        if not self.is_planning:
            authorize(Frame(self.session, self.module), self.accesses[-1:])


class Binding(NamedTuple):
    alias: str
    slot: int
    columns: Sequence[Column]
    used: set[int]


class Scope:
    """The sources that an expression can see: those of its own query, then those of the queries around it."""

    def __init__(self, context: Context, parent: Scope | None = None) -> None:
        self.context = context
        self.parent = parent
        self.bindings: list[Binding] = []
        self.grouping: Grouping | None = None

    def bind(self, alias: str, columns: Sequence[Column], slot: int | None = None) -> Binding:
        if any(fold(other.alias) == fold(alias) for other in self.bindings):
            raise invalid(1011, f"The correlation name '{alias}' is specified multiple times in a FROM clause.")
        self.bindings.append(Binding(alias, new_slot() if slot is None else slot, columns, set()))
        return self.bindings[-1]

    def read(self, binding: Binding, position: int) -> Bound:
        slot = binding.slot
        binding.used.add(position)
        self.context.reads.append(slot)
        if self.grouping is not None:
            self.grouping.note(binding, position)
        return Bound(lambda frame: frame[slot][position], binding.columns[position].type, (slot, position))

    def column(self, parts: Sequence[str]) -> Bound:
        name, qualifier = fold(parts[-1]), fold(parts[-2]) if len(parts) > 1 else None
        scope: Scope | None = self
        while scope is not None:
            bindings = [binding for binding in scope.bindings if qualifier in (None, fold(binding.alias))]
            found = [(b, n) for b in bindings for n, column in enumerate(b.columns) if fold(column.name) == name]
            if len(found) > 1:
                raise invalid(209, f"Ambiguous column name '{parts[-1]}'.")
            if found:
                return scope.read(*found[0])
            if qualifier is not None and bindings:
                break
            scope = scope.parent
        if qualifier is not None and scope is None:
            raise invalid(4104, f'The multi-part identifier "{".".join(parts)}" could not be bound.')
        raise invalid(207, f"Invalid column name '{parts[-1]}'.")

    def star(self, qualifier: str | None) -> list[tuple[str, Bound]]:
        bindings = [b for b in self.bindings if qualifier is None or fold(b.alias) == fold(qualifier)]
        if not bindings and qualifier is None:
            raise invalid(263, "Must specify table to select from.")
        if not bindings:
            raise invalid(107, f"The column prefix '{qualifier}' does not match with a table name or alias name.", 15)
        return [(column.name, self.read(b, n)) for b in bindings for n, column in enumerate(b.columns)]


def columns_of(table: Table) -> list[Column]:
    return [Column(column.name, column.type) for column in table.columns]


def renamed(columns: Sequence[Column], names: Sequence[str], owner: str) -> list[Column]:
    """The columns of a derived table, each of which needs a name of its own."""
    if names and len(names) != len(columns):
        raise invalid(8158, f"'{owner}' has {len(columns)} columns, and its column list names {len(names)}.")
    found = [
        Column(names[n] if names else name, SqlType("int") if type.name == "null" else type)
        for n, (name, type) in enumerate(columns)
    ]
    seen = set()
    for n, (name, _) in enumerate(found, 1):
        if not name:
            raise invalid(8155, f"No column name was specified for column {n} of '{owner}'.")
        if fold(name) in seen:
            raise invalid(8156, f"The column '{name}' was specified multiple times for '{owner}'.")
        seen.add(fold(name))
    return found
