"""The state of one running batch, procedure, function or trigger."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from duologue.tsql.values.convert import Mode, converter
from duologue.tsql.values.types import SqlType

if TYPE_CHECKING:
    from duologue.tsql.session import Session
    from duologue.tsql.storage.objects import Module, Table

type Row = Sequence[Any]


class Firing(NamedTuple):
    """What a trigger sees."""

    table: Table
    inserted: list[Row]
    deleted: list[Row]
    updated: set[int]
    event: str | None = None  # EVENTDATA()


class Frame(dict[Any, Any]):
    """Maps a variable's name to its value, and a query's source, by number, to its current row."""

    __slots__ = ("firing", "memo", "module", "result", "session", "worst_level")

    def __init__(self, session: Session, module: Module | None = None, firing: Firing | None = None) -> None:
        self.session = session
        self.module = module
        self.firing = firing
        self.memo: dict[object, Any] = {}
        """What the current statement has worked out and may need again."""
        self.result: Any = None
        self.worst_level = 0

    @property
    def procedure(self) -> str | None:
        return self.module.name if self.module else None

    def __missing__(self, key: object) -> None:
        return None


type Run = Callable[[Frame], Any]


class Bound(NamedTuple):
    """A compiled expression."""

    run: Run
    type: SqlType
    column: tuple[int, int] | None = None  # the source and position, if it is just a column
    is_constant: bool = False

    @property
    def value(self) -> Any:
        return self.run(None)  # type: ignore[arg-type]  # a constant reads nothing

    def to(self, target: SqlType, mode: Mode = "assign", style: int | None = None) -> Bound:
        change = converter(self.type, target, mode, style)
        return self._replace(type=target) if change is None else self.mapped(change, target)

    def mapped(self, change: Callable[[Any], Any], type: SqlType) -> Bound:
        """Apply a function to values that are not NULL."""
        run = self.run
        if not self.is_constant:
            return Bound(lambda frame: None if (value := run(frame)) is None else change(value), type)
        known: list[Any] = []

        # At first use rather than now: a conversion that fails is an error only if it is reached.
        def once(frame: Frame) -> Any:
            if not known:
                known.append(None if (value := run(frame)) is None else change(value))
            return known[0]

        return Bound(once, type, None, True)


def constant(value: Any, type: SqlType) -> Bound:
    return Bound(lambda frame: value, type, None, True)
