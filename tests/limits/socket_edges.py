"""Work of size `n` for the limits of peers and of TDS, against servers that it starts on loopback."""

import contextlib
import select
import socket
import tempfile
import time
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

from duologue.node.network import connection, links
from duologue.tds import certificates
from duologue.tds.limits import Limits
from duologue.tds.listener import Listener
from duologue.tds.server import TdsServer
from duologue.tds.wire import handshake, packets, requests
from duologue.tsql import Server
from duologue.tsql.statements import prepared
from duologue.wire import codec, frames
from duologue.wire.frames import Goodbye, Packet, Parcel, Ready
from tests.limits.local_edges import Refused, stranger
from tests.network.conftest import take
from tests.support.frames import calling, item, parcel
from tests.support.server import free_port
from tests.tds import raw
from tests.tds.serving import PASSWORD, prepare, quick_hashes

ERROR_TOKEN = b"\xaa"


@contextlib.contextmanager
def node(broker):
    """Gives a way to open a bare socket to a running node, and one to log in to it as a peer."""
    address = f"127.0.0.1:{free_port()}"
    with contextlib.ExitStack() as stack:
        stack.enter_context(broker.running(listen=address))

        @cache
        def peer(name):
            caller = stack.enter_context(stranger())
            caller.join(broker.invite(name + uuid4().hex, address=address, services=["a"]))
            return caller

        def log_in(name=""):
            stream = stack.enter_context(calling(SimpleNamespace(addresses={"bank": address}), peer(name), broker))
            stream.settimeout(90)
            stream.sendall(codec.GREETING)
            stream.reader = codec.Reader()
            hear(stream, Ready)
            return stream

        yield lambda: stack.enter_context(socket.create_connection(connection.split(address), 90)), log_in


def hear(stream, kind):
    while data := stream.recv(1 << 16):
        for frame in stream.reader.feed(data):
            if isinstance(frame, Goodbye):
                raise Refused(frame.reason)
            if isinstance(frame, kind):
                return frame
    raise Refused("it hung up")


def _deliver(broker, stream, data, count=1):
    with contextlib.suppress(OSError):  # its goodbye says why
        stream.sendall(data)
    while not isinstance(hear(stream, Packet).content, frames.Ack):
        pass
    take(broker, "a", count)


def _oldest_stays(sockets):
    if select.select(sockets[:1], [], [], 1)[0]:
        raise Refused("it closed the oldest")


def _peer_logins(broker, n):
    with node(broker) as (dial, _):
        _oldest_stays([dial() for _ in range(n)])


def _peer_connections(broker, n):
    with node(broker) as (_, log_in):
        first, *_ = [log_in() for _ in range(n)]
        first.settimeout(1)
        with contextlib.suppress(TimeoutError):
            hear(first, Goodbye)


def _frame(broker, n):
    overhead = len(parcel("a", item(bytes(100_000)))) - 100_000 - 4
    data = parcel("a", item(bytes(n - overhead)))
    assert len(data) == 4 + n
    with node(broker) as (_, log_in):
        _deliver(broker, log_in(), data)


def _parcel_messages(broker, n):
    with node(broker) as (_, log_in):
        _deliver(broker, log_in(), parcel("a", *(item(b"") for _ in range(n))), n)


