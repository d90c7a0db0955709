"""CREATE, ALTER, TRUNCATE and DROP TABLE, indexes, and SELECT INTO."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from msgspec.structs import replace

from duologue.tsql import names
from duologue.tsql.errors import SqlError, Unsupported, invalid, taken
from duologue.tsql.frame import Frame, Row, Run
from duologue.tsql.query import changes, definitions, relations, scalars, select
from duologue.tsql.query.scope import Context, renamed
from duologue.tsql.query.writer import Writer
from duologue.tsql.statements.editing import Editor, creating, existing, not_dropped
from duologue.tsql.statements.registry import WATCHERS, definition
from duologue.tsql.storage import schema
from duologue.tsql.storage.host import HostRows
from duologue.tsql.storage.objects import Module, Rule, Table
from duologue.tsql.storage.rows import MemoryRows, Rows, Scan, following
from duologue.tsql.syntax import tree as t
from duologue.tsql.values.collation import fold
from duologue.tsql.values.convert import convert
from duologue.tsql.values.types import BIGINT


def _temporaries(context: Context, name: str, *, is_new: bool) -> dict[str, MemoryRows]:
    session = context.session
    if name.startswith("##"):
        return session.server.temporaries
    return next((each for each in reversed(session.temporaries) if is_new or fold(name) in each), {})


def _check_rule_names(editor: Editor, table: Table, rules: Sequence[Rule]) -> None:
    for rule in rules:
        if rule.kind not in ("IX", "UX"):
            editor.check_free(table.schema, rule.name)


def create(context: Context, name: t.Name, node: t.TableDefinition) -> None:
    if name.name.startswith("#"):
        home, key = _temporaries(context, name.name, is_new=True), fold(name.name)
        if key in home:
            raise taken(name.name)
        home[key] = MemoryRows(definitions.in_memory(context, name.name, node), is_temporary=True)
        home[key].creator = context.session
        context.session.work.undo.append(lambda: home.pop(key, None))
        return
    editor, schema_name = creating(context, name)
    table = Table(name=name.name, schema=schema_name, id=editor.new_id(), columns=())
    table = editor.host(
        schema.placed(definitions.extended(context, table, node, editor.new_id), editor.database.is_postgres)
    )
    _check_rule_names(editor, table, table.rules)
    editor.host(schema.create(table, editor.database.is_postgres))
    editor.save([table])


@definition("CREATE TABLE")
def _create(context: Context, frame: Frame, node: t.Command) -> None:
    create(context, node.name, node.clauses["definition"])


def select_into(context: Context, name: t.Name, items: Sequence[t.Item], plan: select.Plan, text: str) -> Run:
    columns = renamed(plan.columns, (), name.name)
    node = t.TableDefinition([t.ColumnDefinition(column.name, column.type, True) for column in columns], [])
    for column, origin in zip(node.columns, plan.origins, strict=False):
        if origin is not None:
            column.nullable, column.identity = origin.nullable, origin.identity
    if sum(bool(column.identity) for column in node.columns) > 1:
        node.columns = [replace(column, identity=None) for column in node.columns]
    numbered = {item.alias: (item.value.seed, item.value.step) for item in items if isinstance(item.value, t.Identity)}
    for column in node.columns:
        if column.name in numbered:
            column.nullable, column.identity = False, numbered[column.name]
    given = [n for n, column in enumerate(columns) if column.name not in numbered]
    context.checks.append(lambda frame: False)
    if not name.name.startswith("#"):
        context.need("CREATE TABLE", names.database_of(context, name) or context.database, name)

    def run(frame: Frame) -> None:
        rows = plan.rows(frame)
        with frame.session.work.atomic(needs_savepoint=not name.name.startswith("#")):
            create(context, name, node)
            writer = changes.Inserter(context, t.Table(name), []).writer
            writer.begin(frame)
            added = writer.insert(frame, list(map(list, rows)), given)
            for watcher in () if name.name.startswith("#") else WATCHERS:
                watcher(context, frame, t.Command(0, "CREATE TABLE", name, text=text))
            frame.session.done("SELECT", len(added))

    return run


def _referrers(editor: Editor, table: Table) -> list[Rule]:
    others = [other for other in editor.catalog.all(Table) if other.id != table.id]
    return [rule for other in others for rule in other.rules if rule.references == table.id]


@definition("DROP TABLE")
def _drop(context: Context, frame: Frame, node: t.Command) -> None:
    if node.name.name.startswith("#"):
        home, key = _temporaries(context, node.name.name, is_new=False), fold(node.name.name)
        if (rows := home.pop(key, None)) is None:
            return not_dropped(node)
        return context.session.work.undo.append(lambda: home.setdefault(key, rows))
    editor, table = existing(context, node.name, Table)
    if table is None:
        return not_dropped(node)
    if _referrers(editor, table):
        raise SqlError(
            3726, f"Could not drop object '{node.name}' because it is referenced by a FOREIGN KEY constraint."
        )
    editor.host(schema.drop(table, editor.database.is_postgres))
    return editor.drop("OBJECT", table.qualified, [table, *editor.catalog.triggers(table.id)])


def _missing_table(name: t.Name, number: int) -> SqlError:
    return SqlError(
        number, f'Cannot find the object "{name}" because it does not exist or you do not have permissions.'
    )


@definition("TRUNCATE TABLE")
def _truncate(context: Context, frame: Frame, node: t.Command) -> None:
    work = context.session.work
    if stored := relations.in_memory(context, node.name):
        rows = stored.open(frame)
        rows.delete(work, rows.scan(work, Scan()))
    else:
        editor, table = existing(context, node.name, Table, follow=True)
        if table is None:
            raise _missing_table(node.name, 4701)
        if _referrers(editor, table):
            raise SqlError(
                4712, f"Cannot truncate table '{node.name}' because it is being referenced by a FOREIGN KEY constraint."
            )
        rows = HostRows(editor.database, table, is_guarded=True)
        rows.clear(work)
    if rows.table.identity is not None:
        rows.set_identity(work, None)


def _without(table: Table, kind: str, name: str, is_optional: bool) -> Table:
    if kind == "COLUMN":
        columns = tuple(column for column in table.columns if fold(column.name) != fold(name))
        for rule in table.rules:
            if fold(name) in map(fold, rule.columns):
                raise SqlError(5074, f"The object '{rule.name}' is dependent on column '{name}'.")
        changed = replace(table, columns=columns)
    else:
        is_index = kind == "INDEX"
        kept = [r for r in table.rules if fold(r.name) != fold(name) or (r.kind in ("IX", "UX")) != is_index]
        changed = replace(table, rules=tuple(kept))
    if (changed == table and not is_optional) or not changed.columns:
        number = {"COLUMN": 4924, "INDEX": 3701}.get(kind, 3728)
        raise SqlError(number, f"Cannot drop the {kind.lower()} '{name}' of table '{table.name}'.")
    return changed


def _altered(context: Context, table: Table, clauses: dict[str, Any], editor: Editor | None) -> Table:
    if "add" in clauses:
        ids = count(max((rule.id for rule in table.rules), default=0) + 1)
        for index in clauses["add"].constraints:
            table = _without(table, "INDEX", index.name or "", False) if index.replaces else table
        changed = definitions.extended(context, table, clauses["add"], editor.new_id if editor else ids.__next__)
        if editor:
            _check_rule_names(editor, table, changed.rules[len(table.rules) :])
        return changed
    if "alter" in clauses:
        [node] = clauses["alter"].columns
        old = table.columns[table.position(node.name)]
        new = replace(definitions.column(context, table, node), name=old.name, identity=old.identity, host=old.host)
        return replace(table, columns=tuple(new if column is old else column for column in table.columns))
    if "enforce" in clauses:
        enabled, chosen = clauses["enforce"]
        known = {fold(rule.name) for rule in table.rules if rule.kind in ("C", "F")}
        wanted = known if chosen is None else set(map(fold, chosen))
        if wanted - known:
            raise SqlError(4917, f"Constraint '{min(wanted - known)}' does not exist.")
        return replace(
            table, rules=tuple(replace(r, enabled=enabled) if fold(r.name) in wanted else r for r in table.rules)
        )
    for dropped in clauses["drop"]:
        table = _without(table, *dropped)
    return table


def _carried(frame: Frame, old: Table, writer: Writer, rows: Sequence[Row], filled: Sequence[int]) -> list[Row]:
    """The table's rows under its new definition. New columns get their defaults if they are NOT NULL or `filled`."""
    new = writer.table
    carried: list[Row] = []
    sources = {column.name: (n, column.type) for n, column in enumerate(old.columns)}
    numbers = iter(following(new, None, len(rows)) if new.identity is not None else ())
    for row in rows:
        values = []
        for n, column in enumerate(new.columns):
            if source := sources.get(column.name):
                values.append(convert(row[source[0]], source[1], column.type, "store"))
            elif column.identity:
                values.append(convert(next(numbers), BIGINT, column.type))
            else:
                has_value = n in writer.defaults and (n in filled or not column.nullable)
                values.append(writer.defaults[n](frame) if has_value else None)
        writer.compute(frame, values)
        carried.append((*values, row[-1]))
    return carried


