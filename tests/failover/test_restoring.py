"""A backup made with the database's ordinary tools, in the middle of work, opens and finishes that work."""

import subprocess
from contextlib import contextmanager

import pytest

import duologue
from duologue.testing import advance
from duologue.tsql import Server
from tests.network.conftest import take
from tests.support import replication
from tests.support.postgres import Postgres
from tests.support.programs import postgres_bin, sqlite_shell
from tests.support.sql import run_sql
from tests.support.waiting import wait_until
from tests.tsql.conftest import Client

ODD = "it's \\N\r\n\\.\n\t\x1b中😀"
BINARY = bytes(range(256))
SCRIPT = """
    CREATE TABLE Said (Id int IDENTITY PRIMARY KEY, Words nvarchar(99), At datetime2 DEFAULT SYSDATETIME())
    CREATE TABLE Echo (Id int)
    GO
    CREATE TRIGGER Echoing ON Said AFTER INSERT AS INSERT Echo SELECT Id FROM inserted
    GO
    CREATE PROC Listen AS DECLARE @b nvarchar(99) RECEIVE TOP (1) @b = message_body FROM Ear
    IF @b IS NOT NULL INSERT Said (Words) VALUES (@b)
    GO
    CREATE QUEUE Ear WITH ACTIVATION (PROCEDURE_NAME = Listen, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER)
    CREATE SERVICE Ear ON QUEUE Ear ([DEFAULT])
    INSERT Said (Words) VALUES (N'before')
"""


def t_sql(broker, text):
    client = Client(Server(broker))
    with client.session:
        return client(text)


def reject(tx, message):
    raise duologue.Reject


@contextmanager
def at_work(url):
    """Gives a dialog's handle, while one message is in a reader's hands."""
    with duologue.Broker(url) as broker:
        for service in ("a", "b", "later", "held"):
            broker.create_service(service)
        t_sql(broker, SCRIPT)
        broker.handler("parked")(reject)
        broker.post_many("parked", ["1", "2"], key=ODD, headers={ODD: ODD})
        broker.run(until_idle=True)
        broker.post("later", "delayed", delay=3600, dedupe=ODD)
        broker.create_route("away", service="far", address="tcp://127.0.0.1:9")
        broker.post("far", "unsent")
        broker.post("Ear", "after".encode("utf-16-le"))
        broker.post("held", "in hand")
        with broker.transaction() as tx:
            tx.send(dialog := tx.begin_dialog("a", "b"), BINARY)
            tx.set_timer(dialog, 3600)
        with broker.transaction() as tx:
            assert tx.receive("held")
            yield dialog


def finish(url, dialog):
    with duologue.Broker(url) as broker:
        assert (broker.pending_migrations(), broker.retry(key=ODD)) == ([], 1)
        broker.enable_broker()
        broker.post("parked", "3", key=ODD, headers={ODD: ODD})
        assert [(m.text, m.headers) for m in take(broker, "parked", 3)] == [(text, {ODD: ODD}) for text in "123"]
        assert take(broker, "held")[0].text == "in hand"
        with broker.transaction() as tx:
            tx.send(dialog, "second")
        assert [(m.sequence, m.body) for m in take(broker, "b", 2)] == [(0, BINARY), (1, b"second")]
        broker.drop_route("away")
        broker.create_service("far")
        broker.post("later", "repeat", dedupe=ODD)
        advance(broker, 3600)
        with broker.running():
            wait_until(lambda: not broker.peek("Ear"))
        assert [take(broker, queue)[0].text for queue in ("later", "far")] == ["delayed", "unsent"]
        assert take(broker, "a")[0].kind == "timer"
        joined = "SELECT s.Id, Words FROM Said s JOIN Echo e ON e.Id = s.Id ORDER BY 1"
        assert t_sql(broker, joined) == [(1, "before"), (2, "after")]
        assert (run_sql(url, "SELECT * FROM duologue.message"), broker.refused()) == ([], [])


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


@pytest.mark.parametrize("way", [".backup", "VACUUM INTO", ".dump"])
def test_sqlite(sqlite_url, way):
    restored = f"{sqlite_url}.restored"
    with at_work(sqlite_url) as dialog:
        if way != ".dump":
            run(sqlite_shell(), sqlite_url, f"{way} '{restored}'")
        else:
            run(sqlite_shell(), "-bail", restored, input=run(sqlite_shell(), sqlite_url, ".dump"))
    finish(restored, dialog)
    assert run_sql(restored, "PRAGMA journal_mode") == [("wal",)]


@pytest.mark.parametrize(
    ("format", "restore"), [("plain", "psql -X --set=ON_ERROR_STOP=1"), ("custom", "pg_restore --exit-on-error")]
)
def test_postgres(postgres, postgres_url, format, restore):
    with at_work(postgres_url) as dialog:
        dump = run(postgres_bin() / "pg_dump", f"--format={format}", postgres_url)
    program, *options = restore.split()
    run(postgres_bin() / program, *options, "--dbname", restored := postgres.create_database(), input=dump)
    finish(restored, dialog)
    postgres.drop_database(restored)


def test_a_base_backup():
    with Postgres(durable=False) as server, at_work(server.url()) as dialog:
        restored = replication.base_backup(server)
    with restored:
        finish(restored.url(), dialog)
