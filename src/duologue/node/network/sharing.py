"""One transport for each instance, or lone broker, that this process's nodes serve."""

import os
import threading
from collections.abc import Iterable

from duologue.api.engine import Engine
from duologue.core.catalog import Catalog
from duologue.core.session import Session
from duologue.node.work import Part, Work
from duologue.store import sites
from duologue.store.objects import Peer
lazy from duologue.node.network.transport import Transport

_lock = threading.Lock()
_transports: dict[tuple[int, str], Transport] = {}


def home_of(engine: Engine, catalog: Catalog) -> Engine:
    """The database that has a broker's peers: its instance's msdb, or itself."""
    if (msdb := catalog.network.msdb) is None:
        return engine
    return engine.elsewhere(sites.around(engine.url, msdb).url(msdb))


def _key(url: str) -> tuple[int, str]:
    return os.getpid(), url if "=" in url or "://" in url else os.path.realpath(url)


def running_for(url: str) -> Transport | None:
    return _transports.get(_key(url))


def _is_needed(catalog: Catalog) -> bool:
    network = catalog.network
    return bool(network.was_routed or network.listen or network.trace_until or catalog.all(Peer))


class Share(Part):
    """A node's use of a transport, which starts when the broker first has somewhere else to talk to."""

    def __init__(self, engine: Engine, listen: str | None) -> None:
        self._engine = engine
        self._listen = listen
        self._transport: Transport | None = None
        self._is_over = False

    def start(self) -> None:
        try:
            self._follow(self._engine.single(Session.current)[0])
        except BaseException:
            self.stop()
            self._is_over = False  # the node may try again
            raise

    def see(self, catalog: Catalog) -> Iterable[Work]:
        self._follow(catalog)
        return ()

    def _follow(self, catalog: Catalog) -> None:
        if self._transport is not None or not (self._listen or _is_needed(catalog)):
            return
        home = home_of(self._engine, catalog)
        with _lock:
            if self._is_over or self._transport is not None:
                return
            transport = running_for(home.url)
            if transport is None:
                transport = Transport(home, is_borrowed=home is self._engine)
                transport.start()
                _transports[_key(home.url)] = transport
            transport.users += 1
            self._transport = transport
        if self._listen:
            transport.listen(self._listen)

    @property
    def is_quiet(self) -> bool:
        return self._transport is None or self._transport.is_settled()

    def stop(self) -> None:
        with _lock:
            transport, self._transport, self._is_over = self._transport, None, True
            if transport is None:
                return
            transport.users -= 1
            if not transport.users:
                del _transports[_key(transport.url)]
                transport.stop()
