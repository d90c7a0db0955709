import logging
import signal
import threading

import psycopg
import pytest

import duologue
from duologue import Retry
from duologue.node import sweeper
from tests.node.helpers import effects, take
from tests.support.postgres import Postgres
from tests.support.sql import run_sql

ENDLESS_SQL = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n"
PLACES = {
    "python": "time.sleep(600)",
    "sql": f"tx.execute('SELECT pg_sleep(600)' if '://' in sys.argv[1] else {ENDLESS_SQL!r}).fetchall()",
}


def stuck(place, options=""):
    return f"""
        @broker.handler("q", retry=duologue.Retry(attempts=1), {options})
        def handle(tx, message):
            if not {options!r}:
                tx.execute("INSERT INTO effects VALUES ('undone')")
            note("in")
            {PLACES[place]}
    """


def finish_the_work(broker):
    @broker.handler("q", retry=Retry(attempts=1))
    def handle(tx, message):
        tx.execute(f"INSERT INTO effects VALUES ('{message.text} on attempt {message.attempt}')")


@pytest.mark.parametrize(
    ("store", "place", "options"),
    [
        *((store, *case) for store in ["sqlite", "postgres"] for case in [("python", "atomic=False"), ("sql", "")]),
        ("pgbouncer", "sql", ""),
    ],
)
def test_another_worker_takes_the_group_of_one_that_was_killed(broker, workers, table, sql, wait_until, place, options):
    finish_the_work(broker)
    broker.post_many("q", ["1", "2"], key="k")
    worker = workers.start(stuck(place, options))
    wait_until(lambda: workers.notes)
    with broker.running():
        assert effects(sql) == []
        worker.kill()
        wait_until(lambda: effects(sql) == ["1 on attempt 1", "2 on attempt 1"])


@pytest.mark.parametrize(("store", "atomic"), [("sqlite", True), ("postgres", True), ("postgres", False)])
def test_a_live_handler_keeps_its_group_even_while_its_process_is_frozen(broker, workers, wait_until, atomic):
    stolen = []
    broker.handler("q")(lambda tx, message: stolen.append(message.text))
    broker.post_many("q", ["1", "2"], key="k")
    source = f"broker.handler('q', atomic={atomic})(lambda tx, m: (note(m.text), wait_for_file('go')))"
    # With no monitor, which could be frozen while it holds SQLite's write lock.
    worker = workers.start(source, "duologue.node.monitor.Monitor.start = lambda _: None; broker.run()")
    wait_until(lambda: workers.notes)
    worker.send_signal(signal.SIGSTOP)
    broker.run(until_idle=True)
    worker.send_signal(signal.SIGCONT)
    workers.release()
    wait_until(lambda: not broker.peek("q"))
    assert (stolen, workers.notes) == ([], ["1", "2"])


@pytest.mark.parametrize(("store", "atomic"), [("postgres", True), ("postgres", False), ("pgbouncer", False)])
def test_the_servers_idle_timeouts_do_not_cut_off_a_thinking_handler(broker, postgres, postgres_url, atomic):
    for setting in ("idle_in_transaction_session_timeout", "idle_session_timeout"):
        postgres.execute(f"ALTER DATABASE {postgres_url.rpartition('/')[2]} SET {setting} = 400")
    calls = []

    @broker.handler("q", atomic=atomic)
    def think(tx, message):
        calls.append(message.text)
        threading.Event().wait(0.6 if len(calls) == 1 else 0)

    broker.post("q", "slow")
    broker.run(until_idle=True)
    assert (calls, broker.peek("q")) == (["slow"], [])


def test_sigterm_finishes_the_work_in_flight_and_takes_no_more(broker, workers, table, sql):
    broker.create_service("q")
    broker.post_many("q", ["1", "2"], key="k")
    worker = workers.start("""
        @broker.handler("q")
        def handle(tx, message):
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(1)
            tx.execute(f"INSERT INTO effects VALUES ('{message.text}')")
    """)
    worker.finish()
    assert (effects(sql), [each.text for each in broker.peek("q")]) == (["1"], ["2"])


@pytest.mark.parametrize(("place", "options"), [("python", ""), ("sql", ""), ("sql", "atomic=False")])
def test_sigterm_rolls_back_a_stuck_handler_at_no_cost(broker, workers, table, sql, wait_until, place, options):
    finish_the_work(broker)
    broker.post("q", "1")
    worker = workers.start(stuck(place, options), "broker.run(grace=0.1)")
    wait_until(lambda: workers.notes)
    worker.terminate()
    assert "still running at shutdown" in worker.finish(30)
    assert (sql("SELECT attempts FROM duologue.message"), sql("SELECT * FROM duologue.suspect")) == ([(0,)], [])
    broker.run(until_idle=True)
    assert effects(sql) == ["1 on attempt 1"]


@pytest.mark.parametrize("atomic", [True, False])
def test_a_handler_that_outlives_its_node_can_write_nothing(broker, table, sql, wait_until, atomic):
    is_inside, go, errors = threading.Event(), threading.Event(), []

    @broker.handler("q", atomic=atomic)
    def handle(tx, message):
        is_inside.set()
        go.wait(30)
        for write in [lambda: tx.execute("INSERT INTO effects VALUES ('late')"), lambda: tx.post("q", "late")]:
            with pytest.raises(duologue.Error) as caught:
                write()
            errors.append(caught.value)

    broker.post("q", "kept")
    with broker.running(grace=0):
        assert is_inside.wait(30)
    go.set()
    wait_until(lambda: len(errors) == 2)
    assert (effects(sql), [(each.text, each.attempt) for each in take(broker, "q", groups=2)]) == ([], [("kept", 1)])


