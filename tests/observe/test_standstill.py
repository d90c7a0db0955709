"""Messages stand still though nothing refuses them: a hop is silent or full, a node hangs, or a table is locked."""

import os
import shutil
import signal
import socket

import psycopg
import pytest

import duologue
from duologue import Step
from duologue.core.routing import Delay
from duologue.node.network import asking, links
from duologue.observe import locked, stalled
from tests.network.conftest import take
from tests.network.test_delivery import rows
from tests.observe.mending import codes, find, healed, run

pytestmark = pytest.mark.usefixtures("in_a_folder")


def test_an_unknown_host(net, pair, monkeypatch):
    shop, bank = pair
    resolve = socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    net.stop(shop)
    shop.alter_peer("bank", address="bank.invalid:4022")
    finding = find(shop, "unknown-host", shop.post("billing", "hello"))
    assert "bank.invalid" in finding.cause
    run(finding.remedy, HOST_PORT=net.addresses["bank"])
    net.start(shop, listen=False)
    assert take(bank, "billing")


def test_a_congested_forwarder(chain, monkeypatch):
    shop, relay, bank = chain
    relay.configure_network(forwarding=True, forward_megabytes=100)
    forward = links.Links.forward

    def behind_a_backlog(self, hop, packet, buffer_bytes):
        with monkeypatch.context() as patch:
            patch.setattr(self, "waiting_bytes", lambda _: (hop == "peer:bank") * (150 << 20))
            return forward(self, hop, packet, buffer_bytes)

    monkeypatch.setattr(links.Links, "forward", behind_a_backlog)
    finding = find(shop, "forwarder-congested", shop.post("billing", "hello"))
    assert (finding.at, finding.step) == ("relay", Step.FORWARDED)
    run(finding.remedy, relay)
    assert take(bank, "billing")


def test_silence_is_followed_to_the_next_hop(chain, monkeypatch):
    shop, relay, _ = chain
    relay.configure_network(forwarding=True)
    monkeypatch.setattr(asking, "ASK_SECONDS", 1)
    monkeypatch.setattr(links.Links, "forward", lambda *_: None)  # taken, and lost
    finding = find(shop, "no-answer", shop.post("billing", "hello"))
    assert (finding.at, finding.remedy) == ("relay", "duologue diagnose --to billing")
    run(finding.remedy, relay)


def test_a_reason_that_is_not_known_is_passed_on_and_a_mended_way_is_retried(chain, monkeypatch, wait_until):
    shop, relay, bank = chain
    relay.configure_network(forwarding=True)
    with monkeypatch.context() as patch:
        patch.setattr(links.Links, "forward", lambda *_: Delay(99_999, "Is this new?"))
        id = shop.post("billing", "hello")
        assert find(shop, "blocked", id).cause.endswith("held up: Is this new?")
        wait_until(lambda: "Is this new?" in shop.status().transmission[0].status, interval=0.05)
    with monkeypatch.context() as patch:
        patch.setattr(
            "duologue.core.network.transmitter.Transmitter._probe", lambda *_: None
        )  # its next try is far off
        finding = find(shop, "retrying", id)
    assert finding.severity == "info"
    run(finding.remedy)
    assert take(bank, "billing")
    healed(shop)


