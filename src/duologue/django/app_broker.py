"""A broker that works through Django's own connection."""

import contextlib
from collections.abc import Callable, Iterator
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any

from django.db import connections, transaction

import duologue.broker
from duologue.api.engine import Engine
from duologue.api.hosted import HostedTransaction
from duologue.api.transaction import OwnTransaction, Transaction
from duologue.core.message import Message
from duologue.core.session import Verb
from duologue.django import settings
from duologue.django.host import AtomicHost, tend_connections
from duologue.errors import InvalidArgument, TransactionError


class Broker(duologue.broker.Broker):
    """Its verbs are statements like the ORM's: inside `atomic()` they are part of it, and outside they commit."""

    _engine: Engine

    def __init__(self) -> None:
        super().__init__("unconfigured")  # settings cannot be read while apps are being imported
        self._name: object = None

    @cached_property
    def alias(self) -> str:
        """The key of its database in `settings.DATABASES`."""
        alias, options = settings.read()
        self._engine = duologue.broker.Broker("unconfigured", **options).engine
        return alias

    @property
    def connection(self) -> Any:
        """This thread's Django connection to the broker's database."""
        return connections[self.alias]

    @property
    def engine(self) -> Engine:
        name = connections.settings[self.alias]["NAME"]
        if name != self._name:  # a test run changes it
            before, self._engine = self._engine, self._engine.elsewhere(settings.url_of(self.connection))
            self._name = name
            before.close()
        return self._engine

    @engine.setter
    def engine(self, engine: Engine) -> None:
        self._engine = engine

    def perform[T](self, verb: Verb[T]) -> T:
        return self.using(self.connection).perform(verb)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Transaction]:  # type: ignore[override]
        """An `atomic()` block, with the verbs that need a transaction."""
        with transaction.atomic(using=self.alias):
            yield self.using(self.connection)

    @wraps(duologue.broker.Broker.request)
    def _request(self, *args: Any, **kwargs: Any) -> Message:
        if self.connection.in_atomic_block and not self.engine.is_postgres:
            raise TransactionError(
                "request commits apart, and atomic() may hold SQLite's one write lock; call it outside the block"
            )
        return super().request(*args, **kwargs)

    if not TYPE_CHECKING:  # the signature is the base's
        request = _request

    def _transactions(
        self, queue: str, session: Callable[[], Any] | None, *, atomic: bool
    ) -> Callable[[Engine], OwnTransaction]:
        def begin(engine: Engine) -> OwnTransaction:
            tend_connections()
            return HostedTransaction(engine, AtomicHost(self.connection)) if atomic else OwnTransaction(engine)

        if session is not None:
            raise InvalidArgument("a Django handler commits with the ORM, so it cannot have a session= as well")
        return begin

    def close(self) -> None:
        self._engine.close()
