"""A database, as T-SQL sees it."""

from contextlib import suppress

lazy import psycopg

from duologue.api.transaction import Block
from duologue.broker import Broker
from duologue.store import opening
from duologue.tsql.storage.catalog import Catalog

SYSTEM_IDS = {"master": 1, "tempdb": 2, "msdb": 4}


class Database:
    def __init__(self, name: str, id: int, broker: Broker) -> None:
        self.name = name
        self.id = id
        self.broker = broker
        self.is_postgres = opening.is_postgres(broker.engine.url)
        self.is_dropped = False
        self.stalled: set[int] = set()
        """The queues whose procedure returned without a RECEIVE."""
        self.identities: dict[tuple[int, float], int] = {}
        """On SQLite, each table's last identity value that was not committed, which a rollback would give out again."""
        self.known: Catalog | None = None
        """The version last seen. It may be stale or rolled back, so it is used only after a check."""

    def interrupt(self, tx: Block) -> None:
        """From another thread, end a statement that is waiting for one of PostgreSQL's locks."""
        link = tx.runner.own
        if self.is_postgres and link is not None:
            with suppress(psycopg.Error):
                if link.connection.info.transaction_status is psycopg.pq.TransactionStatus.ACTIVE:
                    link.connection.cancel_safe(timeout=2)
