import contextlib
import logging
import threading
import time
from collections import Counter, defaultdict
from itertools import product

import pytest

import duologue
from duologue import Reject, Retry, RetryLater
from tests.node.helpers import QUICK, effects, is_disabled, receive_and_roll_back, take, texts


def fail_in_python(tx):
    raise ValueError("no good")


def fail_in_sql(tx):
    tx.execute("SELECT * FROM no_such_table")


@pytest.mark.parametrize(
    ("store", "fail", "atomic"),
    [
        *product(["sqlite", "postgres"], [fail_in_python], [True, False]),
        *product(["sqlite", "postgres", "pgbouncer"], [fail_in_sql], [True]),
    ],
)
def test_a_message_that_always_fails_runs_its_attempts_and_parks_its_group_alone(broker, fail, atomic):
    runs, hooked = defaultdict(list), []

    @broker.handler("q", concurrency=4, retry=Retry(attempts=3, **QUICK), atomic=atomic)
    def handle(tx, message):
        runs[message.text].append(message.attempt)
        if message.text.startswith("bad"):
            fail(tx)

    broker.on_parked(hooked.append)
    for key in range(4):
        broker.post_many("q", [f"before {key}", f"bad {key}", f"behind {key}"], key=key)
        broker.post("q", f"other {key}")
    broker.run(until_idle=True)
    assert runs == {
        f"{name} {key}": attempts
        for key in range(4)
        for name, attempts in [("before", [1]), ("bad", [1, 2, 3]), ("other", [1])]
    }
    parked = broker.parked()
    assert sorted((each.key, each.attempts, each.depth) for each in parked) == [(str(key), 3, 2) for key in range(4)]
    assert sorted(each.id for each in hooked) == sorted(each.id for each in parked)
    assert all("Traceback" in each.error and fail.__name__ in each.error for each in parked)


def test_attempts_are_exact_across_processes(broker, workers, wait_until):
    source = """
        @broker.handler("q", concurrency=3, retry=duologue.Retry(attempts=4, backoff=0))
        def handle(tx, message):
            note(message.text, message.attempt)
            if message.decode(int) % 2:
                tx.execute("SELECT * FROM no_such_table")
            raise ValueError

        broker.on_parked(lambda parked: note(parked.message.text, "parked"))
    """
    workers.start(source), workers.start(source)
    wait_until(lambda: len(broker.nodes()) == 2)
    broker.post_many("q", range(12))
    wait_until(lambda: sum("parked" in line for line in workers.notes) >= 12)
    assert Counter(workers.notes) == {f"{number} {step}": 1 for number in range(12) for step in [1, 2, 3, 4, "parked"]}


def test_a_retry_that_lingers_after_a_failed_statement_keeps_its_group(broker):
    runs = []

    @broker.handler("q", concurrency=2, retry=Retry(attempts=2, backoff=0))
    def handle(tx, message):
        runs.append(message.attempt)
        try:
            fail_in_sql(tx)
        finally:
            time.sleep(1.0 if message.attempt == 2 else 0)  # past a poll and the grace

    broker.post("q")
    broker.run(until_idle=True)
    assert (runs, [each.attempts for each in broker.parked()]) == ([1, 2], [2])


def test_waits_between_attempts_double_with_jitter_up_to_a_limit():
    retry = Retry(attempts=9, backoff=2, max_backoff=10)
    for failures, base in enumerate([2, 4, 8, 10, 10], 1):
        delays = {retry.delay(failures) for _ in range(20)}
        assert len(delays) > 1
        assert all(base <= delay <= base * 1.25 for delay in delays)


def test_nothing_later_in_a_dialog_overtakes_a_message_that_is_retried(broker):
    seen = []

    @broker.handler("q", concurrency=3, retry=Retry(backoff=0.05))
    def handle(tx, message):
        seen.append((message.text, time.monotonic()))
        if message.text == "1" and message.attempt < 3:
            raise ValueError

    broker.create_service("from")
    with broker.transaction() as tx:
        tx.send_many(tx.begin_dialog("from", "q"), ["0", "1", "2", "3"])
    broker.run(until_idle=True)
    assert [text for text, _ in seen] == ["0", "1", "1", "1", "2", "3"]
    assert seen[3][1] - seen[1][1] >= 0.05 + 0.1 - 0.01


