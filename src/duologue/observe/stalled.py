"""A node that is alive and does nothing, as when its process is stopped or hangs.

An idle node writes no heartbeat, so it shows by work that it leaves untouched. A stream that is slow, or has a
status, may be in good hands, and counts only once the transport has stopped reporting.
"""

import time
from typing import NamedTuple

from duologue.core import activation
from duologue.core.activation import NodeStatus
from duologue.core.session import Session
from duologue.core.unread import PATIENCE_SECONDS, SLOW
from duologue.observe.arrived import start_readers
from duologue.observe.findings import Finding, Severity, Step
from duologue.observe.remedies import Target
from duologue.observe.survey import Survey
from duologue.observe.wording import duration
from duologue.store import census, inspection, locating, reports, streams
from duologue.store.effects import Op
from duologue.store.ids import Id
from duologue.store.inspection import FRONT_ROWS
from duologue.store.objects import Queue
from duologue.store.tally import step_of

SECOND_LOOK_SECONDS = 0.5


class Untouched(NamedTuple):
    seconds: float
    node: NodeStatus
    queue: str | None = None  # None for the transmission queue
    service: str | None = None


def check(survey: Survey) -> list[Finding]:
    here, limit = survey.here, SLOW * max(survey.patience, PATIENCE_SECONDS)

    def look() -> dict[Id, Untouched]:
        is_silent = not survey.home.engine.single(lambda _: reports.has_transport())
        return here.engine.single(lambda session: _untouched(session, limit, is_silent=is_silent))

    if not (here.has_node and (first := look())):
        return []
    time.sleep(SECOND_LOOK_SECONDS)  # an old message may only just have become ready, as after `resume`
    return [_finding(each, here.target) for id, each in look().items() if id in first]


def _untouched(session: Session, limit: float, *, is_silent: bool) -> Op[dict[Id, Untouched]]:
    """By message, the first of each queue and stream that the nodes should long since have taken up."""
    yield from census.pin_plans(session.store)
    catalog, now = yield from session.current()
    nodes, before = (yield from activation.nodes(session)), now - limit
    if not nodes or nodes[-1].started_at.timestamp() > before:
        return {}
    found, receipts = {}, (yield from inspection.last_receipts())
    for queue in catalog.all(Queue):
        own = [(node, reader) for node in nodes for reader in node.readers if reader.queue == queue.name]
        is_idle = own and not any(reader.busy or reader.failure for _, reader in own)
        is_open = queue.status and not queue.is_paused and queue.max_readers != 0
        if is_idle and is_open and receipts.get(queue.id, 0) < step_of(before):
            old = [place for place in (yield from inspection.front(queue.id)) if place.enqueued_at <= before]
            if old and not (yield from inspection.holders(session.store, list({place.group for place in old}))):
                found[old[0].message_id] = Untouched(now - old[0].enqueued_at, own[0][0], queue.name)
    heads = [each for each in (yield from locating.unrouted()) if not each.status]
    for backlog in (yield from streams.backlogs(0))[:FRONT_ROWS]:
        if is_silent or not (backlog.parcels or (backlog.outbound and backlog.outbound.status)):
            heads += yield from locating.first_on_stream(backlog.name)
    for head in heads:
        if head.enqueued_at <= before and catalog.settings.is_enabled:
            envelope = head.envelope
            found[envelope.message_id] = Untouched(now - head.enqueued_at, nodes[0], service=envelope.to_service)
    return found


def _finding(work: Untouched, here: Target) -> Finding:
    node = work.node
    if work.queue is None:
        step, what, remedy, advice = Step.SENT, f"for service {work.service!r} unsent", here.run("run"), ""
    else:
        step, what = Step.RECEIVED, f"on queue {work.queue!r} untouched"
        remedy, advice = start_readers(next(each.name for each in node.readers if each.queue == work.queue), here)
    return Finding(
        "node-stalled",
        Severity.ERROR,
        step,
        f"The node in process {node.process_id} on {node.host} has left a message {what} for {duration(work.seconds)}.",
        remedy,
        f"It may be stopped or hung; its log may tell. End it, and start another. {advice}".strip(),
        queue=work.queue,
        service=work.service,
    )
