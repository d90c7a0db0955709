"""Event notifications: messages that tell a service when a queue needs a reader, or has been disabled.

The events of one notification travel in order on one dialog. If that breaks, the next event opens another.
"""

import codecs
from collections.abc import Iterable
from html import escape

from msgspec.structs import replace

from duologue.core import arguments, declared, dialogs, trace
from duologue.core.arguments import Handle
from duologue.core.catalog import Catalog
from duologue.core.ddl import changes
from duologue.core.message import moment
from duologue.core.session import Session
from duologue.errors import AlreadyExists, ContractViolation, InvalidArgument, InvalidState, NotFound
from duologue.store import events
from duologue.store.effects import Op
from duologue.store.events import Notice
from duologue.store.fixed import EVENT_NOTIFICATION, NOTIFIER, POST_EVENT_NOTIFICATION
from duologue.store.ids import Id
from duologue.store.objects import Contract, Notification, Queue, Service
from duologue.store.rows import delete_records, insert_records

QUEUE_ACTIVATION = "QUEUE_ACTIVATION"
QUEUE_DISABLED = "BROKER_QUEUE_DISABLED"
_EVENTS = {event.lower(): event for event in (QUEUE_ACTIVATION, QUEUE_DISABLED)}

# The least time between two QUEUE_ACTIVATION events, by what became of the messages that the first one told of.
DRAINED_SECONDS = 1.0
BACKLOG_SECONDS = 5.0
UNREAD_SECONDS = 60.0


def on_queue(catalog: Catalog, queue_id: int) -> list[Notification]:
    return [each for each in catalog.all(Notification) if each.queue_id == queue_id]


def _find(catalog: Catalog, queue: Queue, name: str) -> Notification | None:
    wanted = arguments.name(name, Notification.noun).casefold()
    return next((each for each in on_queue(catalog, queue.id) if each.name.casefold() == wanted), None)


def create_event_notification(
    session: Session, name: str, *, queue: str, events: str | Iterable[str], service: str, broker: Handle | None = None
) -> Op[None]:
    """Tell `service`, here or in the `broker` with that id, of a queue's QUEUE_ACTIVATION or BROKER_QUEUE_DISABLED.

    The service must accept the contract `duologue.POST_EVENT_NOTIFICATION`.
    """
    listed = [events] if isinstance(events, str) else arguments.many(events, "events")
    chosen = {arguments.choice(event, "an event", _EVENTS) for event in listed}
    if not chosen:
        raise InvalidArgument(f"events is empty; give {QUEUE_ACTIVATION!r}, {QUEUE_DISABLED!r} or both")
    arguments.name(service, "service", arguments.MAX_FAR_NAME)
    far_broker = None if broker is None else arguments.uuid(broker, "broker")
    yield from declared.ensure(session, queue)
    catalog = yield from changes.begin(session)
    watched = changes.editable(catalog, Queue, queue)
    if far_broker in (None, catalog.settings.broker_id):
        far_broker = None
        if not catalog.accepts(catalog.need(Service, service), catalog.need(Contract, POST_EVENT_NOTIFICATION)):
            raise ContractViolation(
                f"service {service!r} does not accept events; give it the contract {POST_EVENT_NOTIFICATION!r}", 8408
            )
    _, now = yield from session.current()
    kinds = (QUEUE_ACTIVATION in chosen, QUEUE_DISABLED in chosen)
    wanted = Notification(catalog.settings.next_object_id, name, watched.id, *kinds, service, far_broker, now)
    existing = _find(catalog, watched, name)
    if existing is None:
        yield from changes.apply(session, catalog, [wanted])
    elif existing != replace(wanted, id=existing.id, name=existing.name, created_at=existing.created_at):
        raise AlreadyExists(f"queue {queue!r} has an event notification {name!r} with other options; drop it", 2714)


def drop_event_notification(session: Session, name: str, *, queue: str) -> Op[None]:
    """Stop a notification. Its service gets EndDialog, if it has had any event."""
    catalog = yield from changes.begin(session)
    notification = _find(catalog, changes.editable(catalog, Queue, queue), name)
    if notification is None:
        raise NotFound(f"queue {queue!r} has no event notification {name!r}", 15151)
    yield from hang_up(session, [notification])
    yield from changes.apply(session, catalog, removed=[notification])


def _lane(id: int) -> list[str]:
    return [f"notification {id}"]


def hang_up(session: Session, dropped: Iterable[Notification]) -> Op[None]:
    for notification in dropped:
        yield from close(session, notification.id)


