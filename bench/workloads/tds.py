"""A parameterised SEND from a SQL Server driver to `duologue serve`, beside the Python API's."""

from bench import OURS, STORES, Target, Workload
from bench.interfaces import tds_cursor
from bench.ours import QUEUE, queued

API = "the Python API"


def _dialog(broker):
    with broker.transaction() as tx:
        return tx.begin_dialog("client", QUEUE)


def api(trial):
    with trial.broker("client", QUEUE) as broker:
        handle = _dialog(broker)

        def send():
            with broker.transaction() as tx:
                tx.send(handle, trial.ledger.body())

        for _ in trial.rounds():
            yield trial.repeat(send)
        trial.ledger.arrived(queued(broker.engine.url))


def tds(trial):
    with trial.broker("client", QUEUE) as broker:
        url, handle = broker.engine.url, _dialog(broker)
    with tds_cursor(url, trial, "GRANT RECEIVE ON client TO app") as cursor:
        for _ in trial.rounds():
            yield trial.repeat(lambda: cursor.execute("SEND ON CONVERSATION ? (?)", (handle, trial.ledger.body())))
    trial.ledger.arrived(queued(url))


WORKLOADS = [
    Workload("tds-send", "Send through a SQL Server driver", store, {OURS: tds, API: api}, [Target(API, at_least=0.4)])
    for store in STORES
]
