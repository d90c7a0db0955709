"""A bank on a PostgreSQL primary and its standby, and a shop on SQLite, under load while the primary dies."""

import random
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg

import duologue
from tests.network.conftest import Net
from tests.support import replication
from tests.support.postgres import Postgres
from tests.support.proxy import Proxy
from tests.support.sql import run_sql
from tests.support.waiting import wait_until

KEYS = 4
# Each flow's sender, its target service, and who records its effects. A dialog's messages are echoed.
FLOWS = {
    "local": ("bank", "ledger", "bank"),
    "inbound": ("shop", "billing", "bank"),
    "outbound": ("bank", "receipts", "shop"),
    "dialog": ("shop", "echo", "shop"),
}
PAUSE_SECONDS = 0.08
RECOVERY_SECONDS = 10


def apply(tx, message):
    if message.kind == "data":
        flow, key, number = message.decode()
        tx.execute(f"INSERT INTO effects (flow, key, number) VALUES ('{flow}', {key}, {number})")
    else:
        tx.execute(f"INSERT INTO errors VALUES ({message.error.code})")


def echo(tx, message):
    if message.kind == "data":
        tx.reply(message, message.body)


class Trade:
    """Each key of each flow carries 0, 1, 2, ..., and the sender's table `sent` says how many."""

    def __init__(self, net, bank_url):
        self.bank = net.broker("bank", "ledger", "billing", "echo", url=bank_url)
        self.shop = net.broker("shop", "receipts", "orders")
        for broker, serial in ((self.bank, "bigserial"), (self.shop, "integer")):
            with broker.transaction() as tx:
                tx.execute(f"CREATE TABLE effects (position {serial} PRIMARY KEY, flow text, key int, number int)")
                tx.execute("CREATE TABLE sent (flow text, key int, count int, handle text)")
                tx.execute("CREATE TABLE errors (code int)")
        for flow, (sender, service, receiver) in FLOWS.items():
            getattr(self, receiver).handler("orders" if flow == "dialog" else service, concurrency=2, batch=50)(apply)
            with getattr(self, sender).transaction() as tx:
                for key in range(KEYS):
                    handle = tx.begin_dialog("orders", service) if flow == "dialog" else ""
                    tx.execute(f"INSERT INTO sent VALUES ('{flow}', {key}, 0, '{handle}')")
        self.bank.handler("echo", concurrency=2, batch=50)(echo)
        net.pair(self.bank, self.shop, "billing", "echo", offering=["receipts"])
        net.start(self.shop, listen=False)

    def send(self, flow, key, size=3):
        sender, service, _ = FLOWS[flow]
        with getattr(self, sender).transaction() as tx:
            update = f"UPDATE sent SET count = count + {size} WHERE flow = '{flow}' AND key = {key}"
            [(count, handle)] = tx.execute(f"{update} RETURNING count, handle").fetchall()
            bodies = [[flow, key, number] for number in range(count - size, count)]
            tx.send_many(handle, bodies) if handle else tx.post_many(service, bodies, key=str(key))

    @contextmanager
    def load(self, seed):
        def produce(flow, choose):
            while not stopping.wait(PAUSE_SECONDS):
                # The count commits with its messages, so a commit in doubt is right either way.
                with suppress(duologue.Transient, duologue.CommitUnknown, psycopg.OperationalError):
                    self.send(flow, choose(KEYS))

        stopping = threading.Event()
        threads = [threading.Thread(target=produce, args=[flow, random.Random(seed).randrange]) for flow in FLOWS]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stopping.set()
            for thread in threads:
                thread.join()

    def query(self, name, statement):
        deadline = time.monotonic() + 60
        while True:
            try:
                with getattr(self, name).transaction() as tx:
                    return tx.execute(statement).fetchall()
            except duologue.Unavailable, duologue.CommitUnknown, psycopg.OperationalError:
                # A pooled connection led to the old primary.
                if time.monotonic() > deadline:
                    raise

    def sent(self, flow):
        return dict(self.query(FLOWS[flow][0], f"SELECT key, count FROM sent WHERE flow = '{flow}'"))

    def handled(self, flow):
        numbers = defaultdict(list)
        for key, number in self.query(
            FLOWS[flow][2], f"SELECT key, number FROM effects WHERE flow = '{flow}' ORDER BY position"
        ):
            numbers[key].append(number)
        return numbers

    def wait_for_more(self, more):
        """Until each flow has had `more` messages handled beyond all that have been sent so far."""
        for flow, count in {flow: sum(self.sent(flow).values()) + more for flow in FLOWS}.items():
            total = f"SELECT count(*) FROM effects WHERE flow = '{flow}'"
            wait_until(lambda f=flow, t=total, c=count: self.query(FLOWS[f][2], t)[0][0] >= c, 60, 0.1)

    def check(self):
        """Every committed message has been handled once and in order. Returns how many there were."""
        self.wait_for_more(0)
        for broker in (self.bank, self.shop):
            wait_until(lambda b=broker: not self.query(b.name, f"SELECT 1 FROM {table(b, 'transmission')}"))
        for flow in FLOWS:
            expected = {key: list(range(count)) for key, count in self.sent(flow).items() if count}
            assert self.handled(flow) == expected, f"the flow {flow!r} lost, repeated or reordered messages"
        return sum(sum(self.sent(flow).values()) for flow in FLOWS)


