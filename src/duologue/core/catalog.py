"""One version of a broker's objects, held in memory. It never changes: DDL makes another."""

from collections.abc import Iterable
from typing import Any
lazy from difflib import get_close_matches

from duologue.core import arguments
from duologue.errors import NotFound
from duologue.store.fixed import DEFAULT_LEVEL, FIRST_USER_ID
from duologue.store.objects import (
    CATALOG,
    Binding,
    Certificate,
    Contract,
    ContractUsage,
    MessageType,
    Named,
    Network,
    Priority,
    Route,
    Service,
    ServiceUsage,
    Settings,
    Spread,
    UserGrant,
)
from duologue.store.rows import Record, key_of

INVALID_OBJECT = 208


def _filed_as(row: Named) -> str:
    return row.name.casefold() if row.is_caseless else row.name


class Catalog:
    def __init__(
        self, settings: Settings, rows: Iterable[Record], base: Catalog | None = None, removed: Iterable[Record] = ()
    ) -> None:
        """It also has the rows of `base`, but for those `removed`."""
        self.settings = settings
        self.version = settings.version
        self._rows: dict[type[Record], dict[Any, Any]] = {kind: {} for kind in CATALOG}
        self._names: dict[type[Record], dict[str, Any]] = {kind: {} for kind in CATALOG}
        if base is not None:
            self._rows = {kind: each.copy() for kind, each in base._rows.items()}
            self._names = {kind: each.copy() for kind, each in base._names.items()}
        for row in removed:
            if isinstance(old := self._rows[type(row)].pop(key_of(row), None), Named):
                self._names[type(old)].pop(_filed_as(old), None)  # notifications of two queues may share a name
        for row in rows:
            self._rows[type(row)][key_of(row)] = row
            if isinstance(row, Named):
                self._names[type(row)][_filed_as(row)] = row
        self._levels = {(p.contract_id, p.service_id, p.remote_service): p.level for p in self.all(Priority)}
        [self.network] = self.all(Network)
        self.bindings = {binding.service: binding for binding in self.all(Binding)}
        self.certificates = {row.fingerprint: row for row in self.all(Certificate)}
        self.guarded = {grant.service for grant in self.all(UserGrant)}
        """The services that take from other instances only what their users have signed."""
        self.spreads = {row.service: row.holders for row in self.all(Spread)}
        self.routes: dict[str | None, list[Route]] = {}
        """By the service that they name."""
        for route in sorted(self.all(Route), key=lambda route: route.id):
            self.routes.setdefault(route.service, []).append(route)
        self.balanced = {name for name, ways in (*self.routes.items(), *self.spreads.items()) if len(ways) > 1}
        """The services whose messages may each go another way."""

    def all[R: Record](self, kind: type[R]) -> list[R]:
        return list(self._rows[kind].values())

    def get[R: Record](self, kind: type[R], *key: object) -> R | None:
        row: R | None = self._rows[kind].get(key)
        return row

    def find[N: Named](self, kind: type[N], name: str) -> N | None:
        if not isinstance(name, str):
            arguments.name(name, kind.noun)
        row: N | None = self._names[kind].get(name.casefold() if kind.is_caseless else name)
        return row

    def need[N: Named](self, kind: type[N], name: str, number: int = INVALID_OBJECT) -> N:
        if row := self.find(kind, name):
            return row
        near = self.nearest(kind, arguments.name(name, kind.noun, arguments.MAX_FAR_NAME))
        remedy = f"did you mean {near!r}?" if near else f"make it with create_{kind.noun.replace(' ', '_')}"
        raise NotFound(f"there is no {kind.noun} {name!r}; {remedy}", number)

    def nearest[N: Named](self, kind: type[N], name: str) -> str | None:
        """The name that was probably meant."""
        known = {row.name.casefold(): row.name for row in self.all(kind) if row.id >= FIRST_USER_ID}
        return next((known[match] for match in get_close_matches(name.casefold(), known, n=1, cutoff=0.75)), None)

    def name_of[N: Named](self, kind: type[N], id: int | None) -> str | None:
        row = self.get(kind, id)
        return row.name if row else None

    def changed(self, settings: Settings, put: Iterable[Record], removed: Iterable[Record]) -> Catalog:
        return Catalog(settings, put, self, removed)

    def usage(self, contract_id: int, type: MessageType) -> ContractUsage | None:
        return self.get(ContractUsage, contract_id, type.id)

    def accepts(self, service: Service, contract: Contract) -> bool:
        return self.get(ServiceUsage, service.id, contract.id) is not None

    def level(self, contract_id: int, service_id: int | None, remote_service: str | None) -> int:
        """A new endpoint's priority: the contract counts most, then the local service, then the remote one."""
        for contract in (contract_id, None) if self._levels else ():
            for service in (service_id, None):
                for remote in (remote_service, None):
                    if level := self._levels.get((contract, service, remote)):
                        return level
        return DEFAULT_LEVEL
