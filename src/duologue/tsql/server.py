"""What T-SQL calls a server: an instance, or one database on its own."""

import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, ClassVar, Self

lazy from psycopg.conninfo import conninfo_to_dict, make_conninfo

from duologue.broker import Broker
from duologue.core.session import Session as BrokerSession
from duologue.errors import InvalidArgument
from duologue.instance import Instance
from duologue.node.network import sharing
from duologue.store import messages, opening, sites
from duologue.store.effects import Op, Sql
from duologue.store.fixed import FIRST_USER_ID
from duologue.store.objects import Member
from duologue.tsql import vocabulary  # noqa: F401
from duologue.tsql.access.guard import guard
from duologue.tsql.databases import SYSTEM_IDS, Database
from duologue.tsql.errors import Ends, SqlError
from duologue.tsql.events import Sink
from duologue.tsql.session import Session
from duologue.tsql.storage import catalog as catalogs
from duologue.tsql.storage.objects import QueueSettings
from duologue.tsql.storage.rows import MemoryRows
from duologue.tsql.values import dates, types
from duologue.tsql.values.collation import fold

FIRST_SESSION_ID = 51
POLL_SECONDS = 0.01
DELIVERY_SECONDS = 2.0
PARTING_SECONDS = 1.0
MEMBERS_SECONDS = 1.0
LOG_LINES = 10_000


def _locate(location: str | os.PathLike[str]) -> tuple[str | None, str]:
    """The instance, if there is one, and the name of the database that was named."""
    url = opening.check(location)
    if opening.is_postgres(url):
        opening.open_database(url, 0)  # says what is wrong with the URL, or that the driver is missing
        parts = conninfo_to_dict(url)
        name = str(parts.pop("dbname", ""))
        if not name:
            return url, "master"
    elif (
        Path(url).is_dir()
        or not (Path(url).exists() or Path(url).suffix)
        or os.fspath(location).endswith(("/", os.sep))
    ):
        return url, "master"
    else:
        name = Path(url).stem
        if not Path(url).exists():
            return None, name
    with Broker(url) as broker:
        if 1 in broker.pending_migrations():
            # Every server has a database called postgres, so naming it names the server.
            return (
                (make_conninfo("", **parts), "master")
                if name == "postgres" and opening.is_postgres(url)
                else (None, name)
            )
        network = broker.perform(BrokerSession.current)[0].network
    if network.database_name is None:
        return None, name
    if not opening.is_postgres(url):
        return str(Path(url).resolve().parent), network.database_name
    return sites.around(url, network.msdb).url(
        network.msdb or name
    ), network.database_name if network.msdb else "master"


def _has_transmissions(session: BrokerSession) -> Op[bool]:
    return bool((yield Sql("SELECT 1 FROM duologue.transmission LIMIT 1")))