def table(broker, name):
    return f"duologue{'.' if broker.engine.is_postgres else '_'}{name}"


class Vanishing:
    def __init__(self, server, proxy):
        self._server, self._proxy, self.port = server, proxy, proxy.port

    def crash(self):
        self._proxy.vanish()
        self._server.crash()


@contextmanager
def group(folder, *, is_synchronous, vanishes=False):
    """A primary that `vanishes` leaves its connections open and unanswered when it dies."""
    with ExitStack() as stack:
        primary = stack.enter_context(Postgres(durable=False))
        run_sql(primary.url(), "CREATE ROLE teller LOGIN; GRANT CREATE ON DATABASE postgres TO teller")
        run_sql(primary.url(), "GRANT CREATE ON SCHEMA public TO teller")
        standby = stack.enter_context(replication.standby_of(primary))
        if is_synchronous:
            replication.make_synchronous(primary)
        if vanishes:
            primary = Vanishing(primary, stack.enter_context(Proxy(primary.port)))
        yield primary, standby, Trade(Net(folder, stack), replication.group_url(primary, standby, user="teller"))


def fail_over(primary, standby, trade, *, seed, seconds=0.0, outage=0.0):
    """Returns the number of messages, and the seconds from promotion until every flow had caught up."""
    with trade.load(seed):
        trade.wait_for_more(30)
        time.sleep(seconds)
        primary.crash()
        time.sleep(outage)
        replication.promote(standby)
        promoted_at = time.monotonic()
        trade.wait_for_more(1)
        recovery = time.monotonic() - promoted_at
        trade.wait_for_more(30)
    return trade.check(), recovery


def soak(seconds, seed):
    choose, deadline = random.Random(seed), time.monotonic() + seconds
    while time.monotonic() < deadline:
        vanishes = choose.random() < 0.5
        with (
            tempfile.TemporaryDirectory() as folder,
            group(Path(folder), is_synchronous=True, vanishes=vanishes) as servers,
        ):
            outage = choose.choice([0, 1, 5, 30])
            count, recovery = fail_over(*servers, seed=seed, seconds=choose.uniform(1, 4), outage=outage)
            assert recovery < RECOVERY_SECONDS, f"traffic was back only {recovery:.1f} s after promotion"
        how = "silent" if vanishes else "down"
        yield f"{count:,} messages once and in order; {how} for {outage} s, and back {recovery:.1f} s after promotion"
