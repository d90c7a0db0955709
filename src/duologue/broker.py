"""`duologue.Broker`."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from functools import wraps
from typing import Any, Concatenate, Self

from duologue.api.callers import caller, type_name
from duologue.api.engine import Engine
from duologue.api.joined import Joined
from duologue.api.sessions import with_sessions
from duologue.api.tracing import traced
from duologue.api.transaction import Block, OwnTransaction, Transaction
from duologue.api.verbs import CommonVerbs, blocking
from duologue.core import activation, arguments, parking, requests
from duologue.core.arguments import Duration, Handle, Key
from duologue.core.message import Message
from duologue.core.parking import Parked
from duologue.core.poison import Retry
from duologue.core.session import Session, Verb
from duologue.core.unread import PATIENCE_SECONDS
from duologue.core.upkeep import KEEP_REFUSED_SECONDS
from duologue.errors import AlreadyExists, InvalidArgument, NotFound
from duologue.node.handlers import Handler
from duologue.node.network.peers import Peers
from duologue.store import migrations
from duologue.store.contract import Mode
from duologue.store.effects import Op
lazy from duologue.node.network.sharing import Share
lazy from duologue.node.node import Node
lazy from duologue.node.stored import StoredProcedures
lazy from duologue.observe.diagnosis import diagnose
lazy from duologue.observe.findings import Diagnosis
lazy from duologue.observe.status import Status, look

GRACE_SECONDS = 25.0  # inside the 30 that process managers usually allow


def _waiting[**P, T](verb: Callable[Concatenate[Session, P], Op[T]]) -> Callable[Concatenate[Broker, P], T]:
    """A verb that spans transactions, and counts against the connections for single ones only during each."""

    @wraps(verb)
    def method(self: Broker, /, *args: P.args, **kwargs: P.kwargs) -> T:
        runner = self.engine.runner(Mode.OWN, queues=True)
        return runner.complete(verb(runner.session, *args, **kwargs))

    return method


def queue_of_handler(queue: str) -> str:
    if callable(queue):
        raise InvalidArgument('a handler needs the name of its queue, as in @broker.handler("billing")')
    return arguments.name(queue, "queue")


class Broker(CommonVerbs, Peers):
    """One database with Duologue's tables: the path of a SQLite file, or a PostgreSQL URL.

    It does no I/O until first used, and may be shared by threads. `timeout` bounds a wait for SQLite's write lock.
    The other options say how long refused messages, closed endpoints and dedupe keys are kept.
    """

    def __init__(
        self,
        database: str | os.PathLike[str],
        *,
        timeout: Duration = 60,
        keep_refused: Duration = timedelta(seconds=KEEP_REFUSED_SECONDS),
        keep_closed: Duration = timedelta(minutes=30),
        dedupe_window: Duration = timedelta(hours=24),
    ) -> None:
        self.engine = Engine(
            database,
            arguments.seconds(timeout, "timeout", positive=True),
            arguments.seconds(keep_refused, "keep_refused"),
            arguments.seconds(keep_closed, "keep_closed"),
            arguments.seconds(dedupe_window, "dedupe_window", positive=True),
        )
        self.handlers: dict[str, Handler] = {}
        self.parked_hooks: list[Callable[[Parked], object]] = []

    def perform[T](self, verb: Verb[T]) -> T:
        return self.engine.single(verb)

    def transaction(self) -> Block:
        """A transaction that commits when its `with` block ends, and rolls back if that raises."""
        return Block(self.engine)

    def using(self, connection: Any) -> Transaction:
        """The verbs, inside the transaction of the application's own connection. The application commits."""
        return Joined(self.engine, caller(connection))

    request = traced(_waiting(requests.request))
    retry = _waiting(parking.retry)
    discard = _waiting(parking.discard)
    parked = blocking(parking.parked)
    nodes = blocking(activation.nodes)
    pause = blocking(parking.pause)
    resume = blocking(parking.resume)

    def status(self, *, history: bool = False) -> Status:
        """The queues, routes, peers and nodes, and what is wrong with them. Looking changes nothing.

        With `history`, each queue has its depth and rates for the last 15 minutes.
        """
        return look(self.engine, history=history)

    def diagnose(
        self,
        id: Handle | None = None,
        *,
        key: Key | None = None,
        to_service: str | None = None,
        from_service: str | None = None,
        contract: str | None = None,
        type: str | None = None,
        patience: Duration = PATIENCE_SECONDS,
        ask: bool = True,
    ) -> Diagnosis:
        """Where messages stop, why, and the commands that mend it. Looking changes nothing.

        It follows a dialog's handle or a message's `id`, a `key`, or a message that `from_service` (None: a post) might
        send `to_service`; or else it looks at the whole broker. A wait longer than `patience` is a fault. Without `ask`
        it opens no connection to a peer.
        """
        return diagnose(
            self.engine,
            id,
            key=key,
            to_service=to_service,
            from_service=from_service,
            contract=contract,
            type=type,
            patience=patience,
            ask=ask,
        )

    def handler[F: Callable[[Transaction, Message], object]](
        self,
        queue: str,
        *,
        concurrency: int = 1,
        batch: int = 1,
        retry: Retry | None = None,
        atomic: bool = True,
        session: Callable[[], Any] | None = None,
    ) -> Callable[[F], F]:
        """Register `function(tx, message)` to read a queue. Returning commits; raising rolls back and retries.

        It declares a service and queue of that name if there is none. `concurrency` is the groups that one process
        handles at once, and `batch` the messages per transaction. With `atomic=False` no transaction is held.
        With `session=`, a SQLAlchemy `sessionmaker`, `tx.session` is a session that commits with the message.
        """
        name = queue_of_handler(queue)
        if session is not None and not atomic:
            raise InvalidArgument("session= commits with the message, and atomic=False has no transaction; drop one")
        if not (session is None or callable(session)):
            raise InvalidArgument(f"session= takes a factory such as sessionmaker(engine), not {type_name(session)}")
        begin = self._transactions(name, session, atomic=atomic)

        def register(function: F) -> F:
            handler = Handler(function, name, concurrency, batch, Retry() if retry is None else retry, atomic, begin)
            if other := self.handlers.get(name.casefold()):
                raise AlreadyExists(f"queue {name!r} already has the handler {other.name}; a queue has one")
            self.handlers[name.casefold()] = handler
            self.engine.shared.declared.add(name)
            return function

        return register

    def _transactions(
        self, queue: str, session: Callable[[], Any] | None, *, atomic: bool
    ) -> Callable[[Engine], OwnTransaction]:
        return OwnTransaction if session is None else with_sessions(session)

    def on_parked[Hook: Callable[[Parked], object]](self, hook: Hook) -> Hook:
        """Register `hook(parked)`, to be called when a handler in this process has its group parked."""
        self.parked_hooks.append(hook)
        return hook

    def _node(self, queues: Iterable[str] | None, *, until_idle: bool = False, listen: str | None = None) -> Node:
        # Imported here, since a process that only sends has no use for them.
        names = list(self.handlers) if queues is None else arguments.many(queues, "queues")
        for name in names:
            if name.casefold() not in self.handlers:
                known = ", ".join(repr(handler.queue) for handler in self.handlers.values()) or "none"
                raise NotFound(f"no handler reads queue {name!r}; the queues with handlers are: {known}")
        handlers = [self.handlers[name] for name in dict.fromkeys(name.casefold() for name in names)]
        parts = [Share(self.engine, listen), *([StoredProcedures(self.engine)] if queues is None else [])]
        return Node(self.engine, handlers, self.parked_hooks, until_idle=until_idle, parts=parts)

    def check(self, *, queues: Iterable[str] | None = None) -> None:
        """Raise now what `run` would raise at its start, for a faulty handler or a database that cannot be used."""
        self._node(queues).check()
        self.engine.single(Session.current)

    def run(
        self,
        *,
        until_idle: bool = False,
        queues: Iterable[str] | None = None,
        grace: Duration = GRACE_SECONDS,
        listen: str | None = None,
    ) -> None:
        """Run the handlers, or those of `queues`, until SIGTERM or SIGINT; then let them finish for `grace`.

        With `until_idle`, return once nothing is left to do but parked groups, timers and delayed posts.
        With `listen`, a "host:port", accept connections from peers.
        """
        self._node(queues, until_idle=until_idle, listen=listen).run(arguments.seconds(grace, "grace"))

    @contextlib.contextmanager
    def running(
        self, *, queues: Iterable[str] | None = None, grace: Duration = GRACE_SECONDS, listen: str | None = None
    ) -> Iterator[Self]:
        """Run the handlers in the background for the length of a `with` block."""
        seconds = arguments.seconds(grace, "grace")
        node = self._node(queues, listen=listen)
        node.start()
        try:
            yield self
        finally:
            node.stop(seconds)

    def migrate(self) -> list[int]:
        """Install or upgrade Duologue's tables, and return the storage formats that were applied."""

        def verb(session: Session) -> Op[list[int]]:
            yield from self.engine.configure(session)
            return (yield from migrations.migrate(session.store))

        return self.engine.single(verb, prepare=False)

    def pending_migrations(self) -> list[int]:
        """The storage formats that `migrate` would apply."""
        return self.engine.single(lambda session: migrations.pending(session.store), prepare=False)

    def migration_sql(self) -> str:
        """The SQL that `migrate` would run."""
        store = self.engine.database.store(Mode.SINGLE)
        return "".join(migrations.script(store, version) for version in self.pending_migrations())

    def close(self) -> None:
        """Close the idle connections. The broker opens new ones if it is used again."""
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<duologue.Broker {self.engine.database.label}>"
