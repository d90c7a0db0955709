"""Odd text as a name, a key, a body, a header and an error, through each front door. It must come out as it went in."""

import asyncio
import contextlib
import json
import re
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

import duologue
import duologue.aio
from duologue.cli import output
from duologue.observe import metrics
from tests.console.conftest import visiting
from tests.limits.texts import BODIES, ODD, STEERS_A_TERMINAL, TEXTS, in_xml
from tests.network.conftest import Net, take


def fields(message):
    return message.service, message.type, message.key, message.text, message.headers


def posted(text):
    return text, text, text, text, {text: text}


def options(text):
    return {"key": text, "type": text, "headers": {text: text}}


@pytest.fixture
def parked(odd):
    """Each queue has a post whose handler failed with its text."""

    def fail(tx, message):
        raise duologue.Reject(message.text)

    for text in TEXTS:
        odd.handler(text)(fail)
        odd.post(text, text, **options(text))
    for body in BODIES:
        odd.post("NULL", body)
    odd.run(until_idle=True)
    return odd


def test_python(odd):
    for text in TEXTS:
        assert odd.post(text, text, dedupe=text, **options(text)) == odd.post(text, dedupe=text)
        odd.post_many(text, [text] * 2, **options(text))
        assert [fields(message) for message in take(odd, text, 3)] == [posted(text)] * 3
        with odd.transaction() as tx:
            tx.send_many(tx.begin_dialog(text, text, contract=text), [text, *BODIES], type=text)
            sent = tx.receive(text)
            assert [(m.contract, m.text) for m in sent] == [(text, body) for body in [text, *BODIES]]
            tx.end_dialog(sent[0].handle, error=1, description=text)
            assert tx.receive(text)[0].error.description == in_xml(text)
    odd.post("NULL", key="", headers={"": ""})
    assert fields(take(odd, "NULL")[0]) == ("NULL", "DEFAULT", "", "", {"": ""})
    for bad in ("", " ", "a\0", "\ud800"):
        with pytest.raises(duologue.InvalidArgument):
            odd.create_service(bad)


def test_asyncio(odd, url):
    async def main():
        async with duologue.aio.Broker(url) as broker:
            await asyncio.gather(*(broker.post(text, text, **options(text)) for text in TEXTS))
            async with broker.transaction() as tx:
                return [fields(message) for text in TEXTS for message in await tx.receive(text)]

    assert asyncio.run(main()) == list(map(posted, TEXTS))


def test_plain_sql(odd, sql, store):
    statement = {
        "sqlite": "INSERT INTO duologue_post (service, type, key, body, headers) VALUES (?, ?, ?, ?, ?)",
        "postgres": "SELECT duologue.post(service => ?, type => ?, key => ?, body => ?::text, headers => ?)",
    }[store]
    for text in TEXTS:
        sql(statement, [text, text, text, text, json.dumps({text: text})])
        odd.post(text, text, **options(text))
        with odd.transaction() as tx:  # one group, so both doors agree on the key
            assert [fields(message) for message in tx.receive(text)] == [posted(text)] * 2
        if store == "postgres":
            odd.post(text, text, **options(text))
            query = "SELECT service, type, key, convert_from(body, 'UTF8'), headers FROM duologue.receive(?)"
            assert sql(query, [text]) == [posted(text)]


def test_commands(odd, command):
    for text in TEXTS:
        command("post", f"--key={text}", f"--type={text}", f"--header=h={text}", "--", text, text)
        command("peek", "--", text)
        [record] = command("receive", "--json", "--", text).records
        assert [record[name] for name in ("service", "type", "key", "body", "headers")] == [text] * 4 + [{"h": text}]
        odd.post(text, text)
        assert command("receive", "--", text).out.count("\n") == 1
        assert command("peek", "--", f"{text[:-1]}!", status=1).error
    odd.post_many("NULL", BODIES, key="k")
    assert [record["body"] for record in command("receive", "NULL", "--all", "--json").records] == BODIES


def test_reports_logs_and_metrics(caplog, parked, command):
    log = "\n".join(map(output._SafeFormatter().format, caplog.get_records("setup")))
    assert (STEERS_A_TERMINAL.search(log), "ERROR forged" in log, "\nERROR forged" in log) == (None, True, False)
    with parked.transaction() as tx:
        for text in TEXTS:
            tx.send(tx.begin_dialog(text, text + "?"), text)
            tx.send(tx.begin_dialog(text, text), text, headers={text: text})
            tx.end_dialog(tx.receive(text)[0].handle, error=1, description=text)
    for words in ("status", "diagnose --patience 0", "parked", "parked show --all", "refused", "dialogs"):
        command(*words.split())
        assert command(*words.split(), "--json").out.isascii()
    command("trace", "--last", 100, "--for", 0.01)
    shown = command("parked", "show", "--all", "--json").records
    assert {(each["queue"], each["key"]) for each in shown} == {("NULL", None), *((text, text) for text in TEXTS)}
    families = {family.name: family for family in text_string_to_metric_families(metrics.text(parked.status))}
    assert {each.labels["queue"] for each in families["duologue_queue_parked_groups"].samples} == set(TEXTS)
    command("metrics")


