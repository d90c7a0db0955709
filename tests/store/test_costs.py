"""What a verb costs the database, counted and not timed."""

import threading
from uuid import uuid4

import psycopg
import pytest

from duologue.store import streams
from duologue.store.effects import Sql
from tests.support.verbs import bodies

SHALLOW, DEEP = 200, 10_000


def work_of_receiving(broker, store, **options):
    """SQLite's virtual machine steps, or the rows and index entries that PostgreSQL read."""
    read = """SELECT sum(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_tuples_fetched(oid))::int
              FROM pg_class WHERE relnamespace = 'duologue'::regnamespace"""
    with broker.transaction() as tx:
        if store == "postgres":
            [(before,)] = tx.execute(read)
            messages = tx.receive("a", **options)
            work = tx.execute(read).fetchone()[0] - before
        else:
            steps = []
            tx.connection.set_progress_handler(lambda: steps.append(1), 1)
            messages = tx.receive("a", **options)
            tx.connection.set_progress_handler(None, 1)
            work = len(steps)
    assert messages
    assert work > 0
    return work


@pytest.mark.parametrize("shape", ["one key", "many keys", "one dialog", "by handle", "behind a held group"])
def test_a_receive_reads_as_much_from_a_deep_queue_as_from_a_shallow_one(broker, do, store, shape):
    near, far = do.converse()
    options = {"handle": near} if shape == "by handle" else {"groups": 5}
    costs = []
    for count in (SHALLOW, DEEP):
        if shape in ("one dialog", "by handle"):
            do.send_many(far, range(count))
        else:
            do.post_many("a", range(count), keys=range(count) if shape == "many keys" else ["k"] * count)
        with broker.transaction() as holder:
            if shape == "behind a held group":
                holder.next_group("a")
                do.post_many("a", range(100), keys=[uuid4() for _ in range(100)])
            # The least of a few, since now and then a receive does some upkeep too.
            costs.append(min(work_of_receiving(broker, store, limit=5, **options) for _ in range(4)))
    # The slack is for PostgreSQL's dead index entries.
    assert costs[1] <= 1.5 * costs[0] + 50


@pytest.mark.parametrize("store", ["postgres"])
def test_many_verbs_in_a_transaction_use_no_subtransaction_or_multixact(broker, do, sql):
    dialogs = [do.converse()[0] for _ in range(2)]
    do.send(dialogs[0])
    age = "SELECT mxid_age(datminmxid) FROM pg_database WHERE datname = current_database()"
    multixacts = sql(age)
    with broker.transaction() as tx, broker.transaction() as rival:
        for _ in range(250):
            for sender, dialog in zip((tx, rival), dialogs, strict=True):
                sender.send(dialog)
                sender.post("a", key="k")
            assert tx.receive("b", limit=1)
        # A subtransaction that writes takes an id of its own, which shows in the rows that it inserts or deletes.
        writers = [each.execute("SELECT pg_current_xact_id()::text").fetchone() for each in (tx, rival)]
        deleters = sql("SELECT DISTINCT xmax::text FROM duologue.message WHERE xmax::text <> '0'")
    assert set(sql("SELECT DISTINCT xmin::text FROM duologue.message")) == set(writers)
    assert (deleters, sql(age)) == (writers[:1], multixacts)


@pytest.mark.parametrize("store", ["postgres"])
def test_a_transaction_can_begin_more_dialogs_than_the_server_has_locks(broker, do):
    with broker.transaction() as tx:
        for _ in range(100):
            tx.send(tx.begin_dialog("a", "b"))
        [(locks,)] = tx.execute("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()")
    assert locks <= 2


def test_a_send_does_not_wait_for_handlers_that_are_thinking(broker, do, sql):
    sql("CREATE TABLE done (n int)")
    near, _ = do.converse()
    inside, release = threading.Barrier(5), threading.Event()

    @broker.handler("a", concurrency=4)
    def think(tx, message):
        if not release.is_set():
            inside.wait(30)
            release.wait(60)
        tx.execute(f"INSERT INTO done VALUES ({message.decode(int)})")

    do.post_many("a", range(4), keys=range(4))
    with broker.running():
        inside.wait(30)
        try:
            do.send(near, b"quick")
            do.post("a", 4, key=0)
            sql("INSERT INTO done VALUES (-1)")
            assert (bodies(do.peek("b")), sql("SELECT n FROM done")) == ([b"quick"], [(-1,)])
        finally:
            release.set()
    broker.run(until_idle=True)
    assert sorted(sql("SELECT n FROM done")) == [(n,) for n in range(-1, 5)]


@pytest.mark.parametrize("store", ["postgres"])
def test_a_late_send_of_a_long_transaction_reads_as_little_as_an_early_one(broker, do):
    near, _ = do.converse()
    read = "SELECT pg_stat_get_xact_blocks_fetched('duologue.endpoint'::regclass)"
    with broker.transaction() as tx:
        totals = []
        for _ in range(6):
            for _ in range(200):
                tx.send(near)
            totals += tx.execute(read).fetchone()
        tx.execute("SAVEPOINT undone")
        tx.send(near)
        tx.execute("ROLLBACK TO undone")
        tx.send(near)
    assert totals[-1] - totals[-2] <= 1.5 * (totals[1] - totals[0])
    numbers = [message.sequence for message in do.receive("b")]
    assert numbers == list(range(numbers[0], numbers[0] + 1201))


@pytest.mark.parametrize("store", ["postgres"])
def test_transmission_reads_little_though_its_statistics_are_of_an_empty_queue(broker, sql, url):
    def fill():
        broker.post_many("far", [b""] * 20_000, keys=[n % 1000 for n in range(20_000)])

    def send_some(session):
        yield from streams.pin_plans(session.store)
        [(name,)] = yield Sql("SELECT max(stream) FROM duologue.transmission")
        rows = yield from streams.candidates(name, [], 50, of_dialogs=False)
        ids = [row.id for row in rows]
        assert not (yield from streams.blockers([row.lane for row in rows], ids))
        assert len((yield from streams.contents(ids))) == 50
        yield from streams.remove(ids, of_dialogs=False)
        return (yield read)[0][0]

    def cost(session):
        yield from session.store.begin()
        [(before,)] = yield read
        return (yield from send_some(session)) - before

    read = Sql("""SELECT sum(pg_stat_get_xact_blocks_fetched(indexrelid))::int FROM pg_index
                  WHERE indrelid = 'duologue.transmission'::regclass""")
    broker.create_route("away", service="far", address="tcp://127.0.0.1:4022")
    fill()
    sql("ANALYZE duologue.transmission")
    sql("DELETE FROM duologue.transmission")
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("VACUUM ANALYZE duologue.transmission")
    fill()
    assert broker.perform(cost) < 1000
