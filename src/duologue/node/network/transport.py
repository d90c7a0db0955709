"""A running transport: a thread for each broker's courier, and one for the sockets."""

import asyncio
import contextlib
import os
import socket
import threading
from functools import partial
from logging import WARNING

from duologue.api.engine import Engine
from duologue.core.ddl.routes import check_address
from duologue.core.network.switch import Switch
from duologue.core.routing import Delay
from duologue.core.security import master_key
from duologue.core.session import Session
from duologue.core.trace import Kind
from duologue.errors import Error, InUse, KeyUnavailable
from duologue.node.logs import Throttle, log
from duologue.node.network import reporting
from duologue.node.network.connection import split
from duologue.node.network.links import Links
from duologue.node.network.trust import Trust
from duologue.node.network.worker import POLL_SECONDS, Worker
from duologue.store import credentials, sites
from duologue.store.effects import Op
from duologue.store.ids import new_id
from duologue.store.objects import Member, Peer
from duologue.store.reports import Event
from duologue.wire.frames import Join, Packet
lazy from duologue.node.network import pairing


class Transport:
    def __init__(self, home: Engine, *, is_borrowed: bool) -> None:
        """`home` is msdb, or a lone broker. Its connections are closed at the end, unless it `is_borrowed`."""
        self.url = home.url
        self.users = 0
        self._is_borrowed = is_borrowed
        self._node = new_id()
        self._members: dict[Member, Worker] = {}
        self._following = threading.Lock()
        self._loop = asyncio.SelectorEventLoop()
        self._links = Links(self._loop, self)
        self._home = Worker(sites.MSDB, home, self._links.set_hold)
        self._switch = Switch(self._home.port, self._links)
        self._trusted: tuple[int, Trust] = (0, self._links.trust)
        self._listeners: dict[str, tuple[socket.socket, asyncio.Task[None]]] = {}
        self._asked: set[str] = set()
        self._stopping = asyncio.Event()
        self._throttle = Throttle()
        self._thread = threading.Thread(target=self._run, name="duologue-links", daemon=True)

    def start(self) -> None:
        self._links.trust = self._home.engine.aside(self._read_trust)
        self.follow_members()
        self._home.start(self._node, self._switch)
        self._thread.start()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(15)
        for worker in (self._home, *self._members.values()):
            worker.stop()
            if worker is not self._home or not self._is_borrowed:
                worker.engine.close()

    def listen(self, address: str) -> None:
        """Accept peers, or raise."""

        async def start() -> None:
            self._listen(checked)
            self._asked.add(checked)

        checked = check_address(address)
        asyncio.run_coroutine_threadsafe(start(), self._loop).result()

    def is_settled(self) -> bool:
        """Whether every message has been acknowledged, or waits with a reason."""
        with self._following:
            return all(worker.is_settled() for worker in (self._home, *self._members.values()))

    def follow_members(self) -> None:
        home = self._home.engine
        with self._following:
            catalog, _ = home.aside(Session.current)
            wanted = catalog.all(Member)
            for member in self._members.keys() - set(wanted):
                worker = self._members.pop(member)
                worker.stop()
                worker.engine.close()
            for member in wanted:
                if member not in self._members:
                    try:
                        worker = Worker(member.name, home.elsewhere(sites.around(home.url, None).url(member.place)))
                    except Error as error:
                        self._throttle.log(WARNING, "database %r cannot be served: %s", member.name, error)
                        continue
                    worker.start(self._node, self._switch)
                    self._members[member] = worker
            self._switch.ports = (self._home.port, *(worker.port for worker in self._members.values()))

    # What the links need

    def receive(self, peer: str, packet: Packet) -> None:
        self._switch.receive(peer, packet)

    def dropped(self, packet: Packet, delay: Delay) -> None:
        self._switch.dropped(packet, delay)

    def note(self, event: Event) -> None:
        self._home.port.note(event)

    def links_changed(self) -> None:
        self._switch.logins = self._links.logins
        for port in self._switch.ports:
            port.wake()

    def _read_trust(self, session: Session) -> Op[Trust]:
        catalog, _ = yield from session.current()
        version, before = self._trusted
        if catalog.version != version or before.locked:
            own = locked = None
            try:
                own = yield from master_key.kept(session, credentials.OWN)
            except KeyUnavailable as error:
                locked = Delay(error.number or 0, str(error))
                if locked != before.locked:
                    log.error("no peer can be reached: %s", error)
            if (catalog.version, locked) != (version, before.locked):
                self._trusted = (catalog.version, Trust(own, catalog.all(Peer), locked))
                self._home.port.catalog = catalog
        return self._trusted[1]

    async def trust(self) -> Trust:
        return await asyncio.to_thread(self._home.engine.aside, self._read_trust)

    async def admit(self, certificate: bytes, join: Join) -> None:
        await asyncio.to_thread(pairing.admit, self._home.engine, certificate, join)

    async def finish_joining(self, address: str) -> Delay | None:
        for peer in self._links.trust.peers.values():
            if peer.joining is not None and peer.address == address:
                try:
                    return await asyncio.to_thread(pairing.redeem, self._home.engine, peer.name)
                except Error as error:
                    return Delay(9754, f"The invitation of {peer.name!r} could not be taken: {error}")
        return None

    # The loop

    def _run(self) -> None:
        with contextlib.closing(self._loop):
            self._loop.run_until_complete(self._serve())

    async def _serve(self) -> None:
        self._links.spawn(self._keep_checking())
        self._links.spawn(self._keep_following())
        self._links.spawn(self._keep_reporting())
        await self._stopping.wait()
        await self._links.close()
        for listener, _ in self._listeners.values():
            listener.close()
        with contextlib.suppress(Error):
            self._home.engine.aside(partial(reporting.withdraw, node=self._node))

    async def _keep_checking(self) -> None:
        while True:
            self._links.check()
            await asyncio.sleep(POLL_SECONDS)

    async def _keep_following(self) -> None:
        while True:
            catalog = self._home.port.catalog
            assert catalog is not None
            try:
                version, trust = self._trusted
                if catalog.version != version or trust is not self._links.trust or trust.locked:
                    self._links.set_trust(await self.trust())
                if set(catalog.all(Member)) != self._members.keys():
                    await asyncio.to_thread(self.follow_members)
                for address in self._listeners.keys() - self._asked - {catalog.network.listen}:
                    listener, task = self._listeners.pop(address)
                    task.cancel()
                    await asyncio.wait([task])
                    listener.close()
                if catalog.network.listen:
                    self._listen(catalog.network.listen)
            except InUse as error:
                self.note(Kind.CONNECTION.event("Listen Failed", str(error), is_fault=True, number=error.number))
            except Error as error:
                self._throttle.log(WARNING, "the transport cannot read its settings: %s", error)
            await asyncio.sleep(POLL_SECONDS / 2)

    async def _keep_reporting(self) -> None:
        reporter = reporting.Reporter(self._node, socket.gethostname(), os.getpid())
        while True:
            if verb := reporter.next(self._links, ", ".join(self._listeners) or None):
                with contextlib.suppress(Error):
                    await asyncio.to_thread(self._home.engine.aside, verb)
            await asyncio.sleep(POLL_SECONDS)

    def _listen(self, address: str) -> None:
        if address in self._listeners:
            return
        host, port = split(address)
        try:
            listener = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=512
            )
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise InUse(f"cannot listen on {host}:{port}: {reason}; choose another address or port", 9692) from None
        listener.setblocking(False)
        self._listeners[address] = (listener, self._links.spawn(self._links.accept(listener)))
        log.info("listening for peers on %s:%d", host, port)
