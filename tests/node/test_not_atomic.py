import contextlib
import sqlite3
import threading
import time
from collections import defaultdict

import pytest

from duologue import Retry, TransactionError
from tests.node.helpers import QUICK, effects, take


@pytest.mark.parametrize("store", ["sqlite", "postgres", "pgbouncer"])
def test_order_is_kept_within_each_key(broker):
    seen = defaultdict(list)
    broker.handler("q", concurrency=4, atomic=False)(lambda tx, message: seen[message.key].append(message.decode()))
    broker.post_many("q", range(60), keys=[number % 3 for number in range(60)])
    broker.run(until_idle=True)
    assert seen == {str(key): list(range(key, 60, 3)) for key in range(3)}


def test_the_group_is_held_with_no_transaction_and_no_write_lock(broker, store, table, sql):
    is_inside, go = threading.Event(), threading.Event()

    @broker.handler("q", atomic=False)
    def handle(tx, message):
        if message.text == "1":
            tx.execute("INSERT INTO effects VALUES ('at once')")
            is_inside.set()
            go.wait(30)

    broker.post_many("q", ["1", "2"], key="k")
    with broker.running():
        assert is_inside.wait(30)
        sql("INSERT INTO effects VALUES ('beside')")
        assert (effects(sql), take(broker, "q")) == (["at once", "beside"], [])
        if store == "postgres":
            holders = "SELECT state FROM pg_stat_activity JOIN pg_locks l USING (pid) WHERE objsubid = 1"
            assert sql(f"{holders} AND locktype = 'advisory' AND datname = current_database()") == [("idle",)]
        go.set()


@pytest.mark.parametrize("store", ["sqlite", "postgres", "pgbouncer"])
@pytest.mark.parametrize("fails_after_ending", [False, True])
def test_a_reply_and_an_end_commit_by_themselves(broker, fails_after_ending):
    runs = []

    @broker.handler("q", atomic=False, concurrency=2, retry=Retry(**QUICK))
    def handle(tx, message):
        runs.append(message.text)
        tx.reply(message, "answer")
        tx.end_dialog(message.handle)
        assert not fails_after_ending

    broker.create_service("from")
    with broker.transaction() as tx:
        tx.send_many(tx.begin_dialog("from", "q"), ["asked", "unread"])
    broker.run(until_idle=True)
    assert [(each.kind, each.text) for each in take(broker, "from")] == [("data", "answer"), ("end", "")]
    assert (runs, broker.peek("q"), broker.parked()) == (["asked"], [], [])
    assert sorted(each.body for each in broker.refused()) == [b"asked"] * fails_after_ending + [b"unread"]


def test_a_handler_may_run_transactions_of_its_own_and_must_end_them(broker, table, sql):
    @broker.handler("q", atomic=False, retry=Retry(attempts=1))
    def handle(tx, message):
        tx.execute("BEGIN")
        tx.execute(f"INSERT INTO effects VALUES ('{message.text}')")
        if message.text == "ended":
            tx.connection.commit()

    broker.post_many("q", ["ended", "open"])
    broker.run(until_idle=True)
    [parked] = broker.parked()
    assert (effects(sql), parked.message.text, "left a transaction open" in parked.error) == (["ended"], "open", True)


def test_a_queue_with_retention_keeps_its_copy(broker, sql):
    broker.create_queue("q", retention=True)
    broker.create_service("q")
    broker.handler("q", atomic=False)(lambda tx, message: None)
    broker.post("q")
    broker.run(until_idle=True)
    assert sql("SELECT count(*) FROM duologue.retained") == [(1,)]


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_node_stops_while_its_handler_waits_for_the_write_lock(broker, url, sql, monkeypatch):
    monkeypatch.setattr("duologue.node.node.PARTING_SECONDS", 0.1)
    sql("CREATE TABLE notes (n int)")
    blocker, is_writing = sqlite3.connect(url, check_same_thread=False), threading.Event()

    @broker.handler("q", atomic=False)
    def handle(tx, message):
        blocker.execute("BEGIN IMMEDIATE")
        tx.connection.set_trace_callback(lambda statement: "notes" in statement and is_writing.set())
        tx.execute("INSERT INTO notes VALUES (1)")

    broker.post("q")
    with broker.running(grace=0.05):
        assert is_writing.wait(30)
        start = time.monotonic()
    assert time.monotonic() - start < 30  # and not the minute for which the statement may wait
    blocker.close()


@pytest.mark.parametrize("store", ["sqlite"])
@pytest.mark.parametrize("atomic", [True, False])
@pytest.mark.parametrize("clause", [" LIMIT 1", "", " WHERE n < 0"], ids=["at rest", "half read", "running"])
def test_a_node_that_stops_rolls_back_what_its_handler_has_open(broker, sql, atomic, clause):
    sql("CREATE TABLE notes (n int)")
    has_written, may_go_on, is_refused = threading.Event(), threading.Event(), threading.Event()
    endless = "WITH RECURSIVE up(n) AS (SELECT announce() UNION ALL SELECT n + 1 FROM up) SELECT n FROM up"

    @broker.handler("q", atomic=atomic)
    def handle(tx, message):
        connection = tx.connection
        if not atomic:
            tx.execute("BEGIN")
        tx.execute("INSERT INTO notes VALUES (1)")
        connection.create_function("announce", 0, has_written.set)
        rows = connection.cursor()
        with contextlib.suppress(sqlite3.OperationalError):
            rows.execute(endless + clause).fetchmany(2)
        may_go_on.wait(60)
        rows.close()
        try:
            connection.execute("INSERT INTO notes VALUES (1)")
        except TransactionError, sqlite3.Error:
            is_refused.set()

    broker.post("q")
    with broker.running(grace=0.05):
        assert has_written.wait(30)
    try:
        sql("INSERT INTO notes VALUES (2)")
    finally:
        may_go_on.set()
    assert is_refused.wait(30)
    assert sql("SELECT n FROM notes") == [(2,)]


@pytest.mark.parametrize("store", ["sqlite"])
@pytest.mark.parametrize(("method", "values"), [("execute", [1]), ("executemany", [[1]])])
def test_statements_on_the_handlers_connection_wait_for_the_write_lock(broker, url, sql, method, values):
    sql("CREATE TABLE notes (n int)")
    blocker, calls = sqlite3.connect(url, check_same_thread=False), []

    @broker.handler("q", atomic=False)
    def handle(tx, message):
        calls.append(message)
        blocker.execute("BEGIN IMMEDIATE")
        threading.Timer(0.05, blocker.rollback).start()
        getattr(tx.connection, method)("INSERT INTO notes VALUES (?)", values)

    broker.post("q")
    broker.run(until_idle=True)
    blocker.close()
    assert (len(calls), sql("SELECT n FROM notes")) == (1, [(1,)])
