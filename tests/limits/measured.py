"""Limits that a server meets by itself: how long it waits, and how much it holds. Each gives what it measured."""

import contextlib
import select
import time
from unittest import mock
from uuid import uuid4

from duologue.core.network import receiver, switch
from duologue.node.network import connection, links
from duologue.tds.channel import Channel
from duologue.tds.limits import Limits
from duologue.wire import codec, frames
from duologue.wire.frames import Goodbye, Packet, Parcel, Ready
from tests.limits.local_edges import Refused
from tests.limits.socket_edges import ask, hear, node, tds
from tests.support.frames import item, parcel
from tests.support.waiting import wait_until
from tests.tds import raw


def _until_closed(socket, meanwhile=lambda: None):
    """Seconds until the server hangs up, found without reading from it."""
    start, poll = time.monotonic(), select.poll()
    poll.register(socket, select.POLLRDHUP)
    with contextlib.suppress(OSError):
        while not poll.poll(250) and time.monotonic() < start + 100:
            meanwhile()
    return time.monotonic() - start


def _peer_login(broker):
    with node(broker) as (dial, _):
        return _until_closed(dial())


def _silent_peer(broker):
    with node(broker) as (_, log_in):
        stream, start = log_in(), time.monotonic()
        with contextlib.suppress(Refused):
            hear(stream, Goodbye)
        return time.monotonic() - start


def _first_byte(size):
    part = Parcel(str(uuid4()), 0, str(uuid4()), "", 0, time.time(), size, 0, b"x")
    return codec.encode(Packet("a", None, None, str(uuid4()), None, part))


def _is_kept(stream, size):
    stream.sendall(_first_byte(size))
    stream.settimeout(2)
    try:
        return hear(stream, Packet).content.have == 1
    except TimeoutError:  # a fragment without room gets no answer
        return False


def _fragments(broker):
    with node(broker) as (_, log_in):
        first, second, third = (log_in(name) for name in ("first", "second", "third"))
        start = time.monotonic()
        assert _is_kept(first, frames.MAX_PARCEL_BYTES)
        assert not _is_kept(first, 2)
        assert _is_kept(second, receiver.PARTIAL_BYTES - frames.MAX_PARCEL_BYTES)
        while not _is_kept(third, 2):
            assert time.monotonic() < start + 100
        return time.monotonic() - start


@contextlib.contextmanager
def _sampling(kind, method, gauge):
    samples, original = [0], getattr(kind, method)

    def sampled(self, *arguments):
        original(self, *arguments)
        samples[0] = max(samples[0], gauge(self, *arguments))

    with mock.patch.object(kind, method, sampled):
        yield samples


def _inbox(broker):
    def held(port, _):
        return sum(mail.packet.weight for mail in port.inbox.copy())

    with _sampling(switch.Port, "put", held) as most, node(broker) as (_, log_in):
        stream = log_in()
        with broker.transaction() as tx:
            tx.post("a")  # which takes the write lock
            for _ in range(400):
                stream.sendall(parcel("a", item(bytes(500_000))))
    return most[0]


def _fill(stream):
    """Have the node answer until its answers back up."""
    for _ in range(100):
        stream.sendall(_first_byte(2) * 1000)
        time.sleep(0.1)


def _hop(broker):
    with _sampling(links.Links, "_queue", lambda own, hop, _: own.waiting_bytes(hop)) as most:
        with node(broker) as (_, log_in):
            _fill(log_in())
        return most[0]


def _deaf_peer(broker):
    with node(broker) as (_, log_in):
        stream, start = log_in(), time.monotonic()
        _fill(stream)
        _until_closed(stream, lambda: stream.sendall(codec.encode(Ready())))
        return time.monotonic() - start


def _tds_login(broker):
    with tds() as (dial, _):
        return _until_closed(dial().socket)


def _stalling(request):
    def measure(broker):
        with tds() as (_, log_in):
            client = log_in().socket
            client.sendall(request)
            return _until_closed(client)

    return measure


def _unread_reply(broker):
    """The client cannot see the close, which waits behind the reply."""
    with _sampling(Channel, "close", lambda _: time.monotonic()) as closed, tds() as (_, log_in):
        log_in().socket.sendall(raw.batch("WHILE 1 = 1 SELECT REPLICATE('x', 8000)"))
        start = time.monotonic()
        return wait_until(lambda: closed[0], timeout=100) - start


def _slowest_rate(broker):
    """Seconds until a request at a quarter of the rate is dropped, while one at the full rate is answered."""
    with tds() as (_, log_in):
        slow, steady, step = log_in(), log_in(), Limits.slowest_rate // 4
        request = raw.batch("SELECT 1".ljust(1 << 19))
        starts = iter(range(0, len(request), step))

        def send():
            start = next(starts)
            steady.socket.sendall(request[start : start + step])
            slow.socket.sendall(request[start // 4 : (start + step) // 4])

        seconds = _until_closed(slow.socket, send)
        ask(steady, request[next(starts) :])
        return seconds


MEASURED = {
    "a peer's login": (connection.LOGIN_SECONDS, _peer_login),
    "a silent peer": (connection.SILENT_SECONDS, _silent_peer),
    "a peer that does not read": (connection.SILENT_SECONDS, _deaf_peer),
    "parcels in fragments": (receiver.PARTIAL_SECONDS, _fragments),
    "packets for the database": (switch.INBOX_BYTES, _inbox),
    "packets for a hop": (links.MAX_WAITING_BYTES, _hop),
    "a TDS login": (Limits.login_seconds, _tds_login),
    "a stalled request": (Limits.stall_seconds, _stalling(raw.batch("SELECT 1")[:20])),
    "an unread reply": (Limits.stall_seconds, _unread_reply),
    "an idle write lock": (Limits.stall_seconds, _stalling(raw.batch("BEGIN TRAN CREATE TABLE t (n int)"))),
    "a slow request": (Limits.stall_seconds * 4 / 3, _slowest_rate),
}
