"""The session keys of one broker's courier. Cryptography is slow to import, so it is loaded for the first of them."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from duologue.core.catalog import Catalog
from duologue.core.routing import Delay, Way
from duologue.core.security import policy
from duologue.core.security.policy import NO_CONTEXT, NOT_AUTHENTIC, Denial
from duologue.core.session import Session, Verb
from duologue.errors import KeyUnavailable
from duologue.store import credentials
from duologue.store.credentials import SessionKey
from duologue.store.effects import Op
from duologue.store.ids import Id
from duologue.wire.frames import Ack, Answer, Packet, Parcel, Probe, Seal, Terms
lazy from duologue.core.security import sealing
lazy from duologue.core.security.sealing import Key

MAX_KEYS = 1000
PRUNE_SECONDS = 3600.0
UNUSED_SECONDS = 86400.0
LOST = Denial(NO_CONTEXT, "The dialog's session key is not in this database; end the dialog", "Run As Target Failure")


def for_sending(catalog: Catalog, now: float, way: Way, *, was_sealed: bool) -> Op[Key | Delay | None]:
    """The key for a stream's parcels, or why they must wait. A new one is committed before it is used."""
    terms = policy.terms(catalog, now, way, was_sealed=was_sealed)
    if terms is None or isinstance(terms, Delay):
        return terms
    try:
        if terms == policy.REPLY:
            row = yield from credentials.session_key(way.security or "")
        elif not (row := (yield from credentials.own_session_key(way.to_service, terms.recipient, terms.signer))):
            yield from credentials.keep_session_key(row := sealing.new_key(catalog, now, way.to_service, terms))
        return sealing.Key(catalog, row) if row else LOST
    except KeyUnavailable as error:
        return Delay(error.number or NO_CONTEXT, str(error))


def _prune(session: Session) -> Op[None]:
    yield from session.store.impatient()
    _, now = yield from session.current()
    yield from credentials.prune_session_keys(now - UNUSED_SECONDS)


class Keyring:
    """Opens what arrives sealed."""

    def __init__(self, perform: Callable[[Verb[Any]], Any]) -> None:
        self._perform = perform
        self._keys: dict[tuple[int, Id, bool], Key] = {}
        self._prune_at = 0.0

    def _key(self, catalog: Catalog, id: Id, offered: Callable[[], SessionKey] | None = None) -> Key | None:
        if (place := (catalog.version, id, offered is None)) not in self._keys:
            row = offered() if offered else self._perform(lambda _: credentials.session_key(id))
            if row is None:
                return None
            if len(self._keys) >= MAX_KEYS:
                self._keys.clear()
            self._keys[place] = sealing.Key(catalog, row)
        return self._keys[place]

    def _offered(
        self, catalog: Catalog, now: float, service: str, terms: Terms, offer: tuple[bytes, bytes]
    ) -> Key | None:
        id = sealing.key_id(service, terms, *offer)
        return self._key(catalog, id, lambda: sealing.take_key(catalog, now, service, terms, offer))

    def prove(self, catalog: Catalog, now: float, packet: Packet, probe: Probe, answer: Answer) -> Answer:
        """The answer about a move, with its proof if the question offers a sound key."""
        if not (packet.path and packet.from_initiator is None and probe.move and probe.terms):
            return answer
        offer = (probe.move.wrapped, probe.move.signature)
        with suppress(sealing.Forged, KeyUnavailable):
            if not policy.denial(catalog, now, packet) and (
                key := self._offered(catalog, now, packet.to_service or "", probe.terms, offer)
            ):
                return replace(answer, proof=key.prove(packet, answer))
        return answer

    def open(
        self, catalog: Catalog, now: float, packet: Packet, parcel: Parcel, seal: Seal, data: bytes
    ) -> tuple[bytes, str, Key] | Denial:
        """The items, their origin, and the key. A path is only what the hops say it was, so it is no origin here."""
        if denial := policy.denial(catalog, now, packet):
            return denial
        service, key = packet.to_service or "", None
        try:
            if packet.from_initiator is not False:
                key = self._offered(catalog, now, service, seal.terms, (seal.wrapped, seal.signature))
            elif (key := self._key(catalog, seal.key)) and (key.row.service, key.row.is_own) != (
                packet.from_service,
                True,
            ):
                raise sealing.Forged
            if key is None:
                return LOST
            if key.row.id != seal.key:
                raise sealing.Forged
            items, pseudonym = key.open(packet, parcel, seal, data)
            sender = catalog.certificates.get(key.row.recipient if key.row.is_own else key.row.signer)
            user = sender.owner if sender else key.row.far_user
            return items, f"user:{user}" if user else f"anonymous:{pseudonym}", key
        except sealing.Forged:
            if key is None:
                return Denial(
                    NOT_AUTHENTIC, "A session key or its signature was changed or forged", "Invalid Signature"
                )
            return Denial(NOT_AUTHENTIC, "A parcel was changed or forged on its way", "Seal")
        except KeyUnavailable as error:
            return Denial(error.number or NO_CONTEXT, str(error), "Run As Target Failure")

    def open_ack(self, catalog: Catalog, ack: Ack) -> Ack | Denial:
        """Only an acknowledgement that comes out of here names a key."""
        if ack.key is None:
            return ack
        try:
            if (key := self._key(catalog, ack.key)) is None:
                raise sealing.Forged
            return key.open_ack(ack)
        except sealing.Forged:
            return Denial(NOT_AUTHENTIC, "An acknowledgement was changed or forged on its way", "Seal")
        except KeyUnavailable as error:
            return Denial(error.number or NO_CONTEXT, str(error), "Run As Target Failure")

    def tidy(self, clock: float) -> None:
        """Only a courier that has seen a key does any."""
        if self._keys and clock >= self._prune_at:
            self._prune_at = clock + PRUNE_SECONDS
            self._perform(_prune)
