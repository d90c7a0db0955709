"""Batches, calls and transactions, as a driver sees them."""

import select
import struct
from contextlib import closing
from datetime import date, datetime, time
from decimal import Decimal
from uuid import UUID, uuid4

import mssql_python
import pytds
import pytest
import sqlalchemy

from duologue.tds.wire import packets
from tests.tds import clients, raw

VALUES = {
    "bit": True,
    "tinyint": 255,
    "bigint": -(2**63),
    "float": 0.1,
    "money": Decimal("-12.3456"),
    "decimal(30, 5)": Decimal("1234567890123456789012.34567"),
    "date": date(2024, 2, 29),
    "time(3)": time(23, 59, 58, 123000),
    "datetime": datetime.fromisoformat("1999-12-31 23:59:59.997"),
    "datetime2": datetime.fromisoformat("0001-02-03 04:05:06.789012"),
    "datetimeoffset": datetime.fromisoformat("2024-01-01 00:30+05:30"),
    "uniqueidentifier": uuid4(),
    "varchar(10)": "café €",
    "nchar(3)": "注文 ",
    "nvarchar(max)": "🚀" * 5000,
    "varbinary(max)": bytes(range(256)) * 40,
    "xml": '<a b="é"/>',
}


@pytest.fixture
def cursor(admin):
    return admin.connection.cursor()


@pytest.fixture
def bare(served):
    with closing(raw.Client(served.address.port)) as client:
        client.ask(raw.prelogin())
        client.ask(raw.login(served.address.user, served.address.password))
        yield client


@pytest.mark.parametrize("store", ["sqlite"])
@pytest.mark.parametrize("kind", [clients.PythonTds, clients.MssqlPython])
def test_values_go_in_as_parameters_and_come_back_as_columns(served, kind):
    with closing(kind(served.address)) as client:
        cursor = client.connection.cursor()
        text = "SELECT " + ", ".join(f"CAST({client.mark} AS {name})" for name in VALUES)
        cursor.execute(text, tuple(map(client.parameter, VALUES.values())))
        assert dict(zip(VALUES, cursor.fetchone(), strict=True)) == VALUES
        cursor.execute("SELECT " + ", ".join(f"CAST(NULL AS {name})" for name in VALUES))
        assert set(cursor.fetchone()) == {None}


def test_a_batch_gives_its_counts_results_and_messages_in_order(cursor):
    cursor.execute("CREATE TABLE #t (n int)")
    cursor.execute("INSERT #t VALUES (1), (2), (3)")
    assert cursor.rowcount == 3
    cursor.execute("SELECT n FROM #t WHERE n < 3; PRINT 'between'; SELECT 'x' AS letter")
    assert cursor.fetchall() == [(1,), (2,)]
    assert cursor.nextset()
    assert (cursor.description[0][0], cursor.fetchall()) == ("letter", [("x",)])
    assert [error.text for _, error in cursor.messages] == ["between"]


def test_an_error_has_its_number_level_state_and_line(cursor):
    with pytest.raises(pytds.Error) as caught:
        cursor.execute("DECLARE @n int\nRAISERROR ('order %d is late', 15, 7, 41)")
    error = caught.value
    assert (error.number, error.severity, error.state, error.line, error.text) == (50000, 15, 7, 2, "order 41 is late")
    with pytest.raises(pytds.Error) as caught:
        cursor.execute("SEND ON CONVERSATION %s", (UUID(int=1),))
    assert caught.value.number == 8426


def test_a_procedure_gives_output_parameters_and_a_status(served, cursor):
    name = f"dbo.p{uuid4().hex}"
    cursor.execute(
        f"CREATE PROCEDURE {name} @n int, @label nvarchar(max) OUTPUT, @step int = 1 AS "
        "SET @label = CONCAT(@label, N'№', @n); SELECT @n + @step; RETURN 7"
    )
    cursor.callproc(name, {"@label": pytds.output("order ", "nvarchar(max)"), "@n": 41, "@step": pytds.default})
    assert cursor.fetchall() == [(42,)]
    assert (cursor.get_proc_outputs(), cursor.get_proc_return_status()) == (["order №41"], 7)
    with closing(clients.Pymssql(served.address)) as other:
        cursor = other.connection.cursor()
        cursor.execute(f"DECLARE @l nvarchar(9), @s int; EXEC @s = {name} 1, @l OUTPUT; SELECT @s, @l")
        assert (cursor.fetchall(), cursor.nextset(), cursor.fetchall()) == ([(2,)], 1, [(7, "№1")])