def _parcel_bytes(broker, n):
    overhead = len(codec.encode_items([item(bytes(100_000))] * 2)) - 200_000
    data = codec.encode_items([item(bytes(n // 2)), item(bytes(n - n // 2 - overhead))])
    id, stream_id, sender = (str(uuid4()) for _ in range(3))
    with node(broker) as (_, log_in):
        stream = log_in()
        for offset in range(0, n, frames.FRAGMENT_BYTES):
            part = Parcel(
                stream_id, 0, id, "", 0, time.time(), n, offset, data[offset : offset + frames.FRAGMENT_BYTES]
            )
            stream.sendall(codec.encode(Packet("a", None, None, sender, None, part)))
            answer = hear(stream, Packet).content
        assert answer.position == 1
        take(broker, "a", 2)


@contextlib.contextmanager
def tds():
    """Gives a way to connect to a server with the default limits, and one to log in to it."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pem = "".join(path.read_text() for path in certificates.self_signed(folder, "localhost"))
        stack.enter_context(quick_hashes())
        prepare(url := str(folder / "served.db"))
        server, listener = stack.enter_context(Server(url)), Listener("127.0.0.1", 0, Limits())
        port = stack.enter_context(TdsServer(server, listener, certificates.security(pem, is_required=False))).port

        def dial():
            client = stack.enter_context(contextlib.closing(raw.Client(port)))
            client.socket.settimeout(90)
            return client

        def log_in(size=0):
            client, login = dial(), raw.login("admin", PASSWORD)[8:]
            client.ask(raw.prelogin())
            ask(client, raw.packets(packets.Kind.LOGIN, login.ljust(size, b"\0")))
            return client

        yield dial, log_in


def ask(client, request):
    try:
        reply = client.ask(request)
    except ConnectionError:
        reply = None
    if reply is None:
        raise Refused("it hung up")
    if reply.startswith(ERROR_TOKEN):
        raise Refused(reply[11 : 11 + 2 * int.from_bytes(reply[9:11], "little")].decode("utf-16-le"))


def _tds_connections(broker, n):
    with tds() as (_, log_in):
        for client in [log_in() for _ in range(n)]:
            ask(client, raw.batch("SELECT 1"))


def _tds_logins(broker, n):
    with tds() as (dial, _):
        _oldest_stays([dial().socket for _ in range(n)])


def _tds_login(broker, n):
    with tds() as (_, log_in):
        log_in(n)


def _requests(make):
    def work(broker, n):
        with tds() as (_, log_in):
            client = log_in()
            for request in make(n):
                ask(client, request)

    return work


def _padded(n, size):
    """A call of `n` bytes in packets of `size`, most of it a varbinary(max)."""
    head = raw.HEADERS + raw.call(10, *(raw.parameter(raw.text(each)) for each in ("SELECT 1", "@b varbinary(max)")))
    head += raw.parameter(b"\xa5\xff\xff")
    length = n - len(head) - 16
    value = length.to_bytes(8, "little") + length.to_bytes(4, "little") + bytes(length + 4)
    return [raw.packets(packets.Kind.RPC, head + value, size=size)]


def _long_text(value):
    data = raw.utf16(value)
    return b"\x63\xff\xff\xff\x7f" + raw.COLLATION + len(data).to_bytes(4, "little") + data


def _parameters(n):
    texts = ("SELECT @p0", ", ".join(f"@p{each} int" for each in range(n - 2)))
    values = [*map(_long_text, texts), *map(raw.integer, range(n - 2))]
    return [raw.calls(raw.call(10, *map(raw.parameter, values)))]


def _prepare(text):
    return raw.calls(raw.call(11, *map(raw.parameter, (raw.integer(None), raw.text(""), _long_text(text)))))


LARGE = {
    "peers logging in": (links.MAX_LOGINS, _peer_logins),
    "connections of a peer": (links.MAX_CONNECTIONS_PER_PEER, _peer_connections),
    "frame": (codec.MAX_FRAME_BYTES, _frame),
    "messages of a parcel": (frames.MAX_PARCEL_MESSAGES, _parcel_messages),
    "bytes of a parcel": (frames.MAX_PARCEL_BYTES, _parcel_bytes),
}
STORELESS = {
    "TDS connections": (Limits.connections, _tds_connections),
    "TDS clients logging in": (Limits.logging_in, _tds_logins),
    "TDS login": (handshake.MAX_LOGIN_BYTES, _tds_login),
    "TDS packet": (packets.MAX_SIZE, _requests(lambda n: _padded(n, n))),
    "TDS request": (Limits.request_bytes, _requests(lambda n: _padded(n, 32_000))),
    "TDS parameters": (requests.MAX_PARAMETERS, _requests(_parameters)),
    "prepared statements": (prepared.MAX_STATEMENTS, _requests(lambda n: [_prepare("SELECT 1")] * n)),
    "prepared text": (prepared.MAX_CHARACTERS, _requests(lambda n: [_prepare("SELECT 1".ljust(n))])),
}
