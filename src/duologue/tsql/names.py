"""Finding the object that a name means."""

import time
from typing import TYPE_CHECKING, NamedTuple

from duologue.store.fixed import FIRST_USER_ID
from duologue.store.objects import Queue
from duologue.tsql.errors import SqlError, invalid
from duologue.tsql.storage import schema as host_schema
from duologue.tsql.storage.objects import Entry, QueueSettings, Schema, Synonym, Table, UserType, key_of
from duologue.tsql.syntax.tree import Name, TypeName
from duologue.tsql.values.collation import fold
from duologue.tsql.values.types import SqlType

if TYPE_CHECKING:
    from duologue.tsql.databases import Database
    from duologue.tsql.query.scope import Context
    from duologue.tsql.storage.catalog import Catalog

FOREIGN_SECONDS = 1.0
BUILT_IN_SCHEMAS = {"dbo": 1, "guest": 2, "INFORMATION_SCHEMA": 3, "sys": 4}


class Found(NamedTuple):
    database: Database
    entry: Entry


def queue_name(schema: str, name: str) -> str:
    """The broker's name for a queue, which Python uses."""
    return name if schema == "dbo" else f"{schema}.{name}"


def queue_settings(catalog: Catalog, queue: Queue) -> QueueSettings:
    """A queue that Python made has none recorded, and is in dbo."""
    return catalog.by_id(QueueSettings, queue.id) or QueueSettings(name=queue.name, schema="dbo", id=queue.id)


def catalog(context: Context, database: Database) -> Catalog:
    """The database's objects, on which the plan now depends."""
    found = context.session.work.catalog(database)
    if context.catalogs.get(database) is not found:
        context.catalogs[database] = found
        context.checks.append(lambda frame: not database.is_dropped and frame.session.work.catalog(database) is found)
    return found


def database_of(context: Context, name: Name) -> Database | None:
    return context.database if name.database is None else context.session.server.find(name.database)


def search_path(context: Context, name: Name) -> list[str]:
    if name.schema is not None:
        return ["dbo" if fold(name.schema) == "dbo" else name.schema]
    if context.module is not None:
        return [context.module.schema, "dbo"]
    own = context.session.default_schema
    context.checks.append(lambda frame: frame.session.default_schema == own)
    return [own, "dbo"]


def find(context: Context, name: Name, space: str = "object", *, follow: bool = True) -> Found | None:
    database, work = database_of(context, name), context.session.work
    if database is None:
        return None
    path = search_path(context, name)
    for is_last_try in (False, True):
        objects = catalog(context, database)
        for schema in path:
            entry = objects.entries.get(key_of(space, schema, name.name))
            if isinstance(entry, Synonym) and follow:
                target = entry.target
                return find(context, Name(target.name, target.schema, target.database or database.name), follow=False)
            if isinstance(entry, QueueSettings) and work.broker_catalog(database).get(Queue, entry.id) is None:
                continue  # Python has dropped it
            if entry is not None:
                return Found(database, entry)
        # Another session may have made it since this batch last looked.
        if is_last_try or not work.refresh(database):
            break
    if space != "object" or "dbo" not in path:
        return None
    queue = work.broker_catalog(database).find(Queue, name.name)
    if queue is not None and queue.id >= FIRST_USER_ID:
        return Found(database, queue_settings(objects, queue))
    if any(table.host == name.name.lower() for table in objects.all(Table)):
        return None
    table = work.run(database, lambda _: host_schema.foreign(name.name, database.is_postgres))
    # The host may change such a table without our catalog's knowing.
    until = time.monotonic() + FOREIGN_SECONDS
    context.checks.append(lambda frame: time.monotonic() < until)
    return Found(database, table) if table else None


def need(context: Context, name: Name) -> Found:
    found = find(context, name)
    if found is None:
        raise invalid(208, f"Invalid object name '{name}'.")
    return found


def home(context: Context, name: Name) -> tuple[Database, str]:
    """Where a new object of this name goes."""
    database = database_of(context, name)
    if database is None:
        raise SqlError(2702, f"Database '{name.database}' does not exist.")
    schema = name.schema or context.session.default_schema
    if fold(schema) == "dbo":
        return database, "dbo"
    found = context.session.work.catalog(database).find(Schema, schema)
    if found is None:
        raise SqlError(
            2760, f'The specified schema name "{schema}" either does not exist or you do not have permission to use it.'
        )
    return database, found.name


def user_type(context: Context, name: Name) -> UserType:
    found = find(context, name, UserType.space)
    if found is None or not isinstance(found.entry, UserType):
        raise invalid(2715, f"Cannot find data type {name}.")
    return found.entry


def scalar_type(context: Context, type: TypeName) -> SqlType:
    if isinstance(type, SqlType):
        return type
    base = user_type(context, type).base
    if base is None:
        raise invalid(137, f"The table type {type} cannot be used for a scalar value.")
    return base
