"""Posts, and what callers may pass as names, keys and bodies."""

import enum
import math
import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from uuid import uuid4

import msgspec
import psycopg
import pytest

from duologue import InvalidArgument, LimitExceeded, NotFound, ValidationFailed
from duologue.core.arguments import MAX_BODY_BYTES
from duologue.store.fixed import END_DIALOG
from tests.support.sql import is_postgres
from tests.support.verbs import bodies, kept, raises, states, waiting

ODD = ["'; DROP TABLE x; --", '"\\{a,b}', "%s $1 ?1 :a", "duologue.now()::text", " x ", "NULL", "e\u0301\U0001f600\n\t"]


@dataclass
class Order:
    number: int


def test_posts_with_one_key_share_a_group_and_others_have_their_own(do, sql):
    ids = [do.post("a", 0, key=7), *do.post_many("a", [1, 2, 3, 4], keys=["7", None, None, ""]), do.post("b", key=7)]
    messages = [*do.drain("a"), *do.drain("b")]
    assert [m.id for m in messages] == ids
    assert [m.key for m in messages] == ["7", "7", None, None, "", "7"]
    assert messages[0].group == messages[1].group
    assert len({m.group for m in messages}) == 5
    assert {(m.handle, m.sequence, m.contract) for m in messages} == {(None, None, None)}
    assert states(sql) == {}


def test_a_long_batch_keeps_its_order_and_rolls_back_whole(broker, do):
    with broker.transaction() as tx:
        tx.post_many("a", range(1500), key="k")
        tx.rollback()
    assert broker.post_many("a", []) == []
    broker.post_many("a", iter(range(2500)), keys=(number % 2 for number in range(2500)))
    assert [m.decode() for m in do.drain("a")] == [*range(0, 2500, 2), *range(1, 2500, 2)]


def test_text_with_zeros_is_not_taken_for_utf_16(do):
    do.post("a", "x\0y\0")
    do.send(do.begin_dialog("a", "b"), "x\0y\0")
    assert [message.text for message in do.receive("a") + do.receive("b")] == ["x\0y\0"] * 2


