"""The verbs: BEGIN DIALOG, SEND, RECEIVE, END CONVERSATION and the rest."""

from collections.abc import Callable, Sequence
from typing import Any

from duologue.core import dialogs, receiving
from duologue.core.message import NVARCHAR
from duologue.core.session import Session as BrokerSession
from duologue.core.session import Verb
from duologue.errors import Error
from duologue.store.effects import Op, Wait
from duologue.store.fixed import DEFAULT
from duologue.tsql import names
from duologue.tsql.databases import Database
from duologue.tsql.errors import SqlError, Unsupported, invalid
from duologue.tsql.events import Column
from duologue.tsql.frame import Frame, Run
from duologue.tsql.query import changes, scalars, select
from duologue.tsql.query.scope import Context, Scope
from duologue.tsql.statements.registry import compiled
from duologue.tsql.storage.objects import QueueSettings
from duologue.tsql.syntax import tree as t
from duologue.tsql.values import types
from duologue.tsql.values.collation import fold
from duologue.tsql.views.queues import QUEUE_COLUMNS, received_row

_NAME = types.nvarchar(256)
_NULLS = {
    "handle": (8418, "The conversation handle is missing. Specify a conversation handle."),
    "group": (8420, "The conversation group is missing. Specify a conversation group."),
    "target": (8421, "The service name is missing. Specify a service name."),
    "lifetime": (
        8406,
        "The dialog lifetime can not be NULL. Specify a valid dialog lifetime value from 1 to 2147483647.",
    ),
    "error": (8419, "Both the error code and the description must be provided for END CONVERSATION WITH ERROR."),
    "body": (8433, "The message body may not be NULL. A zero-length UNICODE or binary string is allowed."),
    "name": (8422, "The name of a service, contract or message type may not be NULL."),
    "timeout": (8165, "The timeout may not be NULL."),
}


def _required(context: Context, node: t.Expr | None, type: types.SqlType, role: str, default: Any = None) -> Run:
    if node is None:
        return lambda frame: default
    read = scalars.value(context, node, type, "cast" if role == "body" else "assign").run

    def run(frame: Frame) -> Any:
        if (value := read(frame)) is None:
            raise SqlError(*_NULLS[role])
        return value

    def once(frame: Frame) -> Any:
        if once not in frame.memo:
            frame.memo[once] = run(frame)
        return frame.memo[once]

    # The value whose permission was checked must be the one that is used.
    return run if isinstance(node, t.Variable | t.Literal) else once


def _perform[T](frame: Frame, verb: Verb[T], handle: object = None) -> T:
    session = frame.session
    session.senders.add(session.database)
    try:
        session.work.writing(session.database)
        return session.work.run(session.database, verb)
    except Error as error:
        # Scripts print these, so they are in SQL Server's words.
        if error.number == 8426 and not isinstance(handle, list):
            raise SqlError(8426, f'The conversation handle "{str(handle).upper()}" is not found.') from None
        raise


def _on_dialogs(context: Context, node: t.Command, handles: Sequence[Run]) -> None:
    context.need(node.verb, context.database, t.Name(""), lambda frame: [read(frame) for read in handles])


@compiled("BEGIN DIALOG")
def _begin(context: Context, node: t.Command) -> Run:
    clauses = node.clauses
    variable = clauses["variable"]
    if scalars.variable_type(context, variable) != types.GUID:
        raise invalid(8414, f"The variable {variable} for a conversation handle must be a uniqueidentifier.")
    source, target = (
        _required(context, clauses["FROM"], _NAME, "name"),
        _required(context, clauses["TO"], _NAME, "target"),
    )
    contract = _required(context, clauses.get("CONTRACT"), _NAME, "name", DEFAULT)
    related = _required(context, clauses.get("RELATED_CONVERSATION"), types.GUID, "handle")
    group = _required(context, clauses.get("RELATED_CONVERSATION_GROUP"), types.GUID, "group")
    lifetime = _required(context, clauses.get("LIFETIME"), types.INT, "lifetime")
    broker = scalars.value(context, clauses.get("broker", t.Literal(None, types.NULL)), _NAME).run
    context.need(node.verb, context.database, t.Name(""), lambda frame: (source(frame), contract(frame)))

    def run(frame: Frame) -> None:
        far, session = broker(frame), frame.session
        if far is not None and fold(far) == "current database":
            far = session.work.broker_catalog(session.database).settings.broker_id
        services = source(frame), target(frame)
        options = {
            "contract": contract(frame),
            "group": group(frame),
            "related": related(frame),
            "lifetime": lifetime(frame),
            "encryption": clauses.get("ENCRYPTION", True),
        }
        frame[variable] = _perform(
            frame, lambda s: dialogs.begin_dialog(s, *services, to_broker=far, **options), options["related"]
        )

    return run


@compiled("SEND")
def _send(context: Context, node: t.Command) -> Run:
    handles = [_required(context, handle, types.GUID, "handle") for handle in node.clauses["handles"]]
    read_type = _required(context, node.clauses.get("TYPE"), _NAME, "name", DEFAULT)
    read_body = _required(context, node.clauses.get("body"), types.BYTES, "body", b"")
    is_nvarchar = "body" in node.clauses and scalars.value(context, node.clauses["body"]).type.is_unicode
    headers = {NVARCHAR: True} if is_nvarchar else None
    read_handle = handles[0] if len(handles) == 1 else lambda frame: [read(frame) for read in handles]
    _on_dialogs(context, node, handles)

    def run(frame: Frame) -> None:
        handle, type, body = read_handle(frame), read_type(frame), read_body(frame)
        work = frame.session.work

        def send(session: BrokerSession) -> Op[None]:
            session.store.sends_only_once = not (work.count or work.nested)
            return dialogs.send(session, handle, body, type=type, headers=headers)

        _perform(frame, send, handle)

    return run


