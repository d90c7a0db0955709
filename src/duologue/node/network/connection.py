"""One TLS connection, which carries frames both ways whoever opened it."""

import asyncio
import time
from collections.abc import Callable
from itertools import count
from typing import cast

from duologue.core.routing import Delay
from duologue.core.trace import clip
from duologue.wire import codec
from duologue.wire.codec import ProtocolError
from duologue.wire.frames import Frame, Goodbye, Ready

LOGIN_SECONDS = 10.0
PING_SECONDS = 10.0
SILENT_SECONDS = 60.0
WRITE_BYTES = 256 << 10
PROTOCOL_ERROR = 28029
VISITOR = "duologue-inquiry"
"""The ALPN name of a connection that asks one question. It never logs in, and so is given no messages."""

_numbers = count(1)


def split(address: str) -> tuple[str, int]:
    host, _, port = address.removeprefix("tcp://").rpartition(":")
    return host.strip("[]"), int(port)


class Connection(asyncio.Protocol):
    def __init__(
        self,
        address: str,
        *,
        is_accept: bool,
        on_open: Callable[[Connection], None],
        on_frame: Callable[[Connection, Frame], None],
        on_room: Callable[[Connection], None],
    ) -> None:
        self.id = next(_numbers)
        self.address = address
        self.is_accept = is_accept
        self.certificate = b""
        self.cipher: str | None = None
        self.peer: str | None = None
        self.is_logged_in = False
        self.is_visitor = False
        self.question: str | None = None  # the token of a visitor's probe
        self.has_room = True
        self.fault: Delay | None = None
        self.closed = asyncio.Event()
        self.bytes_sent = self.bytes_received = self.frames_sent = self.frames_received = 0
        self.opened_at = self.heard_at = self._wrote_at = time.monotonic()
        self._on_open, self._on_frame, self._on_room = on_open, on_frame, on_room
        self._reader = codec.Reader()
        self._transport: asyncio.Transport | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(WRITE_BYTES)
        tls = transport.get_extra_info("ssl_object")
        self.certificate, self.cipher = tls.getpeercert(binary_form=True), tls.cipher()[0]
        self.is_visitor = tls.selected_alpn_protocol() == VISITOR
        self._transport.write(codec.GREETING)
        self._on_open(self)

    def data_received(self, data: bytes) -> None:
        self.bytes_received += len(data)
        try:
            for frame in self._reader.feed(data) if self._transport else ():
                self.frames_received += 1
                self.heard_at = time.monotonic()
                if isinstance(frame, Goodbye):
                    self.close(Delay(frame.number, f"{self.address} closed the connection: {frame.reason}"), tell=False)
                elif self._transport is not None:
                    self._on_frame(self, frame)
        except ProtocolError as error:
            self.close(Delay(PROTOCOL_ERROR, str(error)))

    def send(self, frame: Frame) -> None:
        if self._transport is not None and not self._transport.is_closing():
            data = codec.encode(frame)
            self._transport.write(data)
            self._wrote_at = time.monotonic()
            self.bytes_sent += len(data)
            self.frames_sent += 1

    def pause_writing(self) -> None:
        self.has_room = False

    def resume_writing(self) -> None:
        self.has_room = True
        self._on_room(self)

    def check(self, now: float) -> None:
        """Only a whole frame counts as a sign of life, so one that trickles in does not keep a connection."""
        if not self.is_logged_in:
            if now > self.opened_at + LOGIN_SECONDS:
                self.close(Delay(28080, f"{self.address} did not log in within {LOGIN_SECONDS:g} s"))
        elif now > self.heard_at + SILENT_SECONDS:
            self.close(Delay(9755, f"No whole frame came from {self.address} for {SILENT_SECONDS:g} s"))
        elif now > self._wrote_at + SILENT_SECONDS:
            self.close(Delay(9759, f"{self.address} read nothing for {SILENT_SECONDS:g} s"))
        elif now > self._wrote_at + PING_SECONDS and self.has_room:
            self.send(Ready())

    def close(self, fault: Delay | None = None, *, tell: bool = True) -> None:
        if fault is not None and tell:
            self.send(Goodbye(fault.number, clip(fault.cause)))
        transport, self._transport = self._transport, None
        if transport is not None:
            self.fault = fault
            transport.close()
            asyncio.get_running_loop().call_later(1, transport.abort)
        self.closed.set()

    def abort(self) -> None:
        transport, self._transport = self._transport, None
        if transport is not None:
            transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._transport is not None:
            self._transport = None
            if not self.is_logged_in and not self.is_accept:
                self.fault = Delay(28035, f"{self.address} refused this certificate; the two may not be paired")
            elif exc is not None:
                self.fault = Delay(9755, f"The connection with {self.address} broke: {exc}")
        self.closed.set()
