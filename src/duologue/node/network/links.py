"""The connections of one node: who may have one, dialling, and what waits to be written.

Everything runs on one event loop, apart from `state`, `waiting_bytes`, `send` and `reject`, which any thread may call.
"""

import asyncio
import contextlib
import socket
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace

from duologue.core.routing import PEER, Delay
from duologue.core.trace import Kind
from duologue.errors import Error, Transient
from duologue.node.network.connection import LOGIN_SECONDS, PROTOCOL_ERROR, Connection, split
from duologue.node.network.faults import ending, failure
from duologue.node.network.trust import Trust
from duologue.store.reports import Event
from duologue.wire.codec import ProtocolError
from duologue.wire.frames import Answer, Frame, Join, Packet, Parcel, Probe, Ready

MAX_LOGINS = 128
MAX_CONNECTIONS_PER_PEER = 32
MAX_WAITING_BYTES = 16 << 20
REDIAL_SECONDS = (0.1, 0.25, 0.5, 1.0, 2.0)
STEADY_SECONDS = 1.0  # a connection that lasted this long is dialled again at once, however it ended
UNWANTED_SECONDS = 90.0
CONNECTING = Delay(0, "")


class Owner(Protocol):
    def receive(self, peer: str, packet: Packet) -> None: ...
    def dropped(self, packet: Packet, delay: Delay) -> None: ...
    def note(self, event: Event) -> None: ...
    def links_changed(self) -> None: ...
    def trust(self) -> Awaitable[Trust]: ...
    def admit(self, certificate: bytes, join: Join) -> Awaitable[None]: ...
    def finish_joining(self, address: str) -> Awaitable[Delay | None]: ...


class Waiting(NamedTuple):
    packet: Packet
    since: float
    is_forwarded: bool


