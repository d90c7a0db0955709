"""A login that is not an administrator can do only what it was granted."""

import pytest

from tests.support.sql import run_sql
from tests.tds.serving import quick_hashes
from tests.tsql.conftest import DIALOG, SERVICES

DENIED = {229, 262, 15247, 15406, 15517}
SHOP = """
    CREATE LOGIN app WITH PASSWORD = 'a' CREATE USER app
    CREATE LOGIN boss WITH PASSWORD = 'b' CREATE USER boss ALTER SERVER ROLE sysadmin ADD MEMBER boss
    CREATE TABLE Wages (amount int) INSERT Wages VALUES (41)
    GO
    CREATE VIEW Payroll AS SELECT amount FROM Wages
    GO
    CREATE FUNCTION Highest() RETURNS int AS BEGIN RETURN (SELECT MAX(amount) FROM Wages) END
    GO
    CREATE PROCEDURE Chained AS SELECT amount FROM Wages
    GO
    CREATE PROCEDURE Dynamic AS EXEC ('SELECT amount FROM Wages')
    GO
    CREATE PROCEDURE AsOwner @text nvarchar(max) WITH EXECUTE AS OWNER AS EXEC (@text)
    GO
    CREATE SYNONYM Pay FOR Wages
"""
ON_WAGES = [
    "SELECT * FROM Wages",
    "SELECT * FROM Pay",
    "SELECT * FROM Payroll",
    "SELECT dbo.Highest()",
    "DECLARE @n int = (SELECT MAX(amount) FROM Wages)",
    "IF EXISTS (SELECT * FROM Wages) SELECT 1",
    "WITH w AS (SELECT * FROM Wages) SELECT * FROM w",
    "SELECT * INTO #copy FROM Wages",
    "DECLARE c CURSOR LOCAL FOR SELECT * FROM Wages OPEN c FETCH c",
    "INSERT Wages VALUES (1)",
    "UPDATE Wages SET amount = 0",
    "DELETE Wages",
    "DECLARE @t TABLE (n int) INSERT @t OUTPUT inserted.n INTO Wages VALUES (1)",
    "TRUNCATE TABLE Wages",
    "ALTER TABLE Wages ADD other int",
    "CREATE INDEX ByAmount ON Wages (amount)",
    "CREATE TRIGGER Spy ON Wages AFTER INSERT AS PRINT 1",
    "DROP TABLE Wages",
    "EXEC Chained",
    "ALTER PROCEDURE Chained AS PRINT 1",
    "CREATE TABLE Mine (n int)",
    "GRANT SELECT ON Wages TO app",
    "ALTER AUTHORIZATION ON Wages TO app",
    "ALTER ROLE db_owner ADD MEMBER app",
    "EXEC sp_addrolemember 'db_owner', 'app'",
    "EXECUTE AS USER = 'dbo'",
]
ON_THE_BROKER = [
    DIALOG,
    "RECEIVE * FROM Inbox",
    "WAITFOR (RECEIVE * FROM Inbox), TIMEOUT 1",
    "DECLARE @g uniqueidentifier GET CONVERSATION GROUP @g FROM Inbox",
    "SELECT * FROM Inbox",
    "SEND ON CONVERSATION '{handle}'",
    "END CONVERSATION '{handle}' WITH CLEANUP",
    "MOVE CONVERSATION '{handle}' TO '{handle}'",
    "BEGIN CONVERSATION TIMER ('{handle}') TIMEOUT = 1",
    "ALTER QUEUE Inbox WITH STATUS = OFF",
    "CREATE SERVICE Mine ON QUEUE Inbox",
    "DROP SERVICE Receiver",
    "CREATE ROUTE Away WITH ADDRESS = 'LOCAL'",
    "CREATE BROKER PRIORITY First FOR CONVERSATION",
    "ALTER DATABASE shop SET NEW_BROKER",
]
ON_THE_SERVER = [
    "CREATE LOGIN other WITH PASSWORD = 'o'",
    "ALTER LOGIN boss WITH PASSWORD = 'mine'",
    "DROP LOGIN boss",
    "ALTER SERVER ROLE sysadmin ADD MEMBER app",
    "EXEC sp_addsrvrolemember 'app', 'sysadmin'",
    "GRANT CONTROL SERVER TO app",
    "GRANT IMPERSONATE ON LOGIN::boss TO app",
    "EXECUTE AS LOGIN = 'boss'",
    "ALTER DATABASE shop SET TRUSTWORTHY ON",
    "CREATE DATABASE Mine",
    "CREATE ENDPOINT Mine AS TCP (LISTENER_PORT = 4022) FOR SERVICE_BROKER",
    "CREATE CERTIFICATE Mine FROM FILE = 'mine.cer'",
    "BACKUP CERTIFICATE Mine TO FILE = 'mine.cer'",
]


