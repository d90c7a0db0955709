import io
import os
import pty
import random
import signal
import subprocess
import tracemalloc
from contextlib import suppress

import pytest

from duologue.cli import inputs, loading

LINES = ["café", "  Zoë\u2019s “tea”, €5", "plain"]
TEXT = "".join(f"{line}\n" for line in LINES)
on_sqlite = pytest.mark.parametrize("store", ["sqlite"])


def bodies(broker):
    return [message.text for message in broker.peek("billing", limit=10_000)]


def read(data):
    file = io.BytesIO(data)
    return [line for _, line in inputs.lines(file, inputs.encoding_of(file))]


def test_an_argument_with_every_option(on, billing):
    billing.create_message_type("Order")
    options = ["--key", "k", "--type", "Order", "--header", "a=b=c", "--header", "d=", "--dedupe", "once"]
    first = on("post", "billing", "hello", *options, "--expires-in", 600)
    assert on("post", "billing", "again", *options, "--json").records == [{"id": first.out.strip()}]
    [message] = billing.peek("billing")
    assert (str(message.id), message.body, message.key) == (first.out.strip(), b"hello", "k")
    assert (message.type, message.headers) == ("Order", {"a": "b=c", "d": ""})


@on_sqlite
def test_a_delayed_post_comes_later(on, billing):
    assert on("post", "billing", "much later", "--delay", 600).status == 0
    assert on("post", "billing", "soon", "--delay", 0.05).status == 0
    assert on("receive", "billing", "--wait", 30).out == "soon\n"
    assert bodies(billing) == []


@on_sqlite
def test_a_file_is_one_body_byte_for_byte(on, billing, tmp_path):
    data = b"\xff\xfe" + bytes(range(256))
    (tmp_path / "blob").write_bytes(data)
    on("post", "billing", "--file", "blob")
    on("post", "billing", "--file", "-", stdin=data)
    assert [message.body for message in billing.peek("billing")] == [data, data]


@on_sqlite
def test_create_makes_only_what_is_missing(on, broker):
    assert on("post", "billing", "x").error.endswith("add --create")
    assert on("post", "billing", "x", "--create").status == 0
    assert on("post", "other", "x").error.endswith("add --create")
    broker.create_service("other", queue="billing", contracts=[])
    assert on("post", "other", "y", "--create").status == 0
    assert bodies(broker) == ["x", "y"]


def test_lines_are_posted_in_order(on, billing):
    lines = [str(number) for number in range(2500)]
    result = on("post", "billing", "--key", "k", stdin="\n\n".join(lines).encode())
    assert (result.out, result.err) == ("Posted 2,500 messages to 'billing'.\n", "")
    assert bodies(billing) == lines


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_lines_are_the_same_however_the_file_was_saved(encoding, ending):
    assert read(TEXT.replace("\n", ending).encode(encoding)) == LINES


def test_utf8_is_never_taken_for_anything_else():
    choose = random.Random(1)
    for _ in range(100):
        line = "".join(choose.choices("ab1{}\t\x1b¤§ÃÂ©½éß€Жع中上😀", k=choose.randint(1, 20))) + "."
        assert read(line.encode()) == read(line.encode("utf-16")) == [line]


def test_memory_does_not_grow_with_the_file():
    file = io.BytesIO(("é" + "x" * 400 + "\n").encode() * 25_000)
    tracemalloc.start()
    try:
        count = sum(map(len, inputs.chunks(inputs.lines(file, inputs.encoding_of(file)))))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert count == 25_000
    assert peak < 5_000_000


@on_sqlite
def test_a_code_page_is_named_and_never_guessed(on, billing):
    data = "Łódź\nPlzeň\n".encode("cp1250")
    assert "--encoding" in on("post", "billing", stdin=data).error
    assert on("post", "billing", "--encoding", "cp1250", stdin=data).status == 0
    assert bodies(billing) == ["Łódź", "Plzeň"]


def test_a_bad_line_posts_nothing_or_says_how_many(on, billing):
    billing.create_message_type("Xml", validation="xml")
    data = b"<a/>\n" * 1200 + b"<a>\n"
    error = on("post", "billing", "--type", "Xml", stdin=data).error
    assert error.startswith("Error: line 1,201: ")
    assert error.endswith("nothing was posted")
    assert bodies(billing) == []
    error = on("post", "billing", "--type", "Xml", "--batch", 500, stdin=data).error
    assert error.endswith("posted 1,000 messages, up to line 1,000")
    assert len(bodies(billing)) == 1000


