"""Pairing, and what a node of our own does with bad input."""

import contextlib
import json
import socket
import ssl
import threading
from uuid import uuid4

import pytest

import duologue
from duologue.node.network import tls
from duologue.node.network.connection import split
from duologue.wire import codec
from duologue.wire.frames import Packet, Probe
from tests.cli.conftest import cli  # noqa: F401
from tests.network.conftest import take
from tests.network.test_delivery import open_dialog, rows, status
from tests.support.frames import calling, goodbye, item, parcel


@pytest.fixture
def bank(net):
    return net.broker("bank", "billing", "secret")


@pytest.fixture
def shop(net, bank):
    shop = net.broker("shop", "orders")
    net.pair(bank, shop, "billing")
    return shop


def invitation(net, bank, name="shop", **options):
    return bank.invite(name, address=net.addresses["bank"], services=["billing"], **options)


def test_an_invitation_is_good_once(net, bank):
    text = invitation(net, bank)
    assert [peer.state for peer in bank.peers()] == ["invited"]
    net.start(bank)
    assert net.broker("shop").join(text).routed_services == ["billing"]
    late = net.broker("late")
    with pytest.raises(duologue.InvalidArgument, match="used or withdrawn"):
        late.join(text)
    assert late.peers() == []
    assert rows(late, "SELECT name FROM duologue.routes") == [("AutoCreatedLocal",)]
    with pytest.raises(duologue.AlreadyExists, match="revoke"):
        invitation(net, bank)


def test_a_busy_inviter_does_not_cost_the_invitation(net, bank, monkeypatch):
    def busy(*_):
        raise duologue.Busy("a lock is held")

    text, shop = invitation(net, bank), net.broker("shop")
    net.start(bank)
    with monkeypatch.context() as patch:
        patch.setattr("duologue.node.network.pairing.admit", busy)
        assert shop.join(text).state == "joining"
    shop.post("billing")
    net.start(shop, listen=False)
    assert take(bank, "billing")[0].origin == "shop"


def test_the_inviter_is_called_after_its_database(net, postgres_url):
    invited = net.broker("hub", url=postgres_url).invite("shop", address=net.addresses["hub"])
    assert net.broker("shop").join(invited).name == postgres_url.rpartition("/")[2]


def test_an_invitation_expires_and_pins_the_inviter(net, bank, wait_until):
    old = invitation(net, bank, expires_in=0.001)
    net.start(bank)
    wait_until(lambda: bank.peers()[0].state == "expired")
    with pytest.raises(duologue.InvalidArgument, match="expired"):
        net.broker("shop").join(old)

    other = net.broker("other")
    elsewhere = other.invite("shop", address=net.addresses["bank"])
    with pytest.raises(duologue.InvalidArgument, match="not that of a peer"):
        net.broker("shop").join(elsewhere)


def test_a_damaged_invitation_is_refused_and_a_wrapped_one_is_not(net, bank):
    text, shop = invitation(net, bank), net.broker("shop")
    for damaged in ("", "hello", text[:-9], text[:40] + text[41:], text.replace("duologue1-", "duologue1-é")):
        with pytest.raises(duologue.InvalidArgument, match="not a whole invitation"):
            shop.join(damaged)
    with pytest.raises(duologue.InvalidArgument, match="--remote-service"):
        shop.join(text, services=["billing"])
    with pytest.raises(duologue.InvalidArgument, match="this database made"):
        bank.join(text)
    assert shop.join(f" {text[:70]}\r\n{text[70:]}\r\n").name == "bank"


