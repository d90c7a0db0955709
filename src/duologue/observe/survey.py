"""What a diagnosis can see for itself: its broker, the others of the instance, and what their nodes report."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

from duologue.api.engine import Engine
from duologue.core import activation, lineage
from duologue.core.catalog import Catalog
from duologue.core.security import master_key
from duologue.core.session import Session
from duologue.errors import KeyUnavailable
from duologue.node.network import sharing
from duologue.observe.remedies import Target
from duologue.store import credentials, reports, sites
from duologue.store.effects import Op
from duologue.store.objects import Member, Peer, Service
lazy from duologue.node.network.asking import Asker
lazy from duologue.node.network.trust import Trust


@dataclass(frozen=True)
class Seen:
    """One broker."""

    engine: Engine
    catalog: Catalog
    now: float
    has_node: bool
    target: Target

    @staticmethod
    def of(engine: Engine, at: str | None = None) -> Seen:
        def look(session: Session) -> Op[tuple[Catalog, float, bool]]:
            nodes = yield from activation.nodes(session)
            return *(yield from session.current()), bool(nodes)

        return Seen(engine, *engine.single(look), Target.of(engine, at))


class Survey(ExitStack):
    """It opens other databases only when they are needed, and closes them at its end."""

    def __init__(self, engine: Engine, patience: float, *, may_ask: bool) -> None:
        super().__init__()
        self.here = Seen.of(engine)
        self.patience = patience
        self.may_ask = may_ask

    def _open(self, engine: Engine, name: str) -> Seen:
        self.callback(engine.close)
        return Seen.of(engine, f"database:{name}")

    @cached_property
    def home(self) -> Seen:
        """The broker that has the peers."""
        engine = sharing.home_of(self.here.engine, self.here.catalog)
        return self.here if engine is self.here.engine else self._open(engine, sites.MSDB)

    @cached_property
    def instance(self) -> list[Seen]:
        """`home` first."""
        here, found = self.here, [self.home]
        for member in self.home.catalog.all(Member):
            site = sites.around(self.home.engine.url, None)
            if member.name == here.catalog.network.database_name:
                found.append(here)
            elif site.exists(member.place):
                found.append(self._open(here.engine.elsewhere(site.url(member.place)), member.name))
        return found

    def host(self, service: str, broker: str | None) -> Seen | None:
        for seen in (self.here, *self.instance):
            settings = seen.catalog.settings
            if settings.broker_id == broker if broker else settings.is_enabled and seen.catalog.find(Service, service):
                return seen
        return None

    @property
    def is_transmitting(self) -> bool:
        """Any node of an instance carries the messages of all its databases."""
        return self.here.has_node or any(seen.has_node for seen in self.instance)

    @cached_property
    def connected(self) -> set[str]:
        return self.home.engine.single(lambda _: reports.connected_peers()) if self.is_transmitting else set()

    @cached_property
    def asker(self) -> Asker | None:
        """None if this process has no key that a peer would accept."""
        if any(each.engine.single(lineage.look).lineage.held for each in (self.here, self.home)):
            return None  # a copy must not speak with the original's certificate
        try:
            own = self.home.engine.single(lambda session: master_key.kept(session, credentials.OWN))
        except KeyUnavailable:
            return None
        trust = Trust(own, self.home.catalog.all(Peer))
        return None if trust.fault else Asker(trust)