class Links:
    def __init__(self, loop: asyncio.AbstractEventLoop, owner: Owner) -> None:
        self.trust = Trust()
        self.connections: list[Connection] = []
        self.waiting: dict[str, deque[Waiting]] = {}
        self.faults: dict[str, Delay] = {}
        """Why the last attempt on each address failed."""
        self.logins = 0
        self.hold: Delay | None = None
        """Why this node takes and opens no connection."""
        self._loop = loop
        self._is_closed = False
        self._owner = owner
        self._by_hop: dict[str, list[Connection]] = {}
        self._wanted_at: dict[str, float] = {}
        self._dialling: set[str] = set()
        self._bytes: dict[str, int] = {}
        self._forwarded_bytes = 0
        self._logins: dict[Connection, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    # For any thread

    def state(self, hop: str) -> int | Delay:
        address = self._address(hop)
        if isinstance(address, str):
            self._wanted_at[address] = time.monotonic()
        if connections := self._by_hop.get(hop):
            return connections[-1].id
        if isinstance(address, Delay):
            return address
        if others := self._by_hop.get(address):
            return Delay(28035, f"{address} is peer {others[-1].peer!r}, not {hop.removeprefix(PEER)!r}")
        if address not in self._dialling:
            self._soon(self._dial, address)
        return self.faults.get(address, CONNECTING)

    def _address(self, hop: str) -> str | Delay:
        if self.hold:
            return self.hold
        if not self.trust.peers:
            remedy = "pair it with `duologue peer invite` and `join`, or in T-SQL give a login the peer's certificate"
            return Delay(9666, f"This broker has no peers; {remedy}")
        if fault := self.trust.fault:
            return fault
        if not hop.startswith(PEER):
            return hop
        peer = self.trust.peers.get(name := hop.removeprefix(PEER))
        if peer is None:
            return Delay(9785, f"There is no peer {name!r}")
        if not peer.may_connect:
            return Delay(28034, f"Peer {name!r} has no CONNECT permission")
        return peer.address or Delay(9754, f"Peer {name!r} has no address, and has not connected to this node")

    def waiting_bytes(self, hop: str) -> int:
        return self._bytes.get(hop, 0)

    def send(self, hop: str, packet: Packet) -> None:
        self._soon(self._queue, hop, Waiting(packet, time.monotonic(), False))

    def reject(self, peer: str, reason: str) -> None:
        for connection in self._by_hop.get(PEER + peer, ()):
            self._soon(connection.close, Delay(PROTOCOL_ERROR, reason))

    def _soon(self, function: Callable[..., object], *arguments: object) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(function, *arguments)

    # Writing

    def forward(self, hop: str, packet: Packet, buffer_bytes: int) -> Delay | None:
        if self._answer_visitor(hop, packet):
            return None
        if isinstance(state := self.state(hop), Delay) and state is not CONNECTING:
            return Delay(11292, f"It could not be forwarded to {hop}: {state.cause}")
        # One slow hop gets half of the buffer at most, and a hop with nothing waiting is never refused.
        if self.waiting_bytes(hop) and self._forwarded_bytes + self.waiting_bytes(hop) + packet.weight > buffer_bytes:
            return Delay(11289, f"The forwarding buffer is full, since {hop} is slow")
        self._queue(hop, Waiting(packet, time.monotonic(), True))
        return None

    def _answer_visitor(self, hop: str, packet: Packet) -> bool:
        if not isinstance(packet.content, Answer):
            return False
        for connection in self._logins:
            if connection.question == packet.content.token and hop == f"{PEER}{connection.peer}":
                connection.send(packet)
                connection.close()
                return True
        return False

    def _queue(self, hop: str, waiting: Waiting) -> None:
        if self._answer_visitor(hop, waiting.packet):
            return
        state = self.state(hop)
        if (state is CONNECTING or isinstance(state, int)) and (
            waiting.is_forwarded or self.waiting_bytes(hop) < MAX_WAITING_BYTES
        ):
            self.waiting.setdefault(hop, deque()).append(waiting)
            self._count(hop, waiting, 1)
            self._flush(hop)

    def _count(self, hop: str, waiting: Waiting, sign: int) -> None:
        self._bytes[hop] = self.waiting_bytes(hop) + sign * waiting.packet.weight
        self._forwarded_bytes += sign * waiting.packet.weight * waiting.is_forwarded

    def _flush(self, hop: str) -> None:
        queue, connections, state = self.waiting[hop], self._by_hop.get(hop, []), self.state(hop)
        while queue and state is not CONNECTING and (not connections or connections[-1].has_room):
            waiting = queue.popleft()
            self._count(hop, waiting, -1)
            packet = replace(
                waiting.packet, time_to_live=waiting.packet.time_to_live - (time.monotonic() - waiting.since)
            )
            if isinstance(state, Delay) or packet.time_to_live <= 0:
                cause = f"It could not be forwarded to {hop}: {state.cause}" if isinstance(state, Delay) else ""
                if waiting.is_forwarded:
                    self._owner.dropped(
                        packet, Delay(11292, cause) if cause else Delay(11290, "Its time to live is spent")
                    )
                continue
            # A peer may run several nodes, and any of them may be the one that waits for a reply.
            for connection in connections[-1:] if isinstance(packet.content, Parcel | Probe) else connections:
                if connection.has_room:
                    connection.send(packet)
        if not queue:
            del self.waiting[hop], self._bytes[hop]

    def _flush_all(self, _: Connection | None = None) -> None:
        for hop in list(self.waiting):
            self._flush(hop)

    # Connections

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _new(self, address: str, *, is_accept: bool) -> Connection:
        return Connection(
            address, is_accept=is_accept, on_open=self._opened, on_frame=self._read, on_room=self._flush_all
        )

    def _dial(self, address: str) -> None:
        if address not in self._dialling and not self._is_closed:
            self._dialling.add(address)
            self.spawn(self._keep_dialling(address))

    async def _keep_dialling(self, address: str) -> None:
        failures = 0
        try:
            while not self.hold and time.monotonic() < self._wanted_at.get(address, 0) + UNWANTED_SECONDS:
                connection = self._new(address, is_accept=False)
                fault = await self._owner.finish_joining(address) or await self._serve(connection, None)
                has_lasted = time.monotonic() > connection.opened_at + STEADY_SECONDS
                if connection.is_logged_in and (fault is None or has_lasted):
                    failures = 0
                if connection.is_logged_in and fault is None:
                    self.faults.pop(address, None)
                else:
                    self.faults[address] = fault or Delay(9755, f"{address} closed the connection")
                self._changed()
                await asyncio.sleep(REDIAL_SECONDS[min(failures, len(REDIAL_SECONDS) - 1)])
                failures += 1
        finally:
            self._dialling.discard(address)
            self.faults.pop(address, None)
            self._wanted_at.pop(address, None)

    async def accept(self, listener: socket.socket) -> None:
        while True:
            try:
                accepted, (host, port, *_) = await self._loop.sock_accept(listener)
            except OSError:  # out of descriptors, or the caller has already gone
                await asyncio.sleep(0.1)
                continue
            if len(self._logins) >= MAX_LOGINS:  # the oldest gives way, so idlers cannot keep a real peer out
                oldest = next(iter(self._logins))
                self._logins.pop(oldest).cancel()
                crowded = Delay(28080, "Too many connections were logging in, and this was the oldest")
                self._owner.note(ending(oldest, crowded))
            connection = self._new(f"tcp://{host}:{port}", is_accept=True)
            self._logins[connection] = self.spawn(self._serve_accepted(connection, accepted))
            await asyncio.sleep(0)

    async def _serve_accepted(self, connection: Connection, accepted: socket.socket) -> None:
        with accepted:
            await self._serve(connection, accepted)

    async def _serve(self, connection: Connection, accepted: socket.socket | None) -> Delay | None:
        """Open a connection and wait for its end. Returns what went wrong."""
        address, loop = connection.address, self._loop
        self._owner.note(Kind.CONNECTION.event("Accept" if accepted else "Connecting", address))
        fault = None
        try:
            async with asyncio.timeout(LOGIN_SECONDS):
                self.set_trust(await self._owner.trust())  # an invitation may be a moment old
                if self.trust.locked:  # with a stand-in certificate, peers would take this node for an impostor
                    raise ConnectionError(self.trust.locked.cause)
                if accepted:
                    await loop.connect_accepted_socket(lambda: connection, accepted.dup(), ssl=self.trust.server)
                    accepted.close()
                else:
                    host, port = split(address)
                    await loop.create_connection(
                        lambda: connection, host, port, ssl=self.trust.client, server_hostname=""
                    )
            await connection.closed.wait()
            fault = connection.fault
        except (OSError, UnicodeError, Error) as error:
            fault = failure(address, error, is_accept=accepted is not None)
        finally:
            connection.abort()
            self._logins.pop(connection, None)
            if connection in self.connections:
                self.connections.remove(connection)
                self._changed()
        self._owner.note(ending(connection, fault))
        return fault

    def _opened(self, connection: Connection) -> None:
        self.connections.append(connection)
        peer = self.trust.by_certificate.get(connection.certificate)
        connection.peer = peer.name if peer else None
        if refusal := self.trust.refusal(connection.certificate) or self.hold:
            connection.close(refusal)
        elif peer and peer.invitation is not None:
            connection.is_visitor = False  # an invitation is good only for joining
        elif peer and connection.is_accept and not connection.is_visitor:
            connection.send(Ready())
            self._log_in(connection)

    def _log_in(self, connection: Connection) -> None:
        # The peer may have been revoked since the handshake.
        if refusal := self.trust.refusal(connection.certificate, connection.peer):
            connection.close(refusal)
            return
        connection.is_logged_in = True
        self.logins += 1
        self._logins.pop(connection, None)
        self.faults.pop(connection.address, None)
        for surplus in self._by_hop.get(f"{PEER}{connection.peer}", [])[: 1 - MAX_CONNECTIONS_PER_PEER]:
            surplus.close(Delay(28033, f"A peer may have {MAX_CONNECTIONS_PER_PEER} connections at once"))
        self._owner.note(Kind.AUDIT_LOGIN.event("Login Success", connection.address, peer=connection.peer))
        self._owner.note(Kind.CONNECTION.event("Connected", connection.address, peer=connection.peer))
        self._changed()

    def _read(self, connection: Connection, frame: Frame) -> None:
        peer = connection.peer or ""
        if connection.is_logged_in and isinstance(frame, Packet):
            self._owner.receive(peer, frame)
        elif connection.is_logged_in and isinstance(frame, Ready):
            return
        elif isinstance(frame, Ready) and not connection.is_accept:
            self._log_in(connection)
        elif connection.is_visitor and connection.question is None and isinstance(frame, Packet):
            if not (isinstance(frame.content, Probe) and frame.content.inquiry):
                raise ProtocolError("a visitor may only ask")
            connection.question = frame.content.token
            self._owner.receive(peer, frame)
        elif isinstance(frame, Join) and connection in self._logins and connection.frames_received == 1:
            self.spawn(self._admit(connection, peer, frame))
        else:
            raise ProtocolError(f"a {type(frame).__name__} frame is out of place")

    async def _admit(self, connection: Connection, peer: str, join: Join) -> None:
        try:
            await self._owner.admit(connection.certificate, join)
        except Transient:
            connection.close(Delay(28080, "its database is busy or away"))
        except Error as error:
            connection.close(Delay(28034, str(error) if error.number else "the invitation could not be looked up"))
        else:
            self._owner.note(Kind.AUDIT_LOGIN.event("Login Success", "It took its invitation", peer=peer))
            connection.send(Ready())
            connection.close()

    def _changed(self) -> None:
        by_hop: dict[str, list[Connection]] = {}
        for connection in self.connections:
            if connection.is_logged_in and not connection.closed.is_set():
                for hop in [f"{PEER}{connection.peer}", *([] if connection.is_accept else [connection.address])]:
                    by_hop.setdefault(hop, []).append(connection)
        self._by_hop = by_hop
        self._flush_all()
        self._owner.links_changed()

    def set_trust(self, trust: Trust) -> None:
        if trust is not self.trust:
            self.trust = trust
            for connection in self.connections:
                if connection.is_logged_in and (refusal := trust.refusal(connection.certificate, connection.peer)):
                    connection.close(refusal)
            self._changed()

    def set_hold(self, hold: Delay | None) -> None:
        """Any thread may call this."""
        self.hold = hold
        for connection in list(self.connections) if hold else ():
            self._soon(connection.close, hold)

    def check(self) -> None:
        """Keep a connection to each peer that has an address, since that peer may be unable to dial us."""
        now = time.monotonic()
        for name in self.trust.peers:
            self.state(PEER + name)
        for connection in self.connections:
            connection.check(now)
            if not connection.is_accept and now > self._wanted_at.get(connection.address, now) + UNWANTED_SECONDS:
                connection.close()

    async def close(self) -> None:
        self._is_closed = True
        for connection in self.connections:
            connection.close()
        await asyncio.sleep(0.01)  # so that peers see a clean end
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
