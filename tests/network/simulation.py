"""The real rules, frames and SQL of four brokers, with a seeded network, clock and crashes in place of the real ones.

`shop` has two nodes, and sends posts and dialogs to a service that `bank` and `twin` both have, directly or through
`relay`. In half of the runs the applications lag, and in half of those its routes always name their brokers.
One seed replays one run.
"""

import heapq
import itertools
import random
import sqlite3
from collections import Counter
from contextlib import ExitStack
from functools import partial
from unittest import mock

import duologue
from duologue.api.runner import Runner
from duologue.api.verbs import TransactionVerbs
from duologue.core import dispatch
from duologue.core.ddl import changes
from duologue.core.network.courier import Courier
from duologue.core.network.switch import Port, Switch
from duologue.core.routing import PEER, Delay
from duologue.core.session import Session, Shared
from duologue.store import migrations
from duologue.store.contract import Mode
from duologue.store.objects import Peer
from duologue.store.sqlite.link import Sqlite3Link
from duologue.wire import codec
from duologue.wire.frames import Parcel, Probe

LINKS = [("shop", "bank"), ("shop", "relay"), ("relay", "bank"), ("shop", "twin")]
FAULTY_TURNS = 24
DRAIN_SECONDS = 600


class Crash(BaseException):
    pass


class Database(TransactionVerbs):
    """A broker in memory, on the simulation's clock."""

    def __init__(self, world, stores):
        self._stores = stores
        self.connection = sqlite3.connect(":memory:", isolation_level=None, cached_statements=500)
        self.connection.create_function("julianday", 1, lambda _: 2460000 + world.clock / 86400)
        self._link = Sqlite3Link(self.connection)
        self._shared = Shared(86400, 1800, 60, lambda: 0.0, upkeep_at=1.0)
        self.perform(lambda session: migrations.install(session.store))

    def perform(self, verb):
        runner = Runner(Session(self._stores.store(Mode.JOINED), self._shared), self._stores, None, self._link)
        return runner.run(verb(runner.session))

    def count(self, rows):
        return self.connection.execute(f"SELECT count(*) FROM duologue_{rows}").fetchone()[0]

    def save(self):
        tables = [name for (name,) in self.connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        self._saved = {table: self.connection.execute(f"SELECT * FROM {table}").fetchall() for table in tables}

    def reset(self):
        for table, rows in self._saved.items():
            self.connection.execute(f"DELETE FROM {table}")
            if rows:
                self.connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)


class Node:
    """All that a process remembers, and its links."""

    def __init__(self, world, name):
        self.world, self.name, self.database = world, name, world.databases[name]
        port = Port(name, lambda: None)
        port.catalog, port.now = self.database.perform(Session.current)
        self.switch = Switch(port, self)
        self.courier = Courier(f"node {next(world.serials)}", port, self.switch, self._perform)

    def _perform(self, verb):
        self.world.maybe_crash()
        result = self.database.perform(verb)
        self.world.maybe_crash()
        return result

    def state(self, hop):
        return self.world.connections[frozenset([self.name, hop.removeprefix(PEER)])] or Delay(9754, "Partitioned")

    def waiting_bytes(self, hop):
        return 0

    def send(self, hop, packet):
        self.world.maybe_crash()
        if not isinstance(self.state(hop), Delay):
            self.world.launch(self.name, hop.removeprefix(PEER), packet)

    def forward(self, hop, packet, buffer_bytes):
        self.send(hop, packet)

    def reject(self, peer, reason):
        raise AssertionError(f"{self.name} rejected {peer}: {reason}")


