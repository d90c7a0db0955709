"""The records that DDL makes, which together are the catalog."""

from typing import ClassVar, Literal

from duologue.store.fixed import DEFAULT_LEVEL, DIALOG_TIMER, END_DIALOG, ERROR
from duologue.store.ids import Id
from duologue.store.rows import Record

type Poison = Literal["park", "disable", "off"]
type Validation = Literal["none", "empty", "xml", "json"]


class Named(Record, frozen=True):
    """An object that DDL makes."""

    noun: ClassVar[str]
    is_caseless: ClassVar[bool] = False
    id: int
    name: str


class Settings(Record, frozen=True):
    table = "broker"
    id: int
    version: int  # random, because DDL can roll back
    broker_id: Id
    is_enabled: bool
    next_object_id: int
    levels: int  # a bit for each priority level that a message here may have


class MessageType(Named, frozen=True):
    table = "message_type"
    noun = "message type"
    validation: Validation
    schemas: str | None  # a JSON array of XML schemas

    @property
    def is_system(self) -> bool:
        """Whether only the broker may send it."""
        return self.name in (ERROR, END_DIALOG, DIALOG_TIMER)


class Contract(Named, frozen=True):
    table = "contract"
    noun = "contract"


class ContractUsage(Record, frozen=True):
    table = "contract_usage"
    key_length = 2
    contract_id: int
    type_id: int
    by_initiator: bool
    by_target: bool


class Queue(Named, frozen=True):
    table = "queue"
    noun = "queue"
    is_caseless = True
    status: bool
    retention: bool
    poison: Poison
    max_readers: int | None
    is_paused: bool = False


class Service(Named, frozen=True):
    table = "service"
    noun = "service"
    queue_id: int
    # What the rules conclude, written down so that SQL callers need decide nothing.
    is_direct: bool = False
    post_priority: int = DEFAULT_LEVEL


class ServiceUsage(Record, frozen=True):
    table = "service_usage"
    key_length = 2
    service_id: int
    contract_id: int


class Priority(Named, frozen=True):
    table = "priority"
    noun = "priority"
    is_caseless = True
    contract_id: int | None
    service_id: int | None
    remote_service: str | None
    level: int


class Notification(Named, frozen=True):
    """Its name is unique only on its queue."""

    table = "notification"
    noun = "event notification"
    queue_id: int
    on_activation: bool
    on_disabled: bool
    service: str
    broker: Id | None
    created_at: float


class Network(Record, frozen=True):
    """A broker's place in an instance, and its network endpoint."""

    table = "network"
    id: int
    database_name: str | None  # in its instance
    msdb: str | None  # the file or database beside it; None in msdb itself
    listen: str | None
    forwarding: bool
    forward_bytes: int
    max_transmission: int | None
    trace_until: float | None
    was_routed: bool  # messages may be on streams, even if no route leads elsewhere now


class Route(Named, frozen=True):
    table = "route"
    noun = "route"
    is_caseless = True
    service: str | None
    broker: str | None
    address: str  # LOCAL, TRANSPORT, tcp://host:port or peer:name
    mirror: str | None = None
    expires_at: float | None = None


class Spread(Record, frozen=True):
    """The brokers that may have a service's keys. It follows the routes only once the keys that move have drained."""

    table = "spread"
    service: str
    brokers: str  # their ids, sorted, with spaces between; then perhaps ">" and the heading

    @property
    def holders(self) -> frozenset[str]:
        return frozenset(self.brokers.partition(">")[0].split())

    @property
    def heading(self) -> str:
        """The broker that the keys are moving to, under routes that do not name it."""
        return self.brokers.partition(">")[2]


class Peer(Named, frozen=True):
    table = "peer"
    noun = "peer"
    certificate: bytes
    address: str | None = None
    broker: str | None = None
    may_connect: bool = True
    joining: str | None = None  # what we will ask of it, until it has taken our certificate
    invitation: str | None = None  # the terms, while `certificate` is only that of our invitation


class Grant(Record, frozen=True):
    table = "send_grant"
    key_length = 2
    service: str
    peer: str


class Member(Named, frozen=True):
    """In msdb, a database of the instance."""

    table = "member"
    noun = "database"
    is_caseless = True
    place: str
    broker: str
    is_ours: bool


class MasterKey(Record, frozen=True):
    table = "master_key"
    id: int
    guid: Id
    created_at: float
    has_password: bool
    locks: str  # JSON: the key under each secret that opens it


class Certificate(Named, frozen=True):
    table = "certificate"
    noun = "certificate"
    is_caseless = True
    owner: str
    certificate: bytes
    private_key: bytes | None  # under the master key
    subject: str
    fingerprint: str
    starts_at: float
    expires_at: float
    is_active: bool


class Binding(Named, frozen=True):
    table = "binding"
    noun = "remote service binding"
    is_caseless = True
    service: str
    owner: str  # of the target's certificate
    is_anonymous: bool


class Owner(Record, frozen=True):
    table = "service_owner"
    service_id: int
    owner: str


class UserGrant(Record, frozen=True):
    """It stays when it is revoked, or revoking the last one would open the service to all."""

    table = "user_grant"
    key_length = 2
    service: str
    grantee: str
    is_granted: bool


CATALOG: tuple[type[Record], ...] = (
    MasterKey,
    Certificate,
    Binding,
    Owner,
    UserGrant,
    Network,
    Route,
    Spread,
    Peer,
    Grant,
    Member,
    Notification,
    MessageType,
    Contract,
    ContractUsage,
    Queue,
    Service,
    ServiceUsage,
    Priority,
)
