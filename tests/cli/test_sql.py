import codecs

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from duologue.cli.sql import shell
from duologue.cli.sql.printer import Printer
from duologue.tsql import Server
from duologue.tsql.scripts import Script
from tests.tsql.conftest import DIALOG, SERVICES


@pytest.fixture
def run(cli, tmp_path):
    """`run("-b", one="PRINT 1")` writes one.sql, and runs the command on a SQLite file."""

    def run(*arguments, stdin=b"", **scripts):
        for name, text in scripts.items():
            (tmp_path / f"{name}.sql").write_bytes(text if isinstance(text, bytes) else text.encode())
        return cli("sql", "--db", "shop.db", *arguments, stdin=stdin)

    return run


def test_results_are_tables_with_a_count(run):
    result = run("-Q", "SELECT 12 AS n, 'text' AS words, NULL AS nothing, 0x0A AS raw PRINT 'said' + CHAR(27)")
    assert result.out.splitlines()[:3] == [" n words nothing raw", "-- ----- ------- ----", "12 text     NULL 0x0A"]
    assert "(1 row affected)" in result.out
    assert "said" in result.out
    assert "\x1b" not in result.out
    assert run("--json", "-Q", "SELECT 1 AS n, 1.50 AS d").records == [{"columns": ["n", "d"], "rows": [[1, "1.50"]]}]


def test_sources_run_in_order_in_one_session(run):
    scripts = {"a": "CREATE TABLE #t (n int)\ngo\nINSERT #t VALUES (1)\nGO 3 -- times", "b": "INSERT #t VALUES (10)"}
    result = run(
        "-i", "a.sql", "b.sql", "-", "--json", "-Q", "SELECT SUM(n) FROM #t", stdin=b"UPDATE #t SET n *= 2", **scripts
    )
    assert result.records[0]["rows"] == [[26]]


def test_a_failed_batch_is_placed_and_passed_unless_asked_to_stop(run):
    script = "PRINT 'one'\nGO\n\nSELECT * FROM Missing\nGO\nPRINT 'two'"
    error = "Msg 208, Level 16, State 1, Line 2 (a.sql:4)\nInvalid object name 'Missing'.\n"
    assert run("a.sql", a=script) == (1, "one\ntwo\n", error)
    assert run("-b", "a.sql") == (1, "one\n", error)
    assert run("b.sql", b=":on error exit\n:r a.sql") == (1, "one\n", error)


def test_variables_and_includes(run):
    script = ":setvar Second \"b c\"\n:r part.sql\nPRINT 'GO\nGO\n' /*\nGO\n*/"
    assert run("a.sql", "-v", "first=a", a=script, part="PRINT '$(First) $(second)'").out.startswith("a b c\nGO\nGO\n")
    assert "part.sql:1: the scripting variable 'First' is not defined" in run("a.sql").error
    assert run("-x", "part.sql").out == "$(First) $(second)\n"
    assert ":r may nest" in run("loop.sql", loop=":r loop.sql").error
    doubling = ":setvar a aaaa\n" + ":setvar a $(a)$(a)\n" * 60
    assert "the variables expand to over" in run("big.sql", big=doubling).error
    assert "is not supported" in run("-Q", "!! echo hello").error
    assert "give it with -Q" in run("SELECT 1").error


SAVED = "-- Grüße\r\ndeclare @Who nvarchar(9) = N'José €'\r\nprint @WHO\r\ngo\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_script_as_people_save_it(run, encoding):
    assert run("a.sql", a=SAVED.encode(encoding)) == (0, "José €\n", "")
    assert run("a.sql", a=codecs.BOM_UTF16_BE + SAVED.encode("utf-16-be")).out == "José €\n"


