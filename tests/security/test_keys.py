import base64
import ssl
import stat
import subprocess
import unicodedata
from pathlib import Path

import pytest

import duologue
from duologue.core.security import master_key, vault, x509
from duologue.core.session import Session
from duologue.node.network import tls
from duologue.store.credentials import OWN, for_joining
from duologue.store.objects import Certificate
from tests.cli.conftest import cli  # noqa: F401
from tests.network.conftest import take
from tests.security.conftest import identity, rows, secure
from tests.security.test_dialogs import begin
from tests.support.programs import postgres_bin

# A password in the form of a generated key is not stretched, which is slow.
QUICK = "duologue-key-" + "1" * 64


def dump(url):
    if "://" in url:
        return subprocess.run([Path(postgres_bin(), "pg_dump"), url], capture_output=True, check=True).stdout
    return b"".join(path.read_bytes() for path in Path(url).parent.glob(f"{Path(url).name}*") if path.is_file())


def spellings(secret):
    """Base64 differs with where a value starts, so each of its three forms is given without its ends."""
    shifted = [base64.b64encode(bytes(n) + secret)[4:-4] for n in range(3)]
    return [secret, secret.hex().encode(), *shifted]


def test_a_dump_gives_away_no_key(net, linked, url, key_file):
    shop, bank = linked
    secure(shop, bank)
    shop.create_master_key(QUICK)
    begin(shop)
    take(bank, "billing")
    shop.join(net.broker("away").invite("shop", address=net.addresses["away"]))  # it stays pending, with its key
    catalog, _ = shop.perform(Session.current)
    private = [
        shop.perform(lambda s, name=name: master_key.kept(s, name)).private_key for name in (OWN, for_joining("away"))
    ]
    secrets = [x509.stored_key(key).private_numbers().private_value.to_bytes(32) for key in private]
    secrets.append(x509.stored_key(identity("shop")[1]).private_numbers().p.to_bytes(128))
    [(id, protected)] = rows(shop, "SELECT id, secret FROM duologue.session_key")
    secrets += [vault.reveal(catalog, protected, str(id).encode()), vault.unlock(catalog)]
    secrets += [QUICK.encode(), key_file.read_bytes().strip()]
    net.stop(shop)
    shop.close()  # closing a file drops this process's locks on it
    text = dump(url)
    public = catalog.find(Certificate, "shop 1").certificate
    assert any(form in text for form in spellings(public)), "the search would not find a key that was there"
    assert not [n for n, secret in enumerate(secrets) if any(form in text for form in spellings(secret))]


def test_the_master_key_opens_from_a_file_the_environment_or_a_password(broker, monkeypatch, tmp_path):
    def opens(**environment):
        with monkeypatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(f"DUOLOGUE_{name}", str(value))
            try:
                return broker.perform(master_key.check) is None
            except duologue.KeyUnavailable:
                return False

    first, second = tmp_path / "first" / "key", tmp_path / "second" / "key"
    monkeypatch.setenv("DUOLOGUE_MASTER_KEY_FILE", str(first))
    assert not opens()
    certificate, key = identity("shop")
    with pytest.raises(duologue.LimitExceeded):
        broker.create_certificate("own", certificate, private_key=key.ljust(x509.MAX_BYTES + 1))
    broker.create_certificate("own", certificate, private_key=key)
    assert stat.S_IMODE(first.stat().st_mode) == 0o600
    broker.create_master_key(password := "corr\u00e9ct horse" if "://" not in broker.engine.url else QUICK)
    monkeypatch.setenv("DUOLOGUE_MASTER_KEY_FILE", str(second))
    assert (opens(), opens(MASTER_KEY_FILE=first), opens(MASTER_KEY=password)) == (False, True, True)
    assert [each.code for each in broker.status().findings] == ["master-key-locked"]
    with pytest.raises(duologue.KeyUnavailable, match="DUOLOGUE_MASTER_KEY"):
        broker.certificate()
    with pytest.raises(duologue.InvalidArgument, match="does not open"):
        broker.open_master_key(QUICK + "0")
    broker.open_master_key(unicodedata.normalize("NFD", password))
    assert opens()
    for encoding in ("utf-8-sig", "utf-16"):
        (saved := tmp_path / "saved").write_bytes((second.read_text().strip() + "\r\n").encode(encoding))
        assert opens(MASTER_KEY_FILE=saved)
    broker.alter_master_key(QUICK + "2")
    assert (opens(), opens(MASTER_KEY_FILE=first), opens(MASTER_KEY_FILE=first, MASTER_KEY=password)) == (
        True,
        False,
        False,
    )
    with pytest.raises(duologue.InUse, match="'own'"):
        broker.drop_master_key()
    broker.drop_master_key(force=True)
    assert [each.has_private_key for each in broker.certificates()] == [False]


def test_status_warns_30_days_before_a_certificate_expires(broker):
    def findings():
        return [(each.code, each.severity, each.peer) for each in broker.status().findings]

    broker.create_certificate("old", identity("bank", 31)[0], user="bank")
    assert findings() == []
    broker.drop_certificate("old")
    broker.create_certificate("old", identity("bank", 29)[0], user="bank")
    assert findings() == [("certificate-expiring", "warning", None)]
    assert "'old' of user 'bank' expires in 29 days" in broker.status().findings[0].cause
    broker.create_certificate("new", identity("bank")[0], user="bank")
    assert findings() == []
    broker.create_peer("bank", identity("bank", -1)[0])
    broker.set_certificate(*identity("shop", 5))
    assert findings() == [("certificate-expired", "error", "bank"), ("certificate-expiring", "warning", None)]
    broker.renew_certificate()
    broker.alter_peer("bank", certificate=identity("bank")[0])
    assert findings() == []