def _on_one(context: Context, node: t.Command, verb: Callable[..., Op[None]], **others: Run) -> Run:
    read = _required(context, node.clauses["handle"], types.GUID, "handle")
    _on_dialogs(context, node, [read])

    def run(frame: Frame) -> None:
        handle, options = read(frame), {name: other(frame) for name, other in others.items()}
        _perform(frame, lambda session: verb(session, handle, **options), handle)

    return run


@compiled("END CONVERSATION")
def _end(context: Context, node: t.Command) -> Run:
    error = _required(context, node.clauses.get("ERROR"), types.INT, "error")
    description = _required(context, node.clauses.get("DESCRIPTION"), types.nvarchar(dialogs.MAX_DESCRIPTION), "error")
    return _on_one(
        context,
        node,
        dialogs.end_dialog,
        error=error,
        description=description,
        cleanup=lambda _: node.clauses["CLEANUP"],
    )


@compiled("MOVE CONVERSATION")
def _move(context: Context, node: t.Command) -> Run:
    return _on_one(
        context, node, dialogs.move_dialog, group=_required(context, node.clauses["TO"], types.GUID, "group")
    )


@compiled("BEGIN CONVERSATION TIMER")
def _timer(context: Context, node: t.Command) -> Run:
    return _on_one(
        context, node, dialogs.set_timer, timeout=_required(context, node.clauses["TIMEOUT"], types.INT, "timeout")
    )


def _interruptible[T](frame: Frame, database: Database, op: Op[T]) -> Op[T]:
    """Pass a verb's effects through, so that `Session.cancel` can end its waits."""
    session = frame.session
    try:
        effect = next(op)
        while True:
            if type(effect) is Wait:
                session.waiting_on = database, effect.queue_id
                session.is_cancelled |= session.is_ending and session.is_idle
                session.check_cancelled()
            try:
                answer = yield effect
            except BaseException as error:
                effect = op.throw(error)
            else:
                effect = op.send(answer)
    except StopIteration as stop:
        result: T = stop.value
        return result
    finally:
        session.waiting_on = None


def _taker[T](context: Context, node: t.Command, verb: Callable[..., Op[T]]) -> Callable[..., T]:
    database, queue = names.need(context, node.name)
    if not isinstance(queue, QueueSettings):
        raise invalid(208, f"Invalid object name '{node.name}'. It is not a queue.")
    context.need("RECEIVE", database, queue.qualified)
    name = names.queue_name(queue.schema, queue.name)
    timeout = _required(context, node.clauses.get("TIMEOUT"), types.INT, "timeout", 0)

    def take(frame: Frame, **options: Any) -> T:
        session, milliseconds = frame.session, timeout(frame)
        work, wait = session.work, None if milliseconds < 0 else milliseconds / 1000
        work.may_write(database)
        session.catch_up()
        try:
            if milliseconds:
                work.rest()
                found = work.run(
                    database, lambda s: _interruptible(frame, database, verb(s, name, wait=wait, **options))
                )
            else:
                found = work.run(database, lambda s: verb(s, name, **options))
        except Error as error:
            if error.number == 9617:
                raise SqlError(9617, f'The service queue "{queue.name}" is currently disabled.') from None
            raise
        if wait is None and not found and work.blocks_writers:
            raise Unsupported("On SQLite, WAITFOR with no timeout after the transaction has written")
        if not work.tx(database).runner.session.store.is_untouched:
            work.writing(database)
        if session.on_receive is not None:
            session.on_receive(queue.id, bool(found))
        return found

    return take


@compiled("GET CONVERSATION GROUP", rowcount=None)
def _get_group(context: Context, node: t.Command) -> Run:
    take, variable = _taker(context, node, receiving.next_group), node.clauses["variable"]
    if scalars.variable_type(context, variable) != types.GUID:
        raise invalid(8414, f"The variable {variable} for a conversation group must be a uniqueidentifier.")

    def run(frame: Frame) -> None:
        frame[variable] = take(frame)
        frame.session.rowcount = int(frame[variable] is not None)

    return run


@compiled("RECEIVE", rowcount=None)
def _receive(context: Context, node: t.Command) -> Run:
    clauses, scope = node.clauses, Scope(context)
    take = _taker(context, node, receiving.receive)
    binding = scope.bind(node.name.name, QUEUE_COLUMNS)
    named = select.outputs(scope, clauses["items"])
    columns, runs = [Column(name, bound.type) for name, bound in named], [bound.run for _, bound in named]
    make_row, slot, assigns = received_row(binding.used), binding.slot, clauses["items"][0].variable is not None
    limit = select.row_count(scope, clauses["TOP"].count) if clauses["TOP"] else lambda frame: None
    handle = _required(context, clauses.get("conversation_handle"), types.GUID, "handle")
    group = _required(context, clauses.get("conversation_group_id"), types.GUID, "group")
    if "INTO" in clauses and assigns:
        raise invalid(
            8450, "Assignments in the RECEIVE projection are not allowed in conjunction with the INTO clause."
        )
    into = changes.Inserter(context, clauses["INTO"], []) if "INTO" in clauses else None
    fit = into and into.converter(columns)

    def run(frame: Frame) -> None:
        session, count = frame.session, limit(frame)
        rows = []
        for message in take(frame, limit=count, handle=handle(frame), group=group(frame)) if count != 0 else ():
            frame[slot] = make_row(message)
            rows.append([each(frame) for each in runs])
        if into and fit:
            session.done("INSERT", into.add(frame, fit(rows)))
        elif assigns:
            session.rowcount = len(rows)
        else:
            session.show(columns, rows)
            session.done("SELECT", len(rows))

    return run
