"""How a system view is declared."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import UUID

from msgspec.structs import replace

from duologue.core.catalog import Catalog as BrokerCatalog
from duologue.store.effects import Sql
from duologue.store.fixed import FIRST_USER_ID
from duologue.store.objects import Queue
from duologue.tsql import names
from duologue.tsql.access import visibility
from duologue.tsql.errors import Unsupported
from duologue.tsql.events import Column
from duologue.tsql.frame import Row
from duologue.tsql.storage.catalog import Catalog
from duologue.tsql.storage.objects import Module, QueueSettings
from duologue.tsql.storage.rows import MemoryRows, Scan
from duologue.tsql.syntax.tree import Name
from duologue.tsql.values import dates, types
from duologue.tsql.values.collation import fold
from duologue.tsql.values.types import SqlType

if TYPE_CHECKING:
    from duologue.tsql.databases import Database
    from duologue.tsql.session import Session

Record = Mapping[str, Any]


def temporary_id(name: str) -> int:
    return -(2**20) - hash(fold(name)) % 2**30


def _listed(name: str) -> str:
    """tempdb pads the name of a session's own table."""
    return name if name.startswith("##") else name.ljust(128, "_")


class Look(NamedTuple):
    """One reading of a view."""

    session: Session
    database: Database
    scan: Scan = Scan()
    is_tempdb: bool = False

    @property
    def temporaries(self) -> dict[int, MemoryRows]:
        session = self.session
        homes = [*session.temporaries, session.server.temporaries] if self.is_tempdb else []
        return {temporary_id(name): rows for home in homes for name, rows in list(home.items())}

    @property
    def catalog(self) -> Catalog:
        self.session.work.refresh(self.database)
        seen = visibility.catalog(self.session, self.database, self.session.work.catalog(self.database))
        if not self.is_tempdb:
            return seen
        tables = [replace(rows.table, id=id, name=_listed(rows.table.name)) for id, rows in self.temporaries.items()]
        return Catalog(seen.version, [*seen.entries.values(), *tables])

    @property
    def queues(self) -> list[tuple[Queue, QueueSettings]]:
        session, database = self.session, self.database
        whole = session.work.catalog(database)  # a hidden queue's settings say who may see it
        found = [(each, names.queue_settings(whole, each)) for each in self.broker.all(Queue)]
        return [pair for pair in found if pair[0].id >= FIRST_USER_ID and visibility.shows(session, database, pair[1])]

    def text(self, module: Module) -> str | None:
        return visibility.text(self.session, self.database, module)

    @property
    def broker(self) -> BrokerCatalog:
        return self.session.work.broker_catalog(self.database)

    @property
    def master(self) -> Look:
        return self._replace(database=self.session.server.master)

    def everywhere(self) -> list[Look]:
        return [self._replace(database=database) for database in self.session.server.all()]

    def fetch(
        self, view: str, columns: Sequence[str], where: Mapping[str, Any] = {}, order: str = ""
    ) -> list[dict[str, Any]]:
        """Read one of the broker's own views."""
        work = self.session.work
        self.session.catch_up()
        if not work.tx(self.database).runner.session.store.is_untouched:
            work.begin_host(self.database)  # on SQLite, only now do the messages that it has received leave the queue
        conditions = " AND ".join(f"{name} = ${n}" for n, name in enumerate(where, 1)) or "1 = 1"
        params = [str(value) if isinstance(value, UUID) else value for value in where.values()]
        text = f"SELECT {', '.join(columns)} FROM duologue.{view} WHERE {conditions}" + f" ORDER BY {order}" * bool(
            order
        )
        return [dict(zip(columns, row, strict=True)) for row in work.fetch(self.database, Sql(text, params))]


class View(NamedTuple):
    schema: str
    name: str
    columns: list[Column]
    records: Callable[[Look], Iterable[Record]]

    def rows(self, look: Look) -> list[Row]:
        return shaped(self.columns, visibility.records(look.session, look.database, self.name, self.records(look)))


VIEWS: dict[tuple[str, str], View] = {}


def declared(text: str) -> list[Column]:
    """Columns from their names, each with `:type` unless it is plain from the name."""
    columns = []
    for word in text.split():
        name, _, type = word.partition(":")
        if not type:
            suffixes = {"_id": "int", "_desc": "nvarchar(60)", "_date": "datetime", "_time": "datetime"}
            type = (
                "bit"
                if name.startswith("is_")
                else next((t for s, t in suffixes.items() if name.endswith(s)), "sysname")
            )
        columns.append(
            Column(name, types.spelled({"guid": "uniqueidentifier", "name": "nvarchar(256)"}.get(type, type)))
        )
    return columns


def moment(value: Any) -> datetime:
    """A time in UTC, from seconds or from what a view of either store gives."""
    if isinstance(value, str):
        value = datetime.fromisoformat(value).replace(tzinfo=UTC)
    elif not isinstance(value, datetime):
        value = datetime.fromtimestamp(value, UTC)
    found: datetime = dates.fit(value.astimezone(UTC) if value.tzinfo else value, types.DATETIME)
    return found


def _cell(value: Any, type: SqlType) -> Any:
    family = type.family
    if family == "text":
        return (
            str(value).upper()
            if isinstance(value, UUID)
            else str(value).ljust(0 if "var" in type.name else type.length)
        )
    if family == "guid":
        return UUID(str(value))
    return moment(value) if family == "moment" else int(value) if family in ("bit", "integer") else value


def shaped(columns: Sequence[Column], records: Iterable[Record]) -> list[Row]:
    """A column that a record leaves out is NULL, or 0 if it is a bit."""
    return [
        [
            (0 if type.name == "bit" else None) if (value := record.get(name)) is None else _cell(value, type)
            for name, type in columns
        ]
        for record in records
    ]


def view(
    name: str, columns: str, schema: str = "sys"
) -> Callable[[Callable[[Look], Iterable[Record]]], Callable[[Look], Iterable[Record]]]:
    def register(records: Callable[[Look], Iterable[Record]]) -> Callable[[Look], Iterable[Record]]:
        for each in name.split():
            VIEWS[schema.lower(), each.lower()] = View(schema, each, declared(columns), records)
        return records

    return register


def find(name: Name) -> View | None:
    schema, word = (name.schema or "dbo").lower(), name.name.lower()
    if schema == "dbo" and word.startswith("sys"):  # the views of SQL Server 2000 need no schema
        return VIEWS.get(("sys", word)) if "_" not in word else None
    if schema == "dbo" and word in ("fn_my_permissions", "fn_listextendedproperty", "fn_dblog", "fn_trace_gettable"):
        raise Unsupported(f"The function {word}")
    if schema in ("sys", "information_schema") and (schema, word) not in VIEWS:
        raise Unsupported(f"The system view {name.schema}.{name.name}")
    return VIEWS.get((schema, word))
