"""The table of statements. Each module of this package adds its own."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from duologue.tsql.errors import Unsupported
from duologue.tsql.frame import Frame, Run
from duologue.tsql.syntax import tree as t

if TYPE_CHECKING:
    from duologue.tsql.query.scope import Context

Build = Callable[["Context", Any], Run]
Perform = Callable[["Context", Frame, Any], None]


class Action(NamedTuple):
    build: Build
    rowcount: int | None = 0  # what @@ROWCOUNT is afterwards; None if the statement sets it, or leaves it alone
    keeps_error: bool = False  # whether it leaves @@ERROR alone


ACTIONS: dict[type, Action] = {}
COMMANDS: dict[str, Action] = {}
VETS: dict[str, Callable[[t.Command], None]] = {}
"""For some verbs, what refuses the forms that we lack. It needs no database, so `--check` calls it too."""


WATCHERS: list[Perform] = []
"""Called after DDL has succeeded, in its transaction."""


class NothingToDrop(Exception):
    """Ends a DROP ... IF EXISTS that finds nothing, which is no event."""


def vet(node: t.Command) -> None:
    try:
        if node.verb not in COMMANDS:
            raise Unsupported(node.verb)
        if node.verb in VETS:
            VETS[node.verb](node)
    except Unsupported as error:
        error.line = node.line
        raise


def compiled[B: Build](*keys: str | type, rowcount: int | None = 0, keeps_error: bool = False) -> Callable[[B], B]:
    """Declare a statement that is compiled once. It tells its context what it needs permission for."""

    def register(build: B) -> B:
        for key in keys:
            if isinstance(key, str):
                COMMANDS[key] = Action(build, rowcount, keeps_error)
            else:
                ACTIONS[key] = Action(build, rowcount, keeps_error)
        return build

    return register


def definition[P: Perform](*keys: str | type) -> Callable[[P], P]:
    """Declare DDL, which looks at everything afresh each time, and is undone as a whole if it fails."""

    def register(perform: P) -> P:
        @compiled(*keys)
        def build(context: Context, node: t.Command | t.Module) -> Run:
            context.checks.append(lambda frame: False)
            is_temporary = node.name.name.startswith("#") and getattr(node, "verb", "").endswith(" TABLE")
            if not is_temporary:
                database = context.session.server.find(node.name.database) if node.name.database else None
                verb = node.verb if isinstance(node, t.Command) else f"{node.action} {node.noun}"
                context.need(verb, database or context.database, node.name, node)

            def run(frame: Frame) -> None:
                with frame.session.work.atomic(needs_savepoint=not is_temporary), suppress(NothingToDrop):
                    perform(context, frame, node)
                    for watcher in () if is_temporary else WATCHERS:
                        watcher(context, frame, node)

            return run

        return perform

    return register
