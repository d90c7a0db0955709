"""Message types, and the contracts that say who may send them."""

from collections.abc import Iterable, Sequence

from duologue.core import arguments, states
from duologue.core.catalog import Catalog
from duologue.core.ddl import changes
from duologue.core.delivery import Delivery
from duologue.core.session import Session
from duologue.core.validation import store_schemas
from duologue.errors import InUse, InvalidArgument
from duologue.store import endpoints
from duologue.store.effects import Op
from duologue.store.objects import Contract, ContractUsage, MessageType, Priority, Service, ServiceUsage, Validation

type Schemas = str | bytes | Sequence[str | bytes]

_VALIDATIONS: dict[str, Validation] = {
    "none": "none",
    "empty": "empty",
    "xml": "xml",
    "well_formed_xml": "xml",
    "valid_xml": "xml",
    "json": "json",
}


def _validation(validation: str | None, schema: Schemas | None) -> tuple[Validation, str | None]:
    if validation is None:
        validation = "none" if schema is None else "xml"
    kind = arguments.choice(validation, "validation", _VALIDATIONS)
    if schema is None:
        if validation.lower() == "valid_xml":
            raise InvalidArgument('validation="valid_xml" needs schema=, the text of an XML schema')
        return kind, None
    if kind != "xml":
        raise InvalidArgument(f'schema= goes with validation="xml", not {validation!r}')
    return kind, store_schemas([schema] if isinstance(schema, str | bytes) else arguments.many(schema, "schema"))


def create_message_type(
    session: Session, name: str, *, validation: str | None = None, schema: Schemas | None = None
) -> Op[None]:
    """`validation` is "none", "empty", "xml" or "json". With `schema`, XML must be valid under one of those given."""
    options = (arguments.name(name, "message type"), *_validation(validation, schema))
    catalog = yield from changes.begin(session)
    type = MessageType(changes.id_for(catalog, MessageType, name), *options)
    if not changes.exists(catalog, type):
        yield from changes.apply(session, catalog, [type])


def alter_message_type(
    session: Session, name: str, *, validation: str | None = None, schema: Schemas | None = None
) -> Op[None]:
    """Change a type's validation. Messages already on a queue stay as they are."""
    if validation is None and schema is None:
        raise InvalidArgument("alter_message_type needs validation= or schema=")
    options = _validation(validation, schema)
    catalog = yield from changes.begin(session)
    type = changes.editable(catalog, MessageType, name)
    yield from changes.apply(session, catalog, [MessageType(type.id, type.name, *options)])


def drop_message_type(session: Session, name: str) -> Op[None]:
    """Drop a type that no contract lists."""
    catalog = yield from changes.begin(session)
    type = changes.editable(catalog, MessageType, name)
    for usage in catalog.all(ContractUsage):
        if usage.type_id == type.id:
            contract = catalog.name_of(Contract, usage.contract_id)
            raise InUse(f"message type {name!r} is part of contract {contract!r}; drop that first", 3716)
    yield from changes.apply(session, catalog, removed=[type])


def _usages(
    catalog: Catalog, contract_id: int, initiator: Iterable[str], target: Iterable[str], either: Iterable[str]
) -> list[ContractUsage]:
    both = arguments.many(either, "any")
    sides: list[set[int]] = []
    for names in (arguments.many(initiator, "initiator") + both, arguments.many(target, "target") + both):
        types = [catalog.need(MessageType, name, 15151) for name in names]
        if system := [type.name for type in types if type.is_system]:
            raise InvalidArgument(f"only the broker sends {system[0]!r}, under every contract; leave it out")
        sides.append({type.id for type in types})
        if len(sides[-1]) < len(types):
            raise InvalidArgument("a message type is listed twice for one side of the contract", 8403)
    if not sides[0]:
        raise InvalidArgument("a contract needs a message type that the initiator may send; give initiator=", 8492)
    return [ContractUsage(contract_id, id, id in sides[0], id in sides[1]) for id in sorted(sides[0] | sides[1])]


def _parts(catalog: Catalog, contract: Contract) -> list[ContractUsage]:
    return [usage for usage in catalog.all(ContractUsage) if usage.contract_id == contract.id]


def create_contract(
    session: Session, name: str, *, initiator: Iterable[str] = (), target: Iterable[str] = (), any: Iterable[str] = ()
) -> Op[None]:
    """List the message types that the initiator, the target, or `any` of the two may send."""
    name = arguments.name(name, "contract")
    catalog = yield from changes.begin(session)
    contract = Contract(changes.id_for(catalog, Contract, name), name)
    usages = _usages(catalog, contract.id, initiator, target, any)
    if not changes.exists(catalog, contract, has_same_parts=set(usages) == set(_parts(catalog, contract))):
        yield from changes.apply(session, catalog, [contract, *usages])


def alter_contract(
    session: Session, name: str, *, initiator: Iterable[str] = (), target: Iterable[str] = (), any: Iterable[str] = ()
) -> Op[None]:
    """Replace a contract's lists of message types. Open dialogs follow the new ones."""
    catalog = yield from changes.begin(session)
    contract = changes.editable(catalog, Contract, name)
    usages = _usages(catalog, contract.id, initiator, target, any)
    yield from changes.apply(session, catalog, usages, _parts(catalog, contract))


def drop_contract(session: Session, name: str) -> Op[None]:
    """Drop a contract that no service or priority names. Its open dialogs get an Error."""
    catalog = yield from changes.begin(session)
    contract = changes.editable(catalog, Contract, name)
    accepting = [usage.service_id for usage in catalog.all(ServiceUsage) if usage.contract_id == contract.id]
    users = [f"service {catalog.name_of(Service, id)!r}" for id in accepting]
    users += [
        f"priority {priority.name!r}" for priority in catalog.all(Priority) if priority.contract_id == contract.id
    ]
    if users:
        raise InUse(f"contract {name!r} is named by {users[0]}; alter or drop that first", 3716)
    _, now = yield from session.current()
    pages = endpoints.Pages(contract_id=contract.id)
    while page := (yield from pages.next()):
        delivery = Delivery(session, catalog, now)
        for endpoint, ending in page.own:
            if endpoint.own_state in states.UNENDED and (ending is None or ending.code is None):
                delivery.fail(endpoint, 8487, f"The contract {name!r} has been dropped.")
        yield from delivery.write()
    yield from changes.apply(session, catalog, removed=[*_parts(catalog, contract), contract])
