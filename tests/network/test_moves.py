"""A key stays with its broker until that has handled its earlier posts."""

from uuid import uuid4

import pytest

import duologue
from duologue.core.network import moves
from tests.network.conftest import take
from tests.network.test_delivery import rows

KEYS = [str(key) for key in range(20)]
STATUSES = "SELECT transmission_status FROM duologue.transmission_queue"


def post_all(shop, body):
    shop.post_many("billing", [body] * len(KEYS), keys=KEYS)


def count_moving(shop):
    return sum(status.endswith("(9700)") for (status,) in rows(shop, STATUSES))


@pytest.fixture
def trio(net, url):
    return net.broker("shop"), net.broker("old", "billing", url=url), net.broker("new", "billing")


def test_a_broker_that_joins_gets_a_key_only_once_it_has_drained(net, trio, wait_until):
    shop, old, new = trio
    net.pair(old, shop, "billing")
    post_all(shop, "first")
    shop.run(until_idle=True)
    net.pair(new, shop, "billing")
    post_all(shop, "second")
    net.start(shop, listen=False)
    wait_until(lambda: count_moving(shop) == len(rows(shop, STATUSES)))
    moving = count_moving(shop)
    assert 0 < moving < len(KEYS)
    [finding] = [finding for finding in shop.diagnose().findings if finding.code == "key-moving"]
    assert str(old.broker_id()) in finding.cause
    assert new.peek("billing") == []
    take(old, "billing", 2 * len(KEYS) - moving)
    assert {message.text for message in take(new, "billing", moving)} == {"second"}


def test_a_broker_that_is_gone_keeps_its_keys_until_it_is_given_up(net, wait_until):
    shop, old, new = net.broker("shop"), net.broker("old", "billing"), net.broker("new", "billing")
    net.pair(old, shop, "billing")
    net.pair(new, shop, "billing")
    post_all(shop, "first")
    shop.run(until_idle=True)
    staying = len(take(new, "billing", len(new.peek("billing", limit=100))))
    net.stop(old)
    shop.drop_route("peer old billing")
    post_all(shop, "second")
    assert count_moving(shop) == len(KEYS) - staying
    with new.transaction() as busy:
        busy.execute("CREATE TABLE holds_the_write_lock (n)")
        net.start(shop, listen=False)
        wait_until(lambda: rows(shop, "SELECT 1 FROM duologue.parcel"))
        assert shop.restart_transmission("billing") == 0, "what is in flight to the other must not go twice"
    wait_until(lambda: not rows(shop, STATUSES))
    assert sorted(message.key for message in new.peek("billing", limit=100)) == sorted(KEYS)


def test_a_key_leaves_the_local_service_only_once_it_has_drained(net):
    shop, new = net.broker("shop", "billing"), net.broker("new", "billing")
    shop.create_route("here", service="billing", address="LOCAL", broker=shop.broker_id())
    post_all(shop, "first")
    net.pair(new, shop)
    new.grant_send("billing", "shop")
    shop.create_route("there", service="billing", peer="new", broker=new.broker_id())
    post_all(shop, "second")
    moving = count_moving(shop)
    take(shop, "billing", 2 * len(KEYS) - moving)
    shop.run(until_idle=True)
    assert len(new.peek("billing", limit=100)) == moving > 0


def check_keys_wait_for(old, new, shop, wait_until):
    """`old` has the first post of each key, and the routes now lead to `new`."""
    post_all(shop, "second")
    keyless = shop.post("billing")
    assert take(new, "billing")[0].id == keyless
    wait_until(lambda: count_moving(shop) == len(KEYS))
    assert new.peek("billing") == []
    [finding] = [finding for finding in shop.diagnose(ask=False).findings if finding.code == "key-moving"]
    assert str(old.broker_id()) in finding.cause
    take(old, "billing", len(KEYS))
    assert sorted(message.key for message in take(new, "billing", len(KEYS))) == sorted(KEYS)


def deliver_first(shop, wait_until):
    post_all(shop, "first")
    wait_until(lambda: not rows(shop, STATUSES))


