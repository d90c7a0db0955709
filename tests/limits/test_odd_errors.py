"""Odd text on dialogs and as the cause of a failure, and text that no database can hold, through each front door."""

import asyncio
import contextlib
import json
import re

import pytest

import duologue
import duologue.aio
from duologue.cli import tls
from duologue.core.dialogs import MAX_DESCRIPTION
from tests.console.conftest import visiting
from tests.limits.texts import BODIES, STEERS_A_TERMINAL, TEXTS, in_xml
from tests.network.conftest import Net, take

DESCRIPTIONS = [*TEXTS, "😀" * MAX_DESCRIPTION]
UNFIT = ["a\0b", "a\udc80", "x" * 200_000]
"""For a name or a key."""


def test_asyncio_dialogs(odd, url):
    async def main():
        async with duologue.aio.Broker(url) as broker, broker.transaction() as tx:
            for text in TEXTS:
                await tx.send_many(await tx.begin_dialog(text, text, contract=text), [text, *BODIES], type=text)
                sent = await tx.receive(text)
                assert [message.text for message in sent] == [text, *BODIES]
                await tx.end_dialog(sent[0].handle, error=1, description=text)
                assert (await tx.receive(text))[0].error.description == in_xml(text)
            for text in UNFIT:
                for refused in (tx.post(text), tx.post("NULL", key=text), tx.receive(text)):
                    with pytest.raises(duologue.Error, match=r"(?s)^.{1,300}$"):
                        await refused

    asyncio.run(main())


def test_sql_functions(odd, sql, store):
    post = {
        "sqlite": "INSERT INTO duologue_post (service, body, key) VALUES (?, ?, ?)",
        "postgres": "SELECT duologue.post(?, ?::bytea, ?)",
    }[store]
    for body in BODIES:
        sql(post, ["NULL", body.encode(), ""])
    assert [(m.key, m.text) for m in take(odd, "NULL", len(BODIES))] == [("", body) for body in BODIES]
    for service, key in [("", None), (UNFIT[0], None), (UNFIT[2], None), ("NULL", UNFIT[0]), ("NULL", UNFIT[2])]:
        with pytest.raises(Exception, match=r"service|key|NUL") as raised:
            sql(post, [service, b"", key])
        assert len(str(raised.value)) < 1000
    for text in TEXTS if store == "postgres" else ():
        with odd.transaction() as tx:
            handle = tx.begin_dialog(text, text, contract=text)
        sql("SELECT duologue.send(?, ?::text, ?, ?)", [handle, text, text, json.dumps({text: text})])
        assert [(m.type, m.text, m.headers) for m in take(odd, text)] == [(text, text, {text: text})]


def test_commands(broker, command, on):
    broker.migrate()
    for text in TEXTS:
        command("service", "create", "--", text)
        command("route", "create", f"--service={text}", "--address=LOCAL", "--", text)
    assert {each["name"] for each in command("route", "--json").records} >= set(TEXTS)
    command("route")
    for body in BODIES:
        assert on("post", "NULL", "--key=", "--file", "-", stdin=body.encode()).status == 0
    assert [(m.key, m.text) for m in take(broker, "NULL", len(BODIES))] == [("", body) for body in BODIES]
    for text in UNFIT:
        for words in (["post", text, "x"], ["post", "NULL", "x", "--key", text], ["peek", text], ["pause", text]):
            assert len(command(*words, status=None).error) < 500


@pytest.mark.parametrize("store", ["sqlite"])
def test_too_much_input_is_refused_and_never_cut(do, on, tmp_path):
    (tmp_path / "big.pem").write_bytes(data := b"x" * (2 << 20))
    assert "too long to be an invitation" in on("peer", "join", "-", stdin=data).error
    assert "too long to be a password" in on("security", "unlock", stdin=data).error
    with pytest.raises(duologue.LimitExceeded, match="too large for a certificate"):
        tls.load(tmp_path / "big.pem", None, "localhost")


def test_what_a_handler_raises(broker, command, caplog):
    caplog.set_level("CRITICAL", "duologue")  # xdist cannot pass on a captured log that has half a surrogate pair

    def fail(tx, message):
        raise ValueError(causes[int(message.text)])

    causes = ["", *UNFIT, "".join(TEXTS)]
    broker.handler("q", retry=duologue.Retry(1))(fail)
    broker.post_many("q", [str(n) for n in range(len(causes))])
    broker.run(until_idle=True)
    assert len(broker.parked()) == len(causes)
    assert len(command("parked", "show", "--all").out) < 100_000
    command("status")
    with visiting(broker) as visitor:
        parked = visitor.page("parked")
        for page in [parked, *map(visitor.page, set(parked.xpath("//main//a[contains(@href, 'message?')]/@href")))]:
            assert not page.xpath("//odd | //script[not(@src)]")
            assert not STEERS_A_TERMINAL.search(page.text_content())


