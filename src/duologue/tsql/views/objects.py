"""The views of tables, modules, columns and types."""

from collections.abc import Iterator
from typing import Any

from duologue.tsql import names, principals, routines
from duologue.tsql.storage.catalog import Catalog
from duologue.tsql.storage.objects import (
    Column,
    DdlTrigger,
    Entry,
    Module,
    Rule,
    Schema,
    Sequence,
    Synonym,
    Table,
    UserType,
)
from duologue.tsql.values import collation, types
from duologue.tsql.values.types import MAX, SqlType
from duologue.tsql.views.registry import VIEWS, Look, Record, view

OBJECT_COLUMNS = """name object_id principal_id schema_id parent_object_id type:char(2) type_desc create_date
    modify_date is_ms_shipped is_published is_schema_published"""
_KINDS = {
    "U": "USER_TABLE",
    "S": "SYSTEM_TABLE",
    "V": "VIEW",
    "P": "SQL_STORED_PROCEDURE",
    "FN": "SQL_SCALAR_FUNCTION",
    "IF": "SQL_INLINE_TABLE_VALUED_FUNCTION",
    "TF": "SQL_TABLE_VALUED_FUNCTION",
    "TR": "SQL_TRIGGER",
    "SQ": "SERVICE_QUEUE",
    "SN": "SYNONYM",
    "SO": "SEQUENCE_OBJECT",
    "IT": "INTERNAL_TABLE",
    "PK": "PRIMARY_KEY_CONSTRAINT",
    "UQ": "UNIQUE_CONSTRAINT",
    "F": "FOREIGN_KEY_CONSTRAINT",
    "C": "CHECK_CONSTRAINT",
    "D": "DEFAULT_CONSTRAINT",
}
BASE_TABLES = {
    "sysxmitqueue": "transmission_queue",
    "sysdesend": "conversation_endpoints",
    "sysdercv": "conversation_endpoints",
    "sysconvgroup": "conversation_groups",
}
"""Scripts count the rows of these views through the tables that are said to hold them."""
_BASE_IDS = 68
_INTERNAL_IDS = 1_500_000_000
TYPE_IDS = {"uniqueidentifier": 36, "date": 40, "time": 41, "datetime2": 42, "datetimeoffset": 43, "tinyint": 48}
TYPE_IDS |= {"smallint": 52, "int": 56, "smalldatetime": 58, "real": 59, "money": 60, "datetime": 61, "float": 62}
TYPE_IDS |= {"bit": 104, "decimal": 106, "numeric": 108, "smallmoney": 122, "bigint": 127, "varbinary": 165}
TYPE_IDS |= {"varchar": 167, "binary": 173, "char": 175, "timestamp": 189, "nvarchar": 231, "nchar": 239, "xml": 241}
TYPE_IDS |= {"sysname": 256, "sql_variant": 98}


def schema_ids(catalog: Catalog) -> dict[str, int]:
    return names.BUILT_IN_SCHEMAS | {schema.name: schema.id for schema in catalog.all(Schema)}


def kind_of(entry: Entry) -> str:
    return (
        entry.kind if isinstance(entry, Module) else {Table: "U", Synonym: "SN", Sequence: "SO"}.get(type(entry), "SQ")
    )


def described(catalog: Catalog, entry: Entry, kind: str) -> dict[str, Any]:
    owner = principals.find_user(catalog, entry.owner) if entry.owner else None
    return {
        "name": entry.name,
        "schema": entry.schema,
        "object_id": entry.id,
        "principal_id": owner and owner.id,
        "schema_id": schema_ids(catalog).get(entry.schema),
        "parent_object_id": getattr(entry, "parent", 0),
        "type": kind,
        "type_desc": _KINDS.get(kind),
        "create_date": entry.created or None,
        "modify_date": entry.modified or None,
        "entry": entry,
    }


@view("objects", OBJECT_COLUMNS)
def everything(look: Look) -> Iterator[Record]:
    catalog = look.catalog
    for id, name in enumerate(BASE_TABLES, _BASE_IDS):
        yield described(catalog, Entry(name=name, schema="sys", id=id), "S") | {"is_ms_shipped": True}
    queues = [settings for _, settings in look.queues]
    for entry in [*queues, *catalog.all(Table), *catalog.all(Module), *catalog.all(Synonym), *catalog.all(Sequence)]:
        record = described(catalog, entry, kind_of(entry))
        yield record
        if record["type"] == "SQ":  # scripts count a queue's messages through the table that is said to hold them
            inner = Entry(name=f"queue_messages_{entry.id}", schema="sys", id=_INTERNAL_IDS + entry.id)
            yield described(catalog, inner, "IT") | {"parent_object_id": entry.id, "is_ms_shipped": True}
        for rule in entry.rules if isinstance(entry, Table) else ():
            if rule.kind in _KINDS:
                own = {"name": rule.name, "object_id": rule.id, "type": rule.kind, "type_desc": _KINDS[rule.kind]}
                more = {
                    "definition": rule.text,
                    "referenced_object_id": rule.references,
                    "is_disabled": not rule.enabled,
                }
                column = record["entry"].position(rule.columns[0]) + 1 if rule.columns else 0
                yield record | own | more | {"parent_object_id": entry.id, "parent_column_id": column}