def test_a_node_that_is_stopped(store, url, broker, spawn, sql, tmp_path, wait_until, monkeypatch):
    broker.create_service("billing")
    broker.create_route("out", service="bank", address="tcp://127.0.0.1:1")
    (tmp_path / "app.py").write_text(
        f"import duologue\nbroker = duologue.Broker({url!r})\n@broker.handler('billing')\ndef bill(tx, message): ..."
    )
    node = spawn("-m", "duologue", "run", "app")

    # A receive that the node had begun could still take the message.
    at_work = """SELECT 1 FROM pg_stat_activity
                 WHERE datname = current_database() AND application_name = 'duologue' AND state <> 'idle'"""

    def stops_while_idle():
        with broker.transaction() as tx:
            tx.execute("SELECT 1")  # on SQLite, so that it does not stop with the write lock
            node.send_signal(signal.SIGSTOP)
            os.waitpid(node.pid, os.WUNTRACED)
        is_quiet = store == "sqlite" or not sql(at_work)
        return (is_quiet and sql("SELECT busy FROM duologue.reader") == [(0,)]) or node.send_signal(signal.SIGCONT)

    wait_until(lambda: sql("SELECT busy FROM duologue.reader"))
    wait_until(stops_while_idle, interval=0.2)
    id = broker.post("billing")
    broker.post("bank")
    assert "node-stalled" not in codes(broker, patience=0)
    monkeypatch.setattr(stalled, "PATIENCE_SECONDS", 0)
    stalls = [finding for finding in broker.diagnose(patience=0, ask=False).findings if finding.code == "node-stalled"]
    assert {(finding.step, finding.queue or finding.service) for finding in stalls} == {
        *((Step.RECEIVED, "billing"), (Step.SENT, "bank"))
    }
    assert f"process {node.pid} " in find(broker, "node-stalled", id, patience=0).cause
    assert any(finding.remedy.startswith("duologue run app") for finding in stalls)
    node.send_signal(signal.SIGCONT)
    wait_until(lambda: not broker.peek("billing") and "node-stalled" not in codes(broker, patience=0), interval=0.1)


def test_a_node_that_is_stopped_with_parcels_in_flight(net, spawn, wait_until, monkeypatch):
    shop, bank = net.broker("shop"), net.broker("bank", "billing")
    net.pair(bank, shop, "billing")
    node = spawn("-m", "duologue", "run", "--db", shop.engine.url)
    shop.post("billing")
    wait_until(lambda: bank.peek("billing") and not rows(shop, "SELECT 1 FROM duologue.transmission"))
    monkeypatch.setattr(stalled, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(stalled, "SECOND_LOOK_SECONDS", 0)
    with bank.transaction() as busy:
        busy.execute("CREATE TABLE holds_the_write_lock (n)")
        shop.post("billing")
        wait_until(
            lambda: rows(shop, "SELECT 1 FROM duologue.parcel") and rows(shop, "SELECT 1 FROM duologue.transports")
        )
        assert "node-stalled" not in codes(shop, patience=0, ask=False)
        with shop.transaction() as tx:
            tx.execute("UPDATE duologue_transport SET seen_at = seen_at - 60")  # so it stops without the write lock
            node.send_signal(signal.SIGSTOP)
            os.waitpid(node.pid, os.WUNTRACED)
        assert f"process {node.pid} " in find(shop, "node-stalled", patience=0, ask=False).cause
        node.send_signal(signal.SIGCONT)


@pytest.mark.parametrize(("store", "mode"), [("postgres", "SHARE"), ("postgres", "ACCESS EXCLUSIVE")])
def test_a_locked_table_is_named_and_not_waited_for(url, broker, do, sql, mode, monkeypatch):
    monkeypatch.setattr(locked, "BRIEF_SECONDS", 0.1)
    other = psycopg.connect(url, application_name="migration")
    other.execute(f"LOCK duologue.message IN {mode} MODE")
    [finding] = broker.diagnose().findings
    assert (finding.code, "'migration'" in finding.cause) == ("table-locked", True)
    if mode == "SHARE":
        assert broker.status().findings == (finding,)
    else:
        with pytest.raises(duologue.Busy, match=r"lock on duologue\.message"):
            broker.status()
    assert f"pg_terminate_backend({other.info.backend_pid})" in finding.remedy
    other.rollback()
    other.close()
    healed(broker)


def test_a_copy_says_why_its_messages_stay_and_its_local_ones_do_not(net, pair, tmp_path):
    shop, _ = pair
    net.stop(shop)
    id = shop.post("billing", "hello")
    shop.close()
    with duologue.Broker(shutil.copy(shop.engine.url, tmp_path / "copy.db")) as copy:
        assert codes(copy, id)[0] == codes(copy, to_service="billing")[0] == "restored-or-copied"
        assert codes(copy, to_service="orders") == []
