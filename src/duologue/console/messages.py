"""One message, and the lists of those that are parked, on their way, delayed or refused."""

from typing import get_args

from duologue.console import bodies
from duologue.console.queues import concerns
from duologue.console.visit import PAGE, Context, Visit
from duologue.errors import InvalidArgument, NotFound
from duologue.observe.findings import Finding, Step
from duologue.store import browsing, holds
from duologue.store.browsing import Item, Table
from duologue.store.objects import Queue

WHOLE = 2**31 - 2


def find(visit: Visit, head: int) -> Item:
    table = next((name for name in get_args(Table.__value__) if name == visit.text("table")), None)
    if table is None:
        raise InvalidArgument("that is not the address of a message; open one from a list")
    place = (visit.number("id"), visit.number("place", 9), visit.number("priority", 2))
    if (item := visit.read(lambda _: browsing.one(table, *place, head))) is None:
        raise NotFound("the message is no longer here: it has been received, sent on or removed")
    return item


def is_on_the_way(finding: Finding) -> bool:
    """Whether it holds messages up before they reach a queue."""
    return finding.step not in (None, Step.RECEIVED) or bool(finding.route or finding.peer)


def message(visit: Visit) -> Context:
    item = find(visit, bodies.SHOWN_BYTES)
    catalog, now = visit.current()
    name = catalog.name_of(Queue, abs(item.place))
    queue = visit.latest().queue(name) if name else None
    held = visit.read(lambda _: holds.of_groups([item.group] if item.table == "message" and item.group else []))
    return {
        "findings": visit.findings(
            lambda finding: concerns(finding, queue) if queue else finding.service and finding.service == item.service
        ),
        "item": item,
        "now": now,
        "queue": name,
        "hold": next((hold for hold in held if hold.queue_id == abs(item.place)), None),
        "body": bodies.lay_out(item),
        "headers": item.headers and (bodies.as_json(item.headers) or item.headers),
    }


def _listing(visit: Visit, table: Table) -> Context:
    after = visit.number("after")
    items = visit.read(lambda _: browsing.in_table(table, after, PAGE + 1))
    following = {"after": items[PAGE - 1].id} if items[PAGE:] else None
    return {"items": items[:PAGE], "next": following, "now": visit.current()[1]}


def transmission(visit: Visit) -> Context:
    return _listing(visit, "transmission") | {"findings": visit.findings(is_on_the_way)}


def delayed(visit: Visit) -> Context:
    return _listing(visit, "delayed") | {"findings": visit.findings(lambda finding: finding.code == "no-node")}


def refused(visit: Visit) -> Context:
    findings = visit.findings(lambda finding: finding.code in ("posts-refused", "error-after-end"))
    return _listing(visit, "refusal") | {"findings": findings}


def parked(visit: Visit) -> Context:
    (catalog, now), name, after = visit.current(), visit.text("queue"), visit.number("after")
    queue_id = catalog.need(Queue, name).id if name else None
    entries = visit.read(lambda _: holds.parked(queue_id, None, None, after=after, limit=PAGE + 1, bodies=False))
    return {
        "findings": visit.findings(lambda finding: finding.code in ("parked", "backing-off")),
        "now": now,
        "entries": [(catalog.name_of(Queue, entry[0].queue_id), *entry) for entry in entries[:PAGE]],
        "next": {"queue": name, "after": entries[PAGE - 1][0].message} if entries[PAGE:] else None,
    }
