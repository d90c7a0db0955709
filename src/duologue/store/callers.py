"""The application's own connections. Their errors pass through, so that its retry logic knows them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from duologue.store.contract import Link, Status
from duologue.store.effects import Many, Row, Sql


class Foreign(ABC):
    """What can be told of a connection without I/O."""

    store: str
    connection: Any
    is_admitted = False
    """Whether it is known to lead to the broker's database."""
    is_pooled = True
    """Whether each transaction may get another server process, so that no statement can be kept prepared."""

    @abstractmethod
    def status(self) -> Status: ...

    @abstractmethod
    def is_autocommit(self) -> bool:
        """Whether a statement outside a transaction commits by itself, rather than beginning one."""

    @abstractmethod
    def is_blameless(self, error: BaseException) -> bool:
        """Whether the driver's error says only that the transaction was unlucky."""

    def can_pipeline(self, many: Many) -> bool:
        """Whether to use the driver's `executemany`, which prepares its statement."""
        return len(many.rows) > 1 and not self.is_pooled

    def backend_pid(self) -> int | None:
        """The server process that the connection was greeted by."""
        return None

    @property
    def identity(self) -> object:
        """An object that lives as long as the connection, and can be weakly referred to."""
        return self.connection


class CallerLink(Foreign, Link):
    @abstractmethod
    def sever(self) -> None:
        """From another thread, roll back and make the connection useless."""

    def confirm(self) -> None:
        """Raise if the transaction has failed and `status` cannot tell, since COMMIT would silently roll back."""
        return


class AsyncLink(Foreign):
    reports_failure = True
    """Whether `status` tells a failed transaction from an open one."""

    @abstractmethod
    async def fetch(self, sql: Sql) -> Sequence[Row]: ...

    async def many(self, many: Many) -> None:
        for row in many.rows:
            await self.fetch(Sql(many.text, row))

    @abstractmethod
    async def execute(self, sql: Any, params: Any) -> Any:
        """Run the application's own SQL, and return what the driver does."""