def refresh_guard(editor: Editor, table: Table) -> None:
    events = {event for trigger in editor.catalog.triggers(table.id) if trigger.enabled for event in trigger.events}
    editor.host(schema.guard(table, events, editor.database.is_postgres))


def switch_triggers(editor: Editor, known: Sequence[Module], enabled: bool, chosen: list[str] | None) -> None:
    triggers = [each for each in known if chosen is None or fold(each.name) in map(fold, chosen)]
    if chosen is not None and len(triggers) < len(chosen):
        raise SqlError(4920, f"A trigger among {', '.join(chosen)} does not exist there.")
    editor.save([replace(trigger, enabled=enabled) for trigger in triggers])


def restructure(editor: Editor, old: Table, new: Table, rows: Sequence[Row]) -> None:
    is_postgres = editor.database.is_postgres
    if (old.columns, old.host) == (new.columns, new.host):
        for rule in set(old.rules) - set(new.rules):
            editor.host(schema.drop_index(old, rule, is_postgres))
        for rule in set(new.rules) - set(old.rules):
            editor.host(schema.create_index(new, rule, is_postgres))
        return
    editor.host(schema.drop(old, is_postgres, keep_identity=new.identity is not None))
    editor.host(schema.create(new, is_postgres))
    target = HostRows(editor.database, new)
    for row in rows:
        target.insert(editor.work, row[:-1], ())
    refresh_guard(editor, new)


