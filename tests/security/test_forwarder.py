"""A real relay node, whose forwarding is replaced by one that misbehaves."""

import pytest
from msgspec.structs import replace

from duologue.core.ddl import changes as ddl
from duologue.core.security import sealing
from duologue.core.session import Session
from duologue.node.network import sharing
from duologue.store.ids import new_id
from duologue.store.objects import Peer
from duologue.wire import codec
from duologue.wire.frames import Ack, Answer, Cut, Item, Parcel, Probe, Standing, Terms, Verdict
from tests.network.conftest import take
from tests.security.conftest import audited, introduce, rows, secure, statuses
from tests.security.test_dialogs import begin


class Relay:
    """Records what passes. While it `holds` a kind of content, those packets go no further unless it sends them."""

    def __init__(self, broker):
        self.broker, self.seen, self.holds = broker, [], ()
        self._links = sharing.running_for(broker.engine.url)._links
        forward = self._links.forward

        def spy(hop, packet, buffer_bytes):
            self.seen.append((hop, packet))
            return None if isinstance(packet.content, self.holds) else forward(hop, packet, buffer_bytes)

        self._links.forward = spy

    def last(self, kind):
        return next((each for each in reversed(self.seen) if isinstance(each[1].content, kind)), None)

    def send(self, hop, packet, **changes):
        self._links.send(hop, replace(packet, content=replace(packet.content, **changes)))

    def reconnect(self, peer):
        self._links.reject(peer, "so that it dials again")


@pytest.fixture
def chain(net, url, monkeypatch):
    # So that every attempt is recorded, though it repeats the last.
    monkeypatch.setattr("duologue.core.network.courier.REPEAT_SECONDS", 0)
    monkeypatch.setattr("duologue.core.network.courier.TIDY_SECONDS", 0)
    shop, relay, bank = net.broker("shop", "orders"), net.broker("relay"), net.broker("bank", "billing", url=url)
    net.pair(relay, shop, "billing")
    net.pair(bank, relay, "billing")
    shop.alter_route("peer relay billing", broker=None)
    bank.create_route("back", service="orders", peer="relay")
    relay.configure_network(forwarding=True)
    secure(shop, bank)
    net.start(shop, listen=False)
    return shop, Relay(relay), bank


def flip(data, at=-1):
    changed = bytearray(data)
    changed[at] ^= 1
    return bytes(changed)


def faults(broker):
    return [(event.subclass, event.number) for event in broker.trace_events(limit=1000) if event.is_fault]


@pytest.fixture
def refused(wait_until):
    def refused(broker, event, attempt):
        before = faults(broker).count(event)
        attempt()
        wait_until(lambda: faults(broker).count(event) > before)

    return refused


