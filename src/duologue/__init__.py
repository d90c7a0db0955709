"""Service Broker for SQLite and PostgreSQL: ordered, exactly-once messages that commit with your own writes."""

lazy from duologue.api.transaction import Transaction
lazy from duologue.broker import Broker
lazy from duologue.core.activation import NodeStatus, ReaderStatus
lazy from duologue.core.looking import Refused
lazy from duologue.core.message import ErrorInfo, Message
lazy from duologue.core.parking import Parked
lazy from duologue.core.poison import Reject, Retry, RetryLater
lazy from duologue.core.security.certificates import CertificateInfo
lazy from duologue.core.trace import TraceEvent
lazy from duologue.errors import (
    AlreadyExists,
    Busy,
    CommitUnknown,
    ContractViolation,
    Deadlock,
    DialogError,
    Error,
    FormatError,
    InUse,
    InvalidArgument,
    InvalidState,
    KeyUnavailable,
    LimitExceeded,
    MissingExtra,
    NotFound,
    QueueDisabled,
    RequestTimeout,
    StoreError,
    TransactionError,
    Transient,
    Unavailable,
    ValidationFailed,
)
lazy from duologue.instance import Instance
lazy from duologue.node.network.peers import PeerInfo
lazy from duologue.observe.findings import Diagnosis, Finding, Severity, Step
lazy from duologue.observe.status import QueueStatus, RouteStatus, Status, Waiting
lazy from duologue.store.fixed import EVENT_NOTIFICATION, POST_EVENT_NOTIFICATION

__version__ = "0.1.0"

__all__ = [
    "EVENT_NOTIFICATION",
    "POST_EVENT_NOTIFICATION",
    "AlreadyExists",
    "Broker",
    "Busy",
    "CertificateInfo",
    "CommitUnknown",
    "ContractViolation",
    "Deadlock",
    "Diagnosis",
    "DialogError",
    "Error",
    "ErrorInfo",
    "Finding",
    "FormatError",
    "InUse",
    "Instance",
    "InvalidArgument",
    "InvalidState",
    "KeyUnavailable",
    "LimitExceeded",
    "Message",
    "MissingExtra",
    "NodeStatus",
    "NotFound",
    "Parked",
    "PeerInfo",
    "QueueDisabled",
    "QueueStatus",
    "ReaderStatus",
    "Refused",
    "Reject",
    "RequestTimeout",
    "Retry",
    "RetryLater",
    "RouteStatus",
    "Severity",
    "Status",
    "Step",
    "StoreError",
    "TraceEvent",
    "Transaction",
    "TransactionError",
    "Transient",
    "Unavailable",
    "ValidationFailed",
    "Waiting",
]
