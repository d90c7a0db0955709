from datetime import timedelta

import psycopg
import pytest

import duologue
from duologue.core import upkeep
from duologue.store import upkeep as old_rows
from duologue.store.postgres import listener

TABLES = ["endpoint", "ending", "timer", "message", "transmission", "dedupe", "refusal", "hold", "suspect"]


def rows_left(sql):
    counts = sql("SELECT " + ", ".join(f"(SELECT count(*) FROM duologue.{table})" for table in TABLES))[0]
    return {table: count for table, count in zip(TABLES, counts, strict=True) if count}


@pytest.fixture
def forgetful(url, monkeypatch):
    monkeypatch.setattr(upkeep, "TIDY_SECONDS", 0.05)
    with duologue.Broker(url, keep_closed=0, keep_refused=0, dedupe_window=0.001) as broker:
        broker.create_service("from")
        broker.handler("q", batch=50)(lambda tx, message: message.kind == "end" and tx.end_dialog(message.handle))
        yield broker


def send_one_way(broker, count):
    with broker.transaction() as tx:
        for number in range(count):
            tx.send(handle := tx.begin_dialog("from", "q", lifetime=600), bytes(3000))
            tx.end_dialog(handle)
            tx.post("q", bytes(3000), dedupe=number)
            tx.post("from", bytes(3000), expires_in=0.001)


def test_finished_one_way_sends_leave_nothing_and_storage_levels_off(forgetful, store, sql, wait_until):
    sizes = []
    for _ in range(3):
        send_one_way(forgetful, 15)
        with forgetful.running():
            wait_until(lambda: not rows_left(sql))
        if store == "sqlite":
            sizes.append(sql("PRAGMA page_count")[0][0])
        else:
            sql("VACUUM duologue.message")  # as autovacuum would
            sizes.append(sql("SELECT pg_relation_size('duologue.message')")[0][0])
    assert sizes[2] <= sizes[0] * 1.15


def test_half_ended_dialogs_are_listed_and_can_be_purged_beside_a_node(broker, sql, wait_until):
    broker.create_service("from")
    broker.handler("q")(lambda tx, message: None)
    send_one_way(broker, 6)
    half_ended = "SELECT conversation_handle FROM duologue.conversation_endpoints WHERE state = 'DI' LIMIT 2"
    batches = 0
    with broker.running():
        while page := sql(half_ended):
            batches += 1
            with broker.transaction() as tx:
                for (handle,) in page:
                    tx.end_dialog(handle, cleanup=True)
    assert (batches, sql("SELECT * FROM duologue.endpoint")) == (3, [])


def test_clean_up_goes_in_small_batches_and_does_not_rest_until_it_has_caught_up(broker, sql, wait_until, monkeypatch):
    for name in ["duologue.core.upkeep.TIDY_SECONDS", "duologue.core.upkeep.PASS_SECONDS"]:
        monkeypatch.setattr(name, 600)
    passes, purge = [], old_rows.purge
    monkeypatch.setattr(old_rows, "purge", lambda *arguments: passes.append(1) or purge(*arguments))
    broker.create_service("q")
    broker.post("q", dedupe="young")
    sql("""INSERT INTO duologue.dedupe WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4500)
           SELECT service, CAST(i AS text), message_id, 0 FROM n, duologue.dedupe""")
    with broker.running():
        wait_until(lambda: sql("SELECT count(*) FROM duologue.dedupe") == [(1,)])
    assert (len(passes), sql("SELECT key FROM duologue.dedupe")) == (5, [("young",)])


def test_a_process_with_the_default_options_deletes_nothing_that_the_application_keeps_longer(broker, url, sql):
    def left_after(days, **options):
        sql("UPDATE duologue.refusal SET refused_at = refused_at - ?", [days * 86400])
        sql("UPDATE duologue.dedupe SET purge_at = purge_at - ?", [days * 86400])
        with duologue.Broker(url, **options) as receiver, receiver.transaction() as tx:
            tx.receive("q")
        return len(broker.refused())

    broker.create_service("q")
    broker.create_service("gone")
    broker.post("gone")
    broker.drop_service("gone")
    assert left_after(0, keep_refused=timedelta(days=365)) == 1
    assert left_after(20) == 1
    assert left_after(5, keep_refused=timedelta(days=365)) == 1
    assert left_after(20) == 1
    assert left_after(20) == 0  # nobody has asked for longer in a month


def test_the_record_of_a_death_goes_once_its_message_has(forgetful, sql, wait_until):
    forgetful.post("q")
    with forgetful.transaction() as tx:
        tx.receive("q")
        tx.rollback()
    with forgetful.running():
        wait_until(lambda: not rows_left(sql))


@pytest.mark.parametrize("store", ["postgres"])
@pytest.mark.parametrize("blocker", ["SELECT 1", "CREATE TABLE unrelated ()"])
def test_a_long_transaction_that_holds_back_vacuum_does_not_make_receives_read_dead_rows(
    broker, url, sql, wait_until, blocker
):
    broker.handler("q", batch=500)(lambda tx, message: None)
    broker.create_service("q")
    with psycopg.connect(url) as old:
        old.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        old.execute(blocker)
        broker.post_many("q", range(2000), key="k")
        with broker.running():
            wait_until(lambda: sql("SELECT 1 FROM duologue.floor WHERE id > 2000"), timeout=20)
        broker.post("q", key="k")
        with broker.transaction() as tx:
            read = """SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid)) FROM pg_index
                      WHERE indrelid = 'duologue.message'::regclass"""
            [(before,)] = tx.execute(read)
            assert len(tx.receive("q")) == 1
            assert 0 < tx.execute(read).fetchone()[0] - before < 20


@pytest.mark.parametrize("store", ["postgres"])
def test_a_send_that_stays_open_keeps_the_floor_beneath_it(broker, url, sql, wait_until):
    done = []
    broker.handler("q", batch=500)(lambda tx, message: done.append(message.text))
    broker.create_service("q")
    with broker.running(), broker.transaction() as slow:
        slow.post("q", "slow")
        broker.post_many("q", ["quick"] * 1100, key="k")
        wait_until(lambda: len(done) == 1100 and not broker.engine.shared.receipts)
        assert sql("SELECT id <= 1 FROM duologue.floor") == [(True,)]
        slow.commit()
        wait_until(lambda: done[1100:] == ["slow"])


@pytest.mark.parametrize("store", ["postgres"])
def test_senders_notify_only_while_a_reader_sleeps_and_stop_in_a_rush(broker, url, sql, wait_until, monkeypatch):
    for name in ["BURST_SECONDS", "REST_SECONDS"]:
        monkeypatch.setattr(listener, name, 600)
    monkeypatch.setattr(listener, "BURST", 10)
    broker.handler("q", batch=100)(lambda tx, message: None)
    broker.create_service("q")
    armed = """SELECT 1 FROM pg_locks WHERE classid = 1685417825 AND objsubid = 2 AND mode = 'ExclusiveLock'
               AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
    with psycopg.connect(url, autocommit=True) as ear:
        ear.execute("LISTEN duologue")

        def notifications(posts):
            for _ in range(posts):
                broker.post_many("q", range(3))
            ear.execute("NOTIFY duologue, 'end'")
            count = 0
            for each in ear.notifies():
                if each.payload == "end":
                    return count
                count += each.payload.isdecimal()
            return None

        assert notifications(20) == 0
        with broker.running():
            wait_until(lambda: len(sql(armed)) == 2)
            assert 10 < notifications(12) <= 12
            wait_until(lambda: not sql(armed))
            assert notifications(20) == 0
            wait_until(lambda: not broker.peek("q"))