@pytest.mark.parametrize("store", ["sqlite"])
def test_the_consoles_buttons_dialogs_and_search(odd):
    with odd.transaction() as tx:
        handles = [tx.begin_dialog(text, text) for text in TEXTS]
        for text, handle in zip(TEXTS, handles, strict=True):
            tx.send(handle, text)
            tx.end_dialog(tx.receive(text)[0].handle, error=1, description=text)
    with visiting(odd) as visitor:
        pages = [visitor.page("find", q=str(handle)) for handle in handles]
        for text in TEXTS:
            [form] = visitor.page("queue", name=text).xpath("//form[contains(@action, 'pause')]")
            # A browser sends every line ending in a field as CRLF.
            fields = {name: re.sub(r"\r\n?|\n", "\r\n", value) for name, value in form.fields.items()}
            pages.append(visitor.tree(visitor.post(form.action, data=fields)))
        for address in ("find?q=", "queue?name="):
            for text in ("a%00b", "%ED%B2%80", "%FF", "x" * 10_000):
                assert visitor.get(visitor.home + address + text).status_code < 500, address + text
    assert {queue.name: queue.state for queue in odd.status().queues} == dict.fromkeys(TEXTS, "paused")
    for page in pages:
        assert not page.xpath("//odd | //script[not(@src)]")
        assert not STEERS_A_TERMINAL.search(page.text_content())


def test_t_sql_over_tds(odd, client):
    begin = "DECLARE @h uniqueidentifier; BEGIN DIALOG @h FROM SERVICE [NULL] TO SERVICE 'NULL';"
    for body in BODIES:
        client.run(f"{begin} SEND ON CONVERSATION @h (?)", body)
        assert client.run("RECEIVE ISNULL(CAST(message_body AS nvarchar(max)), '') FROM [NULL]") == [(body,)]
    for text in [*TEXTS, "中" * MAX_DESCRIPTION]:
        client.run(
            f"{begin} SEND ON CONVERSATION @h; RECEIVE @h = conversation_handle FROM [NULL];"
            "END CONVERSATION @h WITH ERROR = 1 DESCRIPTION = ?",
            text,
        )
        assert take(odd, "NULL")[0].error.description == in_xml(text)
    for value in ("N''", "N'a' + NCHAR(0)", "NCHAR(56448)", "REPLICATE(CAST('x' AS nvarchar(max)), 200000)"):
        for statement in ("BEGIN DIALOG @h FROM SERVICE @t TO SERVICE @t", "EXEC @t", "THROW 50000, @t, 1"):
            with pytest.raises(client.module.Error, match=r"(?s)^.{0,5000}$"):
                client.connection.cursor().execute(
                    f"DECLARE @h uniqueidentifier, @t nvarchar(max) = {value}; {statement}"
                )
            assert client.run("SELECT 1") == [("1",)]


@pytest.mark.parametrize("store", ["sqlite"])
def test_half_a_surrogate_pair_in_what_t_sql_says(broker, client, command):
    with pytest.raises(client.module.Error, match="a\ufffdb"):
        client.connection.cursor().execute("DECLARE @t nvarchar(9) = N'a' + NCHAR(55357) + N'b'; THROW 50000, @t, 1")
    for padding in ("", "x"):  # in one of them, the longest message that TDS carries ends within a pair
        client.connection.cursor().execute(f"PRINT N'{padding}{'😀' * 5000}'")
    for options in ([], ["--json"]):
        script = "DECLARE @t nvarchar(9) = NCHAR(55357); SELECT @t; PRINT @t; THROW 50000, @t, 1"
        result = command("sql", *options, "-Q", script, status=1)
        assert "50000" in result.out + result.err


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_t_sql_error_quotes_only_part_of_a_huge_value(broker, command):
    error = command("sql", "-Q", "SELECT CAST(REPLICATE(CAST('x' AS varchar(max)), 200000) AS int)", status=1).err
    assert (len(error) < 4200, "to data type int" in error) == (True, True)


def test_over_a_route(odd, tmp_path):
    with contextlib.ExitStack() as stack:
        net = Net(tmp_path, stack)
        shop, bank = net.broker("shop", "orders"), net.broker("bank", url=odd.engine.url)
        net.pair(bank, shop, "NULL", offering=["orders"])
        with shop.transaction() as tx:
            for text in TEXTS:
                tx.create_message_type(text)
                tx.create_contract(text, initiator=[text])
                bank.alter_service("NULL", add_contracts=[text])
                tx.send(tx.begin_dialog("orders", "NULL", contract=text), text, type=text, headers={text: text})
            tx.send(tx.begin_dialog("orders", "NULL"), DESCRIPTIONS[-1])
        net.start(shop, listen=False)
        arrived = take(bank, "NULL", len(DESCRIPTIONS))
        assert {(m.contract, m.type, *m.headers) for m in arrived if m.headers} == {(text,) * 3 for text in TEXTS}
        with bank.transaction() as tx:
            for message in arrived:
                tx.end_dialog(message.handle, error=1, description=message.text)
        errors = take(shop, "orders", len(DESCRIPTIONS))
        assert {message.error.description for message in errors} == set(map(in_xml, DESCRIPTIONS))
