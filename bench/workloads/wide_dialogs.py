"""Dialogs and what goes with them, at one size and at ten times it."""

from bench import COST
from bench.growth import cost, growth
from bench.ours import QUEUE, drain, received

CLIENT = "client"
ORDER_START = b'<order id="'
SCHEMA = """
<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">
  <xs:element name="order"><xs:complexType>
    <xs:sequence><xs:element name="line" type="xs:int" maxOccurs="unbounded"/></xs:sequence>
    <xs:attribute name="id" type="xs:string"/>
  </xs:complexType></xs:element>
</xs:schema>
""".strip()


def begin_dialogs(broker, count, **options):
    with broker.transaction() as tx:
        return [tx.begin_dialog(CLIENT, QUEUE, **options) for _ in range(count)]


def take_orders(broker):
    broker.create_message_type("Order", validation="xml", schema=SCHEMA)
    broker.create_contract("Orders", initiator=["Order"])
    broker.alter_service(QUEUE, contracts=["Orders"])


def order(id, lines):
    return ORDER_START + id + b'">' + b"<line>7</line>" * lines + b"</order>"


def make_priorities(broker, count):
    """Returns that many contracts, each with a rule that gives it one of ten levels."""
    contracts = [f"contract{n}" for n in range(count)]
    for n, contract in enumerate(contracts):
        broker.create_contract(contract, any=["DEFAULT"])
        broker.create_priority(contract, contract=contract, level=n % 10 + 1)
    broker.alter_service(QUEUE, contracts=contracts)
    return contracts


def _hundreds(broker, items):
    """Each item with a transaction, which commits after a hundred."""
    for start in range(0, len(items), 100):
        with broker.transaction() as tx:
            yield from ((tx, item) for item in items[start : start + 100])


def open_dialogs(size, trial):
    def send_on_each():
        for tx, handle in _hundreds(broker, handles):
            tx.send(handle, trial.ledger.body())
        drain(broker, trial.ledger)

    with trial.broker(CLIENT, QUEUE) as broker:
        handles = begin_dialogs(broker, trial.size(size))
        trial.ledger.keys = len(handles)
        for _ in trial.rounds():
            yield cost(len(handles), send_on_each)


def long_dialog(size, trial, *, retention=False):
    """A dialog's whole life, with `size` messages that are sent one by one in one transaction."""

    def converse(count):
        with broker.transaction() as tx:
            handle = tx.begin_dialog(CLIENT, QUEUE)
            for body in trial.ledger.bodies(count):
                tx.send(handle, body)
        messages = list(received(broker))
        trial.ledger.arrived(message.body for message in messages)
        for side in (messages[0].handle, handle):
            with broker.transaction() as tx:
                tx.end_dialog(side)

    trial.ledger.keys = 1
    with trial.broker() as broker:
        for name in (CLIENT, QUEUE):
            broker.create_queue(name, retention=retention)
            broker.create_service(name, queue=name)
        for _ in trial.rounds():
            yield cost(count := trial.round_size(size), converse, count)


def retention(size, trial):
    return long_dialog(size, trial, retention=True)


def multicast(size, trial):
    def send_to_all():
        with broker.transaction() as tx:
            tx.send(handles, body := trial.ledger.body())
        copies = list(received(broker))
        if [copy.body for copy in copies] == [body] * len(handles) and len({c.handle for c in copies}) == len(handles):
            trial.ledger.arrived([body])

    with trial.broker(CLIENT, QUEUE) as broker:
        handles = begin_dialogs(broker, trial.size(size))
        for _ in trial.rounds():
            yield {COST: 1e6 / trial.repeat(send_to_all, len(handles))}


def xml(size, trial):
    lines = trial.size(size)

    def send_order():
        with broker.transaction() as tx:
            tx.send(handle, order(trial.ledger.body(), lines), type="Order")
        trial.ledger.arrived(message.body.removeprefix(ORDER_START) for message in received(broker))

    with trial.broker(CLIENT, QUEUE) as broker:
        take_orders(broker)
        [handle] = begin_dialogs(broker, 1, contract="Orders")
        for _ in trial.rounds():
            yield {COST: 1e6 / trial.repeat(send_order, lines)}


def timers(size, trial):
    def set_and_fire():
        bodies = {handle: trial.ledger.body() for handle in handles}  # a timer has none, so these stand in
        for tx, handle in _hundreds(broker, handles):
            tx.set_timer(handle, 0.001)
        while trial.ledger.outstanding:
            with broker.transaction() as tx:
                if not (fired := tx.receive(CLIENT, groups=1000, wait=10)):
                    return
            trial.ledger.arrived(bodies[message.handle] for message in fired)

    trial.ledger.ordered = False
    with trial.broker(CLIENT, QUEUE) as broker:
        handles = begin_dialogs(broker, trial.size(size))
        for _ in trial.rounds():
            yield cost(len(handles), set_and_fire)


def priorities(size, trial):
    """New dialogs, each matched against `size` rules and received at one of ten levels."""

    def begin_and_receive():
        with broker.transaction() as tx:
            for _ in range(20):
                contract = contracts[trial.ledger.sent % len(contracts)]
                tx.send(tx.begin_dialog(CLIENT, QUEUE, contract=contract), trial.ledger.body())
        drain(broker, trial.ledger)

    with trial.broker(CLIENT, QUEUE) as broker:
        contracts = make_priorities(broker, trial.size(size))
        for _ in trial.rounds():
            yield {COST: 1e6 / trial.repeat(begin_and_receive, 20)}


def requests(size, trial):
    def ask(count):
        trial.ledger.arrived(broker.request(QUEUE, body).body for body in trial.ledger.bodies(count))

    with trial.broker(QUEUE) as broker:

        @broker.handler(QUEUE)
        def echo(tx, message):
            if message.kind == "data":
                tx.reply(message, message.body)
            else:
                tx.end_dialog(message.handle)

        for _ in trial.rounds():
            with broker.running():
                figures = cost(count := trial.round_size(size), ask, count)
            yield figures


WORKLOADS = [
    *growth("open-dialogs", "Send and receive, by open dialogs", open_dialogs, [300, 3000]),
    *growth("long-dialog", "Send and receive, by a dialog's length", long_dialog, [500, 5000]),
    *growth("retention", "Retention, by a dialog's length", retention, [500, 5000]),
    *growth("multicast", "Multicast, by dialogs", multicast, [100, 1000]),
    *growth("xml", "XML schema validation, by elements", xml, [10_000, 100_000]),
    *growth("timers", "Timers, by number", timers, [300, 3000]),
    *growth("priorities", "Priorities, by rules", priorities, [30, 300]),
    *growth("requests", "Request and reply, by number", requests, [20, 200]),
]
