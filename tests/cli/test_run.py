import logging
import os
import re
import signal
import sys

import pytest

from duologue.node import signals, supervisor
from duologue.node.supervisor import Supervisor
from tests.support.proxy import Proxy

SHOP = """
import os, pathlib, sys, time
import duologue

broker = duologue.Broker(os.environ["DUOLOGUE_DB"])

@broker.handler("billing", retry=duologue.Retry(backoff=0))
def bill(tx, message):
    os.write(1, f"began {message.text} in {os.getpid()}{sys.stdin.read()}\\n".encode())
    while message.text == "slow" and not pathlib.Path("go").exists():
        time.sleep(0.01)

@broker.handler("mail")
def mail(tx, message):
    raise duologue.Reject("no \\x1b[2J mail")
"""
HEAD = "import duologue\nbroker = duologue.Broker('shop.db')\n"
on_sqlite = pytest.mark.parametrize("store", ["sqlite"])


@pytest.fixture
def run(start, url, billing, tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    billing.create_service("mail")
    return lambda *arguments, **options: start("run", *arguments, "--db", url, **options)


@pytest.fixture
def run_here(cli, monkeypatch, tmp_path):
    """Runs a module's source in this process, and forgets what it imported."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run_here(source, *arguments, file="shop.py"):
        (tmp_path / file).write_text(source)
        return cli("run", *arguments, "--until-idle")

    yield run_here
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def workers(child):
    return [int(pid) for pid in re.findall(r"worker (\d+) started", child.output)]


@on_sqlite
def test_it_drains_the_chosen_queues(run, billing):
    billing.post("billing", "order")
    billing.post("mail", "letter")
    output = run("shop:broker", "--until-idle", "--queues", "billing").finish()
    assert "began order" in output
    assert "with handlers for 'billing'\n" in output
    assert (len(billing.peek("billing")), len(billing.peek("mail")), billing.parked()) == (0, 1, [])


@on_sqlite
def test_failures_are_logged_safely(run, billing):
    id = billing.post("mail", "letter")
    output = run("shop.py", "--until-idle", "--queues", "billing, mail").finish()
    assert re.search(f"ERROR .*{id}.*parked", output)
    assert r"no \x1b[2J mail" in output


@on_sqlite
def test_a_bare_node_delivers_delayed_posts(run, billing, wait_until):
    billing.post("billing", "later", delay=0.01)
    child = run()
    wait_until(lambda: billing.peek("billing"))
    child.terminate()
    assert "no handlers" in child.finish()


@pytest.mark.parametrize(
    ("source", "arguments", "cause"),
    [
        ("", ["shpo"], "there is no module 'shpo'"),
        ("", ["shpo.py"], "there is no file shpo.py"),
        ("", ["a/b"], "not a module or a .py file"),
        ("\nimport missing", ["shop"], r"cannot import shop: .*'missing' \(at .*shop.py, line 2\)"),
        ("lazy from missing import broker", ["shop"], "cannot import shop:broker: .*'missing'"),
        ("def f(:", ["shop.py"], r"SyntaxError: .*shop.py, line 1"),
        ("raise SystemExit(0)", ["shop"], "cannot import shop: SystemExit"),
        (HEAD, ["shop:app"], "nothing named 'app'; try shop:broker"),
        ("broker = 5", ["shop"], "not a duologue.Broker"),
        (HEAD + "broker.handler('q')(lambda message: 0)", ["shop"], r"must take two arguments, \(tx, message\)"),
        (HEAD + "broker.handler('q')(lambda: 0)", ["shop", "--processes", 2], "must take two arguments"),
        (HEAD + "broker.handler('q', concurrency=0)(print)", ["shop"], "concurrency must be .*line 3"),
        (HEAD, ["shop", "--queues", "typo", "--processes", 2], "no handler reads queue 'typo'"),
        (HEAD, ["shop", "--db", "other.db"], "not what --db names"),
        (HEAD, ["shop", "--grace", -1], "--grace must be at least 0"),
    ],
)
def test_a_fault_stops_it_at_the_start(run_here, source, arguments, cause, tmp_path):
    assert re.search(cause, run_here(source, *arguments).error)
    assert list(tmp_path.glob("*.db")) == []


def test_a_file_in_a_package_is_imported_once_under_its_own_name(run_here, tmp_path, caplog):
    (tmp_path / "src/store").mkdir(parents=True)
    (tmp_path / "src/store/__init__.py").touch()
    (tmp_path / "src/store/jobs.py").write_text("from store.app import broker\nbroker.handler('q')(lambda tx, m: 0)")
    caplog.set_level(logging.INFO)
    assert run_here(HEAD + "from . import jobs", "src/store/app.py:broker", file="src/store/app.py").status == 0
    assert "with handlers for 'q'" in caplog.text


def test_it_runs_an_asyncio_broker(run_here):
    source = """
import duologue.aio
broker = duologue.aio.Broker("shop.db")

@broker.handler("billing")
async def bill(tx, message):
    print("billed", message.text)

broker.blocking.post("billing", "order")
"""
    assert run_here(source, "shop").out == "billed order\n"


def test_a_file_named_like_a_loaded_module_is_refused(run_here):
    assert "rename" in run_here(HEAD, "logging.py", file="logging.py").error


@on_sqlite
def test_a_dead_worker_is_replaced_and_its_message_handled(run, billing, tmp_path):
    billing.post("billing", "slow")
    child = run("shop", "--processes", 1, "--until-idle")
    child.wait_for("began slow")
    os.kill(workers(child)[0], signal.SIGKILL)
    (tmp_path / "go").touch()
    output = child.finish()
    first, second = workers(child)
    assert f"worker {first} was ended by signal 9" in output
    assert f"began slow in {second}" in output
    assert billing.peek("billing") == []


@on_sqlite
def test_sigterm_lets_work_in_flight_finish(run, billing, tmp_path, wait_until):
    billing.post("billing", "slow")
    child = run("shop", "--processes", 2)
    child.wait_for("began slow")
    wait_until(lambda: child.output.count("serving") == 2)
    child.terminate()
    child.wait_for("stopped")  # the idle worker
    (tmp_path / "go").touch()
    assert "rolled back" not in child.finish()
    assert billing.peek("billing") == []


def test_a_signal_and_its_forwarded_echo_are_one_request(monkeypatch):
    requests = signals.StopSignals()
    with requests.caught():
        monkeypatch.setattr(signals, "ECHO_SECONDS", 60)
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGTERM)
        assert requests.count == 1
        monkeypatch.setattr(signals, "ECHO_SECONDS", -1)
        signal.raise_signal(signal.SIGINT)
        assert requests.count == 2


@on_sqlite
def test_workers_do_not_outlive_a_killed_supervisor(run, billing):
    billing.post("billing", "slow")
    reader, writer = os.pipe()
    child = run("shop", "--processes", 1, "--grace", 0.1, stdout=writer)
    os.close(writer)
    with os.fdopen(reader) as shared_output:
        assert shared_output.readline().startswith("began slow")
        child.kill()
        assert shared_output.read() == ""  # it ends when the last process that holds it has
    assert "the supervisor has gone" in child.output
    assert [(message.text, message.attempt) for message in billing.peek("billing")] == [("slow", 1)]


def test_workers_that_keep_dying_are_replaced_ever_more_slowly(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(supervisor, "FIRST_DELAY_SECONDS", 0.01)
    monkeypatch.setattr(supervisor, "LONGEST_DELAY_SECONDS", 0.05)
    fails_five_times = ["sh", "-c", 'echo >> "$0"; test $(wc -l < "$0") -gt 5', str(tmp_path / "starts")]
    Supervisor(fails_five_times, os.environ, 1, 0, until_idle=True).run()
    assert re.findall(r"status 1; another starts in (\S+) s", caplog.text) == ["0.01", "0.02", "0.04", "0.05", "0.05"]


def test_a_worker_that_will_not_stop_is_killed(monkeypatch, caplog):
    monkeypatch.setattr(supervisor, "EXIT_SECONDS", 0.1)
    deaf = ["sh", "-c", "trap '' TERM; kill $PPID; read _"]
    Supervisor(deaf, os.environ, 1, 0, until_idle=False).run()
    assert "did not stop in time, and was killed" in caplog.text


@pytest.mark.parametrize("store", ["postgres"])
@pytest.mark.parametrize("target", [[], ["shop"]])
def test_it_waits_for_a_server_that_is_down_at_its_start(billing, start, url, postgres, tmp_path, target):
    (tmp_path / "shop.py").write_text(SHOP + "broker.create_service('made on import')")
    with Proxy(postgres.port) as link:
        with link.cut():
            child = start("run", *target, "--db", url.replace(f":{postgres.port}/", f":{link.port}/"))
            child.wait_for("tries until it answers")
        child.wait_for("serving")


@pytest.mark.parametrize("store", ["postgres"])
def test_it_does_not_wait_for_a_mistake_to_pass(cli, url):
    assert "does not exist" in cli("run", "--db", f"{url}_mistyped").error
    assert "does not exist" in cli("run", "--db", url.replace("postgres@", "nobody@")).error
    assert "invalid sslmode" in cli("run", "--db", f"{url}?sslmode=always").error
