"""From what the user calls a database to the store that serves it."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from duologue.errors import InvalidArgument, MissingExtra
from duologue.store.database import Database
lazy from duologue.store.sqlite.database import SqliteDatabase

_FORMS = "give the path of a SQLite file, or a URL that starts with postgresql://"
_NEARLY_A_SERVER = re.compile(r"\w\w://|postgres(ql)?:/|(password|pwd)\s*=|^[^/\\:]*:[^/\\]*@", re.IGNORECASE)


def is_postgres(url: str) -> bool:
    return bool(re.match(r"postgres(ql)?(\+\w+)?://|(.*\s)?(host|hostaddr|dbname|service)\s*=", url, re.IGNORECASE))


def check(url: object) -> str:
    """The name of a database in its final form, without any I/O."""
    if not isinstance(url, str | os.PathLike | None):
        raise InvalidArgument(f"a {type(url).__name__} is not the name of a database; {_FORMS}")
    if not (name := os.fsdecode(url or "")).strip():
        raise InvalidArgument(f"no database was named; {_FORMS}")
    if is_postgres(name):
        return re.sub(r"^postgres(ql)?(\+\w+)?://", "postgresql://", name, flags=re.IGNORECASE)
    if prefix := re.match(r"sqlite(\+\w+)?:///", name, re.IGNORECASE):
        name = unquote(name[prefix.end() :])
    elif scheme := re.match(r"([\w+.-]{2,})://", name):
        raise InvalidArgument(f"Duologue does not know the URL scheme {scheme[1]!r}; {_FORMS}")
    if _NEARLY_A_SERVER.search(name):  # as a file's name it would put the password on disk and in every error
        raise InvalidArgument(f"that looks like a mistyped URL or connection string, or one in quotes; {_FORMS}")
    if name in ("", ":memory:") or name.startswith("file:"):
        raise InvalidArgument(f"a broker needs a file that several connections can share, not {name!r}; {_FORMS}")
    return str(Path(name).expanduser().absolute())


def open_database(url: str, timeout: float) -> Database:
    if not is_postgres(url):
        return SqliteDatabase(url, timeout)
    try:
        from duologue.store.postgres.database import PostgresDatabase
    except ImportError as error:
        raise MissingExtra.for_extra("postgres", "PostgreSQL") from error
    return PostgresDatabase(url)