def view_id(key: tuple[str, str]) -> int:
    return -1 - list(VIEWS).index(key)


@view("system_objects", OBJECT_COLUMNS)
def _system_objects(look: Look) -> Iterator[Record]:
    catalog = look.catalog
    for key, each in VIEWS.items():
        yield described(catalog, Entry(name=each.name, schema=each.schema, id=view_id(key)), "V") | {
            "is_ms_shipped": True
        }


view("all_objects", OBJECT_COLUMNS)(lambda look: [*everything(look), *_system_objects(look)])


def _of_kinds(name: str, kinds: str, more: str = "") -> None:
    view(name, f"{OBJECT_COLUMNS} {more}")(
        lambda look: [each for each in everything(look) if each["type"] in kinds.split()]
    )


_of_kinds("tables", "U", "is_memory_optimized is_replicated is_tracked_by_cdc")
_of_kinds("views", "V")
_of_kinds("procedures", "P", "is_auto_executed")
_of_kinds("synonyms", "SN")
_of_kinds("sequences", "SO")
_of_kinds("key_constraints", "PK UQ")
_of_kinds("foreign_keys", "F", "referenced_object_id is_disabled")
_of_kinds("check_constraints", "C", "parent_column_id definition:nvarchar(max) is_disabled")
_of_kinds("default_constraints", "D", "parent_column_id definition:nvarchar(max)")


@view("sysobjects", "name id:int xtype:char(2) uid:int parent_obj:int crdate:datetime type:char(2) category:int")
def _old_objects(look: Look) -> Iterator[Record]:
    for each in everything(look):
        old = {"id": each["object_id"], "xtype": each["type"], "uid": each["schema_id"], "crdate": each["create_date"]}
        kind = "K" if each["type"] in ("PK", "UQ") else each["type"]
        yield {**each, **old, "parent_obj": each["parent_object_id"], "type": kind, "category": 0}


@view(
    "sql_modules all_sql_modules", "object_id definition:nvarchar(max) uses_ansi_nulls:bit uses_quoted_identifier:bit"
)
def _modules(look: Look) -> Iterator[Record]:
    for module in (*look.catalog.all(Module), *look.catalog.all(DdlTrigger)):
        options = {"uses_ansi_nulls": module.ansi_nulls, "uses_quoted_identifier": module.quoted_identifier}
        yield {"object_id": module.id, "definition": look.text(module), **options}


view("syscomments", "id:int text:nvarchar(max)")(
    lambda look: [{"id": each["object_id"], "text": each["definition"]} for each in _modules(look)]
)


@view("schemas", "name schema_id principal_id")
def _schemas(look: Look) -> Iterator[Record]:
    catalog = look.catalog
    for name, id in schema_ids(catalog).items():
        schema = catalog.find(Schema, name)
        owner = principals.find_user(catalog, (schema.owner or "dbo") if schema else name)
        yield {"name": name, "schema_id": id, "principal_id": owner and owner.id}


def size(type: SqlType) -> int:
    if type.length == MAX or type.family == "xml":
        return MAX
    if type.family == "variant":
        return 8016
    return (
        types.SIZES.get(type.name)
        or type.length * (1 + type.is_unicode)
        or 5 + 4 * sum(type.precision > n for n in (9, 19, 28))
    )


def _typed(type: SqlType) -> Record:
    ids = dict.fromkeys(("system_type_id", "user_type_id"), TYPE_IDS.get(type.name))
    precision = types.digits(type)[0] if type.family in ("integer", "exact") else 0
    sizes = {"max_length": size(type), "precision": precision, "scale": type.scale}
    return {**ids, **sizes, "collation_name": collation.DEFAULT if type.family == "text" else None}


_TYPE_COLUMNS = "system_type_id:tinyint user_type_id max_length:smallint precision:tinyint scale:tinyint"


@view("types", f"name {_TYPE_COLUMNS} schema_id is_user_defined is_table_type")
def _types(look: Look) -> Iterator[Record]:
    for name, id in TYPE_IDS.items():
        yield {**_typed(types.builtin(name, (), 4000) or types.INT), "name": name, "user_type_id": id, "schema_id": 4}
    catalog = look.catalog
    for each in catalog.all(UserType):
        own = {"user_type_id": each.id, "is_user_defined": True, "is_table_type": each.table is not None}
        yield {**(_typed(each.base) if each.base else {"system_type_id": 243}), **described(catalog, each, ""), **own}


