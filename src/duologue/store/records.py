"""The records of dialogs and messages. Times are seconds since 1970 on the database's clock."""

from typing import Literal

from duologue.store.fixed import DEFAULT_LEVEL
from duologue.store.ids import Id, key_lane
from duologue.store.rows import Record

type State = Literal["SO", "CO", "DI", "DO", "ER", "CD"]


class Endpoint(Record, frozen=True):
    """One side of a dialog, as only that side's verbs change it."""

    table = "endpoint"
    handle: Id
    conversation_id: Id
    is_initiator: bool
    group_id: Id
    service_id: int
    contract_id: int
    far_service: str
    far_broker: str | None
    priority: int
    lifetime: float | None
    own_state: State
    send_sequence: int = 0
    purge_at: float | None = None
    security: str | None = None  # REQUIRED for an initiator; for a target, the id of the session key that opened it
    far_user: str | None = None  # the origin of the message that opened it, if that was sealed


class Ending(Record, frozen=True):
    """The fact that an endpoint's peer ended the dialog (no code), or that the dialog failed."""

    table = "ending"
    handle: Id
    code: int | None
    description: str | None


class Timer(Record, frozen=True):
    table = "timer"
    key_length = 2
    handle: Id
    is_lifetime: bool
    due_at: float


class Envelope(Record, frozen=True):
    """A message on its way. It is addressed by names alone, so it means the same in any broker."""

    message_id: Id
    to_service: str
    type: str
    body: bytes
    headers: str | None = None  # a JSON object
    key: str | None = None
    expires_at: float | None = None  # for a dialog, the end of its lifetime
    priority: int = DEFAULT_LEVEL
    handle: Id | None = None  # the sender's
    conversation_id: Id | None = None
    from_initiator: bool | None = None
    from_service: str | None = None
    to_broker: str | None = None
    contract: str | None = None
    sequence: int | None = None

    @property
    def lane(self) -> str:
        """Messages in one lane keep their order: a direction of a dialog, or the posts with one key."""
        if self.handle is not None:
            return self.handle
        return self.message_id if self.key is None else key_lane(self.to_service, self.key)


class Arrival(Record, frozen=True):
    """A message as it enters a queue."""

    table = "message"
    queue_id: int
    group_id: Id
    rank: int
    priority: int
    message_id: Id
    service_id: int
    handle: Id | None
    contract_id: int | None
    sequence: int | None
    type: str
    key: str | None
    headers: str | None
    origin: str | None
    expires_at: float | None
    body: bytes


class Queued(Record, frozen=True):
    """A message as it is read from a queue."""

    id: int
    group_id: Id
    rank: int
    priority: int
    message_id: Id
    service_id: int
    handle: Id | None
    contract_id: int | None
    sequence: int | None
    type: str
    key: str | None
    headers: str | None
    origin: str | None
    enqueued_at: float
    attempts: int | None  # failures so far; None until one is even suspected, and only then may it join a batch
    body: bytes


class Hold(Record, frozen=True):
    """A group that waits out a back-off, or is parked (no `due_at`), because of one message."""

    table = "hold"
    key_length = 2
    queue_id: int
    group_id: Id
    rank: int
    message: int
    service_id: int
    handle: Id | None
    due_at: float | None
    held_at: float
    error: str


class Refusal(Record, frozen=True):
    """A message that will never be received, and why."""

    table = "refusal"
    message_id: Id
    service: str | None
    handle: Id | None
    type: str
    key: str | None
    headers: str | None
    body: bytes
    number: int | None
    reason: str


def rank(priority: int) -> int:
    """Orders a group's dialogs. Posts all have rank 0, so a change of priority cannot reorder a key."""
    return DEFAULT_LEVEL - priority
