"""Handlers that write through an ORM, or hold no transaction, beside a plain one. Each message has its own commit."""

from functools import partial

from bench import STORES, Target, Workload, ours
from bench.adapters import set_up_django, sqlalchemy_url
from bench.ours import QUEUE, Ours
from bench.queues import APP_ROW
from bench.tally import Tally

PLAIN = "a plain handler"
COUNT = 500


def _rounds(queue, broker, write, **options):
    trial, tally = queue.trial, Tally(queue.ledger)

    @broker.handler(QUEUE, **options)
    def handle(tx, message):
        write(tx)
        tally.note(message.body)

    for _ in trial.rounds():
        queue.top_up(tally.expect(trial.round_size(COUNT, 20)))
        with broker.running():
            tally.wait()
        yield tally.rate()


def without_transaction(trial):
    with Ours(trial) as queue:
        yield from _rounds(queue, queue.broker, lambda tx: tx.execute(APP_ROW), atomic=False)


def with_session(trial):
    from sqlalchemy import create_engine, text
    from sqlalchemy.orm import sessionmaker

    with Ours(trial) as queue:
        engine = create_engine(sqlalchemy_url(queue.url, "psycopg" if trial.store == "postgres" else "pysqlite"))
        insert = text(APP_ROW)
        yield from _rounds(queue, queue.broker, lambda tx: tx.session.execute(insert), session=sessionmaker(engine))
        engine.dispose()


def in_django(trial):
    from django.db import connection

    from duologue.django import broker

    with Ours(trial) as queue, broker:
        set_up_django(queue.url)
        yield from _rounds(queue, broker, lambda tx: connection.cursor().execute(APP_ROW))


KINDS = {"atomic=False": without_transaction, "a SQLAlchemy session": with_session, "Django": in_django}

WORKLOADS = [
    Workload(
        "handler-kinds",
        "Ordered handlers, 1 per commit",
        store,
        {PLAIN: partial(ours.handlers, COUNT), **KINDS},
        [Target(PLAIN, of=name, at_least=0.4) for name in KINDS],
        suite="wide",
        rounds=3,
    )
    for store in STORES
]