class World:
    def __init__(self, folder):
        self.clock = 0.0
        self._stack = ExitStack()
        unused = self._stack.enter_context(duologue.Broker(folder / "unused.db"))
        unused.migrate()
        stores = unused.engine.database
        self.databases = {name: Database(self, stores) for name in ("shop", "relay", "bank", "twin")}
        for number, database in enumerate(self.databases.values()):
            self._stack.callback(database.connection.close)
            database.connection.execute(
                "UPDATE duologue_broker SET broker_id = ?", [f"00000000-0000-4000-8000-{number:012}"]
            )
        self._define()
        # So that small bodies count as large, and are fragmented.
        self._stack.enter_context(mock.patch("duologue.core.network.transmitter.FRAGMENT_BYTES", 400))
        self._stack.enter_context(mock.patch("duologue.core.dispatch.BULK_BYTES", 500))
        self.totals = Counter()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def _define(self):
        def add_peer(session, name):
            catalog = yield from changes.begin(session)
            yield from changes.apply(session, catalog, [Peer(changes.id_for(catalog, Peer, name), name, b"")])

        shop, relay, bank, twin = self.databases.values()
        for near, far in LINKS + [link[::-1] for link in LINKS]:
            self.databases[near].perform(partial(add_peer, name=far))
            self.databases[near].create_route(far, peer=far, broker=self.databases[far].broker_id())
        shop.create_service("orders")
        shop.create_message_type("unknown elsewhere")
        shop.create_route("billing", service="billing", peer="bank")
        relay.create_route("billing", service="billing", peer="bank")
        relay.configure_network(forwarding=True)
        for target in (bank, twin):
            target.create_service("billing")
        for database in (relay, bank, twin):
            database.grant_send("billing", "public")
        for database in self.databases.values():
            database.connection.execute("UPDATE duologue_lineage SET seed = (SELECT broker_id FROM duologue_broker)")
            database.save()

    def run(self, seed):
        """Raises unless everything arrives once and in order, and drains when the faults stop."""
        with (
            mock.patch("os.urandom", random.Random(seed).randbytes),
            mock.patch("duologue.store.ids._serials", itertools.count()),
        ):
            self.start(seed)
            for _ in range(FAULTY_TURNS):
                self._act()
                self.turn(self.random.choice([0.01, 0.01, 0.05, 0.3, 4.5]))
            self.heal()
            deadline = self.clock + DRAIN_SECONDS
            while unfinished := self._unfinished():
                assert self.clock < deadline, f"seed {seed} did not drain: {unfinished}"
                self.turn(0.02 if self.in_transit else 3)
        assert len(self.databases["shop"].refused()) == self.unknown, f"seed {seed}: refusals"
        self.totals["messages"] += sum(self.sent.values())

    def start(self, seed):
        self.random = random.Random(seed)
        self.clock, self.serials, self.in_transit = 1000.0, itertools.count(1), []
        self.loss, self.doubling = self.random.choice([0, 0.05, 0.3]), self.random.choice([0, 0.1, 0.4])
        self.crashing, self.jitter = self.random.choice([0, 0.01, 0.04]), self.random.choice([0, 0.1, 6])
        self.connections = {frozenset(link): next(self.serials) for link in LINKS}
        self.sent, self.arrived, self.echoed = Counter(), Counter(), Counter()
        self.dialogs, self.unknown, self.is_healed = {}, 0, False
        for database in self.databases.values():
            database.reset()
        self.is_lagging, self.names_brokers = seed % 2 == 1, seed % 4 == 1
        if self.names_brokers:
            self.databases["shop"].alter_route("billing", broker=self.databases["bank"].broker_id())
        self.nodes = [Node(self, name) for name in ("shop", *self.databases)]

    # The network

    def maybe_crash(self):
        if self.random.random() < self.crashing:
            self.totals["crashes"] += 1
            raise Crash

    def launch(self, source, target, packet):
        nodes = [index for index, node in enumerate(self.nodes) if node.name == target]
        for index in [self.random.choice(nodes)] if isinstance(packet.content, Parcel | Probe) else nodes:
            copies = (self.random.random() >= self.loss) + (self.random.random() < self.doubling)
            self.totals["drops"] += copies == 0
            self.totals["duplicates"] += copies == 2
            for _ in range(copies):
                due = self.clock + self.jitter * self.random.random() ** 4
                heapq.heappush(self.in_transit, (due, next(self.serials), source, index, codec.encode(packet)))

    def turn(self, seconds):
        self.clock += seconds
        for index in self.random.sample(range(len(self.nodes)), len(self.nodes)):
            while self.in_transit and self.in_transit[0][0] <= self.clock:
                _, _, source, target, data = heapq.heappop(self.in_transit)
                [packet] = codec.Reader().feed(codec.GREETING + data)
                self._on(target, lambda node, source=source, packet=packet: node.switch.receive(source, packet))
            node = self.nodes[index]
            is_due = seconds > 1 or (self.random.random() < 0.3 and node.database.count("transmission"))
            if is_due or node.courier.port.inbox:
                self._on(index, lambda node: node.courier.step(self.clock))
                self._serve(node.name)

    def _on(self, index, step):
        try:
            step(self.nodes[index])
        except Crash:
            name = self.nodes[index].name
            self.nodes[index] = Node(self, name)
            for link, number in self.connections.items():
                if name in link and number:
                    self.connections[link] = next(self.serials)

    # What people do

    def _act(self):
        pick, shop = self.random.random(), self.databases["shop"]
        if pick < 0.35:
            key = f"key {self.random.randrange(3)}"
            shop.post_many("billing", self._bodies(key), key=key)
        elif pick < 0.45:
            shop.post("billing", self._bodies(f"loose {next(self.serials)}", 1)[0])
        elif pick < 0.75:
            name = f"dialog {self.random.randrange(3)}"
            if name not in self.dialogs:
                self.dialogs[name] = shop.begin_dialog("orders", "billing")
            shop.send_many(self.dialogs[name], self._bodies(name))
        elif pick < 0.79:
            shop.post("billing", type="unknown elsewhere")
            self.unknown += 1
        elif pick < 0.87:
            link = frozenset(self.random.choice(LINKS))
            self.connections[link] = None if self.connections[link] else next(self.serials)
            self.totals["partitions"] += 1
        elif pick < 0.90:
            self.databases["bank"].alter_queue("billing", status=self.random.random() < 0.5)
        else:
            self._change_routes()

    def _bodies(self, lane, most=3):
        first, self.sent[lane] = self.sent[lane], self.sent[lane] + self.random.randint(1, most)
        return [f"{lane}:{n}:".ljust(1500 * (self.random.random() < 0.06)) for n in range(first, self.sent[lane])]

    def _change_routes(self):
        shop, _, bank, twin = self.databases.values()
        self.totals["route changes"] += 1
        pick, hop = self.random.random(), self.random.choice(["bank", "relay"])
        if pick < 0.3:
            bank.alter_route("shop", peer=self.random.choice(["shop", "relay"]))
            return
        shop.alter_route("bank", peer=hop)
        if shop.count("route WHERE name = 'spare'"):
            shop.drop_route("spare")
        if pick < 0.55:
            shop.alter_route("billing", peer=hop, broker=bank.broker_id() if self.names_brokers else None)
        elif pick < 0.7:
            shop.alter_route("billing", peer="twin", broker=twin.broker_id() if self.names_brokers else None)
        else:
            shop.alter_route("billing", peer=hop, broker=bank.broker_id())
            shop.create_route("spare", service="billing", peer="twin", broker=twin.broker_id())

    def heal(self):
        self.loss = self.doubling = self.crashing = self.jitter = 0
        self.connections = {link: number or next(self.serials) for link, number in self.connections.items()}
        self.databases["bank"].alter_queue("billing", status=True)
        self.is_healed = True

    # The applications, which check each message as it comes

    def _serve(self, name):
        database = self.databases[name]
        if database.count("transmission WHERE tried = 0"):
            database.perform(dispatch.flush)
        if self.is_lagging and not self.is_healed and self.random.random() < 0.9:
            return
        queue = "orders" if name == "shop" else "billing"
        while database.count("message") and not database.count("queue WHERE NOT status"):
            for message in database.receive(queue, groups=100):
                if message.kind == "end" and name != "shop":
                    database.end_dialog(message.handle)
                    continue
                assert message.kind == "data", f"{name} got {message.error}"
                lane, number, _ = message.text.split(":")
                seen = self.echoed if name == "shop" else self.arrived
                assert int(number) == seen[lane], f"{name} got {lane}:{number} where {seen[lane]} was due"
                seen[lane] += 1
                if message.handle and name != "shop":
                    database.reply(message, message.body)
        if self.is_healed:
            for lane in [lane for lane in self.dialogs if self.echoed[lane] == self.sent[lane]]:
                self.databases["shop"].end_dialog(self.dialogs.pop(lane))

    def _unfinished(self):
        left = {"to arrive": self.sent - self.arrived, "to be echoed": list(self.dialogs)}
        for name, database in self.databases.items():
            for rows in ("transmission", "parcel", "endpoint WHERE own_state <> 'CD'"):
                left[f"{name}'s {rows}"] = database.count(rows)
        return {what: value for what, value in left.items() if value}