def test_a_forwarder_cannot_read_alter_forge_or_replay_a_parcel(chain, refused, wait_until):
    shop, relay, bank = chain
    bank.create_service("other")
    bank.grant_send("other", "relay")
    bank.grant_send("other", user="public")
    stranger = introduce(relay.broker, bank, "relay 1") and bank.certificates()[1].fingerprint
    bank.grant_send("billing", user="relay")
    relay.holds = Parcel
    with shop.transaction() as tx:
        tx.send(tx.begin_dialog("orders", "billing"), "pay 100 dollars", headers={"card": "4111-1111"})
    hop, packet = wait_until(lambda: relay.last(Parcel))
    parcel, seal = packet.content, packet.content.seal
    plain = codec.encode_items([Item(1, new_id(), "DEFAULT", b"pay 999", None, None, None, new_id(), "DEFAULT", 0)])
    changed, signature, unsealed = ("Seal", 11230), ("Invalid Signature", 11230), ("No Security Header", 11232)
    for event, address, content in [
        (changed, {}, {"data": flip(parcel.data)}),
        (changed, {}, {"data": flip(parcel.data, 0)}),
        (changed, {}, {"data": parcel.data[:-1], "size": parcel.size - 1}),
        (changed, {}, {"stream": new_id()}),
        (changed, {}, {"sequence": 1}),
        (changed, {}, {"id": new_id()}),
        (changed, {}, {"previous": "x"}),
        (changed, {}, {"floor": 5}),
        (changed, {}, {"sent_at": 0.0}),
        (changed, {"from_service": "boss"}, {}),
        (changed, {"from_broker": new_id()}, {}),
        (changed, {"from_initiator": None}, {}),
        (changed, {"to_broker": None}, {}),
        (("Run As Target Failure", 11229), {"from_initiator": False}, {}),
        (changed, {}, {"seal": replace(seal, proof=flip(seal.proof))}),
        (signature, {"to_service": "other"}, {}),
        (signature, {}, {"seal": replace(seal, wrapped=flip(seal.wrapped))}),
        (signature, {}, {"seal": replace(seal, signature=flip(seal.signature))}),
        (signature, {}, {"seal": replace(seal, terms=Terms(seal.terms.recipient, stranger))}),
        (("Run As Target Failure", 11215), {}, {"seal": replace(seal, terms=Terms(seal.terms.recipient, ""))}),
        (unsealed, {}, {"seal": None, "data": plain, "size": len(plain)}),
        (unsealed, {}, {"seal": None, "data": plain, "size": len(plain), "stream": new_id()}),
        (unsealed, {"to_service": "other"}, {"seal": None, "data": plain, "size": len(plain)}),
    ]:
        refused(bank, event, lambda: relay.send(hop, replace(packet, **address), **content))  # noqa: B023
    assert bank.peek("billing") == bank.peek("other") == rows(bank, "SELECT 1 FROM duologue.inbound") == []

    relay.holds = ()
    relay.send(hop, packet)
    [message] = take(bank, "billing")
    assert (message.text, message.origin) == ("pay 100 dollars", "user:shop")
    wait_until(lambda: not statuses(shop))
    refused(bank, ("Sequenced Message", 11218), lambda: relay.send(hop, packet))

    relay.holds = Parcel
    with bank.transaction() as tx:
        tx.reply(message, "receipt 77")
    back, reply = wait_until(lambda: (last := relay.last(Parcel))[1].from_initiator is False and last)
    refused(shop, changed, lambda: relay.send(back, reply, data=flip(reply.content.data)))
    refused(shop, unsealed, lambda: relay.send(back, reply, seal=None, data=plain, size=len(plain)))
    relay.holds = ()
    relay.send(back, reply)
    assert take(shop, "orders")[0].text == "receipt 77"
    wait_until(lambda: not statuses(bank))
    refused(shop, ("Sequenced Message", 11218), lambda: relay.send(back, reply))
    assert bank.peek("billing") == shop.peek("orders") == []

    wire = b"".join(codec.encode(packet) for _, packet in relay.seen)
    [(conversation,)] = rows(shop, "SELECT conversation_id FROM duologue.endpoint")
    assert b"billing" in wire
    assert not [
        secret for secret in ("100 dollars", "4111-1111", "receipt 77", conversation) if secret.encode() in wire
    ]


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_forwarder_cannot_acknowledge_refuse_or_break_a_stream(chain, refused, wait_until):
    shop, relay, bank = chain
    handle = begin(shop, "first")
    take(bank, "billing")
    wait_until(lambda: not statuses(shop))
    back, ack = relay.last(Ack)
    relay.holds, relay.seen = Parcel, []
    with shop.transaction() as tx:
        tx.send(handle, "second")
    hop, packet = wait_until(lambda: relay.last(Parcel))
    stored = {"position": 2, "last": packet.content.id}
    for event, changes in [
        (("No Security Header", 11232), stored | {"key": None}),
        (("No Security Header", 11232), {"key": None, "is_behind": True}),
        (("No Security Header", 11232), stored | {"key": None, "cut": Cut(1, 8462, "no", True)}),
        (("Seal", 11230), stored | {"sealed": flip(ack.content.sealed)}),
        (("Seal", 11230), stored | {"sealed": packet.content.seal.proof}),
        (("Seal", 11230), stored | {"key": new_id()}),
    ]:
        relay.send(back, ack, **stored)  # a genuine seal says only what it said before
        refused(shop, event, lambda: relay.send(back, ack, **changes))  # noqa: B023
    assert len(statuses(shop)) == 1
    assert ("Stream Broken", 11217) not in audited(shop)
    relay.holds = ()
    relay.send(hop, packet)
    assert take(bank, "billing")[0].text == "second"
    wait_until(lambda: not statuses(shop))


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_sender_of_its_own_cannot_take_a_place_in_a_sealed_stream_or_dialog(chain, refused, wait_until):
    """Else the real parcel would be acknowledged as a duplicate, and lost."""
    shop, relay, bank = chain
    bank.grant_send("billing", user="public")
    relay.broker.create_certificate("bank", bank.backup_certificate("bank 1"), user="bank")
    shop.alter_remote_service_binding("to bank", anonymous=True)
    relay.holds = Parcel
    begin(shop, "real")
    hop, packet = wait_until(lambda: relay.last(Parcel))
    catalog, now = relay.broker.perform(Session.current)
    key = sealing.Key(catalog, sealing.new_key(catalog, now, "billing", Terms(packet.content.seal.terms.recipient, "")))
    empty = key.seal(packet, replace(packet.content, data=codec.encode_items([])), new_id())
    refused(bank, ("Seal", 11230), lambda: relay.send(hop, replace(packet, content=empty)))
    relay.send(hop, packet)
    assert take(bank, "billing")[0].text == "real"

    [(conversation,)] = rows(shop, "SELECT conversation_id FROM duologue.endpoint")  # which a diagnosis shows it
    data = codec.encode_items([Item(1, new_id(), "DEFAULT", b"forged", None, None, None, conversation, "DEFAULT", 1)])
    forged = key.seal(packet, replace(packet.content, stream=new_id(), data=data), None)
    refused(bank, ("Run As Target Failure", 11233), lambda: relay.send(hop, replace(packet, content=forged)))
    assert bank.peek("billing") == []


