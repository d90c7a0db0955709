from contextlib import ExitStack

import pytest

from duologue.tsql import Server
from tests.support.server import free_port
from tests.tsql.conftest import connect, site  # noqa: F401

SIDE = """
    CREATE DATABASE {me}
    GO
    USE {me}
    CREATE MASTER KEY ENCRYPTION BY PASSWORD = 'duologue-key-{key}'
    CREATE USER {me}User WITHOUT LOGIN
    CREATE CERTIFICATE {me}Cert AUTHORIZATION {me}User WITH SUBJECT = '{me}', EXPIRY_DATE = '12/31/2099'
    BACKUP CERTIFICATE {me}Cert TO FILE = N'C:\\certs\\{me}.cer'
    CREATE QUEUE Inbox
    CREATE SERVICE {me}Service AUTHORIZATION {me}User ON QUEUE Inbox ([DEFAULT])
"""
TRUST = """
    CREATE USER {other}User WITHOUT LOGIN
    CREATE CERTIFICATE {other}Cert AUTHORIZATION {other}User FROM FILE = N'\\\\host\\certs\\{other}.cer'
    CREATE ROUTE Away WITH SERVICE_NAME = '{other}Service', ADDRESS = 'TCP://127.0.0.1:{far_port}'
"""
ENDPOINT = """CREATE ENDPOINT Door STATE = STARTED AS TCP (LISTENER_PORT = {port}, LISTENER_IP = (127.0.0.1))
    FOR SERVICE_BROKER (AUTHENTICATION = {authentication})"""
SEND = """DECLARE @h uniqueidentifier
    BEGIN DIALOG @h FROM SERVICE ShopService TO SERVICE 'BankService' {};
    SEND ON CONVERSATION @h (N'hello')"""
RECEIVE = """DECLARE @h uniqueidentifier, @body nvarchar(20);
    WAITFOR (RECEIVE TOP (1) @h = conversation_handle, @body = CAST(message_body AS nvarchar(20)) FROM Inbox),
    TIMEOUT 20000 SELECT @body;"""


@pytest.fixture
def sides(site, tmp_path, connect, monkeypatch):  # noqa: F811
    """Clients of two running instances: the shop's in a folder, and the bank's on each store."""
    monkeypatch.setattr("duologue.core.security.certificates.KEY_BITS", 2048)
    ports = free_port(), free_port()
    with ExitStack() as stack:
        clients = []
        for place, names, near in ((tmp_path / "shop", ("Shop", "Bank"), 0), (site, ("Bank", "Shop"), 1)):
            server = stack.enter_context(Server(place, certificates=tmp_path, as_instance=True))
            client = connect(stack.enter_context(server.running()))
            stack.callback(client.session.close)
            # A password in the form of a generated key is not stretched, which is slow.
            client.names = {"me": names[0], "other": names[1], "port": ports[near], "far_port": ports[1 - near]}
            client(SIDE.format(**client.names, key="0" * 64))
            clients.append(client)
        for client in clients:
            client(TRUST.format(**client.names))
        yield clients


@pytest.fixture
def held(wait_until):
    def held(client, number):
        wait_until(
            lambda: f"({number})" in "".join(client.column("SELECT transmission_status FROM sys.transmission_queue"))
        )

    return held


def test_two_instances_of_one_account_talk_under_full_security(sides, held, wait_until):
    shop, bank = sides
    for side in sides:
        side(ENDPOINT.format(**side.names, authentication="WINDOWS"))
    shop(SEND.format(""))
    held(shop, 9727)
    shop("CREATE REMOTE SERVICE BINDING ToBank TO SERVICE 'BankService' WITH USER = bankuser")
    held(shop, 11215)
    bank("GRANT SEND ON SERVICE::BankService TO ShopUser")
    assert bank(RECEIVE + "SEND ON CONVERSATION @h (N'welcome')") == [("hello",)]
    assert shop(RECEIVE) == [("welcome",)]

    assert shop(
        """SELECT USER_NAME(remote_principal_id), c.name, c.pvt_key_encryption_type, YEAR(c.expiry_date)
           FROM sys.remote_service_bindings b JOIN sys.certificates c ON c.principal_id = b.remote_principal_id"""
    ) == [("BankUser", "BankCert", "NA", 2099)]
    assert bank("SELECT state_desc, port FROM sys.tcp_endpoints") == [("STARTED", bank.names["port"])]
    wait_until(lambda: "ONLINE" in shop.column("SELECT login_state_desc FROM sys.dm_broker_connections"))
    assert shop("SELECT * FROM sys.dm_broker_forwarded_messages") == []

    shop("DROP REMOTE SERVICE BINDING ToBank " + SEND.format("WITH ENCRYPTION = OFF"))
    held(shop, 11232)
    bank("GRANT SEND ON SERVICE::BankService TO public")
    assert bank(RECEIVE) == [("hello",)]
    bank("REVOKE SEND ON SERVICE::BankService FROM public, ShopUser")
    shop(SEND.format("WITH ENCRYPTION = OFF"))
    held(shop, 11215)


