"""Work of size `n` for the limits of durations, pairing, keys, scripts and commands."""

import contextlib
import io
import socket
import ssl
import tempfile
from pathlib import Path
from unittest import mock

import duologue
from duologue.cli import app, loading
from duologue.cli.commands import run
from duologue.cli.sql import runner
from duologue.core import arguments
from duologue.core.security import master_key, x509
from duologue.node.network import pairing
from duologue.store import secrets
from duologue.tds import certificates
from duologue.tsql import scripts
from tests.network.conftest import take
from tests.support.server import free_port


class Refused(Exception):
    """A command failed, or a server said no or hung up."""


@contextlib.contextmanager
def file_of(*pieces):
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "input")).open("wb") as file:
            file.writelines(pieces)
        yield path


@contextlib.contextmanager
def stranger():
    with tempfile.TemporaryDirectory() as folder, duologue.Broker(Path(folder, "stranger.db")) as broker:
        yield broker


@contextlib.contextmanager
def deaf_address():
    """A port that is ours, and refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def command(url, *words, stdin=b""):
    with (
        contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())),
        contextlib.redirect_stderr(err := io.TextIOWrapper(io.BytesIO())),
        mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin))),
    ):
        status = app.run([*map(str, words), "--db", url])
    if status:
        err.seek(0)
        raise Refused(err.read())


def _far_name(broker, n):
    name = "😀" * n
    with deaf_address() as address:
        broker.create_route("far", service=name, address=address)
        broker.post(name)
        with broker.transaction() as tx:
            tx.send(tx.begin_dialog("a", name))
        broker.drop_route("far")


def _durations_of_messages(broker, n):
    broker.create_service(name := f"late {n}")
    broker.post(name, delay=n)
    broker.post(name, expires_in=n)
    broker.create_route(name, service="nobody", address="LOCAL", lifetime=n)
    with broker.transaction() as tx:
        tx.begin_dialog("a", name, lifetime=n)
        tx.set_timer(tx.begin_dialog("a", name), n)
        assert len(tx.receive(name, wait=n)) == 1
    for words in ("status", "dialogs", "diagnose --patience 0"):
        command(broker.engine.url, *words.split())
    views = ("conversation_endpoints", "transmission_queue", "routes")
    command(broker.engine.url, "sql", "-Q", " ".join(f"SELECT * FROM sys.{view}" for view in views))


def _durations_of_nodes(broker, n):
    kept = dict.fromkeys(("timeout", "keep_refused", "keep_closed", "dedupe_window"), n)
    with duologue.Broker(broker.engine.url, **kept) as patient, deaf_address() as address:
        patient.handler(name := f"echo {n}", retry=duologue.Retry(2, n, n))(lambda tx, m: tx.reply(m, m.body))
        patient.start_trace(n)
        with patient.running(grace=n):
            assert patient.request(name, "back", timeout=n).text == "back"
        patient.stop_trace()
        patient.post(name, dedupe="once")
        patient.invite(f"late{n}", address=address, expires_in=n)
        assert "invited" in {peer.state for peer in patient.peers()}


def _services(broker, n):
    ours, theirs = ([f"{side}{n}.{each}".ljust(256, "😀") for each in range(n)] for side in "ab")
    address = f"127.0.0.1:{free_port()}"
    invitation = broker.invite(f"many{n}", address=address, services=ours, remote_services=theirs)
    with broker.running(listen=address), stranger() as other:
        offers = [f"--service={name}" for name in theirs]
        command(other.engine.url, "peer", "join", "-", *offers, stdin=invitation.encode("utf-16"))
        assert sorted(other.peers()[0].routed_services) == sorted(ours)
        assert sorted(next(p for p in broker.peers() if p.name == f"many{n}").routed_services) == sorted(theirs)


def _invitation(broker, n):
    with stranger() as other, deaf_address() as address:
        other.join(broker.invite(f"padded{n}", address=address).ljust(n))


def _certificate(broker, n):
    with stranger() as other:
        broker.create_peer(f"certified{n}", ssl.DER_cert_to_PEM_cert(other.certificate()).ljust(n))


def _private_key(broker, n):
    with stranger() as other, tempfile.TemporaryDirectory() as folder:
        certificate, key = (path.read_text() for path in certificates.self_signed(Path(folder), "localhost"))
        other.create_master_key("a long password")
        other.create_certificate("ours", certificate, private_key=key.ljust(n))


def _processes(broker, n):
    """A shell stands in for each worker, since so many Pythons take gigabytes."""
    with stranger() as other, file_of(b'#!/bin/sh\necho >> "$0.ran"\n') as worker:
        other.migrate()
        worker.chmod(0o700)
        with mock.patch("sys.executable", str(worker)), mock.patch.dict("os.environ"):
            command(other.engine.url, "run", "--until-idle", "--processes", n)
        assert worker.with_suffix(".ran").read_text() == "\n" * n


def _password(broker, n):
    with stranger() as other:
        other.create_master_key("😀" * n)
        other.open_master_key("😀" * n)


def _key_file(broker, n):
    with file_of(b"k" * n) as path:
        assert secrets.read(path) == "k" * n


def _script(make, read=str):
    return lambda broker, n: list(scripts.Script(read).batches(make(n), "<test>"))


def _script_file(broker, n):
    batch = b"--".ljust((1 << 20) - 4) + b"\nGO\n"
    with file_of((batch * (n // len(batch))).ljust(n)) as path:
        command(broker.engine.url, "sql", "-i", path)


def _load(pieces):
    """On SQLite, which alone has the limit."""

    def work(broker, n):
        with stranger() as other, file_of(*pieces(n)) as path:
            other.create_service("a")
            command(other.engine.url, "post", "a", "--lines", path)
            assert take(other, "a")

    return work


SMALL = {
    "far name": (arguments.MAX_FAR_NAME, _far_name),
    "durations of messages": (arguments.MAX_INT, _durations_of_messages),
    "durations of nodes": (arguments.MAX_INT, _durations_of_nodes),
    "invitation": (pairing.MAX_INVITATION, _invitation),
    "certificate": (x509.MAX_BYTES, _certificate),
    "key file": (secrets.MAX_FILE_BYTES, _key_file),
    "depth of :r": (scripts.MAX_INCLUDE_DEPTH, _script(":r {}".format, lambda n: f":r {int(n) - 1}" * (n != "1"))),
}
LARGE = {
    "offered services": (pairing.MAX_SERVICES, _services),
}
STORELESS = {
    "processes": (run.MAX_PROCESSES, _processes),
    "private key": (x509.MAX_BYTES, _private_key),
    "password": (master_key.MAX_PASSWORD, _password),
    "files of :r": (scripts.MAX_INCLUDES, _script(lambda n: ":r PRINT 1\n" * n)),
    "lines of a batch": (scripts.MAX_BATCH_LINES, _script(lambda n: "--\n" * n)),
    "script": (runner.MAX_SCRIPT_BYTES, _script_file),
    "lines to post": (loading.MAX_SQLITE_LINES, _load(lambda n: [b"x\n" * n])),
    "text to post": (
        loading.MAX_SQLITE_CHARACTERS,
        _load(lambda n: [b"x" * (1 << 20) + b"\n"] * (n >> 20) + [b"x" * (n % (1 << 20))]),
    ),
}
