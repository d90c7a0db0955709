"""Handlers with `session=`."""

import contextlib
import threading

import pytest
from sqlalchemy import create_engine, event, exc, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, sessionmaker

import duologue
from tests.api.kinds import alchemy_url

ONCE = duologue.Retry(attempts=1)


class Base(DeclarativeBase):
    pass


class Invoice(Base):
    __tablename__ = "invoices"
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)


@pytest.fixture
def sessions(url, store):
    engine = create_engine(alchemy_url(url, "pysqlite" if store == "sqlite" else "psycopg"))
    Base.metadata.create_all(engine)
    yield sessionmaker(engine)
    assert engine.pool.checkedout() == 0
    engine.dispose()


def test_a_failed_attempt_leaves_nothing_and_the_next_commits_all(broker, sessions, sql):
    broker.create_service("receipts")

    @broker.handler("billing", session=sessions, retry=duologue.Retry(backoff=0.01), batch=2)
    def bill(tx, message):
        with contextlib.suppress(ZeroDivisionError), tx.session.begin_nested():
            tx.session.execute(text("INSERT INTO invoices VALUES (0)"))
            raise ZeroDivisionError
        tx.session.add(Invoice(id=int(message.text) + message.attempt))
        tx.session.flush()
        tx.post("receipts", message.text)
        assert (message.text, message.attempt) != ("10", 1)

    broker.post_many("billing", ["10", "20"], key="k")
    broker.run(until_idle=True)
    assert sql("SELECT id FROM invoices ORDER BY id") == [(12,), (21,)]
    assert [message.text for message in broker.peek("receipts")] == ["10", "20"]
    assert broker.peek("billing") == []


def test_a_handler_cannot_end_or_spoil_its_transaction_unnoticed(broker, sessions, sql, store):
    @broker.handler("billing", session=sessions, retry=ONCE)
    def bill(tx, message):
        tx.session.add(Invoice(id=1))
        tx.session.flush()
        if message.text == "duplicate":
            with contextlib.suppress(exc.IntegrityError):
                tx.session.expunge_all()
                tx.session.add(Invoice(id=1))
                tx.session.flush()
        else:
            getattr(tx.session, message.text)()
            tx.post("billing", "stray")

    broker.post_many("billing", ["commit", "rollback", "close", "duplicate"])
    broker.run(until_idle=True)
    errors = {parked.message.text: parked.error.splitlines()[-1] for parked in broker.parked()}
    assert "use session.flush()" in errors.pop("commit")
    assert [text for text, error in errors.items() if "rolled back or closed" in error] == [*errors]
    assert (len(errors), len(broker.peek("billing")), sql("SELECT * FROM invoices")) == (3, 4, [])


@pytest.mark.parametrize("store", ["sqlite"])
def test_nothing_commits_once_sqlite_has_rolled_back(broker, sessions, sql):
    @broker.handler("billing", session=sessions, retry=ONCE)
    def bill(tx, message):
        tx.session.execute(text("INSERT INTO invoices VALUES (1)"))
        with contextlib.suppress(exc.IntegrityError):
            tx.session.execute(text("INSERT OR ROLLBACK INTO invoices VALUES (1)"))
        tx.session.execute(text("INSERT INTO invoices VALUES (2)"))

    broker.post("billing")
    broker.run(until_idle=True)
    assert sql("SELECT * FROM invoices") == []
    assert "TransactionError" in broker.parked()[0].error


@pytest.mark.parametrize("store", ["sqlite"])
@pytest.mark.filterwarnings("ignore:.*stmt_dealloc")  # sqlite3 reports the interrupted statement as it closes
def test_a_node_stops_while_its_handler_is_in_an_endless_statement(broker, sessions, sql, wait_until):
    is_running, threads = threading.Event(), []
    endless = "WITH RECURSIVE up(n) AS (SELECT announce() UNION ALL SELECT n + 1 FROM up) SELECT max(n) FROM up"

    @broker.handler("billing", session=sessions)
    def bill(tx, message):
        threads.append(threading.current_thread())
        tx.session.execute(text("INSERT INTO invoices VALUES (1)"))
        tx.connection.create_function("announce", 0, is_running.set)
        tx.session.execute(text(endless))

    broker.post("billing")
    with broker.running(grace=0):
        assert is_running.wait(30)
    wait_until(lambda: not threads[0].is_alive())
    assert (sql("SELECT * FROM invoices"), len(broker.peek("billing"))) == ([], 1)


def test_a_thinking_handler_holds_up_no_sender_and_is_cut_off_at_shutdown(broker, sessions, sql, wait_until):
    thinking, write, written, go = (threading.Event() for _ in range(4))
    seen = []

    @broker.handler("billing", session=sessions)
    def bill(tx, message):
        seen.append(threading.current_thread())
        thinking.set()
        write.wait(30)
        tx.session.execute(text("INSERT INTO invoices VALUES (1)"))
        written.set()
        go.wait(30)

    broker.post("billing", "first", key="k")
    with broker.running(grace=0):
        assert thinking.wait(30)
        broker.post("billing", "second", key="k")
        write.set()
        assert written.wait(30)
    with broker.transaction() as tx:
        assert [(m.text, m.attempt) for m in tx.receive("billing", wait=10)] == [("first", 1), ("second", 1)]
    go.set()
    seen[0].join(30)
    assert sql("SELECT * FROM invoices") == []


def test_an_error_in_a_callback_after_the_commit_leaves_the_message_done(broker, sessions, sql):
    @broker.handler("billing", session=sessions, retry=ONCE)
    def bill(tx, message):
        tx.session.add(Invoice(id=1))
        event.listen(tx.session, "after_commit", lambda session: 1 / 0)

    broker.post("billing")
    broker.run(until_idle=True)
    assert (sql("SELECT id FROM invoices"), broker.peek("billing"), broker.refused()) == ([(1,)], [], [])


def test_a_session_of_another_database_stops_the_run_and_costs_no_attempt(broker, tmp_path):
    other = create_engine(f"sqlite:///{tmp_path}/other.db")
    broker.handler("billing", session=sessionmaker(other), retry=ONCE)(lambda tx, message: None)
    broker.post("billing")
    with pytest.raises(duologue.InvalidArgument, match="the connection leads to"):
        broker.run()
    assert ([message.attempt for message in broker.peek("billing")], broker.parked()) == ([1], [])
    other.dispose()


def test_misuse_is_explained(sqlite_url):
    with duologue.Broker(sqlite_url) as broker:
        with pytest.raises(duologue.InvalidArgument, match="takes a factory"):
            broker.handler("billing", session=sessionmaker()())
        with pytest.raises(duologue.InvalidArgument, match="atomic=False"):
            broker.handler("billing", session=sessionmaker(), atomic=False)
        with broker.transaction() as tx, pytest.raises(duologue.TransactionError, match="session=sessionmaker"):
            _ = tx.session