def test_certificates_are_read_as_people_save_them_and_bad_ones_are_refused(sqlite_url, tmp_path):
    certificate, key = identity("bank")
    pem, file = ssl.DER_cert_to_PEM_cert(certificate), tmp_path / "bank.cer"
    with duologue.Broker(sqlite_url) as broker:
        for data in (certificate, pem.encode("utf-8-sig"), pem.replace("\n", "\r\n").encode("utf-16")):
            file.write_bytes(data)
            broker.create_certificate("bank", file, user="bank")  # repeating it is harmless only if it is the same
        curve = tls.new_credential("").certificate
        for source, options, words in [
            (b"junk", {}, "not an X.509"),
            (bytes(100_000), {}, "65,536 bytes"),
            (tmp_path / "missing", {}, "cannot be read"),
            (curve, {}, "needs an RSA key"),
            (identity("shop")[0], {"private_key": key}, "does not belong"),
            (identity("shop")[0], {"user": "public"}, "name a user"),
        ]:
            with pytest.raises(duologue.InvalidArgument, match=words):
                broker.create_certificate("other", source, **options)
        with pytest.raises(duologue.AlreadyExists):
            broker.create_certificate("other", certificate, user="thief")


def test_the_command_line(cli, monkeypatch, tmp_path):  # noqa: F811
    monkeypatch.setattr("duologue.core.security.certificates.KEY_BITS", 2048)

    def run(db, *arguments, **options):
        result = cli("security", *arguments, "--db", f"{db}.db", **options)
        assert result.status == 0, result.err
        return result

    run("bank", "create", "own", "--inactive", "--days", 40)
    run("bank", "activate", "own")
    Path("bank.pem").write_text(run("bank", "export", "own").out)
    run("shop", "import", "theirs", "bank.pem", "--user", "bank")
    [own], [theirs] = (run(db, "list", "--json").records for db in ("bank", "shop"))
    assert (own["fingerprint"], own["is_active"], theirs["has_private_key"]) == (theirs["fingerprint"], True, False)
    run("shop", "bind", "billing", "--user", "nobody")
    run("shop", "bind", "billing", "--user", "bank", "--anonymous")
    run("bank", "allow", "billing", "--user", "shop")
    run("bank", "deny", "billing", "--user", "shop")
    with duologue.Broker("shop.db") as shop, duologue.Broker("bank.db") as bank:
        assert rows(shop, "SELECT remote_principal_name, is_anonymous_on FROM duologue.remote_service_bindings") == [
            ("bank", 1)
        ]
        assert rows(bank, "SELECT grantee, is_granted FROM duologue.user_grant") == [("shop", 0)]
        shop.create_peer("bank", bank.certificate())
        Path("new.pem").write_text(run("bank", "renew").out)
        assert cli("peer", "alter", "bank", "--certificate", "new.pem", "--db", "shop.db").status == 0
        assert rows(shop, "SELECT certificate FROM duologue.peer") == [(bank.certificate(),)]
        run("shop", "unbind", "billing")
        run("shop", "drop", "theirs")
        assert rows(shop, "SELECT 1 FROM duologue.certificates") == []
    assert "has no remote service binding" in cli("security", "unbind", "billing", "--db", "shop.db").error
    run("bank", "password", stdin=QUICK.encode() + b"\n")
    monkeypatch.setenv("DUOLOGUE_MASTER_KEY_FILE", str(tmp_path / "another host"))
    assert "cannot be opened" in cli("security", "renew", "--db", "bank.db").error
    run("bank", "unlock", stdin=QUICK.encode("utf-16"))
    run("bank", "renew")
    monkeypatch.setenv("DUOLOGUE_MASTER_KEY_FILE", str(tmp_path / "a new container"))
    assert "with force" in cli("security", "reset", "--db", "bank.db").error
    run("bank", "reset", "--force")
    run("bank", "renew")


def test_a_user_with_no_home_is_told_where_else_a_key_may_be(sqlite_url, monkeypatch, tmp_path):
    for name in ("DUOLOGUE_MASTER_KEY_FILE", "XDG_CONFIG_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    with duologue.Broker(sqlite_url) as broker:
        with pytest.raises(duologue.KeyUnavailable, match=r"no home folder.*DUOLOGUE_MASTER_KEY"):
            broker.invite("shop", address="127.0.0.1:4022")
        assert (broker.peers(), list(tmp_path.glob("~"))) == ([], [])
        monkeypatch.setenv("DUOLOGUE_MASTER_KEY", QUICK)
        broker.invite("shop", address="127.0.0.1:4022")


def test_a_listening_node_that_lacks_the_key_file_says_so_and_spoils_no_invitation(
    net, url, monkeypatch, tmp_path, key_file, wait_until
):
    shop, bank = net.broker("shop"), net.broker("bank", "billing", url=url)
    invitation = bank.invite("shop", address=net.addresses["bank"], services=["billing"])
    monkeypatch.setenv("DUOLOGUE_MASTER_KEY_FILE", str(own := tmp_path / "the node's user"))
    own.write_text(QUICK)
    shop.create_master_key(key_file.read_text())
    net.start(bank)
    [finding] = wait_until(lambda: [each for each in bank.status().findings if each.severity == "error"], interval=0.1)
    assert finding.code == "master-key-locked"
    assert f"copy the file {key_file} on " in finding.cause
    assert "password" not in finding.cause
    assert shop.join(invitation).state == "joining"
    shop.post("billing", "waited")
    own.write_bytes(key_file.read_bytes())
    net.start(shop, listen=False)
    assert take(bank, "billing")[0].text == "waited"