def test_the_commands_pair_before_any_node_runs(cli, net, bank, spawn):  # noqa: F811
    address = net.addresses["bank"]
    invited = cli("peer", "invite", "shop", "--address", address, "--service", "billing", "--db", "bank.db")
    joined = cli("peer", "join", "-", "--service", "shop/alerts", "--db", "shop.db", stdin=invited.out.encode("utf-16"))
    assert "cannot be reached" in joined.out
    assert cli("post", "billing", "early", "--db", "shop.db").status == 0
    shop = net.broker("shop", "shop/alerts")
    net.start(shop, listen=False)
    spawn("-m", "duologue", "run", "--db", "bank.db", "--listen", address).wait_for("listening")
    assert take(bank, "billing")[0].origin == "shop"
    bank.post("shop/alerts", "to a device that only dials")
    assert take(shop, "shop/alerts")[0].origin == "bank"
    assert "choose another" in cli("run", "--db", "shop.db", "--listen", address).err
    [listed] = cli("peer", "list", "--json", "--db", "bank.db").records
    assert (listed["may_send_to"], listed["routed_services"]) == (["billing"], ["shop/alerts"])
    assert "PRIVATE" not in json.dumps(listed)
    assert cli("peer", "revoke", "shop", "--db", "bank.db").out == "Revoked shop.\n"
    assert "no peer 'shop'" in cli("peer", "revoke", "shop", "--db", "bank.db").error


def test_an_invitation_outlasts_a_proxy_with_nothing_behind_it(net, bank):
    def hang_up():
        with proxy, proxy.accept()[0] as caller:
            caller.recv(1 << 16)

    host, port = net.addresses["bank"].split(":")
    proxy, shop = socket.create_server((host, int(port))), net.broker("shop")
    threading.Thread(target=hang_up, daemon=True).start()
    shop.join(bank.invite("shop", address=net.addresses["bank"], services=["billing"]))
    net.start(bank)
    net.start(shop, listen=False)
    shop.post("billing")
    assert take(bank, "billing")[0].origin == "shop"


def test_revoking_closes_the_connection(net, bank, shop, wait_until):
    net.start(shop, listen=False)
    wait_until(lambda: shop.peers()[0].state == "connected")
    assert rows(shop, "SELECT listener_address FROM duologue.transports") == [(None,)]
    [(cipher,)] = rows(shop, "SELECT encryption_algorithm_desc FROM duologue.connections")
    assert cipher.startswith("TLS_")
    bank.revoke("shop")
    wait_until(lambda: shop.peers()[0].state == "paired")
    shop.post("billing")
    wait_until(lambda: "(28035)" in status(shop))
    assert bank.peek("billing") == []


def test_peers_can_be_set_up_by_hand_on_a_stored_endpoint(net, bank):
    shop, own = net.broker("shop"), tls.new_credential("")
    shop.set_certificate(ssl.DER_cert_to_PEM_cert(own.certificate), own.private_key)
    with pytest.raises(duologue.InvalidArgument, match="does not belong"):
        shop.set_certificate(bank.certificate(), own.private_key)
    bank.create_peer("shop", own.certificate)
    shop.create_peer("bank", bank.certificate())
    bank.grant_send("billing", "public")
    shop.create_route("bank", service="billing", address=net.addresses["bank"])
    net.start(bank, listen=False)
    net.start(shop, listen=False)
    bank.configure_network(listen=net.addresses["bank"])
    shop.post("billing", "by address")
    assert take(bank, "billing")[0].text == "by address"


def test_a_peer_that_breaks_the_protocol_is_dropped_and_others_carry_on(net, bank, shop, wait_until, monkeypatch):
    monkeypatch.setattr("duologue.node.network.connection.SILENT_SECONDS", 1.0)
    monkeypatch.setattr("duologue.node.network.connection.PING_SECONDS", 0.1)
    for data, reason in [
        (b"GET / HTTP/1.1\r\n\r\n", "does not speak"),
        (codec.MAGIC + b"\0\x09", "protocol version 9, and this node speaks 1"),
        (codec.GREETING + b"\x7f\xff\xff\xff", "the limit is"),
        (codec.GREETING + b"\0\0\0\x02\xc1\xc1", "malformed"),
        (codec.GREETING + parcel("billing", data=b"\x91\x01"), "a parcel is malformed"),
        (codec.GREETING + parcel("billing", item(b"x", str(uuid4()), 0)), "mixes"),
        (codec.GREETING + b"\0\0\x10\0 and no more", "No whole frame"),
    ]:
        with calling(net, shop, bank) as stream:
            stream.sendall(data)
            assert reason in goodbye(stream)
        wait_until(lambda: any(reason in event.text for event in bank.trace_events()))  # noqa: B023
    net.start(shop, listen=False)
    shop.post("billing", "well")
    assert [message.text for message in take(bank, "billing")] == ["well"]


