"""A full disk, a commit that is cut off and a frozen listener: what the databases' manuals warn of."""

import asyncio
import contextlib
import signal
import sqlite3
import threading

import pytest

import duologue
import duologue.aio
from duologue import Retry
from duologue.store.effects import Many
from duologue.store.sqlite import transaction as sqlite_transaction
from duologue.store.sqlite.locks import Latch
from tests.node.helpers import effects, take, texts
from tests.support.proxy import Proxy
from tests.support.server import free_port


def run_out_of_space(tx, store):
    if store == "postgres":
        tx.execute("DO $$ BEGIN RAISE disk_full; END $$")
    tx.execute("PRAGMA max_page_count = 1")
    unguarded = sqlite3.Cursor(tx.connection)
    try:
        tx.execute("INSERT INTO effects VALUES (zeroblob(1000000))")
    finally:
        unguarded.execute("PRAGMA max_page_count = 1000000").close()


@pytest.mark.parametrize("atomic", [True, False])
def test_a_full_disk_under_a_handlers_statement_costs_no_attempt(broker, store, table, sql, atomic):
    attempts = []

    @broker.handler("q", retry=Retry(attempts=1), atomic=atomic)
    def handle(tx, message):
        attempts.append(message.attempt)
        if len(attempts) < 3:
            run_out_of_space(tx, store)
        tx.execute("INSERT INTO effects VALUES ('once')")

    broker.post("q")
    broker.run(until_idle=True)
    assert (attempts, effects(sql), broker.refused()) == ([1, 1, 1], ["once"], [])


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_node_waits_out_a_disk_that_takes_no_write(broker, workers, table, sql):
    broker.create_service("q")
    broker.post_many("q", ["1", "2"], key="k")
    source = """
        import resource, threading
        logging.disable()
        limit = lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
        spells = [threading.Timer(0.6, limit, [resource.RLIM_INFINITY]) for _ in range(2)]

        @broker.handler("q", retry=duologue.Retry(attempts=1))
        def handle(tx, message):
            tx.execute(f"INSERT INTO effects VALUES ('{message.text} on attempt {message.attempt}')")
            if spells:
                limit(0)
                spells.pop().start()

        with broker.running():
            while broker.peek("q") and not broker.parked():
                time.sleep(0.05)
    """
    workers.start(source, "").finish()
    assert (effects(sql), broker.refused()) == (["1 on attempt 1", "2 on attempt 1"], [])