view("table_types", f"name {_TYPE_COLUMNS} schema_id is_user_defined is_table_type")(
    lambda look: [each for each in _types(look) if each.get("is_table_type")]
)


def table_columns(look: Look) -> Iterator[tuple[Table, int, Column]]:
    return ((table, n, column) for table in look.catalog.all(Table) for n, column in enumerate(table.columns, 1))


_COLUMNS = (
    f"object_id name column_id {_TYPE_COLUMNS} collation_name is_nullable is_identity is_computed default_object_id"
)


@view("all_columns", _COLUMNS)
def _all_columns(look: Look) -> Iterator[Record]:
    yield from _columns(look)
    for key, each in VIEWS.items():
        for n, (name, type) in enumerate(each.columns, 1):
            yield {"object_id": view_id(key), "name": name, "column_id": n, **_typed(type), "is_nullable": True}


@view("columns", _COLUMNS)
def _columns(look: Look) -> Iterator[Record]:
    for table, n, column in table_columns(look):
        flags = {
            "is_nullable": column.nullable,
            "is_identity": bool(column.identity),
            "is_computed": bool(column.computed),
        }
        default = next((rule.id for rule in table.rules if rule.kind == "D" and rule.columns == (column.name,)), 0)
        place = {"object_id": table.id, "name": column.name, "column_id": n, "default_object_id": default}
        yield {**place, **_typed(column.type), **flags}


view("identity_columns", f"object_id name column_id {_TYPE_COLUMNS} is_identity")(
    lambda look: [each for each in _columns(look) if each["is_identity"]]
)


@view("syscolumns", "name id:int colid:smallint xtype:tinyint length:smallint isnullable:int")
def _old_columns(look: Look) -> Iterator[Record]:
    for each in _all_columns(look):
        old = {"id": each["object_id"], "colid": each["column_id"], "xtype": each["system_type_id"]}
        yield {"name": each["name"], **old, "length": each["max_length"], "isnullable": each["is_nullable"]}


@view("parameters", f"object_id name parameter_id {_TYPE_COLUMNS} is_output")
def _parameters(look: Look) -> Iterator[Record]:
    for module in look.catalog.all(Module):
        for n, each in enumerate(routines.routine(look.session, look.database, module).node.parameters, 1):
            type = _typed(each.type) if isinstance(each.type, SqlType) else {}
            yield {"object_id": module.id, "name": each.name, "parameter_id": n, "is_output": each.is_output, **type}


def numbered_indexes(table: Table) -> list[tuple[int, Rule]]:
    rules = sorted((rule for rule in table.rules if rule.is_index), key=lambda rule: not rule.clustered)
    return list(enumerate(rules, 1 if table.clustering else 2))


@view(
    "index_columns",
    "object_id index_id index_column_id column_id key_ordinal:tinyint is_descending_key is_included_column",
)
def _index_columns(look: Look) -> Iterator[Record]:
    for table in look.catalog.all(Table):
        for id, rule in numbered_indexes(table):
            for n, (position, down) in enumerate(zip(table.positions(rule.columns), rule.descending, strict=True), 1):
                place = {"index_column_id": n, "key_ordinal": n, "is_descending_key": down}
                yield {"object_id": table.id, "index_id": id, "column_id": position + 1, **place}


@view(
    "indexes",
    "object_id name index_id type:tinyint type_desc is_unique is_primary_key is_unique_constraint is_disabled",
)
def _indexes(look: Look) -> Iterator[Record]:
    for table in look.catalog.all(Table):
        if not table.clustering:
            yield {"object_id": table.id, "index_id": 0, "type": 0, "type_desc": "HEAP"}
        for n, rule in numbered_indexes(table):
            kind = {"type": 2 - rule.clustered, "type_desc": "NON" * (not rule.clustered) + "CLUSTERED"}
            flags = {
                "is_unique": rule.is_unique,
                "is_primary_key": rule.kind == "PK",
                "is_unique_constraint": rule.kind == "UQ",
            }
            yield {"object_id": table.id, "name": rule.name, "index_id": n, **kind, **flags}


# These cannot be created, so there are none.
view("assemblies", "name principal_id assembly_id is_user_defined")(lambda look: [])
view("server_triggers", "name object_id is_disabled")(lambda look: [])
view("asymmetric_keys", "name principal_id asymmetric_key_id")(lambda look: [])
view("database_mirroring_endpoints", "name endpoint_id state_desc role_desc")(lambda look: [])
view("dm_qn_subscriptions", "id:int database_id sid:varbinary(85) object_id created:datetime timeout:int status:int")(
    lambda look: []
)