def quoted(text):
    return "N'" + text.replace("'", "''") + "'"


def not_refused(client, statements, numbers=DENIED):
    outcomes = {text: client.attempt(text) for text in statements}
    return {text: errors for text, errors in outcomes.items() if not (errors and errors[0] in numbers)}


@pytest.fixture
def app(tsql, server, connect):
    with quick_hashes():
        tsql(SERVICES + SHOP)
        yield connect(server, login="app")


def test_nothing_is_allowed_until_it_is_granted_however_it_is_asked(tsql, app):
    [handle] = tsql.column(f"{DIALOG} SEND ON CONVERSATION @h ('order 41') SELECT @h")
    plain = [text.format(handle=handle) for text in ON_WAGES + ON_THE_BROKER + ON_THE_SERVER]
    tsql("SELECT * FROM Wages")  # sessions share plans, which must carry no permission with them
    forms = ["EXEC ({})", "EXEC sp_executesql {}", "EXEC sp_prepexec NULL, NULL, {}"]
    assert not_refused(app, plain + [form.format(quoted(text)) for text in plain for form in forms]) == {}
    assert tsql("SELECT * FROM Wages") == [(41,)]
    assert tsql("RECEIVE message_body FROM Inbox") == [(b"order 41",)]
    assert app("SELECT 1 AS n INTO #own SELECT * FROM #own") == [(1,)]


def test_a_grant_gives_that_much_and_a_denial_or_a_revoke_takes_it_back(tsql, app):
    tsql("CREATE ROLE Clerks ALTER ROLE Clerks ADD MEMBER app GRANT SELECT ON SCHEMA::dbo TO Clerks")
    assert app("SELECT * FROM Wages") == [(41,)]
    assert not_refused(app, ["DELETE Wages", "RECEIVE * FROM Inbox", "GRANT SELECT ON Wages TO public"]) == {}
    tsql("DENY SELECT ON Wages TO app")
    assert app.attempt("SELECT * FROM Wages") == [229]
    tsql("REVOKE SELECT ON Wages FROM app")
    assert app("SELECT * FROM Wages") == [(41,)]
    tsql("ALTER ROLE Clerks DROP MEMBER app")
    assert app.attempt("SELECT * FROM Wages") == [229]


def test_receive_on_a_queue_opens_its_side_of_dialogs_and_no_other(tsql, app):
    tsql("GRANT RECEIVE ON Outbox TO app")
    [own] = app.column(f"{DIALOG} SEND ON CONVERSATION @h ('order 41') SELECT @h")
    [far] = tsql.column("RECEIVE conversation_handle FROM Inbox")
    both = f"SEND ON CONVERSATION ('{own}', '{far}')"
    assert not_refused(app, [f"END CONVERSATION '{far}'", both, "RECEIVE * FROM Inbox"]) == {}
    assert app.column("SELECT conversation_handle FROM sys.conversation_endpoints") == [own]
    assert (app("SELECT COUNT(*) FROM Outbox"), app.attempt("SELECT * FROM Inbox")) == ([(0,)], [229])
    tsql("ALTER SERVICE Sender ON QUEUE Inbox")
    assert app.attempt(f"SEND ON CONVERSATION '{own}'") == [229]