def test_a_code_page_is_never_assumed_in_silence(run):
    status, out, err = run("a.sql", a=SAVED.encode("cp1252"))
    assert (status, out, "--encoding" in err) == (0, "José €\n", True)
    files = {"a": "PRINT N'Łódź'\n:r b.sql".encode("cp1250"), "b": "PRINT N'Plzeň'".encode("cp1250")}
    assert run("a.sql", "--encoding", "cp1250", **files) == (0, "Łódź\nPlzeň\n", "")
    assert "a.sql is not text in utf-8" in run("a.sql", "--encoding", "utf-8").error
    assert "--encoding, such as utf-16-le" in run("a.sql", a=SAVED.encode("utf-16-le")).error
    assert "no text encoding 'hex'" in run("a.sql", "--encoding", "hex").error


def test_a_missing_or_binary_file_runs_nothing(run, tmp_path):
    assert "missing.sql" in run("a.sql", "missing.sql", a="PRINT 1").error
    assert "b.sql is not text" in run("a.sql", "b.sql", b=bytes(range(256))).error
    assert not (tmp_path / "shop.db").exists()


def test_check_lists_every_finding_and_runs_nothing(run, tmp_path):
    script = """CREATE PROCEDURE P AS
        SELECT * FROM T PIVOT (MAX(a) FOR b IN (c)) AS p;
        SELECT SOUNDEX(name) FROM sys.dm_os_wait_stats
        EXEC ('DBCC CHECKDB')
        GO
        SELECT 1 +
    """
    result = run("--check", "a.sql", a=script)
    assert result.status == 1
    assert [line.removesuffix(" is not supported by Duologue.") for line in result.out.splitlines()] == [
        "a.sql:2: PIVOT",
        "a.sql:3: The function SOUNDEX",
        "a.sql:3: The system view sys.dm_os_wait_stats",
        "a.sql:4: DBCC CHECKDB",
        "a.sql:6: Incorrect syntax near '+'.",
    ]
    assert run("--check", "-Q", SERVICES).status == 0
    assert not (tmp_path / "shop.db").exists()


def test_settle_waits_for_activation(on, sql):
    script = f"""{SERVICES} CREATE TABLE Done (n int)
        GO
        CREATE PROCEDURE Serve AS BEGIN TRAN; RECEIVE * FROM Inbox
        IF @@ROWCOUNT > 0 WAITFOR DELAY '0:0:1.2' INSERT Done VALUES (1) COMMIT
        GO
        ALTER QUEUE Inbox WITH ACTIVATION (STATUS = ON, PROCEDURE_NAME = Serve, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER)
        {DIALOG} SEND ON CONVERSATION @h
    """
    assert on("sql", "--settle", "-Q", script).status == 0
    assert sql("SELECT DISTINCT n FROM done") == [(1,)]


def test_an_open_transaction_is_rolled_back_aloud(run):
    assert "rolled back" in run("-Q", "BEGIN TRAN CREATE TABLE T (n int)").err
    assert run("--json", "-Q", "SELECT OBJECT_ID('T')").records[0]["rows"] == [[None]]


def test_the_shell_completes_names_and_keeps_no_password(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(shell.typer, "get_app_dir", lambda _: tmp_path)
    printer = Printer()
    with (
        create_pipe_input() as keys,
        create_app_session(keys, DummyOutput()),
        Server(tmp_path / "shop.db") as server,
        server.session(printer) as session,
    ):
        keys.send_text("CREATE QUEUE Orders -- password\rPRINT 6 * 7\rgo\r")
        keys.close()
        shell.interact(session, printer, Script(str))
        assert {"Orders", "RECEIVE", "sys.transmission_queue"} <= set(shell.words(session))
    assert capsys.readouterr().out == "42\n"
    history = (tmp_path / "sql-history").read_text()
    assert "PRINT 6 * 7" in history
    assert "password" not in history


def test_a_fatal_error_stops_the_script(run):
    result = run("a.sql", a="RAISERROR ('run this in parts', 20, 1) WITH LOG\nGO\nPRINT 'too far'")
    assert (result.status, result.out) == (1, "")
