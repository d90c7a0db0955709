"""The Django app, through the example project. Each step is a process, as it would be for a user."""

from urllib.parse import urlsplit

import pytest

from tests.support.processes import ROOT

PROJECT = ROOT / "examples/django_shop"


@pytest.fixture
def sqlite_url(tmp_path):
    return str(tmp_path / "shop.db")


@pytest.fixture
def manage(spawn, url, store):
    parts = urlsplit(url)
    place = {"PGDATABASE": parts.path[1:], "PGHOST": parts.hostname, "PGPORT": parts.port, "PGUSER": parts.username}
    env = {"PGDATABASE": ""} if store == "sqlite" else place
    return lambda *words: spawn(PROJECT / "manage.py", *words, env=env)


ORDERS = """
import contextlib, threading
from django.core.management import call_command
from django.db import IntegrityError, close_old_connections, connection, transaction
from django.test import Client
import duologue, pytest
from duologue.django import broker
from shop.models import Invoice, Order

call_command("migrate", verbosity=0)
assert broker.pending_migrations() == []
if connection.vendor == "sqlite":
    connection.settings_dict["OPTIONS"]["transaction_mode"] = "IMMEDIATE"
for customer, total in [("ada", 40), ("ben", 4000), ("ben", 1)]:
    assert Client(HTTP_HOST="localhost").post("/orders/", {"customer": customer, "total": total}).status_code == 202
with transaction.atomic():
    broker.post("billing", "rolled back")
    transaction.set_rollback(True)
with transaction.atomic(), pytest.raises(duologue.Error, match="nobody" if broker.engine.is_postgres else "outside"):
    broker.request("nobody")

calls, cut, committed, thinking, go = [], [], [], threading.Event(), threading.Event()

@broker.handler("odd", retry=duologue.Retry(attempts=2, backoff=0.01))
def odd(tx, message):
    assert connection.in_atomic_block
    if message.text == "think":
        thinking.set()
        assert go.wait(30)
    transaction.on_commit(lambda: committed.append(message.text))
    order = Order.objects.create(customer=message.text, total=message.attempt)
    if message.text == "swallow":
        with contextlib.suppress(IntegrityError):
            Order.objects.create(id=order.id, customer="", total=0)
    if message.text == "undo":  # SQLite rolls back by itself, and the next statement would commit alone
        clause = "OR ROLLBACK" * (connection.vendor == "sqlite")
        with contextlib.suppress(IntegrityError), connection.cursor() as cursor:
            cursor.execute(f"INSERT {clause} INTO shop_order SELECT * FROM shop_order")
        Order.objects.create(customer="stray", total=0)
    if message.text == "think" and connection.vendor == "postgresql" and not cut:
        cut.append(tx)
        tx.execute("SELECT pg_terminate_backend(pg_backend_pid())")  # it costs no attempt
    if message.text == "retry":
        broker.post("odd", f"echo {message.attempt}")
        assert message.attempt == 2
    if message.text == "callback":
        transaction.on_commit(lambda: 1 / 0)
    if message.text == "close":
        close_old_connections()

@broker.handler("ender")
def end(tx, message):
    calls.append(message.text)
    if len(calls) == 1:
        broker.using(connection).end_dialog(message.handle)

with broker.transaction() as tx:
    tx.send(tx.begin_dialog("odd", "ender"), "bye")
broker.run(until_idle=True, queues=["ender"])
with broker.transaction() as tx:
    assert (calls, [message.kind for message in tx.receive("odd")]) == (["bye"], ["end"])

broker.post("odd", "think")
with broker.running(queues=["odd"]):
    assert thinking.wait(30)
    broker.post_many("odd", ["swallow", "undo", "retry", "callback", "close"])  # a thinking handler holds no lock
    go.set()
broker.run(until_idle=True, queues=["odd"])
assert sorted(committed) == ["callback", "echo 2", "retry", "think"], committed
errors = {parked.message.text: parked.error for parked in broker.parked("odd")}
assert sorted(errors) == ["close", "swallow", "undo"] and "closed Django's connection" in errors["close"], errors
assert broker.refused() == []
"""


def test_orders_commit_with_their_messages_and_a_failed_attempt_leaves_no_row(manage, sql):
    manage("shell", "--command", ORDERS).finish()
    assert sql("SELECT customer, total FROM shop_order WHERE id > 3 ORDER BY 1") == [
        ("callback", 1),
        ("echo 2", 1),
        ("retry", 2),
        ("think", 1),
    ]
    assert "over the credit limit" in manage("duologue", "run", "--until-idle", "--processes", "1").finish()
    assert sql("SELECT order_id FROM shop_invoice") == [(1,)]
    assert [parked for (parked,) in sql("SELECT count(*) FROM duologue.hold WHERE due_at IS NULL")] == [4]


def test_the_projects_own_tests_pass(manage, tmp_path):
    assert "Ran 2 tests" in manage("test", "shop").finish()
    assert not list(tmp_path.glob("test_shop*"))


@pytest.mark.parametrize("store", ["sqlite"])
@pytest.mark.parametrize("start_method", ["fork", "spawn", "forkserver"])
def test_a_parallel_run_leaves_no_log_for_the_next(manage, tmp_path, start_method):
    classes = [f"class Case{n}(TestCase):\n    def test(self): broker.check()" for n in range(2)]
    imports = ["from django.test import TestCase", "from duologue.django import broker"]
    imports += ["import multiprocessing", f"multiprocessing.set_start_method({start_method!r}, force=True)"]
    (tmp_path / "test_pair.py").write_text("\n".join(imports + classes))
    (tmp_path / "test_shop_1.db-wal").write_text("from a run that was killed")
    assert "Ran 2 tests" in manage("test", "--parallel", "2").finish()
    assert not list(tmp_path.glob("test_shop*"))


def test_mistakes_in_the_settings_are_explained(spawn):
    program = """
        import pytest, sys
        sys.modules["django"] = None
        with pytest.raises(ImportError, match=r'pip install ".\\[django\\]"'):
            import duologue.django
        del sys.modules["django"]

        from django.conf import settings
        from django.core.exceptions import ImproperlyConfigured
        from duologue.django import Broker

        settings.configure(DATABASES={"default": {}, "shop": {"ENGINE": "django.db.backends.sqlite3", "NAME": "a.db"}})
        for given, cause in [({"TIMOUT": 1}, "TIMEOUT"), ({"DATABASE": "x"}, "'shop'"), ({}, "SQLite or PostgreSQL")]:
            settings.DUOLOGUE = given
            with pytest.raises(ImproperlyConfigured, match=cause):
                Broker().engine
        settings.DUOLOGUE = {"DATABASE": "shop", "DEDUPE_WINDOW": 5}
        print(Broker().engine.shared.dedupe_window)
    """
    assert spawn(program).finish() == "5.0\n"