@pytest.mark.parametrize("store", ["sqlite"])
def test_an_endpoint_admits_the_logins_that_may_connect(sides, held, wait_until):
    shop, bank = sides
    for side in sides:
        side(
            """USE master CREATE MASTER KEY CREATE CERTIFICATE Own WITH SUBJECT = '{me} transport'
               BACKUP CERTIFICATE Own TO FILE = '{me} transport.cer'""".format(**side.names)
        )
        side(ENDPOINT.format(**side.names, authentication="CERTIFICATE own"))
    shop("CREATE CERTIFICATE Far FROM FILE = 'Bank transport.cer' CREATE LOGIN Far FROM CERTIFICATE Far")
    bank("CREATE LOGIN Far WITH PASSWORD = '' CREATE USER Far FOR LOGIN Far")
    bank("CREATE CERTIFICATE Far AUTHORIZATION Far FROM FILE = 'Shop transport.cer'")
    assert bank.attempt("BEGIN TRAN GRANT CONNECT ON ENDPOINT::Door TO Far ROLLBACK") == [574]
    assert bank.attempt("DROP CERTIFICATE Own") == [15559]
    bank("USE Bank GRANT SEND ON SERVICE::BankService TO public")
    shop("GRANT CONNECT ON ENDPOINT::Door TO Far USE Shop " + SEND.format("WITH ENCRYPTION = OFF"))
    held(shop, 28035)
    bank("GRANT CONNECT ON ENDPOINT::Door TO Far")
    assert bank(RECEIVE) == [("hello",)]
    # The view is a sample, so it must show the connection before its absence means anything.
    wait_until(lambda: "ONLINE" in shop.column("SELECT login_state_desc FROM sys.dm_broker_connections"))
    bank("REVOKE CONNECT ON ENDPOINT::Door FROM Far")
    wait_until(lambda: "ONLINE" not in shop.column("SELECT login_state_desc FROM sys.dm_broker_connections"))
    bank("DROP ENDPOINT Door")
    shop(SEND.format("WITH ENCRYPTION = OFF"))
    held(shop, 9754)


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_forwarder_needs_only_routes_and_a_sender_needs_a_master_key(sides, held, tmp_path, connect):  # noqa: F811
    shop, bank = sides
    with Server(tmp_path / "relay") as server, server.running():
        relay, port = connect(server), free_port()
        relay(ENDPOINT.format(port=port, authentication="WINDOWS, MESSAGE_FORWARDING = ENABLED") + " USE msdb")
        for side in sides:
            side(ENDPOINT.format(**side.names, authentication="WINDOWS"))
            side(f"ALTER ROUTE Away WITH ADDRESS = 'TCP://127.0.0.1:{port}'")
            route = "CREATE ROUTE {me} WITH SERVICE_NAME = '{me}Service', ADDRESS = 'TCP://127.0.0.1:{port}'"
            relay(route.format(**side.names))
        bank("GRANT SEND ON SERVICE::BankService TO public")
        shop("CREATE REMOTE SERVICE BINDING ToBank TO SERVICE 'BankService' WITH USER = BankUser, ANONYMOUS = ON")
        shop("DROP CERTIFICATE ShopCert DROP MASTER KEY " + SEND.format(""))
        held(shop, 28050)
        shop("CREATE MASTER KEY")
        assert bank(RECEIVE + "SEND ON CONVERSATION @h (N'welcome')") == [("hello",)]
        assert shop(RECEIVE) == [("welcome",)]
        relay.session.close()


