"""What a session tells its client, in order, while it runs a batch."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from duologue.tsql.errors import SqlError
from duologue.tsql.values.types import SqlType


class Column(NamedTuple):
    name: str  # empty if it has none
    type: SqlType


class Result(Struct):
    """A whole result set. `Done` follows it."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]


class Done(Struct):
    """A statement that reads or changes rows has ended."""

    verb: str  # SELECT, INSERT, UPDATE or DELETE
    count: int | None  # None under SET NOCOUNT ON
    in_procedure: bool


class Info(Struct):
    """PRINT, or RAISERROR up to level 10."""

    message: str
    number: int = 0
    level: int = 0
    state: int = 1
    line: int = 0
    procedure: str | None = None
    is_urgent: bool = False  # WITH NOWAIT


class Failed(Struct):
    """An error that no CATCH took. The batch may carry on after it."""

    error: SqlError


class DatabaseChanged(Struct):
    old: str
    new: str


class TransactionChanged(Struct):
    """The outermost transaction began or ended."""

    change: Literal["begin", "commit", "rollback"]


class Returned(Struct):
    """A procedure that the client's own batch executed has ended."""

    status: int


type Event = Result | Done | Info | Failed | DatabaseChanged | TransactionChanged | Returned
type Sink = Callable[[Event], None]
