"""Message types, contracts, queues, services, priorities and event notifications."""

from typing import Any

from msgspec.structs import replace

from duologue.core.ddl.queues import MAX_READERS
from duologue.core.events import on_queue
from duologue.store.objects import Contract, MessageType, Named, Notification, Poison, Priority, Queue, Service
from duologue.tsql import names, principals, routines
from duologue.tsql.errors import SqlError, missing, taken
from duologue.tsql.frame import Frame
from duologue.tsql.query import methods
from duologue.tsql.query.scope import Context
from duologue.tsql.statements import trust
from duologue.tsql.statements.editing import Editor, creating, existing
from duologue.tsql.statements.objects import acting_user
from duologue.tsql.statements.registry import definition
from duologue.tsql.storage.objects import Module, QueueSettings, TypeSchemas
from duologue.tsql.syntax import tree as t
from duologue.tsql.values.collation import fold


def find[N: Named](editor: Editor, kind: type[N], name: str) -> N | None:
    return editor.work.broker_catalog(editor.database).find(kind, name)


def need[N: Named](editor: Editor, kind: type[N], name: str, action: str = "find") -> N:
    if (found := find(editor, kind, name)) is None:
        raise missing(kind.noun, name, action)
    return found


def opened[N: Named](context: Context, node: t.Command, kind: type[N]) -> Editor:
    """An editor, once the object is known to be absent for CREATE and present for anything else."""
    editor, action = Editor(context), node.verb.split()[0].lower()
    if action != "create":
        need(editor, kind, node.name.name, action)
    elif find(editor, kind, node.name.name):
        raise taken(node.name.name)
    owner = node.clauses.get("AUTHORIZATION")
    if (
        owner is None
        and action == "create"
        and (user := principals.current_user(context.session, editor.database)) != "dbo"
    ):
        owner = user
    editor.own(node.verb.partition(" ")[2], node.name.name, owner)
    return editor


def _queue(context: Context, name: t.Name, action: str = "find") -> tuple[Editor, QueueSettings, str]:
    editor, queue = existing(context, name, QueueSettings)
    if queue is None:
        raise missing("queue", name, action)
    return editor, queue, names.queue_name(queue.schema, queue.name)


@definition("CREATE MESSAGE TYPE", "ALTER MESSAGE TYPE")
def _message_type(context: Context, frame: Frame, node: t.Command) -> None:
    editor, name = opened(context, node, MessageType), node.name.name
    collection = methods.collection(context, node.clauses["SCHEMAS"]) if "SCHEMAS" in node.clauses else None
    validation = node.clauses.get("VALIDATION", "NONE").lower().replace("valid_xml", "xml")
    change = editor.tx.create_message_type if node.verb.startswith("CREATE") else editor.tx.alter_message_type
    change(name, validation=validation, schema=collection.schemas if collection else None)
    link = TypeSchemas(
        name=str(need(editor, MessageType, name).id), message_type=name, collection=collection.id if collection else 0
    )
    if collection or link.key in editor.catalog.entries:
        editor.save([link] if collection else [], [link])


@definition("CREATE CONTRACT")
def _contract(context: Context, frame: Frame, node: t.Command) -> None:
    editor = opened(context, node, Contract)
    sides: dict[str, list[str]] = {"initiator": [], "target": [], "any": []}
    for name, sender in node.clauses["usages"]:
        sides[sender.lower()].append(need(editor, MessageType, name).name)
    editor.tx.create_contract(node.name.name, **sides)


def _activation(
    context: Context, editor: Editor, queue: QueueSettings, given: dict[str, Any] | None, *, is_new: bool
) -> QueueSettings:
    if given is None:
        return replace(queue, procedure=None, max_readers=0, execute_as=None, is_active=False)
    queue = replace(queue, is_active=given.get("STATUS", is_new or queue.is_active))
    queue = replace(queue, max_readers=given.get("MAX_QUEUE_READERS", queue.max_readers))
    if not 0 <= queue.max_readers <= MAX_READERS:
        raise SqlError(187, f"The valid range for MAX_QUEUE_READERS is 0 to {MAX_READERS}.", level=15)
    if "EXECUTE" in given:
        queue = replace(queue, execute_as=acting_user(editor, given["EXECUTE"]))
    if name := given.get("PROCEDURE_NAME"):
        found = names.find(context, name)
        if found is None or not isinstance(found.entry, Module) or found.entry.kind != "P":
            raise SqlError(2812, f"Could not find stored procedure '{name}'.")
        if any(
            each.default is None
            for each in routines.routine(context.session, found.database, found.entry).node.parameters
        ):
            raise SqlError(
                9653, f"The signature of activation stored procedure '{name}' is invalid. Parameters are not allowed."
            )
        elsewhere = None if found.database is editor.database else found.database.name
        queue = replace(queue, procedure=t.Name(found.entry.name, found.entry.schema, elsewhere))
    if queue.is_active and queue.procedure is None:
        raise SqlError(
            9614, f"Cannot enable activation on queue '{queue.name}' because it has no valid activation procedure."
        )
    if queue.is_active and queue.execute_as is None:
        raise SqlError(
            9613, f"Cannot enable activation on queue '{queue.name}' because the activation user is not specified."
        )
    if queue.is_active and any(
        each.on_activation for each in on_queue(editor.work.broker_catalog(editor.database), queue.id)
    ):
        raise SqlError(
            9717, f"Cannot enable activation on queue '{queue.name}': it has a QUEUE_ACTIVATION event notification."
        )
    return queue


