"""What each database provides: a transaction's operations, and connections."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from msgspec import Struct

from duologue.store import endpoints
from duologue.store.effects import Many, Op, Row, Sql
from duologue.store.endpoints import Side
from duologue.store.fixed import UPKEEP
from duologue.store.ids import Id
from duologue.store.lineage import Witness
from duologue.store.records import Arrival, Queued

NEAR_SECONDS = 2.0


class Mode(enum.Enum):
    OWN = "we begin, and end when the application says so"
    SINGLE = "we begin and commit around one verb"
    JOINED = "the caller's transaction, which we never end"


class Status(enum.Enum):
    IDLE = "no transaction"
    OPEN = "in a transaction"
    FAILED = "in a transaction that can only roll back"


class Posts(Struct):
    """Posts to one service, in order. The four sequences run side by side."""

    queue_id: int
    service_id: int
    service: str
    priority: int
    type: str
    headers: str | None
    expires_in: float | None
    ids: Sequence[Id]
    groups: Sequence[Id]
    keys: Sequence[str | None]
    bodies: Sequence[bytes]


class Want(Struct):
    """What a receive asks for."""

    queue_id: int
    limit: int  # 0 takes a group and no message
    groups: int = 1
    group: Id | None = None
    handle: Id | None = None  # comes with its group
    patient: bool = False  # wait for `group` if another transaction holds it
    careful: bool = False  # for a handler: take a suspect message alone, and report unexplained attempts
    max_readers: int | None = None


class Found(enum.Enum):
    MESSAGES = "m"
    GROUP = "g"
    UNEXPLAINED = "u"  # a reader took this group's first message, then neither committed nor said why
    STALE = "s"  # the catalog has changed


class Taken(Struct):
    found: Found = Found.MESSAGES
    messages: Sequence[Queued] = ()
    group: Id | None = None


class Dialogs(Struct):
    """Endpoints and their far sides, as they stood at one time and under one version of the catalog."""

    version: int
    now: float
    sides: list[Side]
    bare: set[Id] = set()
    """Those known to have no message queued, retained or waiting to be sent."""


class Store(ABC):
    """One transaction's operations, where the two databases differ.

    An operation that locks or writes begins the transaction itself. Shared SQL runs after one of those, or `begin`.
    """

    name: ClassVar[str]

    def __init__(self, mode: Mode) -> None:
        self.mode = mode
        self.sends_only_once = False
        """Set when the transaction is to send one message and commit, which the store may then do in one statement."""
        self.begun = False
        self.lent: Queued | None = None
        """A message that a non-atomic handler is working on. Its reader holds the group on our behalf."""
        self._deferred: list[Op[None]] = []

    # The transaction

    def begin(self) -> Op[None]:
        if not self.begun:
            yield from self._begin()
            while self._deferred:
                yield from self._deferred.pop(0)

    def defer(self, op: Op[None]) -> Op[None]:
        """Run `op` as part of the transaction, without beginning it before a handler has had time to think."""
        if self.begun:
            yield from op
        else:
            self._deferred.append(op)

    def join(self, *, is_open: bool) -> None:
        """Carry on in the transaction of an ORM's connection. This one must not have begun."""
        self.mode = Mode.JOINED

    @abstractmethod
    def _begin(self) -> Op[None]: ...

    @abstractmethod
    def commit(self) -> Op[None]: ...

    @abstractmethod
    def rollback(self) -> Op[None]: ...

    @abstractmethod
    def abandon(self) -> None:
        """Give up what this process holds for the transaction, once its connection is gone."""

    @property
    @abstractmethod
    def is_untouched(self) -> bool:
        """Whether the transaction is ours and holds nothing yet."""

    @property
    def needs_link(self) -> bool:
        """Whether it must keep its connection, rather than carry on with any other."""
        return not self.is_untouched

    @property
    @abstractmethod
    def blocks_writers(self) -> bool:
        """Whether other connections cannot write until this transaction ends, so that waiting for them is futile."""

    def sees_commits(self) -> Op[bool]:
        """Whether a later statement will see what another transaction commits now."""
        yield from ()
        return True

    @abstractmethod
    def impatient(self) -> Op[None]:
        """Begin, and raise `Busy` soon if a later statement meets a row that a slow transaction has locked."""

    # The schema

    @abstractmethod
    def is_installed(self) -> Op[bool]: ...

    @abstractmethod
    def lock_schema(self) -> Op[None]: ...

    @abstractmethod
    def run_script(self, script: str) -> Op[None]: ...

    def stamp(self) -> Op[Sequence[Row]]:
        """The catalog's version, and the time."""
        rows: Sequence[Row] = yield Sql("SELECT version, duologue.now() FROM duologue.broker", prepare=True)
        return rows

    # Locks, held until the transaction ends

    @abstractmethod
    def lock_dialogs(self, handles: Sequence[Id], groups: Sequence[Id] = ()) -> Op[None]:
        """Wait for these groups, and for the groups of these dialogs."""

    def read_dialogs(self, handles: Sequence[Id], groups: Sequence[Id] = ()) -> Op[Dialogs | None]:
        """Lock as `lock_dialogs` does, and then read. None if no handle is known."""
        yield from self.lock_dialogs(handles, groups)
        [(version, now)] = yield from self.stamp()
        sides = yield from endpoints.with_peers(handles)
        return Dialogs(version, now, sides) if sides else None

    def see_dialogs(self, handles: Sequence[Id]) -> Op[tuple[list[Side], set[Id]]]:
        """The `sides` and `bare` of `read_dialogs`, without locking."""
        return (yield from endpoints.with_peers(handles)), set()

    def forget_dialogs(self, ended: Sequence[Id], gone: Sequence[Id]) -> Op[None]:
        """Stop the timers of the endpoints that have `ended`, and delete those that are `gone`."""
        yield from endpoints.stop_timers(ended)
        yield from endpoints.forget(gone)

    @abstractmethod
    def try_groups(self, groups: Sequence[Id]) -> Op[set[Id]]:
        """Lock those of these groups that nobody holds."""

    def extend_claims(self, group: Id, to_group: Id) -> Op[None]:
        """For a dialog that moves. Only SQLite can lock a group while another reader still has its messages."""
        yield from ()

    @abstractmethod
    def lock_lanes(self, lanes: Sequence[str], *, wait: bool) -> Op[set[str]]:
        """Become the only one to take rows out of these lanes of the transmission queue."""

    @abstractmethod
    def lock_messages(self) -> Op[None]:
        """Wait for every transaction that sends or receives, and keep new ones out."""

    # The hot paths

    @abstractmethod
    def post(self, version: int, posts: Posts) -> Op[bool]:
        """Put posts straight on their queue, unless the catalog has changed or an earlier post may be waiting."""

    @abstractmethod
    def send(self, handle: Id, type: str, headers: str | None, ids: Sequence[Id], bodies: Sequence[bytes]) -> Op[bool]:
        """Put messages straight on the far queue, if the view `open_lane` shows that no rule has more to say."""

    @abstractmethod
    def enqueue(self, arrivals: Sequence[Arrival]) -> Op[None]: ...

    @abstractmethod
    def take(self, version: int, want: Want) -> Op[Taken]:
        """Lock the best free groups and remove their first messages."""

    @abstractmethod
    def detach(self, want: Want, message: Queued) -> Op[None]:
        """Keep the message just taken, and its group, without an open transaction. `commit` then removes it."""

    @abstractmethod
    def cling(self, groups: Sequence[Id]) -> Op[None]:
        """Keep these locked groups even through a failed statement or `step_back`, where that can be done."""

    @abstractmethod
    def step_back(self) -> Op[None]:
        """Roll back a transaction of our own, and carry on in a new one that has the groups it clung to."""

    @abstractmethod
    def occupy(self, queue_id: int, max_readers: int | None) -> Op[bool]:
        """Count as a reader of the queue, unless it has `max_readers` already. It keeps no writer waiting."""

    @abstractmethod
    def witness(self) -> Witness: ...

    @abstractmethod
    def light(self) -> Op[tuple[str | None, bool]]:
        """Take a lock that lasts until this process dies, or the connection is closed and the store abandoned.

        Returns its name, or None if no lock lasts here; and whether the views can see it.
        """

    @abstractmethod
    def lit(self, locks: Sequence[str]) -> Op[set[str]]:
        """Those of these names from `light` whose locks are held."""

    @abstractmethod
    def blame(self, queue_id: int, group: Id) -> Op[Sequence[Queued]]:
        """Single out the messages that an unexplained attempt took, and return them without their bodies."""

    @abstractmethod
    def explain(self, queue_id: int, group: Id) -> Op[None]:
        """Note that the last attempt on a locked group has been accounted for."""

    @abstractmethod
    def wake(self, queue_ids: Iterable[int]) -> Op[None]:
        """Tell those who wait on these queues, at commit."""

    def expect(self, seconds: float) -> Op[None]:
        """Something falls due in that time. Upkeep polls, so it needs telling only of what is near."""
        if seconds < NEAR_SECONDS:
            yield from self.wake([UPKEEP])

    # Upkeep

    @abstractmethod
    def uncover(self, queue_id: int, lowest_id: int) -> Op[None]:
        """Note that old messages have come back into a queue."""

    @abstractmethod
    def skip_received(self, queue_id: int) -> Op[None]:
        """Let later receives start past what earlier ones removed. Needs a transaction of its own."""

    @abstractmethod
    def writers(self) -> Op[set[str]]:
        """A name for each other open transaction that may have put a message on a queue."""

    @abstractmethod
    def audit(self) -> Op[None]:
        """Mend a small part of what races and crashes can leave behind."""


class Link(ABC):
    """A connection, as the blocking runner uses it."""

    connection: Any

    @abstractmethod
    def fetch(self, sql: Sql) -> Sequence[Row]: ...

    @abstractmethod
    def many(self, many: Many) -> None: ...

    @abstractmethod
    def execute(self, sql: Any, params: Any) -> Any:
        """Run the application's own SQL, and return the driver's cursor."""

    @abstractmethod
    def status(self) -> Status: ...


class OwnLink(Link):
    """A connection that we opened, and use again."""

    is_lost = False
    """Set when the connection may no longer be used: it was severed, or belongs to the process we forked from."""

    @abstractmethod
    def reset(self) -> bool:
        """Undo what the application did to the connection, and say whether it can be used again."""

    @abstractmethod
    def is_alive(self) -> bool:
        """Whether an idle connection still works, as far as can be told without a round trip."""

    @abstractmethod
    def is_blameless(self, error: BaseException) -> bool:
        """Whether an error from the application's SQL says only that the transaction was unlucky."""

    @abstractmethod
    def sever(self) -> None:
        """From another thread, roll back and make the connection useless."""

    @abstractmethod
    def close(self) -> None: ...