def test_keys_and_their_files(tmp_path, connect, monkeypatch):  # noqa: F811
    monkeypatch.setattr("duologue.core.security.certificates.KEY_BITS", 2048)
    (folder := tmp_path / "certificates").mkdir()
    (tmp_path / "outside.cer").write_text("private")
    (folder / "link.cer").symlink_to(tmp_path / "outside.cer")
    with Server(tmp_path / "one.db", certificates=folder) as server:
        tsql = connect(server)
        assert tsql.attempt("CREATE CERTIFICATE c WITH SUBJECT = 'c'") == [15581]
        tsql("IF NOT EXISTS (SELECT * FROM sys.symmetric_keys WHERE symmetric_key_id = 101) CREATE MASTER KEY")
        tsql("CREATE CERTIFICATE c WITH SUBJECT = 'c', START_DATE = '20200102'")
        tsql(
            "BACKUP CERTIFICATE c TO FILE = '../c.cer' WITH PRIVATE KEY (FILE = 'c.pvk', ENCRYPTION BY PASSWORD = 'p')"
        )
        assert sorted(path.name for path in folder.iterdir()) == ["c.cer", "c.pvk", "link.cer"]
        for statement, number in [
            ("CREATE MASTER KEY", 15578),
            ("DROP MASTER KEY", 15580),
            ("OPEN MASTER KEY DECRYPTION BY PASSWORD = 'wrong'", 15313),
            ("BACKUP CERTIFICATE c TO FILE = 'c.cer'", 15240),
            ("BACKUP CERTIFICATE c TO FILE = '..'", 15208),
            ("CREATE CERTIFICATE d FROM FILE = 'link.cer'", 15208),
            ("CREATE CERTIFICATE d FROM FILE = 'c.cer'", 15232),
            ("CREATE CERTIFICATE d FROM BINARY = 0x00", 15208),
            ("CREATE REMOTE SERVICE BINDING b TO SERVICE 's' WITH USER = [public]", 28083),
            ("CREATE ENDPOINT e AS TCP (LISTENER_PORT = 80) FOR SERVICE_BROKER", 7863),
        ]:
            assert tsql.attempt(statement) == [number], statement
        tsql("DROP CERTIFICATE c ALTER MASTER KEY ADD ENCRYPTION BY SERVICE MASTER KEY CLOSE MASTER KEY")
        tsql("CREATE CERTIFICATE d FROM FILE = 'c.cer' WITH PRIVATE KEY (FILE = 'c.pvk', DECRYPTION BY PASSWORD = 'p')")
        tsql("CREATE USER u FROM CERTIFICATE d")
        assert tsql("SELECT pvt_key_encryption_type, YEAR(start_date) FROM sys.certificates") == [("MK", 2020)]
        assert [each.user for each in server.msdb.broker.certificates()] == ["u"]
        tsql.session.close()
    with Server(tmp_path / "one.db") as server:
        assert connect(server).attempt("BACKUP CERTIFICATE d TO FILE = 'd.cer'") == [15208]


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_grant_to_public_admits_no_unknown_certificate_and_gives_the_remedy(sides, held):
    shop, bank = sides
    for side in sides:
        side(
            """USE master CREATE MASTER KEY CREATE CERTIFICATE Own WITH SUBJECT = '{me} transport'
               BACKUP CERTIFICATE Own TO FILE = '{me} transport.cer'""".format(**side.names)
        )
        side(ENDPOINT.format(**side.names, authentication="CERTIFICATE own"))
        side("GRANT CONNECT ON ENDPOINT::Door TO [Public]")
        [warning] = side.printed
    bank("USE Bank GRANT SEND ON SERVICE::BankService TO public")
    shop("USE Shop " + SEND.format("WITH ENCRYPTION = OFF"))
    remedy = warning.partition("in master: ")[2].removesuffix(".")
    for side, number in ((shop, 9666), (bank, 28035)):
        held(shop, number)
        side("USE master " + remedy.replace("far.cer", f"{side.names['other']} transport.cer"))
        side(f"USE {side.names['me']}")
    assert bank(RECEIVE) == [("hello",)]
