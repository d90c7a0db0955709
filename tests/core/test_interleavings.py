"""Races, each with its order spelled out. Only PostgreSQL lets two writers overlap."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from uuid import uuid4

import psycopg
import pytest

from duologue.core import dialogs, upkeep
from duologue.core.ddl import services
from tests.support.verbs import bodies, kept, states, summary, waiting

pytestmark = pytest.mark.parametrize("store", ["postgres"])


def interrupted(verb, before, action):
    """The verb, with `action` done just before its first statement that contains `before`."""

    def run(session):
        op, answer, pending = verb(session), None, [action]
        try:
            while True:
                effect = op.send(answer)
                if pending and before in getattr(effect, "text", ""):
                    pending.pop()()
                answer = yield effect
        except StopIteration as stop:
            assert not pending, f"no statement contains {before!r}"
            return stop.value

    return run


@pytest.mark.parametrize(
    ("verb", "seen"),
    [
        (lambda session, near: dialogs.send(session, near, b"2"), [b"1", b"2"]),
        (lambda session, near: dialogs.end_dialog(session, near), [b"1", "end"]),
        (lambda session, near: dialogs.end_dialog(session, near, error=7, description=""), [7, b"1"]),
    ],
    ids=["send", "end", "error"],
)
def test_the_first_message_flows_in_the_middle_of_the_next_verb(broker, do, sql, verb, seen):
    near = do.begin_dialog("a", "b")
    with broker.transaction() as tx:
        do.alter_queue("b", status=False)
        tx.send(near, b"1")
        do.alter_queue("b", status=True)
    assert waiting(sql) == [(b"1", 11219)]
    do.perform(interrupted(lambda session: verb(session, near), "duologue.transmission", lambda: do.receive("a")))
    assert (summary(do.drain("b")), do.peek("a"), waiting(sql)) == (seen, [], [])


def test_a_message_that_crosses_an_end_is_kept(broker, do, sql):
    near, far = do.converse()
    with broker.transaction() as tx:
        tx.send(near, b"crossed")
        do.end_dialog(far)
    assert (do.receive("b"), do.peek("b"), kept(do)) == ([], [], [(b"crossed", 11212)])
    assert summary(do.drain("a")) == ["end"]


def test_ends_that_cross_leave_nothing(broker, do, sql):
    near, far = do.converse()
    with broker.transaction() as tx:
        tx.end_dialog(near)
        do.end_dialog(far)
    assert (do.receive("a"), do.receive("b"), do.peek("a"), do.peek("b")) == ([],) * 4
    assert (states(sql), kept(do)) == ({"b": "CD"}, [])


def test_a_post_that_crosses_the_drop_of_its_service_is_kept(broker, do):
    with broker.transaction() as tx:
        tx.post("b", b"crossed")
        do.drop_service("b")
    assert (do.receive("b"), bodies(do.peek("b")), kept(do)) == ([], [], [(b"crossed", 8470)])


def audit(broker):
    broker.perform(upkeep.audit)


def test_dialogs_that_cross_the_drop_of_their_own_service_are_ended(broker, do, sql):
    with broker.transaction() as tx:
        tx.begin_dialog("a", "b")
        tx.send(tx.begin_dialog("a", "b"), b"crossed")
        do.drop_service("a")
    audit(broker)
    error, crossed = do.receive("b")
    do.end_dialog(crossed.handle)
    assert summary([error, crossed]) == [-8470, b"crossed"]
    assert sql("SELECT state FROM duologue.conversation_endpoints") == [("CD",)]


@pytest.mark.parametrize("finder", ["receive", "audit"])
def test_a_first_message_that_crosses_the_drop_of_its_service_fails_the_dialog(broker, do, sql, finder):
    broker.engine.shared.tidy_at = float("inf")
    with broker.transaction() as tx:
        tx.send(tx.begin_dialog("a", "b"), b"crossed")
        do.drop_service("b")
    do.receive("b") if finder == "receive" else audit(broker)
    assert (summary(do.drain("a")), kept(do)) == ([-8470], [(b"crossed", 8470)])
    assert set(states(sql).values()) == {"ER", "CD"}


@pytest.mark.parametrize("how", ["any", "handle", "group"])
def test_a_message_that_crosses_a_move_follows_its_dialog(broker, do, how):
    near, far = do.converse()
    do.begin_dialog("a", "b", group=(group := uuid4()))
    with broker.transaction() as tx:
        tx.send(far, b"crossed")
        do.move_dialog(near, group)
    if how == "group":
        audit(broker)
    options = {"any": {}, "handle": {"handle": near}, "group": {"group": group}}[how]
    assert [(m.body, m.group) for m in do.receive("a", **options)] == [(b"crossed", group)]


def is_blocked(sql):
    return sql("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")


@pytest.mark.parametrize("is_first", [True, False])
def test_a_send_that_waits_for_the_move_of_a_service_goes_to_its_new_queue(broker, do, sql, wait_until, is_first):
    near = do.begin_dialog("a", "b") if is_first else do.converse()[0]
    do.create_queue("new")
    with ThreadPoolExecutor() as pool, broker.transaction() as tx:
        tx.alter_service("b", queue="new")
        sending = pool.submit(do.send, near, b"1")
        wait_until(lambda: is_blocked(sql))
    sending.result()
    assert (bodies(do.peek("new")), do.peek("b")) == ([b"1"], [])


def test_the_move_of_a_service_lets_others_by_while_it_waits(broker, do, sql, wait_until):
    do.create_queue("new")
    with ThreadPoolExecutor() as pool, broker.transaction() as slow:
        slow.post("b", b"slow")
        moving = pool.submit(do.alter_service, "b", queue="new")
        wait_until(lambda: is_blocked(sql))
        pool.submit(do.post, "b", b"quick").result(30)
    moving.result()
    assert bodies(do.drain("new")) == [b"slow", b"quick"]


def test_the_move_of_a_service_does_not_deadlock_with_upkeep_raising_the_floor(broker, do, sql, wait_until):
    do.create_queue("new")
    do.post("b", b"1")
    [(queue,)] = sql("SELECT id FROM duologue.queue WHERE name = 'new'")
    raising = []

    def raise_floor():
        raising.append(pool.submit(sql, "SELECT duologue.raise_floor(?)", [queue]))
        wait_until(lambda: is_blocked(sql))

    with ThreadPoolExecutor() as pool:
        move = partial(services.alter_service, name="b", queue="new")
        broker.perform(interrupted(move, "INSERT INTO duologue.floor", raise_floor))
    raising[0].result()
    assert bodies(do.drain("new")) == [b"1"]


def test_a_post_from_a_snapshot_older_than_the_move_follows_its_service(broker, do, url):
    do.create_queue("new")
    with psycopg.connect(url) as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        connection.execute("SELECT 1")
        do.alter_service("b", queue="new")
        broker.using(connection).post("b", b"1")
    audit(broker)
    assert bodies(do.drain("new")) == [b"1"]


def test_a_transaction_that_moves_a_service_can_go_on_to_receive(broker, do):
    do.post_many("b", [b"1", b"2"])
    do.create_queue("new")
    do.receive("b")
    with broker.transaction() as tx:
        tx.alter_service("b", queue="new")
        broker.engine.shared.upkeep_at = 0  # upkeep runs on another connection, which this one now blocks
        assert bodies(tx.receive("new")) == [b"2"]


@pytest.mark.parametrize("is_dialog", [False, True])
def test_a_send_that_commits_after_later_ones_is_not_skipped(broker, do, sql, is_dialog):
    near, _ = do.converse()
    [(queue_id,)] = sql("SELECT object_id FROM duologue.service_queues WHERE name = 'b'")
    with broker.transaction() as late:
        late.send(near, b"late") if is_dialog else late.post("b", b"late", key="k")
        for _ in range(5):
            do.post("b", b"early", key="k")
            assert bodies(do.drain("b")) == [b"early"]
            broker.perform(lambda session: session.store.skip_received(queue_id))
    assert bodies(do.drain("b")) == [b"late"]