def test_retry_later_costs_no_attempt_and_reject_parks_at_once(broker, table, sql):
    runs = []

    @broker.handler("q", concurrency=2, retry=Retry(attempts=2))
    def handle(tx, message):
        runs.append(message.attempt)
        tx.execute("INSERT INTO effects VALUES ('undone')")
        raise RetryLater(0.01) if len(runs) < 5 else Reject("no such customer")

    broker.post("q")
    broker.run(until_idle=True)
    [parked] = broker.parked()
    assert (runs, parked.attempts, effects(sql)) == ([1] * 5, 1, [])
    assert "no such customer" in parked.error


def test_a_failed_batch_is_retried_singly_and_only_the_guilty_message_is_charged(broker, table, sql):
    attempts = defaultdict(list)

    @broker.handler("q", batch=10, concurrency=2, retry=Retry(attempts=2, **QUICK))
    def handle(tx, message):
        attempts[message.text].append(message.attempt)
        tx.execute(f"INSERT INTO effects VALUES ('{message.text}')")
        if message.text == "3":
            raise ValueError

    broker.post_many("q", range(8), keys=list("aabbbcdd"))
    broker.run(until_idle=True)
    assert effects(sql) == ["0", "1", "2", "5", "6", "7"]
    assert attempts.pop("3") == [1, 1, 2]
    assert {attempt for each in attempts.values() for attempt in each} == {1}
    assert [(each.message.text, each.attempts) for each in broker.parked()] == [("3", 2)]


@pytest.mark.parametrize(("store", "attempts"), [("sqlite", 4), ("postgres", 2)])
def test_a_message_that_kills_its_worker_is_parked_and_those_that_died_with_it_are_not(broker, workers, attempts):
    broker.create_service("q")
    broker.post_many("q", ["innocent", "killer"])
    deaths = workers.run_until_one_survives(f"""
        @broker.handler("q", concurrency=2, retry=duologue.Retry(attempts={attempts}, backoff=0.01))
        def handle(tx, message):
            time.sleep(0.1 if message.text == "killer" else 0.4)
            die() if message.text == "killer" else note("handled on attempt", message.attempt)

        broker.on_parked(lambda parked: note("hook"))
    """)
    [parked] = broker.parked()
    assert (deaths, parked.message.text, parked.attempts) == (attempts, "killer", attempts)
    assert "process died" in parked.error
    assert (workers.notes.count("hook"), set(workers.notes)) == (1, {"hook", "handled on attempt 1"})
    assert texts(broker.peek("q")) == ["killer"]


def test_a_crash_in_a_batch_is_traced_to_its_message(broker, workers, table, sql):
    broker.create_service("q")
    broker.post_many("q", range(5), keys=["a", "a", "a", "b", "c"])
    deaths = workers.run_until_one_survives("""
        @broker.handler("q", batch=5, retry=duologue.Retry(attempts=2))
        def handle(tx, message):
            tx.execute(f"INSERT INTO effects VALUES ('{message.text}')")
            if message.text == "1":
                die()
    """)
    assert (deaths, effects(sql), texts(each.message for each in broker.parked())) == (2, ["0", "3", "4"], ["1"])


