"""Where an instance's databases are: files in one folder, or databases of one PostgreSQL server.

A *place* is the name of such a file or database.
"""

import os
from abc import ABC, abstractmethod
from pathlib import Path
lazy import shutil

lazy from psycopg.conninfo import conninfo_to_dict, make_conninfo

from duologue.errors import InvalidArgument, LimitExceeded, StoreError
from duologue.store import opening
from duologue.store.effects import Row, Sql

MSDB = "msdb"


class Site(ABC):
    msdb: str

    @abstractmethod
    def place(self, name: str) -> str: ...

    @abstractmethod
    def url(self, place: str) -> str: ...

    @abstractmethod
    def exists(self, place: str) -> bool: ...

    @abstractmethod
    def create(self, place: str) -> None: ...

    @abstractmethod
    def drop(self, place: str) -> None: ...


class Folder(Site):
    def __init__(self, path: Path) -> None:
        self._path = path
        self.msdb = self.place(MSDB)

    def place(self, name: str) -> str:
        return f"{name.casefold()}.db"

    def url(self, place: str) -> str:
        return str(self._path / Path(place).name)

    def exists(self, place: str) -> bool:
        return os.path.lexists(self.url(place))

    def create(self, place: str) -> None:
        try:
            self._path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidArgument(f"{self._path} cannot be the folder of an instance: {error.strerror}") from None

    def drop(self, place: str) -> None:
        for suffix in ("", "-wal", "-shm"):
            Path(self.url(place) + suffix).unlink(missing_ok=True)
        shutil.rmtree(f"{self.url(place)}-duologue", ignore_errors=True)


class Server(Site):
    """If the URL names a database, that one is msdb, and its name is the prefix of the others."""

    def __init__(self, url: str, msdb: str | None = None) -> None:
        opening.open_database(url, 0)  # says what is wrong with the URL, or that the driver is missing
        self._url = url
        self.msdb = msdb or str(conninfo_to_dict(url).get("dbname") or MSDB)

    def place(self, name: str) -> str:
        place = name.casefold() if self.msdb == MSDB else f"{self.msdb}_{name.casefold()}"
        if len(place.encode()) > 63:
            raise LimitExceeded(f"PostgreSQL allows a database's name 63 bytes, and {place!r} has more")
        return place

    def url(self, place: str) -> str:
        return make_conninfo(self._url, dbname=place)

    def _run(self, statement: str, *params: str) -> list[Row]:
        link = opening.open_database(self.url("postgres"), 0).connect()
        try:
            return list(link.fetch(Sql(statement, params)))
        finally:
            link.close()

    def exists(self, place: str) -> bool:
        return bool(self._run("SELECT 1 FROM pg_database WHERE datname = $1", place))

    def create(self, place: str) -> None:
        try:
            self._run(f"CREATE DATABASE {_quoted(place)} TEMPLATE template0 ENCODING 'UTF8'")
        except StoreError:
            if place != self.msdb or not self.exists(place):  # else another process has just made it
                raise

    def drop(self, place: str) -> None:
        self._run(f"DROP DATABASE IF EXISTS {_quoted(place)} WITH (FORCE)")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def at(location: object) -> Site:
    url = opening.check(location)
    return Server(url) if opening.is_postgres(url) else Folder(Path(url))


def around(url: str, msdb: str | None) -> Site:
    """The site of one of an instance's databases. Without `msdb`, that database is msdb itself."""
    return Server(url, msdb) if opening.is_postgres(url) else Folder(Path(url).resolve().parent)