def test_keys_wait_when_a_route_that_names_no_broker_leads_elsewhere(net, url, wait_until):
    shop, old, new = net.broker("shop", url=url), net.broker("old", "billing"), net.broker("new", "billing")
    for bank in (old, new):
        net.pair(bank, shop)
        bank.grant_send("billing", "shop")
    shop.create_route("bank", service="billing", peer="old")
    net.start(shop, listen=False)
    deliver_first(shop, wait_until)
    shop.alter_route("bank", peer="new")
    check_keys_wait_for(old, new, shop, wait_until)

    deliver_first(shop, wait_until)
    shop.alter_route("bank", peer="old")
    post_all(shop, "second")
    wait_until(lambda: count_moving(shop) == len(KEYS))
    shop.alter_route("bank", peer="new")
    wait_until(lambda: len(new.peek("billing", limit=100)) == 2 * len(KEYS))  # a move that is undone waits for nobody


def test_keys_wait_when_a_forwarder_chooses_another_broker(net, wait_until):
    shop, relay = net.broker("shop"), net.broker("relay")
    old, new = net.broker("old", "billing"), net.broker("new", "billing")
    net.pair(relay, shop, "billing")
    net.pair(old, relay, "billing")
    relay.configure_network(forwarding=True)
    shop.alter_route("peer relay billing", broker=None)
    net.start(shop, listen=False)
    deliver_first(shop, wait_until)
    net.pair(new, relay, "billing")
    relay.drop_route("peer old billing")
    net.stop(shop)  # so that it asks the way at once
    net.start(shop, listen=False)
    check_keys_wait_for(old, new, shop, wait_until)


@pytest.mark.parametrize("names_broker", [True, False])
def test_keys_wait_when_a_service_leaves_the_senders_database_and_returns(net, names_broker, wait_until):
    shop, bank = net.broker("shop", "billing"), net.broker("bank", "billing")
    net.pair(bank, shop)
    bank.grant_send("billing", "shop")
    post_all(shop, "first")
    shop.create_route("bank", service="billing", peer="bank", broker=bank.broker_id() if names_broker else None)
    net.start(shop, listen=False)
    check_keys_wait_for(shop, bank, shop, wait_until)
    deliver_first(shop, wait_until)
    shop.drop_route("bank")
    check_keys_wait_for(bank, shop, shop, wait_until)


@pytest.fixture
def leaving(net, url):
    """`shop` has the service itself, and may also send to that of `bank`."""
    shop, bank = net.broker("shop", "billing", url=url), net.broker("bank", "billing")
    net.pair(bank, shop)
    bank.grant_send("billing", "shop")
    return shop, bank


@pytest.mark.parametrize("store", ["postgres"])
def test_keys_wait_for_local_posts_that_commit_after_the_route_was_made(net, leaving, wait_until, monkeypatch):
    shop, bank = leaving
    looks, to_ask = [], moves._to_ask
    monkeypatch.setattr(moves, "_to_ask", lambda *given, **named: looks.append(1) or to_ask(*given, **named))
    with duologue.Broker(shop.engine.url) as other, other.transaction() as late:
        post_all(late, "first")
        shop.create_route("bank", service="billing", peer="bank", broker=bank.broker_id())
        net.start(shop, listen=False)
        wait_until(lambda: len(looks) > 1)
    check_keys_wait_for(shop, bank, shop, wait_until)


@pytest.mark.parametrize("store", ["sqlite"])
@pytest.mark.parametrize("end", ["dropped", "expired"])
def test_keys_wait_when_the_route_that_kept_them_here_has_gone(net, leaving, end, sql, wait_until):
    shop, bank = leaving
    shop.create_route("here", service="billing", address="LOCAL")
    shop.create_route("bank", service="billing", peer="bank", broker=bank.broker_id())
    post_all(shop, "first")
    shop.run(until_idle=True)
    if end == "dropped":
        shop.drop_route("here")
    else:
        shop.alter_route("here", lifetime=0.2)
        wait_until(lambda: sql("SELECT 1 FROM duologue.routes WHERE lifetime < strftime('%Y-%m-%d %H:%M:%f')"))
    net.start(shop, listen=False)
    check_keys_wait_for(shop, bank, shop, wait_until)


def test_a_route_that_was_never_used_holds_no_key_once_it_is_dropped(broker):
    broker.create_route("away", service="billing", address="tcp://127.0.0.1:4022", broker=uuid4())
    broker.drop_route("away")
    broker.create_service("billing")
    post_all(broker, "first")
    assert len(broker.peek("billing", limit=100)) == len(KEYS)
