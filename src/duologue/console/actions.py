"""What the buttons do. Each action gives the page to go to."""

from collections.abc import Callable

from duologue.console.visit import Visit
from duologue.errors import NotFound
from duologue.observe.wording import counted

type Next = tuple[str, dict[str, object]]


def _pause(visit: Visit) -> Next:
    visit.broker.pause(visit.text("name"))
    return "queue", {"name": visit.text("name")}


def _resume(visit: Visit) -> Next:
    visit.broker.resume(visit.text("name"))
    return "queue", {"name": visit.text("name")}


def _retry(visit: Visit) -> Next:
    id, queue = visit.uuid("id"), visit.text("queue") or None
    return "parked", {"retried": visit.broker.retry(id, queue=queue, all=bool(visit.text("all")))}


def _discard(visit: Visit) -> Next:
    if (id := visit.uuid("id")) is None:
        raise NotFound("the console discards one message at a time; open it from the parked page")
    return "parked", {"discarded": visit.broker.discard(id, queue=visit.text("queue") or None)}


ACTIONS: dict[str, Callable[[Visit], Next]] = {"pause": _pause, "resume": _resume, "retry": _retry, "discard": _discard}


def notice(visit: Visit) -> str:
    """The address carries only a count, so that a link cannot put words on a page."""
    if "retried" in visit.query:
        return f"Gave {counted(visit.number('retried'), 'group')} a fresh set of attempts."
    if "discarded" in visit.query:
        return f"Discarded {counted(visit.number('discarded'), 'message')}."
    return ""
