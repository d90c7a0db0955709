"""What an operator asks of, and does to, messages that wait to be transmitted."""

from duologue.core import arguments, routing
from duologue.core.arguments import Handle
from duologue.core.ddl import changes, spreads
from duologue.core.session import Session
from duologue.errors import NotFound
from duologue.store import streams, transmission
from duologue.store.effects import Op
lazy from duologue.core.network import divergence, outbound


def get_transmission_status(session: Session, handle: Handle) -> Op[str]:
    """Why a dialog's messages, or its acknowledgements, have not gone.

    It is empty if nothing has failed, and for a handle that is not known.
    """
    return streams.status(arguments.handle(handle))


def restart_transmission(session: Session, service: str) -> Op[int]:
    """Send what waits for a service afresh, after its database was restored or replaced, or is gone for good.

    Of several brokers that share the service, it gives up those that its routes no longer name.
    Returns how many messages were unacknowledged. The old database may have had those too.
    """
    arguments.name(service, "service", arguments.MAX_FAR_NAME)
    catalog = yield from changes.begin(session)
    _, now = yield from session.current()
    brokers = routing.choices(catalog, now, service)
    is_shared = len(brokers.union(catalog.spreads.get(service, ()))) > 1
    count = yield from outbound.restart(session, service, brokers if is_shared else set())
    yield from spreads.give_up(session, catalog, service, brokers)
    return count


def accept_loss(session: Session) -> Op[int]:
    """Give up what a restore or a failover lost, so that the streams that it stopped start afresh. Returns how many.

    It also covers what this database is found to have lost in the next hour.
    """
    return divergence.accept(session)


def discard_transmission(session: Session, message_id: Handle) -> Op[None]:
    """Give up a post that waits in the transmission queue, so that its key goes on. It is kept as refused."""
    id = arguments.uuid(message_id, "a message's id")
    catalog = yield from changes.begin(session)
    if not (ids := (yield from transmission.parked_post(id))):
        raise NotFound(f"no refused or unroutable post with id {id} waits in the transmission queue")
    yield from transmission.refuse(ids, None, "it was discarded from the transmission queue")
    yield from changes.apply(session, catalog)
