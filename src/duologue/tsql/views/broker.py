"""The views of Service Broker's objects and dialogs. Most are the broker's own views, typed for T-SQL."""

import os
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from duologue.tsql import principals
from duologue.tsql.statements.objects import validated_types
from duologue.tsql.storage.objects import Ownership, QueueSettings, SchemaCollection
from duologue.tsql.values.dates import EPOCH
from duologue.tsql.views import objects
from duologue.tsql.views.registry import Look, Record, declared, view

_NEVER = datetime.fromisoformat("2090-01-01")
Amend = Callable[[Look, list[dict[str, Any]]], None]


def mirror(name: str, columns: str, order: str, amend: Amend | None = None) -> None:
    shape = declared(columns)

    @view(name, columns)
    def records(look: Look) -> list[dict[str, Any]]:
        guids = [(n, column.name) for n, column in enumerate(shape) if column.type.family == "guid"]
        where = {column: value for n, column in guids if (value := look.scan.equal(n)) is not None}
        used = look.scan.used
        wanted = [c.name for n, c in enumerate(shape) if c.name != "message_body" or used is None or n in used]
        found = look.fetch(name, [each for each in wanted if each != "principal_id"], where, order)
        if amend is not None:
            amend(look, found)
        return found


def owners(kind: str) -> Amend:
    def amend(look: Look, records: list[dict[str, Any]]) -> None:
        catalog = look.catalog
        for record in records:
            entry = catalog.entries.get(Ownership(schema=kind, name=record["name"]).key)
            user = principals.find_user(catalog, (entry and entry.owner) or "dbo")
            record["principal_id"] = user and user.id

    return amend


def _message_types(look: Look, records: list[dict[str, Any]]) -> None:
    owners("MESSAGE TYPE")(look, records)
    collections = validated_types(look.catalog)
    for record in records:
        record["xml_collection_id"] = collections.get(record["name"])


def _endpoints(look: Look, records: list[dict[str, Any]]) -> None:
    for record in records:
        record["far_broker_instance"] = record["far_broker_instance"] and str(record["far_broker_instance"]).upper()
        record["lifetime"] = record["lifetime"] or _NEVER
        record["principal_id"] = record["far_principal_id"] = 1
        for name in ("dialog_timer", "security_timestamp"):
            record[name] = record[name] or EPOCH


def _transmissions(look: Look, records: list[dict[str, Any]]) -> None:
    for record in records:
        record["to_broker_instance"] = record["to_broker_instance"] and str(record["to_broker_instance"]).upper()
        record["message_body"] = record.get("message_body") or None


mirror("services", "name service_id principal_id service_queue_id", "service_id", owners("SERVICE"))
mirror("service_contracts", "name service_contract_id principal_id", "service_contract_id", owners("CONTRACT"))
mirror(
    "service_message_types",
    "name message_type_id principal_id validation:char(2) validation_desc xml_collection_id",
    "message_type_id",
    _message_types,
)
mirror(
    "service_contract_message_usages",
    "service_contract_id message_type_id is_sent_by_initiator is_sent_by_target",
    "service_contract_id, message_type_id",
)
mirror("service_contract_usages", "service_id service_contract_id", "service_id, service_contract_id")
mirror("service_queue_usages", "service_id service_queue_id", "service_id")
mirror("conversation_groups", "conversation_group_id:guid service_id is_system", "service_id")
mirror(
    "conversation_priorities",
    "priority_id name service_contract_id local_service_id remote_service_name:name priority:tinyint",
    "priority_id",
)
mirror(
    "conversation_endpoints",
    """conversation_handle:guid conversation_id:guid is_initiator:tinyint service_contract_id conversation_group_id:guid
    service_id lifetime:datetime state:char(2) state_desc far_service:name far_broker_instance principal_id
    far_principal_id outbound_session_key_identifier:guid inbound_session_key_identifier:guid
    security_timestamp:datetime dialog_timer:datetime send_sequence:bigint last_send_tran_id:binary(6)
    end_dialog_sequence:bigint receive_sequence:bigint receive_sequence_frag:int system_sequence:bigint
    first_out_of_order_sequence:bigint last_out_of_order_sequence:bigint last_out_of_order_frag:int is_system
    priority:tinyint""",
    "conversation_id, is_initiator DESC",
    _endpoints,
)
mirror(
    "transmission_queue",
    """conversation_handle:guid to_service_name:name to_broker_instance from_service_name:name
    service_contract_name:name enqueue_time message_sequence_number:bigint message_type_name:name is_conversation_error
    is_end_of_dialog message_body:varbinary(max) transmission_status:nvarchar(4000) priority:tinyint""",
    "transmission_order",
    _transmissions,
)