def test_json_is_read_in_each_encoding_that_validation_takes(do):
    do.post_many("a", ['"Ж"'.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le")], key="k")
    assert [message.decode() for message in do.receive("a")] == ["Ж"] * 4


def test_an_empty_dedupe_key_is_refused(do):
    with pytest.raises(InvalidArgument, match="dedupe key is empty"):
        do.post("a", dedupe="")


def test_bodies_are_bytes_text_or_json(do):
    do.post_many("a", [b"\0\xff", bytearray(b"x"), memoryview(b"y"), b"", "é", Order(4), {"a": [1]}], key="k")
    *raw, text, order, mapping = do.receive("a")
    assert (bodies(raw), text.text) == ([b"\0\xff", b"x", b"y", b""], "é")
    assert (order.decode(Order), mapping.decode()) == (Order(4), {"a": [1]})
    with pytest.raises(ValidationFailed, match="not text"):
        _ = raw[0].text
    with pytest.raises(ValidationFailed, match="Order"):
        mapping.decode(Order)


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_number_that_json_lacks_is_refused_and_not_sent_as_null(do):
    near, _ = do.converse()
    for number in (math.nan, -math.nan, math.inf, -math.inf):
        for value in (number, {"a": [None, (number,)]}, Order(number), [10**30, {number}], [msgspec.Raw(b"1"), number]):
            with pytest.raises(InvalidArgument, match=f"holds the number {number}"):
                do.post("a", value)
            with pytest.raises(InvalidArgument, match="holds the number"):
                do.send(near, value)
            with pytest.raises(InvalidArgument, match="holds the number"):
                do.post("a", headers={"h": value})
    lookalikes = [None, "null", 0xCB7FF8, 10**30, 1.7e308]
    do.post_many("a", [lookalikes, lookalikes[:3]], key="k")
    assert [message.decode() for message in do.receive("a")] == [lookalikes, lookalikes[:3]]


def test_a_delayed_post_joins_its_key_when_it_is_due(do, sql):
    do.post("a", b"later", key="k", delay=3600)
    do.post("a", b"now", key="k")
    assert bodies(do.drain("a")) == [b"now"]
    sql("UPDATE duologue.delayed SET due_at = due_at - 3600")
    assert bodies(do.drain("a")) == [b"later"]


def test_an_expired_post_is_kept_as_refused(do, sql, wait_until):
    do.alter_queue("b", status=False)
    do.post("b", b"waiting", expires_in=3600)
    do.post("a", b"stale", key="k", expires_in=3600)
    do.post("a", b"fresh", key="k")
    for table in ("message", "transmission"):
        sql(f"UPDATE duologue.{table} SET expires_at = expires_at - 3600")
    do.alter_queue("b", status=True)
    assert (bodies(do.drain("a")), do.drain("b"), waiting(sql)) == ([b"fresh"], [], [])
    assert sorted(kept(do)) == [(b"stale", None), (b"waiting", None)]


def test_a_repeat_within_the_dedupe_window_posts_nothing(broker, do, sql):
    with broker.transaction() as tx:
        tx.post("a", b"rolled back", dedupe=1)
        tx.rollback()
    first = do.post("a", b"1", dedupe=1)
    assert bodies(do.drain("a")) == [b"1"]
    assert do.post("a", b"repeat", dedupe="1") == first != do.post("b", dedupe=1)
    sql("UPDATE duologue.dedupe SET purge_at = 0")
    do.post("a", b"2", dedupe=1)
    assert bodies(do.drain("a")) == [b"2"]


def test_bad_posts_are_refused_whole_and_leave_the_transaction_usable(broker, do):
    do.create_message_type("xml", validation="xml")
    cycle = []
    cycle.append(cycle)
    with broker.transaction() as tx:
        tx.post("a", b"before", key="k")
        for kind, cause, verb in [
            (NotFound, "no service 'missing'", lambda: tx.post("missing", dedupe=1)),
            (NotFound, "no message type 'T'", lambda: tx.post("a", type="T")),
            (InvalidArgument, "must be a str", lambda: tx.post(None)),
            (InvalidArgument, "must be a str", lambda: tx.post(["a"])),
            (InvalidArgument, "NUL", lambda: tx.post("a\0")),
            (InvalidArgument, "NUL", lambda: tx.post("a", key="\0")),
            (InvalidArgument, "surrogate", lambda: tx.post("a", key="\ud800")),
            (InvalidArgument, "surrogate", lambda: tx.post("a", "\ud800")),
            (InvalidArgument, "must be a str", lambda: tx.post("a", key=1.5)),
            (InvalidArgument, "must be a str", lambda: tx.post("a", key=True)),
            (LimitExceeded, "1,024", lambda: tx.post("a", key="é" * 513)),
            (LimitExceeded, "1,024", lambda: tx.post("a", key=10**5000)),
            (LimitExceeded, "limit must be", lambda: tx.receive("a", limit=10**5000)),
            (InvalidArgument, "delay must be", lambda: tx.post("a", delay=10**5000)),
            (LimitExceeded, "65,536", lambda: tx.post("a", headers={"h": "x" * 65536})),
            (LimitExceeded, "128", lambda: tx.create_service("s" * 129)),
            (InvalidArgument, "blank", lambda: tx.create_service(" ")),
            (InvalidArgument, "headers", lambda: tx.post("a", headers={1: 2})),
            (InvalidArgument, "JSON", lambda: tx.post("a", object())),
            (InvalidArgument, "JSON", lambda: tx.post("a", cycle)),
            (InvalidArgument, "broker's own", lambda: tx.post("a", type=END_DIALOG)),
            (InvalidArgument, "broker's own", lambda: tx.post("duologue/replies")),
            (InvalidArgument, "expire before", lambda: tx.post("a", delay=2, expires_in=1)),
            (InvalidArgument, "must be a list", lambda: tx.post_many("a", "text")),
            (InvalidArgument, "one key for each", lambda: tx.post_many("a", [1, 2], keys=[1])),
            (InvalidArgument, "not both", lambda: tx.post_many("a", [1], keys=[1], key=1)),
            (ValidationFailed, "XML", lambda: tx.post_many("a", [b"<a/>"] * 1500 + [b"<"], type="xml")),
        ]:
            with pytest.raises(kind, match=cause):
                verb()
        tx.post("a", b"after", key="k", dedupe=1)
    assert bodies(do.drain("a")) == [b"before", b"after"]


def test_odd_names_and_keys_stay_text_on_every_path(broker, do):
    names = [*ODD, "\U0001f600" * 128]
    keys = [*ODD, "", "\U0001f600" * 256, os.urandom(512).hex()]
    with broker.transaction() as tx:
        for name in names:
            tx.create_message_type(name)
            tx.create_contract(name, any=[name])
            near = tx.begin_dialog("a", name, contract=name)
            tx.send(near, b"0", type=name, headers={name: name + "\0"})
            tx.create_service(name, contracts=[name])
            tx.send(near, b"1", type=name)
            first, second = tx.receive(name)
            assert (first.service, second.type, second.contract) == (name, name, name)
            assert first.headers == {name: name + "\0"}

        name = names[-1]
        tx.post_many(name, [b"0"] * len(keys), keys=keys)
        tx.alter_queue(name, status=False)
        tx.post_many(name, [b"1"] * len(keys), keys=keys)
        tx.alter_queue(name, status=True)
        for key in keys:
            tx.post(name, b"2", key=key, dedupe=key or None)
    for key in keys:
        assert [(m.key, m.body) for m in do.receive(name)] == [(key, b"0"), (key, b"1"), (key, b"2")]


def test_an_enum_stands_for_its_value(do):
    Name = enum.Enum("Name", {"SERVICE": "c", "TYPE": "t", "KEY": "k"}, type=str)
    do.create_message_type(Name.TYPE)
    do.create_queue(Name.SERVICE, status=False)
    do.create_service(Name.SERVICE)
    do.post(Name.SERVICE, b"1", key=Name.KEY, type=Name.TYPE)
    do.alter_queue(Name.SERVICE, status=True)
    do.post(Name.SERVICE, b"2", key=Name.KEY, type=Name.TYPE)
    do.post("c", b"3", key="k", type="t")
    assert [(m.key, m.type) for m in do.receive(Name.SERVICE)] == [("k", "t")] * 3
    do.post("a", key=enum.Enum("Number", {"ONE": 1}, type=int).ONE)
    do.post("a", key=(id := uuid4()))
    assert [m.key for m in do.drain("a")] == ["1", str(id)]


def test_a_body_of_64_mib_arrives_and_one_past_the_limit_is_refused(broker, do):
    body = os.urandom(1 << 20) * 64
    near, _ = do.converse()
    with broker.transaction() as tx:
        for verb, address in ((tx.post, "b"), (tx.send, near)):
            with raises(None, LimitExceeded, "limit is 128 MiB"):
                verb(address, bytes(MAX_BODY_BYTES + 1))
        tx.send(near, body)
    assert [m.body == body for m in do.drain("b")] == [True]


def test_a_refusal_leaves_the_callers_own_transaction_usable(broker, do, url, sql):
    sql("CREATE TABLE notes (n int)")
    near, far = do.converse()
    do.end_dialog(far)
    with closing((psycopg if is_postgres(url) else sqlite3).connect(url)) as connection:
        connection.execute("INSERT INTO notes VALUES (1)")
        tx = broker.using(connection)
        for number, verb in [
            (208, lambda: tx.post("missing")),
            (8429, lambda: tx.send(near)),
            (8426, lambda: tx.receive("a", handle=uuid4())),
            (3716, lambda: tx.drop_queue("a")),
        ]:
            with raises(number):
                verb()
        tx.post("b", b"1")
        connection.commit()
    assert (sql("SELECT n FROM notes"), bodies(do.peek("b"))) == ([(1,)], [b"1"])