def test_a_prepared_statement_runs_until_it_is_given_back(cursor):
    cursor.callproc("sp_prepare", (pytds.output(None, "int"), "@n int", "SELECT @n * 2"))
    [handle] = cursor.get_proc_outputs()
    for n in (1, 21):
        cursor.callproc("sp_execute", (handle, n))
        assert cursor.fetchall() == [(2 * n,)]
    cursor.execute(f"EXEC sp_unprepare {handle}")
    with pytest.raises(pytds.Error, match="Could not find prepared statement"):
        cursor.callproc("sp_execute", (handle, 1))


@pytest.mark.parametrize("store", ["sqlite"])
def test_the_default_for_a_statement_or_its_declarations_is_nothing(bare):
    default = raw.parameter(raw.text("ignored"), status=2)
    assert raw.utf16("ignored") not in bare.ask(raw.calls(raw.call(10, default)))
    assert raw.utf16("ran") in bare.ask(raw.calls(raw.call(10, raw.parameter(raw.text("PRINT 'ran'")), default)))


def test_many_executions_travel_as_one_request(served, pair):
    handle = pair.begin()
    with closing(clients.MssqlPython(served.address)) as client:
        client.begin()
        client.connection.cursor().executemany("SEND ON CONVERSATION ? (?)", [(handle, f"é{n}") for n in range(50)])
        client.commit()
    assert pair.receive() == [f"é{n}" for n in range(50)]


def test_the_transaction_manager_has_savepoints(bare, pair):
    send = f"SEND ON CONVERSATION '{pair.begin()}' (N'%s')"
    point = b"\2" + raw.utf16("p")
    assert bare.ask(raw.transaction(5, bytes(2))).startswith(b"\xe3\x0b\0\x08\x08")
    bare.ask(raw.batch(send % "kept"))
    bare.ask(raw.transaction(9, point))
    bare.ask(raw.batch(send % "undone"))
    assert bare.ask(raw.transaction(8, point + b"\0")) == b"\xfd" + bytes(12)
    assert bare.ask(raw.transaction(7, bytes(2))).startswith(b"\xe3\x0b\0\x09\0\x08")
    assert pair.receive() == ["kept"]


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_rollback_to_a_savepoint_begins_no_new_transaction(bare):
    point = b"\2" + raw.utf16("p")
    bare.ask(raw.transaction(5, bytes(2)))
    assert raw.utf16("savepoint name") in bare.ask(raw.transaction(9, b"\0"))
    bare.ask(raw.transaction(9, point))
    bare.ask(raw.transaction(8, point + b"\1" + bytes(2)))
    assert b"\xd1\4\1\0\0\0" in bare.ask(raw.batch("SELECT @@TRANCOUNT"))


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_withdrawn_call_is_skipped_and_the_next_runs(bare):
    first, second = (raw.call(10, raw.parameter(raw.text(f"PRINT '{word}'"))) for word in ("first", "second"))
    reply = bare.ask(raw.calls(first + b"\xfe" + second))
    assert [raw.utf16(word) in reply for word in ("first", "withdrew", "second")] == [False, True, True]


@pytest.mark.parametrize("store", ["sqlite"])
def test_large_outputs_come_last(cursor):
    outputs = pytds.output(None, "nvarchar(max)"), pytds.output(None, "int")
    cursor.callproc("sp_executesql", ("SELECT @a = 'a', @n = 1", "@a nvarchar(max) OUTPUT, @n int OUTPUT", *outputs))
    assert [(n, each.value) for n, each in cursor._session.output_params.items()] == [(3, 1), (2, "a")]


@pytest.mark.parametrize("store", ["sqlite"])
def test_nowait_is_sent_before_the_batch_ends(bare):
    bare.socket.sendall(raw.batch("RAISERROR ('so far', 0, 1) WITH NOWAIT; WAITFOR DELAY '01:00'"))
    assert raw.utf16("so far") in bare.socket.recv(4096)


@pytest.mark.parametrize("store", ["sqlite"])
def test_too_many_columns_are_an_error(admin):
    with pytest.raises(clients.ClientError, match="4096"):
        admin.run("SELECT 1" + ",1" * 4096)


