"""From the text of CREATE TABLE to a table's definition."""

from collections.abc import Callable
from itertools import count

from msgspec.structs import replace

from duologue.tsql import names
from duologue.tsql.errors import SqlError, Unsupported
from duologue.tsql.frame import Bound
from duologue.tsql.functions import registry as functions
from duologue.tsql.query import scalars
from duologue.tsql.query.scope import Context, Scope, columns_of
from duologue.tsql.storage.objects import Column, Rule, Table
from duologue.tsql.syntax import tree as t
from duologue.tsql.syntax.parser import Parser
from duologue.tsql.values import types
from duologue.tsql.values.collation import fold

MAX_COLUMNS = 1024


def row_scope(context: Context, table: Table) -> Scope:
    """The scope of a default, a check or a computed column."""
    scope = Scope(context)
    scope.bind(table.name, columns_of(table))
    return scope


def compiled(scope: Scope, text: str, *, is_condition: bool = False) -> Bound:
    return scalars.expression(scope, Parser(text).whole(Parser.condition if is_condition else Parser.expression))


def column(context: Context, table: Table, node: t.ColumnDefinition, *, is_key: bool = False) -> Column:
    if node.type is None:
        text = node.computed or ""
        for call in t.walk(Parser(text).whole(Parser.expression)):
            if isinstance(call, t.Call) and call.name in functions.VOLATILE:
                raise Unsupported(f"A computed column that calls {call.name}")
        return Column(
            node.name, compiled(row_scope(context, table), text).type, node.nullable is not False, computed=text
        )
    type = names.scalar_type(context, node.type)
    if node.identity and (type.family not in ("integer", "exact") or type.scale or not node.identity[1]):
        raise SqlError(
            2749, f"Identity column '{node.name}' must be of an integer type, with an increment other than 0."
        )
    if node.identity and max(map(abs, node.identity)) >= 2**63:
        raise SqlError(2752, f"Identity column '{node.name}' contains an invalid seed or increment.")
    is_required = is_key or bool(node.identity) or type is types.SYSNAME or type.name == "timestamp"
    return Column(node.name, type, not is_required if node.nullable is None else node.nullable, node.identity)


def _reference(context: Context, table: Table, node: t.Constraint, rule: Rule) -> Rule:
    assert node.references is not None
    parent = table
    if fold(node.references.name) != fold(table.name) or fold(node.references.schema or table.schema) != fold(
        table.schema
    ):
        found = names.find(context, node.references)
        if found is None or not isinstance(found.entry, Table) or found.entry.is_foreign or node.references.database:
            raise SqlError(1767, f"Foreign key '{rule.name}' references invalid table '{node.references}'.")
        parent = found.entry
    keys = [key.columns for key in parent.rules if key.kind == "PK" or (node.referenced and key.is_unique)]
    wanted = tuple(node.referenced) or next(iter(keys), ())
    if set(map(fold, wanted)) not in [set(map(fold, key)) for key in keys] or len(wanted) != len(rule.columns):
        raise SqlError(
            1776,
            f"There are no primary or candidate keys in the referenced table '{parent.name}' that match '{rule.name}'.",
        )
    for own, other in zip(table.positions(rule.columns), parent.positions(wanted), strict=True):
        if table.columns[own].type.name != parent.columns[other].type.name:
            raise SqlError(
                1778, f"Column '{table.columns[own].name}' is not the same data type as the column it references."
            )
    return replace(rule, references=parent.id, referenced=wanted, on_delete=node.on_delete, follows=node.follows)


def _rule(context: Context, table: Table, node: t.Constraint, id: int) -> Rule:
    columns = tuple(table.columns[n].name for n in table.positions(node.columns))
    prefix = {"F": "FK", "C": "CK", "D": "DF"}.get(node.kind, node.kind)
    rule = Rule(
        node.kind,
        node.name or f"{prefix}__{table.name[:8]}__{id:08X}",
        id,
        columns,
        tuple(node.descending) or (False,) * len(columns),
        node.text,
        clustered=node.kind == "PK" and not table.clustering if node.clustered is None else node.clustered,
        ignore_duplicates=node.ignore_duplicates,
    )
    for other in table.rules:
        if fold(other.name) == fold(rule.name):
            raise SqlError(
                1913, f"An index or constraint with name '{rule.name}' already exists on table '{table.name}'."
            )
        if other.kind == rule.kind == "PK":
            raise SqlError(1779, f"Table '{table.name}' already has a primary key defined on it.")
        if other.kind == rule.kind == "D" and other.columns == columns:
            raise SqlError(1781, "Column already has a DEFAULT bound to it.")
    for n in table.positions(columns) if rule.is_index else ():
        if table.columns[n].type.length == types.MAX or table.columns[n].type.family == "xml":
            raise SqlError(
                1919, f"Column '{table.columns[n].name}' is of a type that is invalid for use as a key column."
            )
        if rule.kind == "PK" and table.columns[n].nullable:
            raise SqlError(8111, f"Cannot define PRIMARY KEY constraint on nullable column in table '{table.name}'.")
    if node.text is not None:
        scope = Scope(context) if node.kind == "D" else row_scope(context, table)
        compiled(scope, node.text, is_condition=node.kind != "D")
    return _reference(context, table, node, rule) if node.kind == "F" else rule


def extended(context: Context, table: Table, node: t.TableDefinition, new_id: Callable[[], int]) -> Table:
    keys = {fold(name) for constraint in node.constraints if constraint.kind == "PK" for name in constraint.columns}
    # A computed column may name one that comes after it.
    plain = [column(context, table, each, is_key=fold(each.name) in keys) for each in node.columns if each.type]
    known = replace(table, columns=(*table.columns, *plain))
    added = [plain.pop(0) if each.type else column(context, known, each) for each in node.columns]
    table = replace(table, columns=(*table.columns, *added))
    if len(table.columns) > MAX_COLUMNS or not table.columns:
        raise SqlError(1702, f"Table '{table.name}' must have from 1 to {MAX_COLUMNS} columns.")
    if len({fold(each.name) for each in table.columns}) < len(table.columns):
        raise SqlError(2705, f"Column names in each table must be unique. Table '{table.name}' repeats one.")
    if sum(bool(each.identity) for each in table.columns) > 1:
        raise SqlError(2744, f"Multiple identity columns specified for table '{table.name}'.")
    for constraint in sorted(node.constraints, key=lambda each: (each.kind == "F", not each.clustered)):
        # SQL Server ignores the foreign keys of a temporary table.
        if constraint.kind != "F" or table.id > 0:
            table = replace(table, rules=(*table.rules, _rule(context, table, constraint, new_id())))
    return table


def in_memory(context: Context, name: str, node: t.TableDefinition) -> Table:
    return extended(context, Table(name=name, schema="dbo", id=-1, columns=()), node, count(1).__next__)
