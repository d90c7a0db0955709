"""Whether a broker takes a packet at all: its form, the grants of the peer that handed it over, and its target."""

from collections.abc import Sequence
lazy from difflib import get_close_matches

from duologue.core import routing
from duologue.core.catalog import Catalog
from duologue.core.message import read_error
from duologue.core.routing import Delay
from duologue.core.security import policy
from duologue.core.security.policy import NO_PERMISSION
from duologue.store.fixed import ERROR, PUBLIC, REPLIES
from duologue.store.objects import Grant, Service
from duologue.wire.codec import ProtocolError
from duologue.wire.frames import Item, Packet, Probe

NO_SERVICE = 11210


def check_items(packet: Packet, items: Sequence[Item]) -> None:
    """Raise unless the items are of the kind that the packet's address, on which permission rests, says."""
    is_dialog = packet.from_initiator is not None
    if packet.to_service is None or packet.from_broker is None or is_dialog != (packet.from_service is not None):
        raise ProtocolError("a parcel's address is incomplete")
    for item in items:
        if (item.conversation_id is not None) != is_dialog or (item.sequence is not None) != is_dialog:
            raise ProtocolError("a parcel mixes posts and dialogs")
        if item.type == ERROR:
            try:
                if not 0 < abs(read_error(item.body).code) < 2**31:
                    raise ValueError("its code is out of range")
            except ValueError as error:
                raise ProtocolError(f"an Error message is malformed: {error}") from None


def is_allowed(catalog: Catalog, packet: Packet) -> bool:
    """Whether the peer that handed a packet over may send it. Within an instance no grant is needed."""
    return not (packet.path and packet.needs_grant) or any(
        catalog.get(Grant, packet.to_service, peer) for peer in (packet.path[0], PUBLIC)
    )


def no_permission(catalogs: Sequence[Catalog], packet: Packet) -> Delay:
    """It tells the peer only of services that it may use."""
    peer, service = packet.path[0], packet.to_service or ""
    grants = [grant for catalog in catalogs for grant in catalog.all(Grant) if grant.peer in (peer, PUBLIC)]
    known = {grant.service.casefold(): grant.service for grant in grants if grant.service != service}
    near = get_close_matches(service.casefold(), known, n=1, cutoff=0.75)
    remedy = f"did you mean {known[near[0]]!r}?" if near else f"there, call grant_send({service!r}, {peer!r})"
    return Delay(NO_PERMISSION, f"Peer {peer!r} has no SEND permission on a service {service!r}; {remedy}")


def obstacle(catalog: Catalog, now: float, packet: Packet) -> Delay | None:
    """Why this broker cannot take a packet's messages for now."""
    if not is_allowed(catalog, packet):
        return no_permission([catalog], packet)
    if denial := policy.denial(catalog, now, packet):
        return denial
    if not catalog.settings.is_enabled:
        return Delay(28012, "The target broker is disabled")
    service = catalog.find(Service, packet.to_service or "")
    if service is not None and (service.name != REPLIES or packet.from_initiator is False):
        return routing.closed_queue(catalog, service)
    if isinstance(packet.content, Probe) and packet.content.move:
        return None  # that the service has gone is an answer, which may need a proof
    if service is not None or packet.from_initiator is None:
        return Delay(NO_SERVICE, f"The target broker has no service {packet.to_service!r}")
    return None  # a dialog that names this broker gets an Error
