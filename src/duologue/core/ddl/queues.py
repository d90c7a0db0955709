"""Queues."""

from typing import Any, get_args

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from duologue.core import arguments, events
from duologue.core.ddl import changes
from duologue.core.session import Session
from duologue.errors import InUse, InvalidArgument
from duologue.store import holds
from duologue.store.effects import Op
from duologue.store.objects import Poison, Queue, Service

MAX_READERS = 32767


def _checked(**options: object) -> dict[str, Any]:
    given: dict[str, Any] = {option: value for option, value in options.items() if value is not UNSET}
    for option in given.keys() & {"status", "retention"}:
        arguments.flag(given[option], option)
    if "poison" in given:
        policies = get_args(Poison.__value__)
        given["poison"] = arguments.choice(given["poison"], "poison", {policy: policy for policy in policies})
    if given.get("max_readers") is not None:
        arguments.count(given["max_readers"], "max_readers", 0, MAX_READERS, 187)
    return given


def default_queue(id: int, name: str) -> Queue:
    return Queue(id, name, status=True, retention=False, poison="park", max_readers=None)


def create_queue(
    session: Session,
    name: str,
    *,
    status: bool = True,
    retention: bool = False,
    poison: Poison = "park",
    max_readers: int | None = None,
) -> Op[None]:
    """`max_readers` bounds the handlers that run at once, over all processes."""
    name = arguments.name(name, "queue")
    options = _checked(status=status, retention=retention, poison=poison, max_readers=max_readers)
    catalog = yield from changes.begin(session)
    queue = Queue(changes.id_for(catalog, Queue, name), name, **options)
    # Pausing and poison change a queue at run time, and must not stop an application from starting.
    existing = catalog.find(Queue, name) or queue
    if not changes.exists(catalog, replace(queue, status=status and existing.status, is_paused=existing.is_paused)):
        yield from changes.apply(session, catalog, [queue])


def alter_queue(
    session: Session,
    name: str,
    *,
    status: bool | UnsetType = UNSET,
    retention: bool | UnsetType = UNSET,
    poison: Poison | UnsetType = UNSET,
    max_readers: int | UnsetType | None = UNSET,
) -> Op[None]:
    """Change the options given. While `status` is off, arrivals wait in the transmission queue and receives raise."""
    options = _checked(status=status, retention=retention, poison=poison, max_readers=max_readers)
    if not options:
        raise InvalidArgument("alter_queue needs an option to change")
    return change_queue(session, name, **options)


def change_queue(session: Session, name: str, **options: object) -> Op[None]:
    catalog = yield from changes.begin(session)
    queue = changes.editable(catalog, Queue, name)
    if options.keys() & {"status", "poison"}:
        yield from holds.forget_rollbacks(queue.id)
    yield from changes.apply(session, catalog, [replace(queue, **options)])


def drop_queue(session: Session, name: str) -> Op[None]:
    """Drop a queue that no service uses. Waiting readers get an error."""
    catalog = yield from changes.begin(session)
    queue = changes.editable(catalog, Queue, name)
    for service in catalog.all(Service):
        if service.queue_id == queue.id:
            raise InUse(f"queue {name!r} is used by service {service.name!r}; move or drop that first", 3716)
    yield from holds.forget_rollbacks(queue.id)
    notifications = events.on_queue(catalog, queue.id)
    yield from events.hang_up(session, notifications)
    yield from changes.apply(session, catalog, removed=[*notifications, queue])
