"""Cursors. Each holds the rows that its query had when it was opened."""

from collections.abc import Sequence
from typing import Any

from duologue.tsql.errors import SqlError
from duologue.tsql.frame import Frame, Row, Run
from duologue.tsql.query import scalars, select
from duologue.tsql.query.scope import Context, Scope
from duologue.tsql.statements.registry import compiled
from duologue.tsql.syntax import tree as t
from duologue.tsql.values import types
from duologue.tsql.values.collation import fold
from duologue.tsql.values.convert import convert


class Cursor:
    def __init__(self, plan: select.Plan, declarer: Frame) -> None:
        self.plan = plan
        # Its variables keep the values that they had at DECLARE.
        self.frame = Frame(declarer.session, declarer.module, declarer.firing)
        self.frame.update(declarer)
        self.rows: Sequence[Row] | None = None
        self.position = -1


def _home(frame: Frame, name: str, *, is_local: bool = False) -> tuple[dict[Any, Any], Any]:
    if name.startswith("@"):
        return frame, name
    local = ("cursor", fold(name))
    return (frame, local) if is_local or frame[local] else (frame.session.cursors, fold(name))


def find(frame: Frame, name: str) -> Cursor | None:
    home, key = _home(frame, name)
    found = home.get(key)
    return found if isinstance(found, Cursor) else None


def _need(frame: Frame, name: str, *, is_open: bool = False) -> Cursor:
    cursor = find(frame, name)
    if cursor is None:
        raise SqlError(16916, f"A cursor with the name '{name}' does not exist.")
    if is_open and cursor.rows is None:
        raise SqlError(16917, "Cursor is not open.")
    return cursor


@compiled("DECLARE CURSOR")
def _declare(context: Context, node: t.Command) -> Run:
    plan, name = select.query(Scope(context), node.clauses["query"]), node.name.name

    def run(frame: Frame) -> None:
        home, key = _home(frame, name, is_local=node.clauses["LOCAL"])
        if home.get(key) and not name.startswith("@"):
            raise SqlError(16915, f"A cursor with the name '{name}' already exists.")
        home[key] = None
        home[key] = Cursor(plan, frame)

    return run


@compiled("OPEN", "CLOSE", "DEALLOCATE")
def _change(context: Context, node: t.Command) -> Run:
    def run(frame: Frame) -> None:
        cursor = _need(frame, node.name.name, is_open=node.verb == "CLOSE")
        if node.verb == "DEALLOCATE":
            home, key = _home(frame, node.name.name)
            del home[key]
        elif node.verb == "CLOSE":
            cursor.rows = None
        elif cursor.rows is not None:
            raise SqlError(16905, "The cursor is already open.")
        else:
            cursor.frame.memo.clear()
            cursor.rows, cursor.position = cursor.plan.rows(cursor.frame), -1
            frame.session.cursor_rows = len(cursor.rows)

    return run


@compiled("FETCH", rowcount=None)
def _fetch(context: Context, node: t.Command) -> Run:
    direction = node.clauses["direction"]
    into = [(name, scalars.variable_type(context, name)) for name in node.clauses["INTO"]]
    fixed = t.Literal(-1 if direction in ("PRIOR", "LAST") else 1, types.INT)
    read_count = scalars.value(context, node.clauses.get("count", fixed), types.INT).run

    def run(frame: Frame) -> None:
        session = frame.session
        session.fetch_status = -1
        cursor = _need(frame, node.name.name, is_open=True)
        rows, columns, count = cursor.rows or (), cursor.plan.columns, read_count(frame) or 0
        if into and len(into) != len(columns):
            raise SqlError(
                16924,
                "Cursorfetch: The number of variables declared in the INTO list must match that of selected columns.",
            )
        if direction in ("NEXT", "PRIOR", "RELATIVE"):
            position = cursor.position + count
        else:
            position = count - 1 if count >= 0 else len(rows) + count
        cursor.position = min(max(position, -1), len(rows))
        found = [rows[position]] if 0 <= position < len(rows) else []
        session.fetch_status, session.rowcount = len(found) - 1, len(found)
        if not into:
            session.show(columns, found)
            session.done("SELECT", len(found))
        for (name, type), column, value in zip(into, columns, found[0] if found else (), strict=False):
            frame[name] = convert(value, column.type, type)

    return run