def test_dedupe_lets_a_load_be_run_again(on, billing):
    on("post", "billing", "--dedupe", "load", stdin=b"a\na\n")
    assert on("post", "billing", "--dedupe", "load", "--json", stdin=b"a\na\nb\n").records == [{"posted": 3}]
    assert bodies(billing) == ["a", "a", "b"]


@on_sqlite
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["x", "--file", "f"], "give one of"),
        (["-"], "--lines -"),
        (["--lines", "missing.txt"], "cannot read missing.txt"),
        (["--file", "."], "cannot read ."),
        (["x", "--header", "nameless"], "NAME=VALUE"),
        (["x", "--batch", 5], "are for lines"),
        (["x", "--delay", "nan"], "delay must be"),
        (["x", "--dedupe", ""], "dedupe key is empty"),
        (["--dedupe", ""], "dedupe key is empty"),
        (["--encoding", "klingon"], "no text encoding"),
        (["--encoding", "ascii"], "not ascii text"),
        (["--type", "Missing"], "no message type 'Missing'"),
    ],
)
def test_bad_input_names_its_cause(on, billing, arguments, cause):
    assert cause in on("post", "billing", *arguments, stdin=TEXT.encode()).error
    assert bodies(billing) == []


@on_sqlite
def test_oversized_input_is_refused(on, billing, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_BODY_BYTES", 10)
    assert "line 2 is over" in on("post", "billing", stdin=b"x" * 10 + b"\n" + b"x" * 11).error
    assert "the file is over" in on("post", "billing", "--file", "-", stdin=b"x" * 11).error
    assert bodies(billing) == []


@pytest.mark.parametrize(("limit", "most"), [("MAX_SQLITE_LINES", 3), ("MAX_SQLITE_CHARACTERS", 6)])
def test_a_load_that_would_lock_out_other_writers_must_name_its_batch(on, billing, store, monkeypatch, limit, most):
    monkeypatch.setattr(loading, limit, most)
    assert on("post", "billing", stdin=b"ab\n" * 3).status == 0
    assert ("give --batch" in on("post", "billing", stdin=b"ab\n" * 4).err) == (store == "sqlite")
    assert on("post", "billing", "--batch", 100, stdin=b"ab\n" * 4).status == 0
    assert len(bodies(billing)) == (7 if store == "sqlite" else 11)


@on_sqlite
def test_a_slow_pipe_holds_no_lock(billing, url, start):
    child = start("post", "billing", "--db", url, stdin=subprocess.PIPE)
    child.stdin.write(("x" * 100 + "\n") * 3000)  # more than a pipe holds, so the command is reading
    child.stdin.flush()
    billing.post("billing", "meanwhile")
    assert bodies(billing) == ["meanwhile"]
    child.stdin.close()
    assert child.finish() == "Posted 3,000 messages to 'billing'.\n"


@on_sqlite
def test_batches_flow_as_they_arrive_and_an_interruption_counts_them(billing, url, start, wait_until):
    child = start("post", "billing", "--db", url, "--batch", 2, stdin=subprocess.PIPE)
    child.stdin.write("a\nb\nc\n")
    child.stdin.flush()
    wait_until(lambda: bodies(billing))
    billing.post("billing", "meanwhile")
    child.send_signal(signal.SIGTERM)
    assert (child.wait(30), child.output) == (130, "Interrupted; posted 2 messages, up to line 2.\n")
    assert bodies(billing) == ["a", "b", "meanwhile"]


@on_sqlite
def test_progress_goes_to_standard_error_on_a_terminal(billing, url, start, tmp_path):
    (tmp_path / "lines.txt").write_text(TEXT, encoding="utf-16")
    screen, terminal = pty.openpty()
    child = start("post", "billing", "--db", url, "--lines", "lines.txt", stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as file, suppress(OSError):
        while block := file.read(4096):
            shown += block
    assert child.finish() == "Posted 3 messages to 'billing'.\n"
    assert b"100%" in shown
    assert bodies(billing) == LINES
