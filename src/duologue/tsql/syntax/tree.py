"""The syntax tree. Variables' names are in lower case; every other name is as it was written."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from duologue.tsql.values.types import SqlType


class Node(Struct):
    pass


class Name(Struct, frozen=True):
    name: str
    schema: str | None = None
    database: str | None = None

    def __str__(self) -> str:
        return ".".join(
            [self.database, self.schema or "", self.name] if self.database else filter(None, (self.schema, self.name))
        )


TypeName = SqlType | Name
"""A built-in type, or the name of one made with CREATE TYPE."""


def walk(node: Any) -> Iterator[Node]:
    """A node and all those inside it."""
    pending = [node]
    while pending:
        item = pending.pop()
        if isinstance(item, Node):
            yield item
            pending += [getattr(item, field) for field in reversed(item.__struct_fields__)]
        elif isinstance(item, list | tuple):
            pending += reversed(item)
        elif isinstance(item, dict):
            pending += item.values()


# Expressions


class Expr(Node):
    pass


class Literal(Expr):
    value: Any
    type: SqlType


class Variable(Expr):
    name: str


class Column(Expr):
    parts: list[str]


class Default(Expr):
    pass


class Unary(Expr):
    op: str
    operand: Expr


class Chain(Expr):
    """Operators of one precedence, left to right. A list, because scripts join hundreds of strings."""

    first: Expr
    rest: list[tuple[str, Expr]]


class Case(Expr):
    subject: Expr | None
    branches: list[tuple[Expr, Expr]]
    otherwise: Expr | None


class Cast(Expr):
    operand: Expr
    type: TypeName
    style: Expr | None = None
    is_try: bool = False


class Collate(Expr):
    operand: Expr
    collation: str | None


class Order(Node):
    value: Expr
    descending: bool


class Window(Node):
    partition: list[Expr]
    order: list[Order]


class Call(Expr):
    """A built-in function, or one of the `@@` values. The name is in capitals."""

    name: str
    args: list[Expr]
    distinct: bool = False
    over: Window | None = None
    within: list[Order] = []


class UserCall(Expr):
    name: Name
    args: list[Expr]


class Identity(Expr):
    """IDENTITY(type, seed, step), in SELECT INTO."""

    type: TypeName
    seed: int
    step: int


class NextValue(Expr):
    sequence: Name


class Method(Expr):
    target: Expr
    name: str
    query: str
    type: SqlType | None = None


class Subquery(Expr):
    query: Query


class Predicate(Expr):
    pass


class Compare(Predicate):
    op: str
    left: Expr
    right: Expr


class Logic(Predicate):
    op: str
    operands: list[Expr]


class Not(Predicate):
    operand: Expr


class IsNull(Predicate):
    operand: Expr


class Like(Predicate):
    operand: Expr
    pattern: Expr
    escape: Expr | None


class AnyOf(Predicate):
    """IN, ANY and SOME; ALL is the negation of one."""

    op: str
    operand: Expr
    query: Query


class Exists(Predicate):
    query: Query


class Updated(Predicate):
    column: str


# Queries


class Item(Node):
    value: Expr
    alias: str | None = None
    variable: str | None = None


class Star(Expr):
    qualifier: str | None


class Source(Node):
    pass


class Table(Source):
    """A table, view, queue, table variable or, with `args`, function."""

    name: Name
    alias: str | None = None
    hints: frozenset[str] = frozenset()
    args: list[Expr] | None = None


class Derived(Source):
    query: Query
    alias: str
    columns: list[str]


class Nodes(Source):
    method: Method
    alias: str
    column: str


class OpenXml(Source):
    args: list[Expr]
    columns: list[tuple[str, TypeName, str | None]]  # each with its own pattern, if it has one
    alias: str


class OpenJson(Source):
    args: list[Expr]
    columns: list[tuple[str, TypeName, str | None, bool]]  # each with its own path, and whether it is AS JSON
    alias: str


class Join(Source):
    kind: str  # INNER, LEFT, RIGHT or FULL. An APPLY is a join without a condition
    left: Source
    right: Source
    on: Expr | None = None


class Top(Node):
    count: Expr
    percent: bool = False
    ties: bool = False


class Select(Node):
    items: list[Item]
    distinct: bool = False
    top: Top | None = None
    into: Name | None = None
    source: Source | None = None
    where: Expr | None = None
    group: list[Expr] = []
    having: Expr | None = None


class Values(Node):
    rows: list[list[Expr]]


class Combined(Node):
    first: Body
    rest: list[tuple[str, Body]]  # UNION, UNION ALL, EXCEPT or INTERSECT


class Common(Node):
    name: str
    columns: list[str]
    query: Query


class With(Node):
    tables: list[Common]
    namespaces: dict[str, str]


class Serialized(Node):
    """FOR XML or FOR JSON."""

    format: str
    mode: str
    element: str | None
    root: str | None
    options: set[str]


class Query(Node):
    body: Body
    order: list[Order] = []
    offset: Expr | None = None
    fetch: Expr | None = None
    serialized: Serialized | None = None
    prefix: With | None = None
    max_recursion: int | None = None


Body = Select | Values | Combined | Query


# Table definitions


class Constraint(Node):
    kind: str  # PK, UQ, F, C or D, as in sys.objects; IX or UX for an index
    name: str | None = None
    columns: list[str] = []
    descending: list[bool] = []
    text: str | None = None  # the source of a CHECK, a DEFAULT or an index's filter
    references: Name | None = None
    referenced: list[str] = []
    on_delete: str | None = None
    follows: bool = False  # ON UPDATE CASCADE
    clustered: bool | None = None
    ignore_duplicates: bool = False
    replaces: bool = False  # DROP_EXISTING
    fills: bool = False  # WITH VALUES
    parsed: Expr | None = None


class ColumnDefinition(Node):
    name: str
    type: TypeName | None
    nullable: bool | None = None
    identity: tuple[int, int] | None = None
    computed: str | None = None


class TableDefinition(Node):
    columns: list[ColumnDefinition]
    constraints: list[Constraint]


# Statements


class Statement(Node):
    line: int


class Block(Statement):
    statements: list[Statement]


class If(Statement):
    branches: list[tuple[int, Expr, Statement]]
    otherwise: Statement | None


class While(Statement):
    condition: Expr
    body: Statement


class Try(Statement):
    body: Block
    handler: Block


class Jump(Statement):
    target: str  # BREAK, CONTINUE, or a label in lower case


class Label(Statement):
    name: str


class Return(Statement):
    value: Expr | None


class Assign(Statement):
    pairs: list[tuple[str, Expr]]


class QueryStatement(Statement):
    query: Query
    text: str = ""


class Output(Node):
    items: list[Item]
    into: Table | None
    columns: list[str]


class Argument(Node):
    name: str | None
    value: Expr
    is_output: bool = False


class Execute(Statement):
    procedure: Name | Expr
    args: list[Argument]
    status: str | None = None


class Change(Statement):
    """INSERT, UPDATE or DELETE."""

    verb: str
    target: Table
    top: Top | None = None
    columns: list[str] = []
    rows: Query | Statement | None = None
    assignments: list[Item] = []  # `alias` is the column
    outputs: list[Output] = []
    source: Source | None = None
    where: Expr | None = None
    prefix: With | None = None
    max_recursion: int | None = None


class When(Node):
    side: str  # MATCHED, TARGET (the row is missing there) or SOURCE
    condition: Expr | None
    action: Change


class Merge(Statement):
    change: Change  # its `source` is the table joined to the target
    branches: list[When]


class Parameter(Node):
    name: str
    type: TypeName
    default: Expr | None = None
    is_output: bool = False


class Module(Statement):
    """A procedure, function, trigger or view."""

    action: str  # CREATE, ALTER or CREATE OR ALTER
    kind: str  # as in sys.objects: P, FN, IF, TF, TR or V
    name: Name
    text: str
    parameters: list[Parameter] = []
    execute_as: str | None = None  # OWNER, SELF, or a user's name after a quote
    body: Block | None = None
    query: Query | None = None
    columns: list[str] = []
    returns: TypeName | None = None
    returns_table: str | None = None
    table: Name | None = None  # None for a trigger on the database
    events: list[str] = []
    is_instead: bool = False

    @property
    def noun(self) -> str:
        return "DDL TRIGGER" if self.kind == "TR" and self.table is None else NOUNS[self.kind]


NOUNS = {"P": "PROCEDURE", "FN": "FUNCTION", "IF": "FUNCTION", "TF": "FUNCTION", "TR": "TRIGGER", "V": "VIEW"}


class Command(Statement):
    """Any other statement: its first words, the object that it names, and its clauses by keyword."""

    verb: str
    name: Name = Name("")
    clauses: dict[str, Any] = {}
    text: str = ""  # of DDL, for its event


Declared = TypeName | TableDefinition | None
"""What a variable holds. None is a cursor."""


class Batch(Node):
    body: Block
    variables: dict[str, Declared]