@pytest.mark.parametrize("store", ["postgres"])
def test_commits_that_a_full_disk_refuses_are_transient_and_disable_no_queue(broker, do, table, sql):
    sql("CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
    sql("""CREATE CONSTRAINT TRIGGER no_room AFTER INSERT ON effects INITIALLY DEFERRED
           FOR EACH ROW EXECUTE FUNCTION no_room()""")
    do.alter_queue("a", poison="disable")
    do.post("a", "kept")
    for _ in range(5):
        tx = broker.transaction()
        tx.receive("a")
        tx.execute("INSERT INTO effects VALUES ('undone')")
        with pytest.raises(duologue.Unavailable, match="free some space"):
            tx.commit()
    assert texts(take(broker, "a")) == ["kept"]


def in_a_block(broker):
    with broker.transaction() as tx:
        tx.post("a", "in doubt")


def in_tasks(broker):
    async def post():
        async with duologue.aio.Broker(broker.engine.url) as facade:
            await asyncio.gather(facade.post("a", "in doubt"), facade.post("a", "in doubt"))

    asyncio.run(post())


@pytest.mark.parametrize("store", ["postgres"])
@pytest.mark.parametrize(
    ("write", "last_words", "error", "count"),
    [
        (in_a_block, b"COMMIT\0", duologue.CommitUnknown, 1),
        (in_a_block, b"in doubt", duologue.Unavailable, 0),
        (lambda broker: broker.post("a", "in doubt"), b"in doubt", duologue.CommitUnknown, 1),
        (in_tasks, b"in doubt", duologue.CommitUnknown, 2),
    ],
)
def test_only_what_surely_did_not_commit_is_transient(do, url, postgres, wait_until, write, last_words, error, count):
    with Proxy(postgres.port) as link, duologue.Broker(url.replace(f":{postgres.port}/", f":{link.port}/")) as far:
        far.peek("a")
        link.last_words = last_words
        with pytest.raises(error) as caught:
            write(far)
        assert isinstance(caught.value, duologue.Transient) == (count == 0)
        wait_until(lambda: len(do.peek("a")) == count)


@pytest.mark.parametrize("store", ["postgres"])
def test_the_server_drops_a_frozen_listener(workers, sql, wait_until):
    worker = workers.start("""
        import duologue.store.postgres.listener as listener
        listener.CHECK_SECONDS, listener.SILENCE_SECONDS = 0.1, 0.5
        broker.handler("q")(print)
    """)
    armed = """SELECT 1 FROM pg_locks WHERE classid = 1685417825 AND objsubid = 2 AND mode = 'ExclusiveLock'
               AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
    wait_until(lambda: sql(armed))
    worker.send_signal(signal.SIGSTOP)
    wait_until(lambda: not sql(armed))
    worker.send_signal(signal.SIGCONT)
    wait_until(lambda: sql(armed))


def test_commits_are_durable_after_a_claim_and_on_a_lax_server(store, url, request):
    if store == "postgres":
        database = url.rpartition("/")[2]
        request.getfixturevalue("postgres").execute(f"ALTER DATABASE {database} SET synchronous_commit = off")
    question, answer = ("PRAGMA synchronous", 2) if store == "sqlite" else ("SHOW synchronous_commit", "on")
    with duologue.Broker(url) as broker:
        broker.create_service("q")
        for _ in range(2):  # the second time, the statements are prepared ones
            broker.post("q")
            with broker.transaction() as tx:
                assert tx.receive("q")
                assert tx.execute(question).fetchall() == [(answer,)]


@pytest.mark.parametrize("store", ["sqlite"])
def test_on_an_older_sqlite_no_commit_runs_beside_anothers_checkpoint(do, url, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_transaction, "HAS_WAL_RESET_RACE", True)
    poster = threading.Thread(target=do.post, args=["a", "late"])
    with contextlib.closing(Latch(tmp_path / "broker.db-duologue" / "checkpoint", 1)) as checkpoint:
        checkpoint.shut()
        poster.start()
        poster.join(0.2)
        assert do.peek("a") == []
    poster.join(30)
    assert texts(do.peek("a")) == ["late"]


@pytest.mark.parametrize("store", ["postgres"])
def test_a_server_that_quits_at_the_end_of_a_batch_of_statements_is_an_outage(do, url, postgres, table, sql):
    sql("""CREATE FUNCTION quit() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); END'""")
    sql("""CREATE CONSTRAINT TRIGGER quit AFTER INSERT ON effects INITIALLY DEFERRED
           FOR EACH ROW EXECUTE FUNCTION quit()""")
    attempts, rows = [], [("1",), ("2",)]

    def insert(session):
        yield Many("INSERT INTO effects VALUES ($1)", rows)

    with Proxy(postgres.port) as link, duologue.Broker(url.replace(f":{postgres.port}/", f":{link.port}/")) as far:
        link.linger = 0.2
        with pytest.raises(duologue.Unavailable):
            far.perform(insert)

        @far.handler("a", retry=Retry(attempts=1), atomic=False)
        def handle(tx, message):
            attempts.append(message.attempt)
            if len(attempts) == 1:
                tx.connection.cursor().executemany("INSERT INTO effects VALUES (%s)", rows)

        do.post("a")
        far.run(until_idle=True)
    assert attempts == [1, 1]


@pytest.mark.parametrize("store", ["postgres"])
@pytest.mark.parametrize("step", ["network.sharing.home_of", "stored.StoredProcedures.see"])
def test_a_node_outlasts_an_outage_at_a_later_step_of_its_start(broker, monkeypatch, wait_until, sql, step):
    def fail(*arguments):
        monkeypatch.undo()
        failures.append(step)
        raise duologue.Unavailable("the server is restarting")

    failures = []
    monkeypatch.setattr(f"duologue.node.{step}", fail)
    with broker.running(listen=(address := f"127.0.0.1:{free_port()}")):
        wait_until(lambda: address in str(sql("SELECT listener_address FROM duologue.transports")))
    assert failures == [step]
