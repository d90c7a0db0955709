"""What an operation may ask of the runner that drives it."""

from collections.abc import Callable, Generator, Sequence
from typing import Any

from msgspec import Struct

type Row = Sequence[Any]


class Sql(Struct, gc=False):
    """Run a statement with `$n` parameters, and answer with its rows.

    `prepare` marks statements whose plan cannot go stale. A queue swings between empty and huge, so a kept plan that
    chose to scan it would cost a hundred times too much.
    """

    text: str
    params: Sequence[Any] = ()
    prepare: bool = False


class Many(Struct):
    """Run a statement once for each row of parameters."""

    text: str
    rows: Sequence[Sequence[Any]]


class Pause(Struct):
    """Sleep."""

    seconds: float


class Wait(Struct):
    """Sleep until the queue may have changed, or for `seconds` at most.

    An operation's first `Wait` only subscribes and returns at once. The operation then looks again, so no commit can
    slip between the look and the sleep.
    """

    queue_id: int
    seconds: float
    patience: float = 0
    """How long it may sleep in a crowd. It is zero unless what others can receive, this waiter can too."""
    handle: str | None = None
    group: str | None = None


class Aside(Struct):
    """Run `verb(session)` on another connection, commit it, and answer with its result."""

    verb: Callable[[Any], Op[Any]]


class Call(Struct):
    """Call a function that may block, and answer with its result. A connection that is not needed goes back first."""

    function: Callable[[], Any]


type Effect = Sql | Many | Pause | Wait | Aside | Call
type Op[T] = Generator[Effect, Any, T]
