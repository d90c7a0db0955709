"""Work that is nobody's verb: timers, delays, expiry, back-offs, waiting messages and clean-up.

Each *chore* does one small batch and says whether it did anything. Any number of processes may run them at once.
"""

import math
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from duologue.core import closing, dispatch, events, receipts, states
from duologue.core.arguments import BATCH_BYTES
from duologue.core.delivery import EXPIRED, OUTLIVED, Delivery, Refuse
from duologue.core.ending import end_orphans
from duologue.core.session import Session, Shared, Verb
from duologue.errors import Busy, Deadlock
from duologue.store import endpoints, holds, messages, suspects, transmission, upkeep
from duologue.store.effects import Aside, Op
from duologue.store.fixed import DIALOG_TIMER, REPLIES_ID
from duologue.store.objects import Notification, Queue, Service
from duologue.store.records import Timer
from duologue.store.rows import delete_records, insert_records
from duologue.store.upkeep import Agenda

BATCH = 200
PASS_SECONDS = 0.1
TIDY_SECONDS = 5.0
PASSES_AFTER_RECEIPT = 3  # beside open transactions, a floor rises two passes after the mark that it rises to
DAY = 86400.0
KEEP_REFUSED_SECONDS = 7 * DAY  # unless the application says otherwise
REMEMBER_SECONDS = 30 * DAY
HANG_UP_SECONDS = 2.0  # for the caller of a request to end it, before we assume that it has died
LIFETIME_EXPIRED = Refuse(8489, OUTLIVED)


def read_agenda(session: Session) -> Op[Agenda]:
    return upkeep.agenda()


def _schedule(agenda: Agenda) -> list[tuple[float, Verb[bool]]]:
    chores: list[tuple[float | None, Verb[bool]]] = [
        (agenda.timers, fire_timers),
        (agenda.delayed, release_delayed),
        (agenda.expiries, expire_posts),
        (agenda.back_offs, end_back_offs),
        (agenda.transmissions, dispatch.flush),
    ]
    return [(due_at, chore) for due_at, chore in chores if due_at is not None]


def due(agenda: Agenda) -> list[Verb[bool]]:
    """The chores that messages are waiting for."""
    return [chore for due_at, chore in _schedule(agenda) if due_at <= agenda.now]


def seconds_to_next(agenda: Agenda) -> float:
    # What is due already and was not done belongs to another transaction for now.
    waits = [due_at - agenda.now if due_at > agenda.now else PASS_SECONDS for due_at, _ in _schedule(agenda)]
    return min(waits, default=math.inf)


def routine(shared: Shared, agenda: Agenda, queue_ids: Sequence[int]) -> list[Verb[bool]]:
    """The chores that only keep things quick and small, as far as it is time for them."""
    clock = shared.stopwatch()
    if clock < shared.upkeep_at:
        return []
    shared.upkeep_at = clock + PASS_SECONDS
    chores: list[Verb[bool]] = []
    for queue_id, passes in list(shared.receipts.items()):
        chores.append(partial(_skip_received, queue_id=queue_id))
        if passes > 1:
            shared.receipts[queue_id] = passes - 1
        else:
            shared.receipts.pop(queue_id, None)
    if receipts.is_due(shared):
        chores.append(receipts.flush)
    if agenda.holds:
        chores += [partial(_shelve, queue_id=queue_id) for queue_id in queue_ids]
    if not shared.catalog or shared.catalog.version != agenda.version or shared.catalog.all(Notification):
        chores.append(events.watch)
    if clock >= shared.tidy_at:
        shared.tidy_at = clock + TIDY_SECONDS
        chores += [purge, _forget_suspects, receipts.fold, audit]
    return chores


def catch_up(session: Session, queue_name: str) -> Op[tuple[bool, float]]:
    """Do a receiver's share. Says whether messages may have come of it, and the seconds until more is due."""
    # Behind SQLite's write lock no other connection can write, and none is held up further if we do.
    if is_inline := session.store.blocks_writers:
        yield from session.current()
    agenda = yield from upkeep.agenda()
    queue = session.shared.catalog and session.shared.catalog.find(Queue, queue_name)
    has_worked = False
    needed = due(agenda)
    for chore in needed + routine(session.shared, agenda, [queue.id] if queue else []):
        if is_inline:
            result = yield from chore(session)
        else:
            try:
                result = yield Aside(partial(_impatiently, chore=chore) if session.store.begun else chore)
            except Busy, Deadlock:
                continue
        has_worked |= result and chore in needed
    return has_worked, seconds_to_next(agenda)


def _impatiently(session: Session, chore: Verb[bool]) -> Op[bool]:
    """For a receiver that may itself hold a lock which the chore needs: the database cannot see that deadlock."""
    yield from session.store.impatient()
    return (yield from chore(session))