class Server:
    """`location` is a SQLite file or a PostgreSQL database, or else an instance: a folder, or a PostgreSQL server.

    `certificates` is the only folder whose files a script can read or write. `name` is what scripts call a lone
    database. With `as_instance`, a PostgreSQL database that is not yet part of an instance becomes the msdb of one.
    `options` are those of `Broker`.
    """

    serving: ClassVar[list[Server]] = []

    def __init__(
        self,
        location: str | os.PathLike[str] | Broker,
        *,
        certificates: str | os.PathLike[str] | None = None,
        name: str | None = None,
        as_instance: bool = False,
        **options: Any,
    ) -> None:
        url = location.engine.url if isinstance(location, Broker) else location
        options = location.engine.options | options if isinstance(location, Broker) else options
        site, self.first = _locate(url)
        if as_instance and site is None:
            site, self.first = opening.check(url), "master"
        self.instance = None if site is None else Instance(site, **options)
        self.certificates = None if certificates is None else Path(certificates).resolve()
        self.guard = guard
        self.definitions = 0
        """Changes whenever this process changes a catalog."""
        self.sessions: set[Session] = set()
        self.temporaries: dict[str, MemoryRows] = {}
        self.is_running = self.is_stopping = False
        self.receipts = 0
        """Changes whenever an activated procedure receives something."""
        self.started_at = time.time()
        self.error_log: deque[tuple[datetime, str, str]] = deque(maxlen=LOG_LINES)
        self._lock = threading.RLock()
        self._members: dict[Member, Database] = {}
        self._members_until = 0.0
        self._version = 0
        if self.instance is None:
            self.first = name or self.first
            self.msdb = Database(self.first, 5, location if isinstance(location, Broker) else Broker(url, **options))
        else:
            self.msdb = Database("msdb", SYSTEM_IDS["msdb"], self.instance.msdb)

    def session(self, sink: Sink, *, database: str | None = None, login: str | None = None) -> Session:
        """A new session. Without `login` it may do anything. Raises `SqlError` if there is no such database."""
        first = self.need(database or self.first)
        with self._lock:
            taken = {session.id for session in list(self.sessions)}
            session = Session(self, first, sink, login, next(id for id in count(FIRST_SESSION_ID) if id not in taken))
            self.sessions.add(session)
        return session

    # Databases

    def all(self, *, is_fresh: bool = True) -> list[Database]:
        if self.instance is None:
            return [self.msdb]
        if is_fresh or time.monotonic() > self._members_until:
            members = self.msdb.broker.engine.aside(BrokerSession.current)[0].all(Member)
            with self._lock:
                for member in self._members.keys() - set(members):
                    self._members.pop(member).is_dropped = True
                for member in set(members) - self._members.keys():
                    id = SYSTEM_IDS.get(member.name, 5 + (member.id - FIRST_USER_ID) % 32000)
                    self._members[member] = Database(member.name, id, self.instance.database(member.name))
                self._members_until = time.monotonic() + MEMBERS_SECONDS
        return sorted([self.msdb, *self._members.values()], key=lambda database: database.id)

    def find(self, name: str) -> Database | None:
        """A lone database is also its own master, msdb and tempdb. In an instance, those are made on first use."""
        key = fold(name)
        if self.instance is None:
            return self.msdb if key in SYSTEM_IDS or key == fold(self.msdb.name) else None
        for is_fresh in (False, True):
            if found := next((each for each in self.all(is_fresh=is_fresh) if fold(each.name) == key), None):
                return found
        if key not in SYSTEM_IDS:
            return None
        self.instance.create_database(key)
        return self.find(key)

    def need(self, name: str) -> Database:
        if found := self.find(name):
            return found
        remedy = (
            "" if self.instance else f" This server is the one database '{self.first}'; for several, open an instance."
        )
        raise SqlError(
            911, f"Database '{name}' does not exist. Make sure that the name is entered correctly.{remedy}", Ends.BATCH
        )

    @property
    def master(self) -> Database:
        return self.need("master")

    def _whole(self, verb: str) -> Instance:
        if self.instance is None:
            raise InvalidArgument(
                f"{verb} needs an instance: give a folder, or a PostgreSQL URL that names no database", 262
            )
        return self.instance

    def create(self, name: str) -> Database:
        instance = self._whole("CREATE DATABASE")
        self.all()
        if self.find(name):
            raise SqlError(1801, f"Database '{name}' already exists. Choose a different database name.", state=3)
        instance.create_database(name)
        return self.need(name)

    def drop(self, database: Database) -> None:
        instance = self._whole("DROP DATABASE")
        if database.name in SYSTEM_IDS:
            raise SqlError(3708, f"Cannot drop the database '{database.name}' because it is a system database.")
        users = [session for session in list(self.sessions) if session.database is database]
        if any(session.on_receive is None for session in users):
            raise SqlError(3702, f'Cannot drop database "{database.name}" because it is currently in use.', state=3)
        database.is_dropped = True  # no activation starts from now on
        try:
            for session in users:
                session.cancel()
            instance.drop_database(database.name)
        except BaseException:
            database.is_dropped = False
            raise
        self.all()

    # The node

    @contextlib.contextmanager
    def running(self, *, listen: str | None = None) -> Iterator[Self]:
        """Run activation, timers and delivery for the length of a `with` block."""
        self.serving.append(self)
        try:
            with (self.instance or self.msdb.broker).running(listen=listen):
                self.is_running, self.is_stopping = True, False
                try:
                    yield self
                finally:
                    self.is_running = False
                    self._stop_activation()
        finally:
            self.serving.remove(self)

    def _busy_readers(self) -> list[Session]:
        return [each for each in list(self.sessions) if each.on_receive is not None and not each.is_idle]

    def _stop_activation(self) -> None:
        self.is_stopping = True
        deadline = time.monotonic() + PARTING_SECONDS
        while self._busy_readers() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        for session in list(self.sessions):
            if session.on_receive is not None:
                session.cancel()

    def deliver(self, senders: set[Database]) -> None:
        """Wait for what these have sent to the instance's other databases. On SQL Server that arrives at once."""
        if self.instance is None or not self.is_running:
            return
        deadline = time.monotonic() + DELIVERY_SECONDS
        if any(each.broker.engine.aside(_has_transmissions) for each in senders if not each.is_dropped):
            while not self.instance.is_settled() and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS / 5)

    def _has_work(self, database: Database) -> bool:
        def verb(session: BrokerSession) -> Op[bool]:
            catalog = yield from catalogs.load(database.known)
            active = [queue.id for queue in catalog.all(QueueSettings) if queue.is_active and queue.max_readers]
            ready = yield messages.ready_queues(active)
            return any(queue_id not in database.stalled for (queue_id,) in ready)

        return database.broker.engine.aside(verb)

    def is_settled(self) -> bool:
        """Whether activation and delivery have done all that they can. A timer that is not yet due does not count."""
        transport = sharing.running_for(self.msdb.broker.engine.url)
        before = self.receipts
        is_quiet = not self._busy_readers() and (transport is None or transport.is_settled())
        return (
            is_quiet
            and not any(map(self._has_work, self.all()))
            and not self._busy_readers()
            and before == self.receipts
        )

    def settle(self, seconds: float | None = None) -> bool:
        """While `running`, wait until `is_settled`, for `seconds` at most."""
        deadline = None if seconds is None else time.monotonic() + seconds
        while not (self.is_settled() and self.is_settled()):
            if deadline is not None and time.monotonic() > deadline:
                return False
            time.sleep(POLL_SECONDS * 2)
        return True

    # For sessions

    def log(self, session: Session, text: str) -> None:
        self.error_log.append(
            (dates.fit(datetime.now(UTC).astimezone(), types.DATETIME), f"spid{session.id}", text[:2048])
        )

    def note_definition(self) -> None:
        with self._lock:
            self.definitions += 1

    def next_version(self) -> bytes:
        """A rowversion. It follows the clock, so that it rises across processes too."""
        with self._lock:
            self._version = max(self._version + 1, time.time_ns() // 100)
            return self._version.to_bytes(8)

    def drop_temporaries(self, creator: Session) -> None:
        for name, rows in list(self.temporaries.items()):
            if rows.creator is creator:
                self.temporaries.pop(name, None)

    def close(self) -> None:
        (self.instance or self.msdb.broker).close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