@pytest.mark.parametrize("store", ["sqlite"])
def test_odbc_calls_procedures_and_its_nulls_fit_any_type(served, admin):
    name = f"p{uuid4().hex}"
    admin.run(f"CREATE PROCEDURE {name} @body varbinary(max) AS SELECT DATALENGTH(@body)")
    with closing(clients.MssqlPython(served.address)) as client:
        for text in (f"{{CALL {name}(?)}}", f"EXEC {name} ?"):
            assert [client.run(text, body) for body in (b"abc", None, b"a")] == [[("3",)], [(None,)], [("1",)]]
        client.run(f"CREATE TABLE #t ({', '.join(f'c{n} {type} NULL' for n, type in enumerate(VALUES))})")
        client.connection.cursor().executemany(
            f"INSERT #t VALUES ({','.join('?' * len(VALUES))})", [[None] * len(VALUES)]
        )
        assert client.run("SELECT * FROM #t") == [(None,) * len(VALUES)]
        assert client.run("SELECT ISNULL(?, 'whole'), ?", None, "a") == [("whole", "a")]


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_prepared_call_runs_again_by_its_handle(cursor):
    cursor.callproc("sp_prepexecrpc", (pytds.output(None, "int"), "sp_executesql", "PRINT 1"))
    cursor.callproc("sp_execute", (*cursor.get_proc_outputs(), "SELECT 2"))
    assert cursor.fetchall() == [(2,)]


@pytest.mark.parametrize("held", ["SEND ON CONVERSATION '{far}'", "RECEIVE * FROM {queue}"])
def test_attention_ends_a_wait_for_a_lock(bare, admin, pair, held):
    pair.send("order 41")
    [(far,)] = admin.run(f"SELECT conversation_handle FROM {pair.b}")
    admin.run("BEGIN TRAN; " + held.format(far=far, queue=pair.b))
    bare.socket.sendall(raw.batch(f"END CONVERSATION '{far}'"))
    assert select.select([bare.socket], [], [], 0.1) == ([], [], [])
    bare.ask(raw.ATTENTION)
    assert bare.read() == b"\xfd\x20" + bytes(11)
    admin.run("ROLLBACK")
    assert pair.receive() == ["order 41"]


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_dropped_logins_session_does_not_become_its_successors(served, admin):
    name = f"l{uuid4().hex}"
    admin.run(f"CREATE LOGIN {name} WITH PASSWORD = '{served.address.password}'; CREATE USER {name}")
    with closing(clients.PythonTds(served.address._replace(user=name))) as client:
        admin.run(f"DROP LOGIN {name}; CREATE LOGIN {name} FROM WINDOWS; ALTER SERVER ROLE sysadmin ADD MEMBER {name}")
        with pytest.raises(clients.ClientError, match="has been dropped"):
            client.run(f"CREATE QUEUE {name}")


def test_a_driver_learns_that_an_error_has_ended_its_transaction(admin, pair):
    handle = pair.begin()
    admin.begin()
    with pytest.raises(clients.ClientError, match="Divide by zero"):
        admin.run("SET XACT_ABORT ON; SEND ON CONVERSATION ? (N'lost'); SELECT 1 / 0", handle)
    admin.run("SEND ON CONVERSATION ? (N'kept')", handle)
    assert admin.run("SELECT @@TRANCOUNT") == [("1",)]
    admin.commit()
    assert pair.receive() == ["kept"]


@pytest.mark.parametrize("store", ["sqlite"])
@pytest.mark.parametrize("xact_abort", ["ON", "OFF"])
def test_a_drivers_own_question_does_not_cost_the_transaction(served, pair, xact_abort):
    """ODBC asks for the type of a NULL parameter, and hides our refusal from the application."""
    with closing(clients.MssqlPython(served.address)) as client:
        client.run(f"SET XACT_ABORT {xact_abort}")
        client.begin()
        client.run("SEND ON CONVERSATION ? (?)", pair.begin(), "képt")
        assert client.run("SELECT ?", None) == [(None,)]
        client.commit()
    assert pair.receive() == ["képt"]


@pytest.mark.parametrize("store", ["sqlite"])
def test_sqlalchemy_gets_the_answers_that_it_opens_with(served, pair):
    port, user, password, database, _ = served.address
    url = f"mssql+pymssql://{user}:{password}@127.0.0.1:{port}/{database}"
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
        assert connection.get_isolation_level() == "READ COMMITTED"
        connection.execute(sqlalchemy.text("SEND ON CONVERSATION :h (:body)"), {"h": pair.begin(), "body": "é"})
    assert pair.receive() == ["é"]


