"""The verbs as blocking methods. Their signatures and docstrings are those in `core`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from typing import Concatenate

from duologue.api.tracing import traced
from duologue.core import dialogs, events, looking, posts, receiving, trace
from duologue.core.ddl import contracts, network, options, priorities, queues, routes, services
from duologue.core.network import waiting
from duologue.core.security import bindings, master_key
from duologue.core.security import certificates as certificate_verbs
from duologue.core.session import Session, Verb
from duologue.store.effects import Op


class Runs(ABC):
    __slots__ = ()

    @abstractmethod
    def perform[T](self, verb: Verb[T]) -> T:
        """Run any verb. This is how the front doors reach those that have no method."""


def blocking[**P, T](verb: Callable[Concatenate[Session, P], Op[T]]) -> Callable[Concatenate[Runs, P], T]:
    @wraps(verb)
    def method(self: Runs, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.perform(lambda session: verb(session, *args, **kwargs))

    return method


class CommonVerbs(Runs):
    """On a broker each runs in a transaction of its own; on a transaction, as part of it."""

    __slots__ = ()

    post = traced(blocking(posts.post))
    post_many = traced(blocking(posts.post_many))
    peek = blocking(looking.peek)
    refused = blocking(looking.refused)

    create_message_type = blocking(contracts.create_message_type)
    alter_message_type = blocking(contracts.alter_message_type)
    drop_message_type = blocking(contracts.drop_message_type)
    create_contract = blocking(contracts.create_contract)
    alter_contract = blocking(contracts.alter_contract)
    drop_contract = blocking(contracts.drop_contract)
    create_queue = blocking(queues.create_queue)
    alter_queue = blocking(queues.alter_queue)
    drop_queue = blocking(queues.drop_queue)
    create_service = blocking(services.create_service)
    alter_service = blocking(services.alter_service)
    drop_service = blocking(services.drop_service)
    create_priority = blocking(priorities.create_priority)
    alter_priority = blocking(priorities.alter_priority)
    drop_priority = blocking(priorities.drop_priority)
    create_event_notification = blocking(events.create_event_notification)
    drop_event_notification = blocking(events.drop_event_notification)

    enable_broker = blocking(options.enable_broker)
    disable_broker = blocking(options.disable_broker)
    new_broker = blocking(options.new_broker)
    error_broker_conversations = blocking(options.error_broker_conversations)

    create_route = blocking(routes.create_route)
    alter_route = blocking(routes.alter_route)
    drop_route = blocking(routes.drop_route)
    broker_id = blocking(network.broker_id)
    configure_network = blocking(network.configure_network)
    grant_send = blocking(network.grant_send)
    revoke_send = blocking(network.revoke_send)
    start_trace = blocking(network.start_trace)
    stop_trace = blocking(network.stop_trace)
    trace_events = blocking(trace.trace_events)
    get_transmission_status = blocking(waiting.get_transmission_status)
    restart_transmission = blocking(waiting.restart_transmission)
    accept_loss = blocking(waiting.accept_loss)
    discard_transmission = blocking(waiting.discard_transmission)

    create_master_key = blocking(master_key.create_master_key)
    open_master_key = blocking(master_key.open_master_key)
    alter_master_key = blocking(master_key.alter_master_key)
    drop_master_key = blocking(master_key.drop_master_key)
    create_certificate = blocking(certificate_verbs.create_certificate)
    alter_certificate = blocking(certificate_verbs.alter_certificate)
    drop_certificate = blocking(certificate_verbs.drop_certificate)
    backup_certificate = blocking(certificate_verbs.backup_certificate)
    certificates = blocking(certificate_verbs.certificates)
    create_remote_service_binding = blocking(bindings.create_remote_service_binding)
    alter_remote_service_binding = blocking(bindings.alter_remote_service_binding)
    drop_remote_service_binding = blocking(bindings.drop_remote_service_binding)
    set_service_owner = blocking(bindings.set_service_owner)


class TransactionVerbs(CommonVerbs):
    __slots__ = ()

    begin_dialog = blocking(dialogs.begin_dialog)
    send = traced(blocking(dialogs.send))
    send_many = traced(blocking(dialogs.send_many))
    reply = traced(blocking(dialogs.reply))
    end_dialog = blocking(dialogs.end_dialog)
    move_dialog = blocking(dialogs.move_dialog)
    set_timer = blocking(dialogs.set_timer)
    cancel_timer = blocking(dialogs.cancel_timer)
    receive = blocking(receiving.receive)
    next_group = blocking(receiving.next_group)