def close(session: Session, id: int) -> Op[None]:
    """End the dialog of the notification with this id."""
    yield from session.store.lock_lanes(_lane(id), wait=True)
    notice = yield from events.notice(id)
    yield from _end(session, notice.handle)
    yield from delete_records([notice])


def _end(session: Session, handle: Id | None) -> Op[None]:
    try:
        if handle is not None:
            yield from dialogs.end_dialog(session, handle)
    except NotFound, InvalidState:
        return  # it has been ended or wiped already


def _body(catalog: Catalog, event: str, queue: str, now: float) -> bytes:
    fields = {
        "EventType": event,
        "PostTime": moment(now).replace(tzinfo=None).isoformat(timespec="milliseconds"),
        **dict.fromkeys(["SPID", "ServerName", "LoginName", "UserName"], ""),
        "DatabaseName": catalog.network.database_name or "",
        "SchemaName": "dbo",
        "ObjectName": queue,
        "ObjectType": "QUEUE",
    }
    xml = "".join(f"<{name}>{escape(value, quote=False)}</{name}>" for name, value in fields.items())
    return codecs.BOM_UTF16_LE + f"<EVENT_INSTANCE>{xml}</EVENT_INSTANCE>".encode("utf-16-le")


def _send(session: Session, service: str, broker: Id | None, notice: Notice, body: bytes) -> Op[None]:
    try:
        if notice.handle is not None:
            yield from dialogs.send(session, notice.handle, body, type=EVENT_NOTIFICATION)
    except NotFound, InvalidState:
        yield from _end(session, notice.handle)
        notice = replace(notice, handle=None)
    if notice.handle is None:
        handle = yield from dialogs.begin_dialog(
            session, NOTIFIER, service, contract=POST_EVENT_NOTIFICATION, to_broker=broker
        )
        yield from dialogs.send(session, handle, body, type=EVENT_NOTIFICATION)
        notice = replace(notice, handle=str(handle))
    yield from insert_records([notice], replace=True)


def notify(session: Session, id: int, service: str, broker: Id | None, body: bytes) -> Op[None]:
    """Send an event on the dialog of the notification with this id."""
    yield from session.store.lock_lanes(_lane(id), wait=True)
    yield from _send(session, service, broker, (yield from events.notice(id)), body)


def queue_disabled(session: Session, queue: Queue) -> Op[None]:
    catalog, now = yield from session.current()
    detail = f"queue {queue.name!r} was disabled by poison message handling"
    yield from trace.note(catalog, now, trace.Kind.QUEUE_DISABLED.event("", detail, is_fault=True))
    for notification in on_queue(catalog, queue.id):
        if notification.on_disabled:
            body = _body(catalog, QUEUE_DISABLED, queue.name, now)
            yield from notify(session, notification.id, notification.service, notification.broker, body)


def _activation_due(session: Session, id: int) -> Op[tuple[Queue, Notice] | None]:
    """The queue of a notification, if that needs a reader, and the notice to keep once that has been said."""
    catalog, now = yield from session.current()
    notification = catalog.get(Notification, id)
    queue = notification and catalog.get(Queue, notification.queue_id)
    if not queue or not queue.status or queue.is_paused or not (front := (yield from events.front(queue.id))):
        return None
    priority, message, enqueued_at = front
    last = yield from events.notice(id)
    if last.notified_at is not None:
        if (yield from events.is_unread(queue.id, last)):
            pause = UNREAD_SECONDS
        else:
            pause = DRAINED_SECONDS if enqueued_at >= last.notified_at else BACKLOG_SECONDS
        if now < last.notified_at + pause:
            return None
    return queue, replace(last, notified_at=now, priority=priority, message=message)


def watch(session: Session) -> Op[bool]:
    """A chore. Senders and receivers pay nothing for QUEUE_ACTIVATION, which is worked out from the queue's front."""
    catalog, _ = yield from session.current()
    has_sent = False
    for notification in catalog.all(Notification):
        if not (notification.on_activation and (yield from _activation_due(session, notification.id))):
            continue
        yield from session.store.impatient()
        if not (yield from session.store.lock_lanes(_lane(notification.id), wait=False)):
            continue
        # Again under the lock, so that several nodes send one event between them.
        if due := (yield from _activation_due(session, notification.id)):
            queue, notice = due
            body = _body(catalog, QUEUE_ACTIVATION, queue.name, notice.notified_at or 0)
            yield from _send(session, notification.service, notification.broker, notice, body)
            has_sent = True
    for handle in (yield from events.broken()) if catalog.all(Notification) else ():
        yield from session.store.impatient()
        yield from _end(session, handle)
    return has_sent