def test_a_pooled_connection_starts_afresh(served, pair):
    pair.send("taken, and never committed")
    state = "SELECT @@SPID, @@TRANCOUNT, OBJECT_ID('tempdb..#t'), @@OPTIONS & 16384, SESSION_CONTEXT(N'k')"
    with closing(clients.PythonTds(served.address, pooling=True)) as first:
        fresh = first.run(state)
        first.run("CREATE TABLE #t (n int); SET XACT_ABORT ON; EXEC sp_set_session_context 'k', 'v'; BEGIN TRAN")
        assert pair.receive(first)
    with closing(clients.PythonTds(served.address, pooling=True)) as second:
        assert second.run(state) == fresh
        second.connection._pooling = False
    assert pair.receive() == ["taken, and never committed"]


@pytest.mark.parametrize(("status", "count"), [(packets.RESET, 0), (packets.RESET_KEEPING_TRANSACTION, 1)])
def test_a_request_can_ask_for_the_reset(bare, status, count):
    bare.ask(raw.batch("BEGIN TRAN; CREATE TABLE #t (n int)"))
    reply = bare.ask(raw.batch("SELECT @@TRANCOUNT, OBJECT_ID('tempdb..#t')", status))
    assert b"\xe3\3\0\x12\0\0" in reply
    assert struct.pack("<BBiB", 0xD1, 4, count, 0) in reply


@pytest.mark.parametrize(
    "wait", ["WAITFOR (RECEIVE * FROM {a})", "WAITFOR DELAY '01:00'", "WHILE 1 = 1 SET NOCOUNT ON"]
)
def test_a_client_that_hangs_up_rolls_back_and_frees_its_group(bare, pair, wait):
    pair.send("order 41")
    assert raw.utf16("order 41") in bare.ask(raw.batch(f"BEGIN TRAN; RECEIVE message_body FROM {pair.b}"))
    bare.socket.sendall(raw.batch(wait.format(a=pair.a)))
    bare.close()
    assert pair.receive(wait=30) == ["order 41"]


def test_attention_leaves_the_transaction_open_and_the_next_request_alone(bare, pair):
    bare.ask(raw.batch("BEGIN TRAN"))
    for request in (f"WAITFOR (RECEIVE * FROM {pair.b})", "SELECT 1") * 2:
        bare.ask(raw.batch(request) + raw.ATTENTION)
        assert bare.read() == b"\xfd\x20" + bytes(11)
        assert b"\xd1\4\1\0\0\0" in bare.ask(raw.batch("SELECT @@TRANCOUNT"))


def test_activation_runs_behind_the_server(admin, pair):
    admin.run(
        f"""CREATE PROCEDURE echo_{pair.b} AS
        DECLARE @h uniqueidentifier, @body varbinary(max);
        RECEIVE TOP (1) @h = conversation_handle, @body = message_body FROM {pair.b};
        IF @h IS NOT NULL SEND ON CONVERSATION @h (@body)"""
    )
    activation = f"STATUS = ON, PROCEDURE_NAME = echo_{pair.b}, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER"
    admin.run(f"ALTER QUEUE {pair.b} WITH ACTIVATION ({activation})")
    pair.send("echo")
    assert admin.run(f"WAITFOR (RECEIVE CAST(message_body AS nvarchar(9)) FROM {pair.a}), TIMEOUT 30000") == [("echo",)]


@pytest.mark.parametrize("store", ["sqlite"])
def test_what_we_lack_is_refused_by_name(served, admin, cursor):
    with pytest.raises(pytds.Error, match="MARS is not supported"):
        clients.connect(served.address, use_mars=True)
    with pytest.raises(pytds.Error, match=r"BULK.* is not supported"):
        cursor.copy_to(table_or_view="t", columns=[pytds.Column("n", type=pytds.tds_types.IntType())], data=[(1,)])
    with pytest.raises(pytds.Error, match="table-valued parameter is not supported"):
        cursor.execute("SELECT * FROM %s", (pytds.TableValuedParam("dbo.T", rows=[(1,)]),))
    assert admin.run("SELECT 1") == [("1",)]
    with pytest.raises(mssql_python.Error, match="Cannot open database"):
        clients.MssqlPython(served.address._replace(database="Other"))


def test_clients_that_die_with_a_message_disable_its_queue(served, pair, wait_until):
    pair.send("poison")

    def is_disabled():
        with closing(raw.Client(served.address.port)) as doomed:
            doomed.ask(raw.prelogin())
            doomed.ask(raw.login(served.address.user, served.address.password))
            doomed.ask(raw.batch(f"BEGIN TRAN; RECEIVE message_body FROM {pair.b}"))
        return pair.client.run(f"SELECT 1 FROM sys.service_queues WHERE name = '{pair.b}' AND is_receive_enabled = 0")

    wait_until(is_disabled)