@pytest.mark.parametrize("store", ["postgres"])
def test_a_stopped_handler_loses_its_group_though_its_statement_cannot_be_cancelled(
    broker, sql, wait_until, monkeypatch
):
    def time_out(*_, **__):
        raise psycopg.errors.CancellationTimeout

    monkeypatch.setattr(psycopg.Connection, "cancel_safe", time_out)
    broker.handler("q")(lambda tx, message: tx.execute("SELECT pg_sleep(600)"))
    broker.post("q", "kept")
    asleep = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
    with broker.running(grace=0):
        wait_until(lambda: sql(asleep))
    wait_until(lambda: not sql(asleep))
    assert [each.text for each in take(broker, "q", wait=30)] == ["kept"]


def test_a_child_forked_beside_a_node_has_its_own_connections(broker, workers, table, sql):
    workers.start(
        """
        import multiprocessing

        @broker.handler("q", concurrency=2)
        def handle(tx, message):
            if message.text == "forks":
                child = multiprocessing.get_context("fork").Process(target=lambda: broker.post("q", "from a handler"))
                child.start(), child.join()
            tx.execute(f"INSERT INTO effects VALUES ('{message.text}')")

        with broker.running():
            broker.post_many("q", range(20))
            if os.fork() == 0:
                broker.post("q", "from the child")
            else:
                assert os.wait()[1] == 0
                broker.post("q", "forks")
                while broker.peek("q"):
                    time.sleep(0.01)
                assert [node.process_id for node in broker.nodes()] == [os.getpid()]
        """,
        "broker.close()",
    ).finish()
    assert set(effects(sql)) == {*map(str, range(20)), "forks", "from a handler", "from the child"}


def test_a_forked_child_neither_ignores_sigterm_nor_keeps_a_dead_parents_group(broker, workers, table, sql, wait_until):
    finish_the_work(broker)
    broker.post("q", "1")
    parent = workers.start("""
        import multiprocessing

        @broker.handler("q")
        def handle(tx, message):
            fork = multiprocessing.get_context("fork").Process
            ended = fork(target=lambda: (os.kill(os.getpid(), signal.SIGTERM), time.sleep(5)))
            ended.start(), ended.join()
            fork(target=lambda: (note(ended.exitcode), time.sleep(600))).start()
            die()
    """)
    assert (parent.wait(30), wait_until(lambda: workers.notes)) == (-9, ["-15"])
    with broker.running():
        wait_until(lambda: effects(sql) == ["1 on attempt 1"])


@pytest.mark.parametrize("store", ["postgres"])
def test_wake_ups_return_after_the_listening_connection_dies(broker, sql, wait_until, monkeypatch):
    monkeypatch.setattr(sweeper, "POLL_SECONDS", 600)
    monkeypatch.setattr("duologue.core.upkeep.PASS_SECONDS", 600)
    done = []
    broker.handler("q")(lambda tx, message: done.append(message.text))
    listeners = """SELECT DISTINCT pid FROM pg_locks WHERE classid = 1685417825 AND objsubid = 2
                   AND mode = 'ExclusiveLock'
                   AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
    with broker.running():
        [(first,)] = wait_until(lambda: sql(listeners))
        sql("SELECT pg_terminate_backend(?::int, 10000)", [first])
        broker.post("q", "while it is down")
        wait_until(lambda: done and sql(listeners))
        broker.post("q", "afterwards")
        wait_until(lambda: len(done) == 2)


def test_a_node_and_a_caller_outlast_a_restart_of_the_database(wait_until, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "duologue")
    is_inside, is_down, replies = threading.Event(), threading.Event(), []
    with Postgres(durable=False) as server, duologue.Broker(url := server.create_database()) as broker:
        run_sql(url, "CREATE TABLE effects (value int)")

        @broker.handler("q", retry=Retry(attempts=1))
        def handle(tx, message):
            tx.execute("INSERT INTO effects VALUES (%s)", [message.attempt])
            is_inside.set()
            is_down.wait(30)
            tx.reply(message, "done")

        with broker.running():
            caller = threading.Thread(target=lambda: replies.append(broker.request("q", timeout=100).text))
            caller.start()
            assert is_inside.wait(30)
            server.stop()
            is_down.set()
            wait_until(lambda: "lost its database" in caplog.text)
            newcomer = threading.Thread(target=lambda: replies.append(broker.run(until_idle=True, queues=[])))
            newcomer.start()
            wait_until(lambda: "cannot reach its database" in caplog.text)
            server.start()
            newcomer.join(60)
            caller.join(60)
            wait_until(lambda: "has its database again" in caplog.text and broker.nodes())
        assert (set(replies), run_sql(url, "SELECT value FROM effects")) == ({"done", None}, [(1,)])
        server.stop()
        monkeypatch.setattr("duologue.node.starting.STARTING_SECONDS", 0)
        with pytest.raises(duologue.Unavailable):
            broker.run()
