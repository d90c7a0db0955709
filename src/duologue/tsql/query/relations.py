"""What a name in FROM stands for: a table, a view, a queue, a function or a common table expression."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from duologue.tsql import names, routines
from duologue.tsql.databases import Database
from duologue.tsql.errors import invalid
from duologue.tsql.events import Column
from duologue.tsql.frame import Frame, Row
from duologue.tsql.functions import registry as functions
from duologue.tsql.query import definitions, scalars, select
from duologue.tsql.query.scope import Context, Scope, columns_of
from duologue.tsql.storage.host import HostRows
from duologue.tsql.storage.objects import Module, QueueSettings, Table
from duologue.tsql.storage.rows import MemoryRows, Rows, Scan
from duologue.tsql.syntax import tree as t
from duologue.tsql.values.collation import fold
from duologue.tsql.views import queues
from duologue.tsql.views import registry as views


class Stored(NamedTuple):
    """A table that can be written."""

    table: Table
    open: Callable[[Frame], Rows]
    database: Database | None = None  # None for one in memory


class Through(NamedTuple):
    """The table behind a view, derived table or common table expression that is written to."""

    context: Context
    stored: Stored
    positions: Sequence[int | None]  # in the table, of each column that is not computed


class Relation(NamedTuple):
    columns: Sequence[Column]
    rows: Callable[[Frame, Scan], Sequence[Row]]
    stored: Stored | None = None
    through: Through | None = None


def host_table(context: Context, database: Database, table: Table) -> Stored:
    rows = HostRows(database, table, is_guarded=bool(names.catalog(context, database).triggers(table.id)))
    return Stored(table, lambda frame: rows, database)


def table_variable(context: Context, name: str) -> Stored:
    declared = context.variables[name]
    table = names.user_type(context, declared).table if isinstance(declared, t.Name) else None
    if isinstance(declared, t.TableDefinition):
        table = definitions.in_memory(context, name, declared)
    if table is None:
        raise invalid(1087, f'Must declare the table variable "{name}".')

    def open(frame: Frame) -> Rows:
        rows: Rows = frame[name] or frame.setdefault(name, MemoryRows(table))
        return rows

    return Stored(table, open)


def temporary_table(context: Context, name: str) -> Stored | None:
    found = context.session.temporary(name)
    if found is None:
        return None
    table = found.table

    def open(frame: Frame) -> Rows:
        rows = frame.session.temporary(name)
        if rows is None:
            raise invalid(208, f"Invalid object name '{name}'.")
        return rows

    context.checks.append(lambda frame: (rows := frame.session.temporary(name)) is not None and rows.table == table)
    return Stored(table, open)


def in_memory(context: Context, name: t.Name) -> Stored | None:
    if name.name in context.variables and name.schema is None:
        return table_variable(context, name.name)
    return temporary_table(context, name.name) if name.name.startswith("#") else None


def _of(stored: Stored) -> Relation:
    return Relation(
        columns_of(stored.table), lambda frame, scan: stored.open(frame).scan(frame.session.work, scan), stored
    )


def relation(scope: Scope, node: t.Table, action: str | None = "SELECT") -> Relation:
    """Without an action it is to be written, and the caller asks for that permission."""
    context, name = scope.context, node.name
    word = fold(name.name) if name.schema is None and name.database is None else None
    if word in context.common:
        found: Relation = context.common[word](scope, action is None)
        return found
    if context.fired is not None and word in ("inserted", "deleted"):
        return Relation(columns_of(context.fired), lambda frame, scan: getattr(frame.firing, word))
    if node.args is not None and (function := functions.table_function(name)):
        columns, run = function([scalars.expression(scope, arg) for arg in node.args])
        return Relation(columns, lambda frame, scan: run(frame))
    if stored := in_memory(context, name):
        return _of(stored)
    if (view := views.find(name)) and (viewed := names.database_of(context, name)):
        context.need("SELECT", viewed, t.Name(view.name, view.schema))
        is_tempdb = fold(name.database or viewed.name) == "tempdb"
        return Relation(view.columns, lambda frame, scan: view.rows(views.Look(frame.session, viewed, scan, is_tempdb)))
    database, entry = names.need(context, name)
    if action is not None:
        context.need(action, database, entry.qualified)
    if isinstance(entry, Table):
        return _of(host_table(context, database, entry))
    if isinstance(entry, QueueSettings):
        if action != "SELECT":
            raise invalid(416, f'The service queue "{entry.name}" cannot be directly modified.')
        return Relation(
            queues.QUEUE_COLUMNS,
            lambda frame, scan: queues.queue_rows(views.Look(frame.session, database, scan), entry),
        )
    if isinstance(entry, Module) and entry.kind == "V" and action is None:
        definition = routines.routine(context.session, database, entry).node
        assert definition.query is not None
        plan = select.changeable(Scope(context.inside(database, entry, {})), definition.query)
        return select.relation_of(plan, definition.columns, entry.name)
    if isinstance(entry, Module) and entry.kind in ("V", "IF", "TF"):
        columns, rows = routines.table_function(scope, database, entry, node.args or [])
        return Relation(columns, lambda frame, scan: rows(frame))
    raise invalid(208, f"Invalid object name '{name}'.")