def fire_timers(session: Session) -> Op[bool]:
    store = session.store
    yield from store.impatient()
    catalog, now = yield from session.current()
    timers = yield from endpoints.due_timers(now, BATCH)
    if not timers:
        return False
    sides = {side[0].handle: side for side in (yield from endpoints.with_peers([timer.handle for timer in timers]))}
    delivery = Delivery(session, catalog, now)
    sending = dispatch.Dispatch(delivery)
    requests, later = [], []
    for timer in timers:
        endpoint, ending = sides.get(timer.handle, (None, None))
        if endpoint is None or endpoint.own_state == "CD":
            continue
        if not timer.is_lifetime:
            if endpoint.own_state in states.UNENDED:
                delivery.notify(endpoint, DIALOG_TIMER)
        elif endpoint.own_state == "DO":
            if (yield from store.lock_lanes([endpoint.handle], wait=False)):
                sending.abandon(endpoint, LIFETIME_EXPIRED, catalog.name_of(Service, endpoint.service_id) or "")
            else:
                later.append(timer)
        elif endpoint.service_id == REPLIES_ID and now < (endpoint.lifetime or 0) + HANG_UP_SECONDS:
            later.append(timer)
        elif closing.is_request(endpoint):
            requests.append(endpoint)
        elif ending is None:
            delivery.fail(endpoint, 8489, LIFETIME_EXPIRED.reason)
    yield from delete_records(timers)
    if requests:
        held = yield from closing.close_requests(session, catalog, now, requests)
        later += [Timer(endpoint.handle, True, now) for endpoint in held]
    yield from insert_records([replace(timer, due_at=now + 0.25) for timer in later])
    yield from sending.write()
    return True


def release_delayed(session: Session) -> Op[bool]:
    # One at a time, so that posts which are due together keep their order.
    if not (yield from session.store.lock_lanes(["delayed"], wait=False)):
        return False
    catalog, now = yield from session.current()
    envelopes = yield from transmission.take_delayed(now, 1000, BATCH_BYTES)
    yield from dispatch.send(Delivery(session, catalog, now), envelopes)
    return bool(envelopes)


def expire_posts(session: Session) -> Op[bool]:
    store = session.store
    yield from store.impatient()
    _, now = yield from session.current()
    expired = yield from messages.expired_groups(now, BATCH)
    free = yield from store.try_groups(list({group for _, group, _ in expired}))
    count = yield from messages.expire(now, [id for _, group, id in expired if group in free], EXPIRED)
    yield from holds.release_orphans(store, list(free))
    return count > 0


def end_back_offs(session: Session) -> Op[bool]:
    store = session.store
    yield from store.impatient()
    _, now = yield from session.current()
    free = yield from store.try_groups([hold.group_id for hold in (yield from holds.due(now, BATCH))])
    # Read again: whoever had the group may have parked it.
    over = [hold for hold in (yield from holds.of_groups(list(free))) if hold.due_at is not None and hold.due_at <= now]
    yield from holds.release(store, over)
    return bool(over)


def _shelve(session: Session, queue_id: int) -> Op[bool]:
    """Move the messages of groups that will be held for long out of the range that receive scans."""
    _, now = yield from session.current()
    groups = yield from holds.in_the_way(queue_id, BATCH, until=now + 2)
    if not groups:
        return False
    yield from session.store.impatient()
    free = yield from session.store.try_groups(groups)
    held = [hold for hold in (yield from holds.of_groups(list(free))) if hold.queue_id == queue_id]
    for hold in held:
        yield from holds.shelve(queue_id, hold.group_id, 5000 // len(held))
    return bool(held)


def _skip_received(session: Session, queue_id: int) -> Op[bool]:
    yield from session.store.skip_received(queue_id)
    return False


def _keep_refused(session: Session, now: float) -> Op[float]:
    """A long time is noted in the database, or any command that has no application would delete after the default."""
    own, noted = session.shared.keep_refused, (yield from upkeep.noted_keeps(now))
    if own > KEEP_REFUSED_SECONDS and noted.get(own, 0) < now + REMEMBER_SECONDS:
        yield from session.store.impatient()
        yield from upkeep.note_keep(own, now + REMEMBER_SECONDS + DAY)
    return max([own, *noted])


def purge(session: Session) -> Op[bool]:
    _, now = yield from session.current()
    kept_since = now - (yield from _keep_refused(session, now))
    if not (yield from upkeep.has_old_rows(now, kept_since)):
        return False
    yield from session.store.impatient()
    if more := (yield from upkeep.purge(now, kept_since, 1000)):
        session.shared.tidy_at = session.shared.upkeep_at = 0
    return more


def _forget_suspects(session: Session) -> Op[bool]:
    if gone := (yield from suspects.gone(1000)):
        yield from session.store.impatient()
        yield from delete_records(gone)
    return False


def audit(session: Session) -> Op[bool]:
    yield from session.store.audit()
    yield from end_orphans(session, also_sampled=True)
    return False
