"""Moving keys between load-balanced brokers. A key goes on only when its old broker has handled its earlier posts."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from hmac import compare_digest
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from duologue.core import routing
from duologue.core.ddl import changes, spreads
from duologue.core.network.admission import NO_SERVICE
from duologue.core.network.switch import Mail, Port, Switch
from duologue.core.routing import LOCAL, Delay, Way
from duologue.core.security import keyring, policy
from duologue.core.session import Session, Verb
from duologue.errors import Busy, Deadlock
from duologue.store import census, locating, streams
from duologue.store.effects import Op
from duologue.store.ids import Id, new_id
from duologue.store.objects import Service
from duologue.wire.frames import Answer, Move, Packet, Probe, Terms

if TYPE_CHECKING:  # a lazy import would load as soon as a record's field names it
    from duologue.core.security.sealing import Key

FORGED = policy.Denial(policy.NOT_AUTHENTIC, "An answer about moving keys was changed or forged on its way", "Seal")
LOOK_SECONDS = 0.2
ASK_SECONDS = (0.2, 0.4, 1.0, 2.0)
MAX_KEYS = 10_000


def _any_leaves(keys: Sequence[str], broker: str, brokers: set[str]) -> bool:
    return any(broker not in brokers or routing.pick(brokers, key) != broker for key in keys)


def examine(session: Session, packet: Packet, token: Id, move: Move) -> Op[Answer]:
    """The old broker's half. A post that is being handled, or is parked, is still on its queue."""
    yield from census.pin_plans(session.store)
    catalog, _ = yield from session.current()
    own, service = catalog.settings.broker_id, catalog.find(Service, packet.to_service or "")
    if service is None or packet.from_initiator is not None:
        return Answer(token, None, NO_SERVICE)
    until = (yield from locating.newest(service)) if move.until is None else move.until
    keys = yield from locating.queued_keys(service, until, MAX_KEYS)
    is_left = len(keys) == MAX_KEYS or _any_leaves(keys, own, set(move.brokers))
    return Answer(token, own, queued=int(is_left), due=until)


def _to_ask(session: Session, service: str, moving: _Moving) -> Op[list[str] | None]:
    """The brokers that may have keys which move, once no such key is in flight or in an open transaction."""
    yield from streams.pin_plans(session.store)
    yield from spreads.lock(session, [service])
    catalog, _ = yield from session.current()
    holders = yield from spreads.holders(catalog, service)
    if catalog.settings.broker_id in holders:
        writers = yield from session.store.writers()
        moving.writers = writers if moving.writers is None else moving.writers & writers
        if moving.writers:
            return None
    for broker, names in holders.items():
        for name in names:
            _, flights = yield from streams.outbound(name)
            keys = yield from streams.keys_of(streams.rows_of(flights))
            if _any_leaves(keys, broker, moving.brokers):
                return None
    return list(holders)


def _key(session: Session, way: Way) -> Op[Key | Delay | None]:
    catalog, now = yield from session.current()
    return (yield from keyring.for_sending(catalog, now, way, was_sealed=False))


def _finish(session: Session, service: str, brokers: set[str], version: int) -> Op[None]:
    yield from session.store.impatient()
    catalog = yield from changes.begin(session)
    if catalog.version == version:
        yield from spreads.put(session, catalog, service, brokers)


class _Question(Struct):
    token: Id
    until: int | None = None
    asked: tuple[Packet, Key | None] | None = None


class _Moving(Struct):
    """What is known of one service's move. Any change to the catalog starts it afresh."""

    version: int
    brokers: set[str]
    unsure: dict[str, _Question] | None = None
    writers: set[str] | None = None  # the transactions, still open, that may have posted here under the old routes
    rounds: int = 0
    ask_at: float = 0.0


class Moves:
    def __init__(self, port: Port, switch: Switch, perform: Callable[[Verb[Any]], Any]) -> None:
        self._port = port
        self._switch = switch
        self._perform = perform
        self._moving: dict[str, _Moving] = {}
        self._looked = (0, 0.0)

    @property
    def is_stalled(self) -> bool:
        """Whether each move has had its chance, and waits for another broker."""
        return all(moving.rounds >= len(ASK_SECONDS) for moving in self._moving.values())

    def answered(self, mail: Mail, answer: Answer) -> bool:
        """Whether it is the answer to a question of ours."""
        for moving in self._moving.values():
            for broker, question in (unsure := moving.unsure or {}).items():
                if question.token != answer.token or question.asked is None:
                    continue
                if answer.number != NO_SERVICE and answer.broker != broker:
                    return True
                packet, key = question.asked
                if key and not compare_digest(answer.proof, key.prove(packet, answer)):
                    self._port.note(FORGED.event(replace(packet, path=mail.packet.path)))
                elif not answer.queued:
                    del unsure[broker]
                    moving.ask_at = moving.ask_at if unsure else 0.0
                elif question.until is None:
                    unsure[broker] = _Question(new_id(), answer.due)
                return True
        return False

    def step(self, clock: float) -> bool:
        """Says whether keys have moved."""
        self._look(clock)
        for service, moving in self._moving.items():
            if clock < moving.ask_at:
                continue
            with suppress(Busy, Deadlock):
                self._ask(service, moving, clock)
                if moving.unsure == {}:
                    self._perform(partial(_finish, service=service, brokers=moving.brokers, version=moving.version))
                    return True
        return False

    def _look(self, clock: float) -> None:
        catalog, now = self._port.catalog, self._port.now
        assert catalog is not None
        if self._looked[0] == catalog.version and clock < self._looked[1]:
            return
        self._looked, before, self._moving = (catalog.version, clock + LOOK_SECONDS), self._moving, {}
        for service in sorted(filter(None, catalog.routes.keys() | catalog.spreads.keys())):
            if (brokers := routing.destinations(catalog, now, service)) != catalog.spreads.get(service, set()):
                known = before.get(service)
                is_same = known is not None and (known.version, known.brokers) == (catalog.version, brokers)
                self._moving[service] = known if known and is_same else _Moving(catalog.version, brokers)

    def _ask(self, service: str, moving: _Moving, clock: float) -> None:
        port, switch, catalog = self._port, self._switch, self._port.catalog
        assert catalog is not None
        moving.ask_at = clock + ASK_SECONDS[min(moving.rounds, len(ASK_SECONDS) - 1)]
        moving.rounds += 1
        if moving.unsure is None:
            if (holders := self._perform(partial(_to_ask, service=service, moving=moving))) is None:
                return
            moving.unsure = {broker: _Question(new_id()) for broker in holders}
        way = Way(service, None, None, None, 0, security=policy.demand(catalog, service))
        for broker, question in moving.unsure.items():
            move = Move(tuple(sorted(moving.brokers)), question.until)
            packet = Packet(service, broker, None, catalog.settings.broker_id, None, Probe(question.token, move=move))
            hops = [LOCAL] if broker == catalog.settings.broker_id else switch.hops(port, packet)
            key = None if hops == [LOCAL] else self._perform(partial(_key, way=way))
            if isinstance(hops, Delay) or isinstance(key, Delay):
                continue
            if key:
                move = replace(move, wrapped=key.row.wrapped, signature=key.row.signature)
                terms = Terms(key.row.recipient, key.row.signer)
                packet = replace(packet, content=Probe(question.token, terms=terms, move=move))
            question.asked = (packet, key)
            switch.send(port, switch.best(hops, moving.rounds), packet)
