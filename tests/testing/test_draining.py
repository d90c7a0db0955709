import asyncio
import threading
from datetime import timedelta

import pytest

import duologue
import duologue.aio
from duologue.testing import advance, advance_async, drain, drain_async
from tests.api.kinds import KINDS


def test_drain_runs_handlers_here_and_advance_brings_time_on(broker):
    seen = []

    @broker.handler("jobs", batch=10, retry=duologue.Retry(attempts=2, backoff=60))
    def work(tx, message):
        assert threading.current_thread() is threading.main_thread()
        seen.append(message.text or message.kind)
        if message.text == "bad":
            raise KeyError("the handler's own")
        if seen[-1] == "wait" and seen.count("wait") == 1:
            raise duologue.RetryLater(3000)

    broker.post("jobs", "tomorrow", delay=timedelta(days=1))
    broker.post("jobs", "expired", delay=50, expires_in=100)
    broker.post_many("jobs", ["wait", "bad"])
    with broker.transaction() as tx:
        tx.set_timer(tx.begin_dialog("jobs", "jobs"), 500)
    with pytest.raises(KeyError, match="handler's own"):
        drain(broker)
    assert (drain(broker), seen) == (0, ["wait", "bad"])
    advance(broker, 200)
    assert (drain(broker, raise_errors=False), len(broker.parked())) == (1, 1)
    for by, due in [(400, "timer"), (timedelta(hours=1), "wait"), (timedelta(days=1), "tomorrow")]:
        advance(broker, by)
        assert (drain(broker), seen[-1]) == (1, due)


@pytest.mark.parametrize(("blocking", "awaited", "given"), [(drain, drain_async, []), (advance, advance_async, [5])])
def test_the_wrong_kind_of_broker_is_told_which_function_to_use(sqlite_url, blocking, awaited, given):
    with pytest.raises(duologue.InvalidArgument, match=f"await {awaited.__name__}$"):
        blocking(duologue.aio.Broker(sqlite_url), *given)
    with pytest.raises(duologue.InvalidArgument, match=f"call {blocking.__name__}$"):
        asyncio.run(awaited(duologue.Broker(sqlite_url), *given))


def test_handlers_that_feed_each_other_are_stopped(sqlite_url):
    with duologue.Broker(sqlite_url) as broker:
        broker.handler("jobs")(lambda tx, message: tx.post("jobs"))
        broker.post("jobs")
        with pytest.raises(duologue.LimitExceeded, match="feed each other"):
            drain(broker, limit=5)


@pytest.mark.parametrize(
    ("store", "name"),
    [
        (KINDS[name][0], name)
        for name in ["sqlite3", "session-pysqlite", "session-aiosqlite", "psycopg", "asyncpg", "session-asyncpg"]
    ],
)
def test_drain_stays_inside_the_tests_transaction(url, name, sql):
    sql("CREATE TABLE done (n int)")
    kind = KINDS[name][1](url, KINDS[name][2])
    with kind.stack:
        broker = kind.broker(url)
        kind.run(broker.migrate())

        def work(tx, message):
            assert "session" not in name or tx.session is kind.given
            return tx.execute(f"INSERT INTO done VALUES ({message.text})")

        def blocking(tx, message):
            work(tx, message)
            assert message.attempt == int(message.text)

        async def awaited(tx, message):
            await work(tx, message)
            assert message.attempt == int(message.text)

        broker.handler("jobs")(awaited if kind.is_async else blocking)
        drain_it, advance_it = (drain_async, advance_async) if kind.is_async else (drain, advance)
        kind.begin()
        tx = kind.using(broker)
        tx.post_many("jobs", ["1", "2"])
        with pytest.raises(AssertionError, match="1 == 2"):
            kind.run(drain_it(broker, using=kind.given))
        kind.run(advance_it(broker, 10, using=kind.given))
        assert kind.run(drain_it(broker, using=kind.given)) == 1
        assert (tx.peek("jobs"), sql("SELECT n FROM done")) == ([], [])
        kind.commit()
    assert sql("SELECT n FROM done ORDER BY n") == [(1,), (2,)]


def test_the_fixtures_give_each_test_its_own_database(spawn, tmp_path):
    (tmp_path / "test_app.py").write_text("""
import pytest
import duologue
from duologue.testing import drain

broker = duologue.Broker("production.db")
broker.handler("jobs")(lambda tx, message: None)

@pytest.mark.parametrize("run", [1, 2])
def test_isolated(duologue_isolate, duologue_broker, run):
    assert duologue_isolate(broker) is broker
    broker.post("jobs")
    assert (len(duologue_broker.peek("jobs")), drain(broker)) == (1, 1)
    broker.post("jobs")
""")
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    assert "2 passed" in spawn("-m", "pytest", "-p", "duologue.testing.plugin", env=env).finish()
    assert not (tmp_path / "production.db").exists()