def test_a_module_lends_its_owners_objects_but_not_to_dynamic_sql(tsql, app):
    tsql("GRANT EXECUTE TO app GRANT SELECT ON Payroll TO app")
    assert app("EXEC Chained") == app("SELECT * FROM Payroll") == app("SELECT dbo.Highest()") == [(41,)]
    assert app.attempt("EXEC Dynamic") == [229]
    tsql("CREATE SCHEMA Own AUTHORIZATION app\nGO\nGRANT CREATE PROCEDURE TO app")
    app("CREATE PROCEDURE Own.Peek AS SELECT * FROM dbo.Wages")
    assert app.attempt("EXEC Own.Peek") == [229]
    assert not_refused(app, ["CREATE PROCEDURE Own.Climb WITH EXECUTE AS 'dbo' AS SELECT * FROM dbo.Wages"]) == {}


def test_execute_as_owner_ends_with_its_module_and_at_the_database(tsql, app):
    tsql("GRANT EXECUTE ON AsOwner TO app")
    assert app("EXEC AsOwner 'SELECT * FROM Wages'") == [(41,)]
    assert not_refused(app, [f"EXEC AsOwner {quoted(text)}" for text in ON_THE_SERVER]) == {}
    assert app.attempt("EXEC AsOwner 'EXECUTE AS USER = ''boss''; THROW 50000, ''x'', 1'") == [50000]
    assert app.attempt("SELECT * FROM Wages") == [229]


def test_the_owner_of_a_database_is_no_administrator(tsql, app):
    tsql("ALTER ROLE db_owner ADD MEMBER app")
    as_boss = [f"EXECUTE AS USER = 'boss' EXEC ({quoted(text)}) REVERT" for text in ON_THE_SERVER]
    assert not_refused(app, ON_THE_SERVER + as_boss) == {}


def test_impersonation_narrows_until_it_is_reverted(tsql, app):
    assert tsql.attempt("EXECUTE AS USER = 'app' EXEC ('REVERT') SELECT * FROM Wages") == [229]
    assert tsql("REVERT SELECT * FROM Wages") == [(41,)]
    tsql("GRANT IMPERSONATE ON LOGIN::boss TO app")
    assert app("EXECUTE AS LOGIN = 'boss' SELECT * FROM Wages") == [(41,)]
    app.session.reset()
    assert app.attempt("SELECT * FROM Wages") == [229]


def test_activation_cannot_be_used_to_act_as_another(tsql, app):
    tsql("GRANT ALTER ON Inbox TO app")
    activate = "ALTER QUEUE Inbox WITH ACTIVATION (PROCEDURE_NAME = Chained, MAX_QUEUE_READERS = 1, EXECUTE AS {})"
    assert not_refused(app, [activate.format(user) for user in ("OWNER", "'boss'")]) == {}


def test_whoever_makes_a_service_owns_it(tsql, app):
    tsql("GRANT CREATE SERVICE TO app GRANT REFERENCES ON Inbox TO app")
    app("CREATE SERVICE Mine ON QUEUE Inbox DROP SERVICE Mine")
    assert not_refused(app, ["DROP SERVICE Receiver"]) == {}


def test_the_views_hide_what_is_not_ones_own(app):
    assert app("SELECT name FROM sys.tables UNION ALL SELECT definition FROM sys.sql_modules") == []
    assert app.value("OBJECT_DEFINITION(OBJECT_ID('Chained'))") is None
    assert "boss" not in app.column("SELECT name FROM sys.server_principals")
    assert app.column("SELECT session_id FROM sys.dm_exec_sessions") == [app.session.id]