@pytest.mark.parametrize("store", ["sqlite"])
def test_parcels_in_flight_when_a_binding_is_made_arrive_once(chain, wait_until):
    shop, relay, bank = chain
    shop.drop_remote_service_binding("to bank")
    bank.grant_send("billing", user="public")
    relay.holds = Ack
    shop.post("billing", "plain", key="k")
    take(bank, "billing")
    wait_until(lambda: relay.last(Ack))
    relay.holds = ()
    shop.create_remote_service_binding("to bank", service="billing", user="bank")
    shop.post("billing", "sealed", key="k")
    assert [(each.text, each.origin) for each in take(bank, "billing")] == [("sealed", "user:shop")]
    wait_until(lambda: not statuses(shop))
    assert bank.peek("billing") == []


@pytest.mark.parametrize("store", ["sqlite"])
def test_signed_messages_wait_until_the_forwarder_can_send_no_unsigned_ones(chain, waits):
    shop, relay, bank = chain
    bank.create_service("ledger")
    bank.grant_send("ledger", "relay")
    relay.broker.grant_send("ledger", "shop")
    relay.broker.create_route("on", service="ledger", peer="bank")
    shop.create_route("on", service="ledger", peer="relay")
    shop.create_remote_service_binding("to ledger", service="ledger", user="bank")
    shop.post("ledger", "signed")
    waits(shop, 11215)
    bank.grant_send("ledger", user="shop")
    relay.broker.post("ledger", "its own")
    waits(relay.broker, 11232)
    assert [each.origin for each in take(bank, "ledger")] == ["user:shop"]
    assert bank.peek("ledger") == []