def test_strangers_and_idlers_get_nothing(net, bank, shop, wait_until, monkeypatch):
    monkeypatch.setattr("duologue.node.network.links.MAX_LOGINS", 4)
    with contextlib.suppress(OSError), calling(net, None, bank) as stream:
        stream.sendall(codec.GREETING + parcel("billing", item(b"stranger")))
        assert stream.recv(100) == b""
    with pytest.raises(OSError), calling(net, shop, bank, at_most=ssl.TLSVersion.TLSv1_2):  # noqa: PT011
        pass
    with contextlib.ExitStack() as stack:
        idlers = [stack.enter_context(socket.create_connection(split(net.addresses["bank"]), 20)) for _ in range(8)]
        assert idlers[0].recv(1) == b""
        net.start(shop, listen=False)
        shop.post("billing", "a peer")
        assert [message.text for message in take(bank, "billing")] == ["a peer"]
    monkeypatch.setattr("duologue.node.network.links.LOGIN_SECONDS", 0.2)
    with socket.create_connection(split(net.addresses["bank"]), 20) as idler:
        assert idler.recv(1) == b""
    wait_until(lambda: {28027, 28035, 28080} <= {event.number for event in bank.trace_events()})


def test_a_peer_stays_within_its_name_its_grants_and_its_dialogs(net, bank, shop, wait_until):
    bank.create_service("orders")
    open_dialog(bank, "local")
    [(conversation,)] = rows(bank, "SELECT DISTINCT conversation_id FROM duologue.conversation_endpoints")
    take(bank, "billing")
    with calling(net, shop, bank) as stream:
        stream.sendall(
            codec.GREETING
            + parcel("secret", item(b"no grant"))
            + parcel("secret", item(b"own path"), back=())
            + parcel("secret", item(b"as a reply", str(uuid4()), 0), sender="x", side=False)
            + parcel("billing", item(b"not its dialog", conversation, 1), sender="orders", side=True)
            + parcel("billing", item(b"named"), path=("head-office",))
        )
        [message] = take(bank, "billing")
    assert (message.text, message.origin) == ("named", "shop/head-office")
    assert bank.peek("secret") == bank.peek("billing") == []
    wait_until(lambda: {11215, 11294, 8462, 8495} <= {event.number for event in bank.trace_events()})


def test_a_slow_hop_fills_a_bounded_buffer_and_time_to_live_counts(net, bank, shop, wait_until):
    slow = net.broker("slow")
    net.pair(bank, slow)
    bank.configure_network(forwarding=True, forward_megabytes=1)
    bank.create_route("onward", service="far", peer="slow")
    bank.grant_send("far", "shop")
    with calling(net, slow, bank) as sink, calling(net, shop, bank) as source:
        sink.sendall(codec.GREETING)
        wait_until(lambda: {peer.state for peer in bank.peers()} == {"connected"})
        spent = Packet("far", None, None, str(uuid4()), None, Probe(str(uuid4())), time_to_live=0)
        source.sendall(codec.GREETING + codec.encode(spent) + parcel("far", item(bytes(200_000))) * 80)
        wait_until(lambda: {11289, 11290} <= {event.number for event in bank.trace_events()})
        waiting = wait_until(
            lambda: rows(bank, "SELECT adjacent_broker_address, size FROM duologue.forwarded_messages")
        )
        assert {hop for hop, _ in waiting} == {"peer:slow"}
        assert sum(size for _, size in waiting) <= 1 << 20
