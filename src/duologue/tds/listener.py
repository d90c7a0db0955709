"""Accepting connections, and giving each a thread."""

import ipaddress
import logging
import selectors
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable

from duologue.errors import InvalidArgument
from duologue.node import logs
from duologue.tds import memory
from duologue.tds.channel import Channel
from duologue.tds.limits import Limits

log = logging.getLogger("duologue.tds")

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 1433
POLL_SECONDS = 0.1
CLOSE_SECONDS = 10


def parse_address(text: str) -> tuple[str, int]:
    """`HOST:PORT`, `HOST,PORT` as SQL Server writes it, or either part alone."""
    host, port = ("", text) if text.isdecimal() else (text, str(DEFAULT_PORT))
    if "," in text or "]:" in text or text.count(":") == 1:
        host, _, port = text.rpartition("," if "," in text else ":")
    if not (port.isascii() and port.isdecimal() and len(port) <= 5 and int(port) <= 65535):
        raise InvalidArgument(f"{text!r} is not an address; write HOST:PORT, as in {DEFAULT_HOST}:{DEFAULT_PORT}")
    return host.strip("[]") or DEFAULT_HOST, int(port)


class Listener:
    def __init__(self, host: str, port: int, limits: Limits) -> None:
        try:
            family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
            self._socket = socket.create_server(address, family=family, backlog=1024)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InvalidArgument(f"cannot listen on {host}:{port}: {cause}; choose another address") from None
        self._socket.setblocking(False)
        self.host: str = self._socket.getsockname()[0]
        self.port: int = self._socket.getsockname()[1]
        self.is_loopback = ipaddress.ip_address(self.host).is_loopback
        self.logs = logs.Throttle(log)
        self.limits = limits
        self._lock = threading.Lock()
        self._threads: dict[Channel, threading.Thread] = {}
        self._strangers: dict[Channel, None] = {}
        """Those that have yet to log in, oldest first."""
        self._admitted: set[Channel] = set()
        self._closed = threading.Event()
        self._accepting: threading.Thread | None = None

    def start(self, channel: Callable[[socket.socket, str], Channel], serve: Callable[[Channel], None]) -> None:
        self._accepting = threading.Thread(target=self._accept, args=(channel, serve), name="duologue-tds", daemon=True)
        self._accepting.start()

    def _accept(self, channel: Callable[[socket.socket, str], Channel], serve: Callable[[Channel], None]) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            while not self._closed.is_set():
                try:
                    if self.limits.memory_bytes:
                        memory.cap(self.limits.memory_bytes)
                    if selector.select(POLL_SECONDS):
                        connected, address = self._socket.accept()
                        self._begin(channel(connected, address[0]), serve)
                except BlockingIOError, ConnectionError:
                    pass
                except (OSError, RuntimeError, MemoryError) as error:  # out of descriptors, threads or memory
                    self.logs.log(logging.ERROR, "cannot accept a client: %s", error)
                    self._closed.wait(POLL_SECONDS)

    def _begin(self, channel: Channel, serve: Callable[[Channel], None]) -> None:
        thread = threading.Thread(target=self._run, args=(channel, serve), name="duologue-tds-client", daemon=True)
        with self._lock:
            thread.start()
            self._threads[channel], self._strangers[channel] = thread, None
            if len(self._strangers) <= self.limits.logging_in:
                return
            # Whoever has the most gives up its oldest, so a flood from one address keeps nobody else out.
            [(busiest, _)] = Counter(other.address for other in self._strangers).most_common(1)
            oldest = next(other for other in self._strangers if other.address == busiest)
            leaving = self._threads[oldest]
        self.logs.log(logging.WARNING, "dropped a client at %s: too many are logging in", busiest)
        oldest.hang_up()
        leaving.join(CLOSE_SECONDS)

    def _run(self, channel: Channel, serve: Callable[[Channel], None]) -> None:
        try:
            serve(channel)
        finally:
            with self._lock:
                del self._threads[channel]
                self._strangers.pop(channel, None)
                self._admitted.discard(channel)
            channel.close()

    def admit(self, channel: Channel) -> bool:
        """Whether there is room for a client that has logged in."""
        with self._lock:
            if len(self._admitted) >= self.limits.connections:
                return False
            del self._strangers[channel]
            self._admitted.add(channel)
            return True

    def close(self) -> None:
        self._closed.set()
        if self._accepting is not None:
            self._accepting.join()
        self._socket.close()
        with self._lock:
            threads = self._threads.copy()
        for channel in threads:
            channel.hang_up()
        deadline = time.monotonic() + CLOSE_SECONDS
        for thread in threads.values():
            thread.join(max(deadline - time.monotonic(), 0))