def _reseed(context: Context, frame: Frame, rows: Rows, node: t.Expr) -> None:
    work, value = context.session.work, scalars.value(context, node, BIGINT).run(frame)
    step = next((column.identity[1] for column in rows.table.columns if column.identity), None)
    if step is None or value is None:
        raise SqlError(7997, f"'{rows.table.name}' does not contain an identity column, or the value is NULL.")
    # A table that has never had a row starts at the value itself.
    rows.set_identity(work, value - step * (rows.last_identity(work) is None))


@definition("ALTER TABLE")
def _alter(context: Context, frame: Frame, node: t.Command) -> None:
    work, clauses = context.session.work, node.clauses
    editor, stored = None, relations.in_memory(context, node.name)
    if stored is None:
        editor, found = existing(context, node.name, Table)
        if found is None:
            raise _missing_table(node.name, 4902)
        if found.is_foreign:
            raise Unsupported(f"Altering the table {node.name}, which T-SQL did not create,")
        if "triggers" in clauses:
            switch_triggers(editor, editor.catalog.triggers(found.id), *clauses["triggers"])
            return refresh_guard(editor, found)
        stored = relations.host_table(context, editor.database, found)
    elif "triggers" in clauses:
        raise invalid(167, "A temporary table has no triggers.")
    old, source = stored.table, stored.open(frame)
    if "reseed" in clauses:
        return _reseed(context, frame, source, clauses["reseed"])
    new = _altered(context, old, clauses, editor)
    if editor:
        new = editor.host(schema.placed(new, editor.database.is_postgres))
        editor.save([new])
        new = editor.catalog.by_id(Table, new.id) or new
    writer = Writer(context, stored._replace(table=new))
    before = source.scan(work, Scan(lock="table"))
    added = clauses["add"].constraints if "add" in clauses else ()
    rows = _carried(frame, old, writer, before, new.positions([each.columns[0] for each in added if each.fills]))
    writer.check_unique(frame, rows)
    is_checked = clauses.get("check", True) and "enforce" not in clauses
    for row in rows:
        writer.check(frame, row, "ALTER TABLE", only_nulls=not is_checked)
    if editor:
        restructure(editor, old, new, rows)
        source = HostRows(editor.database, new)
        Writer(context, relations.host_table(context, editor.database, new)).check_parents(
            frame, rows * is_checked, "ALTER TABLE"
        )
    else:
        memory = source
        assert isinstance(memory, MemoryRows)
        memory.redefine(new, rows)
        work.undo.append(lambda: memory.redefine(old, before))
    if rows and old.identity is None and new.identity is not None:
        source.set_identity(work, int(rows[-1][new.identity]))
    return None
