"""Request and reply: a dialog from the built-in reply service, whose lifetime is the caller's timeout.

So if the caller dies, both endpoints still go when that has passed.
"""

import contextlib
from functools import partial

from duologue.core import arguments, declared, dialogs, receiving, routing, upkeep
from duologue.core.arguments import Duration, Headers
from duologue.core.message import Message
from duologue.core.session import Session
from duologue.errors import CommitUnknown, DialogError, InvalidState, NotFound, RequestTimeout, Transient
from duologue.store.contract import Want
from duologue.store.effects import Aside, Op, Wait
from duologue.store.fixed import DEFAULT, REPLIES
from duologue.store.ids import Id, reply_line

# SQLite's clock moves by milliseconds, and must agree that the lifetime is over before the request is withdrawn.
TICK_SECONDS = 0.002


def request(
    session: Session,
    service: str,
    body: object = b"",
    *,
    timeout: Duration = 30,
    type: str = DEFAULT,
    contract: str = DEFAULT,
    headers: Headers | None = None,
) -> Op[Message]:
    """Send a message and wait for its reply, holding no transaction meanwhile. The handler answers with `tx.reply`."""
    seconds = arguments.seconds(timeout, "timeout", positive=True)

    def ask(asking: Session) -> Op[Id]:
        yield from declared.ensure(asking, service)
        catalog, _ = yield from asking.current()
        routing.need_target(catalog, service)
        handle = yield from dialogs.begin_dialog(asking, REPLIES, service, contract=contract, lifetime=seconds)
        yield from dialogs.send(asking, handle, body, type=type, headers=headers)
        return str(handle)

    try:
        handle = yield Aside(ask)
    except InvalidState:  # a new dialog refuses a send only once its lifetime is over
        raise RequestTimeout(f"the request to service {service!r} could not be sent within {seconds:g} s") from None
    try:
        answers = yield from _await_answers(session, handle, session.shared.stopwatch() + seconds + TICK_SECONDS)
    except GeneratorExit:
        raise
    except BaseException:
        with contextlib.suppress(NotFound, Transient, CommitUnknown):
            yield Aside(partial(dialogs.end_dialog, handle=handle))
        raise
    # An Error sorts first, and a reply that was sent before it still counts.
    for answer in answers:
        if answer.kind == "data":
            return answer
    error = answers[0].error if answers else None
    if not answers or (error and error.code == -8489):
        remedy = "is its handler running, and does it call tx.reply?"
        raise RequestTimeout(f"service {service!r} did not reply within {seconds:g} s; {remedy}")
    if error:
        raise DialogError(f"service {service!r} answered with error {error.code}: {error.description}", error.code)
    raise DialogError(f"service {service!r} ended the dialog without a reply")


def _await_answers(session: Session, handle: Id, deadline: float) -> Op[list[Message]]:
    """Take what comes on the dialog, and end it. What a failure leaves open goes with the dialog's lifetime."""
    answers: list[Message] = []

    def collect(collecting: Session) -> Op[None]:
        want = Want(0, arguments.MAX_INT, handle=handle, patient=True)
        catalog, taken = yield from receiving.take(collecting, REPLIES, want)
        answers.extend(Message(row, catalog) for row in taken.messages)
        if answers or is_late:
            yield from dialogs.end_dialog(collecting, handle)

    line, is_late = reply_line(handle), False
    yield Wait(line, 0)
    while not (answers or is_late):
        yield Wait(line, max(0, deadline - session.shared.stopwatch()))
        is_late = session.shared.stopwatch() >= deadline
        try:
            if is_late:  # this withdraws a request that nobody has taken, even with no node running
                with contextlib.suppress(Transient, CommitUnknown):
                    yield Aside(upkeep.fire_timers)
            yield Aside(collect)
        except NotFound:
            break  # upkeep has closed it, since its lifetime is over
        except Transient, CommitUnknown:
            if is_late and not answers:
                raise
    return answers