@pytest.mark.parametrize("store", ["postgres"])
def test_a_deadlock_costs_no_attempt(broker, sql):
    sql("CREATE TABLE rows (id text, n int)")
    sql("INSERT INTO rows VALUES ('a', 0), ('b', 0)")
    both, attempts = threading.Barrier(2), []

    @broker.handler("q", concurrency=2, retry=Retry(attempts=1))
    def handle(tx, message):
        attempts.append(message.attempt)
        tx.execute("SET LOCAL deadlock_timeout = '20ms'")
        tx.execute("UPDATE rows SET n = n + 1 WHERE id = %s", [message.text[0]])
        if len(attempts) <= 2:
            both.wait(20)
        tx.execute("UPDATE rows SET n = n + 1 WHERE id = %s", [message.text[1]])

    broker.post_many("q", ["ab", "ba"])
    broker.run(until_idle=True)
    assert (attempts, sql("SELECT n FROM rows")) == ([1, 1, 1], [(2,), (2,)])


@pytest.mark.parametrize("store", ["postgres"])
def test_a_lost_connection_costs_no_attempt(broker):
    attempts = []

    @broker.handler("q", concurrency=2, retry=Retry(attempts=1))
    def handle(tx, message):
        attempts.append(message.attempt)
        if len(attempts) < 4:
            tx.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    broker.post("q")
    broker.run(until_idle=True)
    assert (attempts, broker.peek("q")) == ([1, 1, 1, 1], [])


def test_a_swallowed_database_error_never_loses_the_message(broker, store, table, sql):
    @broker.handler("q", retry=Retry(attempts=2, **QUICK))
    def handle(tx, message):
        tx.execute("INSERT INTO effects VALUES ('once')")
        with contextlib.suppress(Exception):
            tx.execute(f"INSERT {'OR ROLLBACK' * (store == 'sqlite')} INTO effects VALUES ('once')")

    broker.post("q")
    broker.run(until_idle=True)
    [parked] = broker.parked()
    assert (effects(sql), parked.attempts) == ([], 2)
    assert "TransactionError" in parked.error


@pytest.mark.parametrize("store", ["sqlite"])
def test_nothing_commits_by_itself_once_sqlite_has_rolled_back(broker, table, sql):
    @broker.handler("q", retry=Retry(attempts=2, **QUICK))
    def handle(tx, message):
        holder, method = message.decode()
        kept = tx.connection if holder == "connection" else tx.execute("SELECT 1")
        kept.execute("INSERT INTO effects VALUES ('once')")
        if method != "executescript":
            with contextlib.suppress(Exception):
                kept.execute("INSERT OR ROLLBACK INTO effects VALUES ('once')")
        getattr(kept, method)("INSERT INTO effects VALUES ('stray')", *[[()]] * (method == "executemany"))

    methods = ["execute", "executemany", "executescript"]
    broker.post_many("q", [[holder, method] for holder in ("connection", "cursor") for method in methods])
    broker.run(until_idle=True)
    assert effects(sql) == []
    assert ["TransactionError" in each.error for each in broker.parked()] == [True] * 6


def test_a_handler_that_ends_its_connection_fails_and_commits_nothing(broker, table, sql):
    @broker.handler("q", retry=Retry(attempts=2, **QUICK))
    def handle(tx, message):
        tx.execute("INSERT INTO effects VALUES ('half')")
        getattr(tx.connection, message.text)(*[None] * 3 * (message.text == "__exit__"))

    broker.post_many("q", ["commit", "rollback", "close", "__exit__"])
    broker.run(until_idle=True)
    assert [(each.attempts, "TransactionError" in each.error) for each in broker.parked()] == [(2, True)] * 4
    assert effects(sql) == []


def test_messages_that_a_handler_committed_away_in_sql_stay_visible(broker):
    @broker.handler("q", batch=3)
    def handle(tx, message):
        tx.execute("COMMIT")
        tx.execute("SELECT 1")

    broker.post_many("q", ["1", "2", "3"], key="k")
    broker.run(until_idle=True)
    assert sorted(each.body for each in broker.refused()) == [b"1", b"2", b"3"]
    assert "committed" in broker.refused()[0].reason