def test_remedies_survive_a_shell(odd, command, tmp_path):
    for text in TEXTS:
        odd.pause(text)
        odd.post(text)
    remedies = re.findall(r"^  \$ (.*)", command("diagnose", "--patience", 0).out, re.MULTILINE)
    # The shell only splits the words, which spares a process for each command.
    script = "\n".join([r"""duologue() { printf '%s\0' "$@" END; }""", *remedies])
    heard = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout.decode()
    for words in heard.split("\0END\0")[:-1]:
        command(*words.split("\0"))
    assert {queue.name: queue.state for queue in odd.status().queues} == dict.fromkeys(TEXTS, "on")
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize("store", ["sqlite"])
def test_the_console(parked):
    with visiting(parked) as visitor:
        pages = [visitor.page(address) for address in ("", "map", "queues", "parked", "dialogs", "refused")]
        links = {
            link for page in pages for link in page.xpath("//main//a/@href") if re.search("/(queue|message)[?]", link)
        }
        pages += [*map(visitor.page, links), *(visitor.page("find", q=text) for text in TEXTS)]
    for page in pages:
        assert not page.xpath("//odd | //script[not(@src)]")
        assert not STEERS_A_TERMINAL.search(page.text_content())
    headings = {page.xpath("string(//h1)") for page in pages}
    for name in ("quotes", "markup", "alphabets", "array", "longest"):
        assert any(ODD[name] in heading for heading in headings), name


@pytest.mark.parametrize("store", ["sqlite"])
def test_the_sql_command(broker, command):
    for text in TEXTS:
        name, literal = "[" + text.replace("]", "]]") + "]", "N'" + text.replace("'", "''") + "'"
        query = f"SELECT {literal} AS {name}; PRINT {literal}; THROW 50000, {literal}, 1"
        command("sql", "-x", "-Q", query, status=1)
        out = command("sql", "-x", "--json", "-Q", query, status=1).out
        assert json.dumps(text.replace("\r\n", "\n")) in out  # a script's line endings are all alike


def test_t_sql_over_tds(broker, client):
    cursor = client.connection.cursor()
    for number, text in enumerate(TEXTS):
        name = "[" + text.replace("]", "]]") + "]"
        cursor.execute(f"CREATE QUEUE {name}; CREATE SERVICE {name} ON QUEUE {name} ([DEFAULT])")
        cursor.execute(f"CREATE TABLE t{number} ({name} nvarchar(200) PRIMARY KEY)")
        begin = "DECLARE @h uniqueidentifier; BEGIN DIALOG @h FROM SERVICE %s TO SERVICE %s"
        for _ in range(2):
            cursor.execute(begin + "; SEND ON CONVERSATION @h (%s)", [text] * 3)
        [message] = take(broker, text)
        assert (message.service, message.text) == (text, text)
        cursor.execute(f"DECLARE @b nvarchar(200); RECEIVE @b = message_body FROM {name}; INSERT t{number} VALUES (@b)")
        cursor.execute(f"SELECT * FROM t{number} WHERE {name} IS NOT NULL")
        assert (cursor.description[0][0], cursor.fetchall()) == (text, [(text,)])
        with pytest.raises(client.module.Error) as raised:
            cursor.execute("THROW 50000, %s, 1", [text.replace("%", "%%")])
        assert raised.value.text == text


def test_over_a_route(odd, tmp_path, command):
    with contextlib.ExitStack() as stack:
        net = Net(tmp_path, stack)
        shop, bank = net.broker("shop", "orders"), net.broker("bank", url=odd.engine.url)
        net.pair(bank, shop, *TEXTS, offering=["orders"])
        with shop.transaction() as tx:
            for text in TEXTS:
                tx.create_message_type(text)
                tx.post(text, text, **options(text))
            tx.send_many(tx.begin_dialog("orders", "NULL"), BODIES)
        net.start(shop, listen=False)
        for text in TEXTS:
            arrived = take(bank, text, 1 + len(BODIES) * (text == "NULL"))
            assert [fields(message) for message in arrived if message.key] == [posted(text)]
            assert [message.text for message in arrived if not message.key] == BODIES * (text == "NULL")
        command("peer", "list")
        command("status")


@pytest.mark.parametrize("store", ["sqlite"])
def test_a_syntax_error_does_not_quote_a_password(broker, command):
    for mistake in ("= 'hunter2", "'hunter2'", "= 'a'hunter2''", "= 'a' 'hunter2"):
        error = command("sql", "-Q", f"CREATE LOGIN ada WITH PASSWORD {mistake}", status=1).err
        assert ("'***'" in error, "hunter2" in error) == (True, False), error
