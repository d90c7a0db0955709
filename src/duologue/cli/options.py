"""The options that commands share, and opening the database that they name."""

import os
from pathlib import Path
from typing import Annotated

import typer

from duologue.broker import Broker
from duologue.errors import InvalidArgument, NotFound
from duologue.store import opening

DB_VARIABLE = "DUOLOGUE_DB"


def given_db(context: typer.Context) -> str | None:
    """The last `--db` on the command line, whatever the environment says."""
    return context.meta.get(DB_VARIABLE)


def _nearest_db(context: typer.Context, value: str | None) -> str | None:
    if value is not None:
        context.meta[DB_VARIABLE] = value
    return context.meta.get(DB_VARIABLE, os.environ.get(DB_VARIABLE) or None)


Db = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="DATABASE",
        help=f"A SQLite file or a postgresql:// URL. The default is ${DB_VARIABLE}.",
        callback=_nearest_db,
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, an object to a line.")]
Limit = Annotated[int, typer.Option("--limit", "-n", metavar="N", min=1, max=1_000_000, help="The most to show.")]


def database(db: str | None) -> str:
    """The database's name in its final form."""
    if db is None:
        raise InvalidArgument(f"no database was named; give --db or set {DB_VARIABLE}, to a SQLite file or a URL")
    return opening.check(db)


def is_missing_file(url: str) -> bool:
    return not opening.is_postgres(url) and not Path(url).exists()


def open_broker(db: str | None, *, create: bool = False, remedy: str = "set it up with `duologue migrate`") -> Broker:
    """The broker that `--db` names. Without `create` it must exist, so that a mistyped name leaves no file or table."""
    url = database(db)
    broker = Broker(url)
    if create:
        return broker
    if is_missing_file(url):
        raise NotFound(f"there is no database file {url}; check the name, or {remedy}")
    if 1 in broker.pending_migrations():
        broker.close()
        raise NotFound(f"{broker.engine.database.label} has no Duologue tables; check the name, or {remedy}")
    return broker