@definition("CREATE QUEUE", "ALTER QUEUE")
def _define_queue(context: Context, frame: Frame, node: t.Command) -> None:
    clauses, is_new = node.clauses, node.verb.startswith("CREATE")
    if is_new:
        editor, schema = creating(context, node.name)
        name = names.queue_name(schema, node.name.name)
        if find(editor, Queue, name):
            raise taken(node.name)
        editor.tx.create_queue(name, poison="disable")
        queue = QueueSettings(name=node.name.name, schema=schema, id=need(editor, Queue, name).id)
    else:
        editor, queue, name = _queue(context, node.name, "alter")
    options = {option.lower(): clauses[option] for option in ("STATUS", "RETENTION") if option in clauses}
    if "POISON_MESSAGE_HANDLING" in clauses:
        poison: Poison = "disable" if clauses["POISON_MESSAGE_HANDLING"]["STATUS"] else "off"
        options["poison"] = poison
    if "ACTIVATION" in clauses:
        queue = _activation(context, editor, queue, clauses["ACTIVATION"], is_new=is_new)
        # This also changes the broker's catalog, which is what nodes watch.
        options["max_readers"] = queue.max_readers if queue.is_active else None
    editor.save([queue])
    if options:
        editor.tx.alter_queue(name, **options)


@definition("CREATE SERVICE", "ALTER SERVICE")
def _service(context: Context, frame: Frame, node: t.Command) -> None:
    editor = opened(context, node, Service)
    queue = _queue(context, node.clauses["QUEUE"])[2] if "QUEUE" in node.clauses else None
    added, dropped = (
        [need(editor, Contract, name).name for change, name in node.clauses["contracts"] if change == wanted]
        for wanted in ("ADD", "DROP")
    )
    if node.verb.startswith("CREATE"):
        editor.tx.create_service(node.name.name, queue=queue, contracts=added)
    else:
        editor.tx.alter_service(node.name.name, queue=queue, add_contracts=added, drop_contracts=dropped)
    trust.reconcile(editor)


_PRIORITY_OPTIONS = {"CONTRACT_NAME": "contract", "LOCAL_SERVICE_NAME": "local_service"}
_PRIORITY_OPTIONS |= {"REMOTE_SERVICE_NAME": "remote_service", "PRIORITY_LEVEL": "level"}


@definition("CREATE BROKER PRIORITY", "ALTER BROKER PRIORITY")
def _priority(context: Context, frame: Frame, node: t.Command) -> None:
    tx = opened(context, node, Priority).tx
    options = {_PRIORITY_OPTIONS[option]: value for option, value in node.clauses.items()}
    (tx.create_priority if node.verb.startswith("CREATE") else tx.alter_priority)(node.name.name, **options)


@definition("DROP MESSAGE TYPE", "DROP CONTRACT", "DROP SERVICE", "DROP BROKER PRIORITY")
def _drop(context: Context, frame: Frame, node: t.Command) -> None:
    kind = node.verb.removeprefix("DROP ")
    record: Any = {"MESSAGE TYPE": MessageType, "CONTRACT": Contract, "SERVICE": Service}.get(kind, Priority)
    editor = opened(context, node, record)
    link = editor.catalog.find(TypeSchemas, str(need(editor, record, node.name.name).id))
    getattr(editor.tx, f"drop_{record.table}")(node.name.name)
    editor.drop(kind, node.name, [link] if link else [])
    if record is Service:
        trust.reconcile(editor)


@definition("DROP QUEUE")
def _drop_queue(context: Context, frame: Frame, node: t.Command) -> None:
    editor, queue, name = _queue(context, node.name, "drop")
    editor.tx.drop_queue(name)
    editor.drop("OBJECT", queue.qualified, [queue])


@definition("CREATE EVENT NOTIFICATION")
def _notification(context: Context, frame: Frame, node: t.Command) -> None:
    clauses = node.clauses
    editor, queue, name = _queue(context, clauses["QUEUE"])
    for other in editor.work.broker_catalog(editor.database).all(Notification):
        if other.queue_id == queue.id and fold(other.name) == fold(node.name.name):
            raise taken(node.name)
    if queue.is_active and "QUEUE_ACTIVATION" in clauses["events"]:
        raise SqlError(
            9718, f"Cannot create event notification on queue '{queue.name}': it is configured for internal activation."
        )
    broker = None if fold(clauses["broker"]) == "current database" else clauses["broker"]
    editor.tx.create_event_notification(
        node.name.name, queue=name, events=clauses["events"], service=clauses["SERVICE"], broker=broker
    )


@definition("DROP EVENT NOTIFICATION")
def _drop_notification(context: Context, frame: Frame, node: t.Command) -> None:
    editor, _, name = _queue(context, node.clauses["QUEUE"])
    editor.tx.drop_event_notification(node.name.name, queue=name)