@pytest.mark.parametrize("atomic", [True, False])
def test_five_rollbacks_in_a_row_disable_the_queue_until_it_is_resumed(broker, caplog, atomic):
    broker.create_queue("q", poison="disable")
    broker.create_service("q")
    runs, is_mended = [], threading.Event()

    @broker.handler("q", concurrency=3, atomic=atomic)
    def handle(tx, message):
        runs.append(message.text)
        if not is_mended.is_set() and (message.text == "bad" or len(runs) < 5):
            raise ValueError

    broker.post_many("q", ["flaky", "bad"], key="k")
    broker.run(until_idle=True)
    assert runs == ["flaky"] * 5 + ["bad"] * 5
    assert is_disabled(broker, "q")
    assert "queue 'q' was disabled after 5 rollbacks" in caplog.text
    broker.post("q", "held", key="k")
    broker.resume("q")
    broker.run(until_idle=True)
    assert runs[10:] == ["bad"] * 5
    is_mended.set()
    broker.resume("q")
    broker.run(until_idle=True)
    assert (runs[15:], broker.parked()) == (["bad", "held"], [])


@pytest.mark.parametrize("store", ["sqlite"])
def test_five_deaths_disable_the_queue_too(broker, workers):
    broker.create_queue("q", poison="disable")
    broker.create_service("q")
    broker.post("q")
    deaths = workers.run_until_one_survives("broker.handler('q')(lambda tx, message: die())")
    assert (deaths, is_disabled(broker, "q"), broker.parked()) == (5, True, [])


def test_poison_disables_every_queue_that_the_transaction_received_from(broker):
    for name, poison in [("a", "disable"), ("b", "disable"), ("never", "off"), ("aside", "disable")]:
        broker.create_queue(name, poison=poison)
        broker.create_service(name)
        broker.post(name)
    for _ in range(4):
        receive_and_roll_back(broker, "a")
    assert not is_disabled(broker, "a")
    receive_and_roll_back(broker, "a", "b", "never")
    assert [is_disabled(broker, name) for name in ["a", "b", "never", "aside"]] == [True, True, False, False]


def test_a_queue_whose_poison_handling_is_off_retries_for_ever(broker):
    broker.create_queue("q", poison="off")
    broker.create_service("q")
    attempts = []

    @broker.handler("q", retry=Retry(attempts=2, backoff=0))
    def handle(tx, message):
        attempts.append(message.attempt)
        assert message.attempt == 9

    broker.post("q")
    broker.run(until_idle=True)
    assert (attempts, broker.peek("q")) == (list(range(1, 10)), [])


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_storm_of_failures_logs_a_few_that_name_the_queue_and_the_message(broker, caplog):
    broker.handler("orders", retry=Retry(attempts=1))(lambda tx, message: 1 / 0)
    broker.on_parked(lambda parked: 1 / 0)
    first = broker.post_many("orders", range(40))[0]
    with caplog.at_level(logging.INFO, "duologue"):
        broker.run(until_idle=True)
    assert len(broker.parked()) == 40
    assert len(caplog.records) == 15
    for record, text in zip(caplog.records, ["failed on attempt 1", "was parked", "hook failed"], strict=False):
        assert all(part in record.getMessage() for part in ["'orders'", str(first), text])


def test_an_operator_retries_or_discards_by_id_by_key_or_all_at_once(broker):
    done, is_mended = [], threading.Event()

    @broker.handler("q", retry=Retry(attempts=1))
    def handle(tx, message):
        assert is_mended.is_set()
        done.append((message.text, message.attempt))

    ids = broker.post_many("q", ["a", "b", "c", "d", "e", "behind a"], keys=[*"abcde", "a"])
    broker.run(until_idle=True)
    assert take(broker, "q") == []
    is_mended.set()
    counts = [broker.discard(ids[0]), broker.retry(ids[1]), broker.discard(key="c"), broker.retry(all=True)]
    broker.run(until_idle=True)
    assert (counts, sorted(done)) == ([1, 1, 1, 2], [("b", 1), ("behind a", 1), ("d", 1), ("e", 1)])
    with pytest.raises(duologue.NotFound):
        broker.retry(ids[0])
    with pytest.raises(duologue.InvalidArgument):
        broker.discard()
