"""The dialog verbs through each interface that users call, in one shape, so that each runs the very same loop.

An interface is an async context manager of a broker and a trial. Each method of what it gives is one transaction.
"""

from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, nullcontext
from functools import partial

from bench.adapters import ADAPTERS
from duologue import aio
from duologue.tsql import Parameter, Server, events
from duologue.tsql.values import types

BLOCKING = "the blocking API"


class InPython:
    def __init__(self, transaction, is_async):
        self._transaction, self._is_async = transaction, is_async

    async def _run(self, steps):
        """`steps(tx)` is a generator. It yields what a verb returned, and is given back the verb's result."""
        async with AsyncExitStack() as stack:
            block = self._transaction()
            tx = await stack.enter_async_context(block) if self._is_async else stack.enter_context(block)
            running, result = steps(tx), None
            while True:
                try:
                    result = running.send(result)
                except StopIteration as stop:
                    return stop.value
                if self._is_async:
                    result = await result

    async def begin_and_send(self, from_service, to_service, contract, body):
        def steps(tx):
            yield tx.send((yield tx.begin_dialog(from_service, to_service, contract=contract)), body)

        await self._run(steps)

    async def send(self, handles, body, type="DEFAULT", timer=None):
        def steps(tx):
            yield tx.send(handles if len(handles) > 1 else handles[0], body, type=type)
            if timer:
                yield tx.set_timer(handles[0], timer)

        await self._run(steps)

    async def receive(self, queue):
        def steps(tx):
            return [message.body for message in (yield tx.receive(queue, limit=1))]

        return await self._run(steps)


class InTsql:
    def __init__(self, run, mark):
        """`run(text, *parameters)` returns the rows, and `mark` stands for the one parameter in the text."""
        self._run, self._mark = run, mark

    async def begin_and_send(self, from_service, to_service, contract, body):
        self._run(
            "DECLARE @h uniqueidentifier; BEGIN TRANSACTION; "
            f"BEGIN DIALOG @h FROM SERVICE {from_service} TO SERVICE '{to_service}' ON CONTRACT {contract} "
            f"WITH ENCRYPTION = OFF; SEND ON CONVERSATION @h ({self._mark}); COMMIT",
            body,
        )

    async def send(self, handles, body, type="DEFAULT", timer=None):
        listed = ", ".join(f"'{handle}'" for handle in handles)
        text = f"SEND ON CONVERSATION ({listed}) MESSAGE TYPE [{type}] ({self._mark})"
        if timer:
            text = f"BEGIN TRANSACTION; {text}; BEGIN CONVERSATION TIMER ({listed}) TIMEOUT = {timer}; COMMIT"
        self._run(text, body)

    async def receive(self, queue):
        return [body for (body,) in self._run(f"RECEIVE TOP (1) message_body FROM {queue}")]


def raise_errors(event):
    if isinstance(event, events.Failed):
        raise event.error


@contextmanager
def tds_cursor(url, trial, grants):
    """Microsoft's ODBC driver, over TLS to `duologue serve`, as the login `app`, which has only these grants."""
    from duologue.tds import certificates
    from tests.support import processes
    from tests.tds import clients, serving

    serving.prepare(url)
    certificate, key = certificates.self_signed(trial.folder / "tls", "localhost")
    options = ["--db", url, "-d", "Shop", "--tds", "0", "--tls-certificate", certificate, "--tls-key", key]
    with processes.python("-m", "duologue", "serve", *options) as server:
        address = clients.Address(serving.port_of(server), "admin", serving.PASSWORD, "Shop", certificate)
        with closing(clients.MssqlPython(address)) as admin:
            admin.run(f"CREATE LOGIN app WITH PASSWORD = '{address.password}'")
            admin.run(f"CREATE USER app; {grants}")
        with closing(clients.MssqlPython(address._replace(user="app"))) as client:
            yield client.connection.cursor()


def _blocking(broker, trial):
    return nullcontext(InPython(broker.transaction, is_async=False))


@asynccontextmanager
async def _asyncio(broker, trial):
    async with aio.Broker(broker.engine.url) as ours:
        yield InPython(ours.transaction, is_async=True)


@asynccontextmanager
async def _joined(adapter, broker, trial):
    @contextmanager
    def blocking():
        with committing():
            yield broker.using(given)

    @asynccontextmanager
    async def awaited():
        async with committing():
            yield ours.using(given)

    async with aio.Broker(broker.engine.url) as ours, AsyncExitStack() as stack:
        given, committing, _ = await adapter.open(broker.engine.url, stack)
        yield InPython(awaited if adapter.is_async else blocking, adapter.is_async)


@asynccontextmanager
async def _tsql(broker, trial):
    rows = []

    def sink(event):
        raise_errors(event)
        if isinstance(event, events.Result):
            rows.extend(event.rows)

    def run(text, *bodies):
        rows.clear()
        session.run(text, [Parameter("@body", types.spelled("varbinary(max)"), body) for body in bodies])
        return rows

    with Server(broker).session(sink) as session:
        yield InTsql(run, "@body")


@asynccontextmanager
async def _tds(broker, trial):
    def run(text, *bodies):
        cursor.execute(text, *bodies)
        return cursor.fetchall() if cursor.description else []

    with tds_cursor(broker.engine.url, trial, "GRANT RECEIVE, REFERENCES TO app") as cursor:
        yield InTsql(run, "?")


def interfaces(store):
    joined = {adapter.name: partial(_joined, adapter) for adapter in ADAPTERS[store]}
    return {BLOCKING: _blocking, "asyncio": _asyncio, **joined, "T-SQL": _tsql, "TDS": _tds}