@view("message_type_xml_schema_collection_usages", "message_type_id xml_collection_id")
def _collection_usages(look: Look) -> list[Record]:
    records = look.fetch("service_message_types", ["name", "message_type_id"])
    _message_types(look, records)
    return [record for record in records if record["xml_collection_id"]]


@view("xml_schema_collections", "xml_collection_id schema_id principal_id name create_date modify_date")
def _collections(look: Look) -> list[Record]:
    catalog = look.catalog
    return [
        {**objects.described(catalog, each, ""), "xml_collection_id": each.id} for each in catalog.all(SchemaCollection)
    ]


def _procedure(queue: QueueSettings) -> str | None:
    name = queue.procedure
    return ".".join(f"[{part}]" for part in (name.database, name.schema, name.name) if part) if name else None


@view(
    "service_queues",
    f"""{objects.OBJECT_COLUMNS} max_readers:smallint activation_procedure:nvarchar(776) execute_as_principal_id
    is_activation_enabled is_receive_enabled is_enqueue_enabled is_retention_enabled
    is_poison_message_handling_enabled""",
)
def _queues(look: Look) -> Iterator[Record]:
    catalog = look.catalog
    for queue, settings in sorted(look.queues, key=lambda pair: pair[0].id):
        user = settings.execute_as and principals.find_user(catalog, settings.execute_as)
        yield objects.described(catalog, settings, "SQ") | {
            "max_readers": settings.max_readers,
            "activation_procedure": _procedure(settings),
            "execute_as_principal_id": -2 if user == "" else user and user.id,
            "is_activation_enabled": settings.is_active,
            "is_receive_enabled": queue.status and not queue.is_paused,
            "is_enqueue_enabled": queue.status,
            "is_retention_enabled": queue.retention,
            "is_poison_message_handling_enabled": queue.poison != "off",
        }


def _in_every_database(look: Look, name: str, columns: str) -> Iterator[dict[str, Any]]:
    for each in look.everywhere():
        for record in each.fetch(name, [column.name for column in declared(columns)]):
            yield record | {"database_id": each.database.id}


_MONITORS = "database_id queue_id state:nvarchar(32) last_empty_rowset_time last_activated_time tasks_waiting:int"
_TASKS = "spid:int database_id:smallint queue_id procedure_name:nvarchar(650) execute_as:int"


@view("dm_broker_queue_monitors", _MONITORS)
def _monitors(look: Look) -> Iterator[Record]:
    """A node's idle readers wait on the queue too, but no task of a procedure's is running then."""
    waits = [place for each in list(look.session.server.sessions) if (place := each.waiting_on)]
    for each in look.everywhere():
        look.session.work.refresh(each.database)
        whole = look.session.work.catalog(each.database)
        active = {queue.id for queue in whole.all(QueueSettings) if queue.is_active}
        for record in each.fetch("dm_broker_queue_monitors", [column.name for column in declared(_MONITORS)]):
            if record["queue_id"] in active and record["state"] == "INACTIVE":
                record["tasks_waiting"] = waits.count((each.database, record["queue_id"]))
            yield record | {"database_id": each.database.id}


@view("dm_broker_activated_tasks", _TASKS)
def _tasks(look: Look) -> Iterator[Record]:
    """A procedure finds its own queue here by @@SPID. The tasks of other nodes have their process's id instead."""
    own = set()
    for session in list(look.session.server.sessions):
        if session.task is not None:
            database, queue = session.task
            user = principals.find_user(look.session.work.catalog(database), queue.execute_as or "dbo")
            own.add((os.getpid(), database.id, queue.id))
            task = {"spid": session.id, "session_id": session.id, "database_id": database.id, "queue_id": queue.id}
            yield task | {"procedure_name": _procedure(queue), "execute_as": user and user.id}
    for record in _in_every_database(look, "dm_broker_activated_tasks", _TASKS):
        if (record["spid"], record["database_id"], record["queue_id"]) not in own:
            yield record