def test_rows_are_counted_only_for_one_who_may_see_their_table_or_queue(tsql, app, broker):
    broker.create_queue("FromPython")
    tsql(f"{DIALOG} SEND ON CONVERSATION @h CREATE TABLE Bills (n int IDENTITY(7, 1)) CREATE SEQUENCE Tickets")
    counts = "SELECT DISTINCT rows FROM sys.partitions"
    stats = "SELECT DISTINCT row_count FROM sys.dm_db_partition_stats"
    for view in ("partitions", "dm_db_partition_stats", "internal_tables", "service_queues", "sequences"):
        assert app(f"SELECT * FROM sys.{view}") == [], view
    assert app("SELECT name FROM sys.objects WHERE type <> 'S'") == []
    assert app.attempt("EXEC sp_spaceused 'Inbox'") == [50000]
    assert app.value("IDENT_CURRENT('Bills')") is None
    tsql("GRANT RECEIVE ON Inbox TO app")
    assert (app.column(counts), app(stats), app.column("SELECT name FROM sys.service_queues")) == ([1], [], ["Inbox"])
    tsql("GRANT VIEW DATABASE STATE TO app GRANT SELECT ON Bills TO app")
    assert sorted(app.column(counts)) == sorted(app.column(stats)) == [0, 1, 2]  # the dialog has two endpoints
    assert app.value("IDENT_CURRENT('Bills')") == 7


def test_functions_do_not_show_an_object_that_the_views_hide(tsql, app):
    tsql("CREATE TABLE Bills (n int IDENTITY(7, 2) CONSTRAINT Numbered PRIMARY KEY)")
    ids = "SELECT OBJECT_ID('Bills'), OBJECT_ID('Numbered'), OBJECT_ID('Inbox')"
    facts = "SELECT COL_LENGTH('Bills', 'n'), IDENT_SEED('Bills'), IDENT_INCR('Bills')"
    assert app(ids) == app(facts) == [(None, None, None)]
    tsql("GRANT SELECT ON Bills TO app GRANT RECEIVE ON Inbox TO app")
    assert (app(ids), app(facts)) == (tsql(ids), [(4, 7, 2)])
    assert None not in app(ids)[0]


def test_not_even_an_administrator_reaches_our_tables_or_the_hosts(tsql, url, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("hidden")
    tsql("CREATE TABLE Own (n int)")
    before = run_sql(url, "SELECT entry FROM duologue.tsql_object")
    tables = ["duologue.tsql_object", "duologue_tsql_object", "DUOLOGUE_MESSAGE", "Duologue.[message]", "duologue_post"]
    tables += ["sqlite_master", "main.sqlite_schema", "pragma_database_list", "pg_catalog.pg_authid", "pg_shadow"]
    forms = ["SELECT * FROM {}", "DELETE {}", "DROP TABLE {}", "CREATE TRIGGER Spy ON {} AFTER INSERT AS PRINT 1"]
    forms += ["ALTER TABLE {} ADD spy int", "CREATE INDEX Spy ON {} (id)", "TRUNCATE TABLE {}"]
    statements = [form.format(table) for table in tables for form in forms]
    calls = ["sqlite_version()", "load_extension('x')", f"pg_read_file('{secret}')", "pg_catalog.version()"]
    statements += [f"SELECT {call}{source}" for call in calls for source in ("", " FROM Own")]
    statements += [
        "CREATE TABLE Spy (n text DEFAULT version()) INSERT Spy DEFAULT VALUES",
        "CREATE SYNONYM Side FOR duologue.tsql_object SELECT * FROM Side",
        f"SELECT * FROM OPENROWSET(BULK '{secret}', SINGLE_CLOB) AS f",
        f"BULK INSERT Own FROM '{secret}'",
        f"""SELECT CONVERT(xml, '<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]><a>&e;</a>', 2)""",
        f"""SELECT CAST('<a/>' AS xml).query('doc("{secret.as_uri()}")')""",
        f"CREATE CERTIFICATE Spy FROM FILE = '{secret}'",
        "EXEC xp_cmdshell 'true'",
    ]
    assert [text for text in statements if not tsql.attempt(text)] == []
    tsql("DROP SYNONYM Side DROP TABLE IF EXISTS Spy")
    assert run_sql(url, "SELECT entry FROM duologue.tsql_object") == before
    # A name is only ever a name.
    tsql("""CREATE TABLE [a"; DROP TABLE Own; --] ([b" text, "c] int) INSERT [a"; DROP TABLE Own; --] VALUES (1)""")
    assert tsql('SELECT * FROM [a"; DROP TABLE Own; --] UNION ALL SELECT * FROM Own') == [(1,)]
