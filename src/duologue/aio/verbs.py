"""The verbs as coroutines. Their signatures and docstrings are those in `core`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate

from duologue.api.tracing import traced_async
from duologue.core import dialogs, events, looking, posts, receiving, trace
from duologue.core.ddl import contracts, network, options, priorities, queues, routes, services
from duologue.core.network import waiting
from duologue.core.security import bindings, master_key
from duologue.core.security import certificates as certificate_verbs
from duologue.core.session import Session, Verb
from duologue.store.effects import Op


class Runs(ABC):
    @abstractmethod
    async def perform[T](self, verb: Verb[T]) -> T:
        """Run any verb. This is how the front doors reach those that have no method."""


def awaited[**P, T](
    verb: Callable[Concatenate[Session, P], Op[T]],
) -> Callable[Concatenate[Runs, P], Coroutine[Any, Any, T]]:
    @wraps(verb)
    async def method(self: Runs, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.perform(lambda session: verb(session, *args, **kwargs))

    return method


class CommonVerbs(Runs):
    """On a broker each runs in a transaction of its own; on a transaction, as part of it."""

    post = traced_async(awaited(posts.post))
    post_many = traced_async(awaited(posts.post_many))
    peek = awaited(looking.peek)
    refused = awaited(looking.refused)

    create_message_type = awaited(contracts.create_message_type)
    alter_message_type = awaited(contracts.alter_message_type)
    drop_message_type = awaited(contracts.drop_message_type)
    create_contract = awaited(contracts.create_contract)
    alter_contract = awaited(contracts.alter_contract)
    drop_contract = awaited(contracts.drop_contract)
    create_queue = awaited(queues.create_queue)
    alter_queue = awaited(queues.alter_queue)
    drop_queue = awaited(queues.drop_queue)
    create_service = awaited(services.create_service)
    alter_service = awaited(services.alter_service)
    drop_service = awaited(services.drop_service)
    create_priority = awaited(priorities.create_priority)
    alter_priority = awaited(priorities.alter_priority)
    drop_priority = awaited(priorities.drop_priority)
    create_event_notification = awaited(events.create_event_notification)
    drop_event_notification = awaited(events.drop_event_notification)

    enable_broker = awaited(options.enable_broker)
    disable_broker = awaited(options.disable_broker)
    new_broker = awaited(options.new_broker)
    error_broker_conversations = awaited(options.error_broker_conversations)

    create_route = awaited(routes.create_route)
    alter_route = awaited(routes.alter_route)
    drop_route = awaited(routes.drop_route)
    broker_id = awaited(network.broker_id)
    configure_network = awaited(network.configure_network)
    grant_send = awaited(network.grant_send)
    revoke_send = awaited(network.revoke_send)
    start_trace = awaited(network.start_trace)
    stop_trace = awaited(network.stop_trace)
    trace_events = awaited(trace.trace_events)
    get_transmission_status = awaited(waiting.get_transmission_status)
    restart_transmission = awaited(waiting.restart_transmission)
    accept_loss = awaited(waiting.accept_loss)
    discard_transmission = awaited(waiting.discard_transmission)

    create_master_key = awaited(master_key.create_master_key)
    open_master_key = awaited(master_key.open_master_key)
    alter_master_key = awaited(master_key.alter_master_key)
    drop_master_key = awaited(master_key.drop_master_key)
    create_certificate = awaited(certificate_verbs.create_certificate)
    alter_certificate = awaited(certificate_verbs.alter_certificate)
    drop_certificate = awaited(certificate_verbs.drop_certificate)
    backup_certificate = awaited(certificate_verbs.backup_certificate)
    certificates = awaited(certificate_verbs.certificates)
    create_remote_service_binding = awaited(bindings.create_remote_service_binding)
    alter_remote_service_binding = awaited(bindings.alter_remote_service_binding)
    drop_remote_service_binding = awaited(bindings.drop_remote_service_binding)
    set_service_owner = awaited(bindings.set_service_owner)


class TransactionVerbs(CommonVerbs):
    begin_dialog = awaited(dialogs.begin_dialog)
    send = traced_async(awaited(dialogs.send))
    send_many = traced_async(awaited(dialogs.send_many))
    reply = traced_async(awaited(dialogs.reply))
    end_dialog = awaited(dialogs.end_dialog)
    move_dialog = awaited(dialogs.move_dialog)
    set_timer = awaited(dialogs.set_timer)
    cancel_timer = awaited(dialogs.cancel_timer)
    receive = awaited(receiving.receive)
    next_group = awaited(receiving.next_group)