@pytest.mark.parametrize("store", ["sqlite"])
@pytest.mark.parametrize("poses_as_target", [False, True])
def test_a_forwarder_cannot_have_a_post_sent_twice_by_reporting_a_restore(chain, poses_as_target, wait_until):
    shop, relay, bank = chain
    shop.post("billing", "first")
    take(bank, "billing")
    wait_until(lambda: not statuses(shop))
    relay.holds, relay.seen = (Ack, Verdict), []
    shop.post("billing", "once")
    take(bank, "billing")
    back, ack = wait_until(lambda: relay.last(Ack))
    claimed = str((bank if poses_as_target else relay.broker).broker_id())

    def pose(session):  # as if its invitation had named that broker
        catalog = yield from ddl.begin(session)
        yield from ddl.apply(session, catalog, [replace(catalog.find(Peer, "relay"), broker=claimed)])

    shop.perform(pose)
    relay.reconnect("shop")  # so that the sender calls the roll
    wait_until(lambda: relay.last(Standing))
    stream = ack.content.stream

    def has_heard_the_lies():  # they are lost while the connection is down
        for lie in (Verdict(stream, True, True), Standing(stream, "billing", False, 99, "x")):
            relay.send(back, replace(ack, from_broker=claimed, content=lie))
        relay.send(back, replace(ack, content=Ack(stream, 0, "", key=new_id())))
        return faults(shop).count(("Seal", 11230)) > 1

    wait_until(has_heard_the_lies, interval=0.1)
    assert ("Stream Broken", 11217) not in audited(shop)
    relay.holds = ()
    relay.send(back, ack)
    wait_until(lambda: not statuses(shop))
    assert bank.peek("billing") == []


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_late_acknowledgement_does_not_put_off_the_resend_on_a_new_connection(chain, monkeypatch, wait_until):
    monkeypatch.setattr("duologue.core.network.transmitter.RESEND_SECONDS", (600.0,))
    shop, relay, bank = chain
    relay.holds = Ack
    shop.post("billing", "stored")
    take(bank, "billing")
    back, ack = wait_until(lambda: relay.last(Ack))
    relay.holds, relay.seen = (Parcel, Answer), []
    shop.post("billing", "lost")
    wait_until(lambda: relay.last(Parcel))
    relay.reconnect("shop")
    wait_until(lambda: relay.last(Answer))
    relay.send(back, ack)
    wait_until(lambda: len(statuses(shop)) == 1)
    relay.holds = ()
    assert take(bank, "billing", wait=8)[0].text == "lost"


@pytest.mark.parametrize("store", ["sqlite"])
@pytest.mark.parametrize("end", ["handled", "dropped"])
def test_a_forwarder_cannot_let_a_moving_key_go_early(chain, end, refused, wait_until):
    shop, relay, bank = chain
    shop.post("billing", "first", key="k")
    wait_until(lambda: bank.peek("billing") and not statuses(shop))
    shop.create_route("to bank", peer="relay", broker=bank.broker_id())
    shop.create_service("billing")
    relay.holds, relay.seen = (Probe, Answer), []
    shop.drop_route("peer relay billing")
    shop.post("billing", "second", key="k")
    hop, question = wait_until(lambda: (last := relay.last(Probe)) and last[1].content.move and last)

    def answer_to(packet, **changes):
        count = sum(isinstance(seen.content, Answer) for _, seen in relay.seen)
        relay.send(hop, packet, **changes)
        return wait_until(lambda: [each for each in relay.seen if isinstance(each[1].content, Answer)][count:])[-1]

    move, honest = question.content.move, answer_to(question)
    for (back, answer), changes in [
        (honest, {"queued": 0}),
        (honest, {"queued": 0, "proof": b""}),
        (honest, {"due": 0}),
        (honest, {"broker": None, "number": 11210}),
        (answer_to(question, move=replace(move, until=0)), {}),
        (answer_to(question, move=replace(move, brokers=(str(bank.broker_id()),))), {}),
        (answer_to(replace(question, from_initiator=True)), {}),
    ]:
        refused(shop, ("Seal", 11230), lambda: relay.send(back, answer, **changes))  # noqa: B023
    assert shop.peek("billing") == []

    relay.holds = ()
    take(bank, "billing") if end == "handled" else bank.drop_service("billing")
    assert take(shop, "billing")[0].text == "second"
