"""What nodes say to each other. Decoding checks every field, so the rules can store what they are given."""

from typing import Annotated

from msgspec import Meta, Struct, msgpack
from msgspec.structs import replace

from duologue.wire import MAX_TEXT

HOPS = 32
TIME_TO_LIVE_SECONDS = 1800.0
FRAGMENT_BYTES = 512 << 10
MAX_PARCEL_BYTES = 129 << 20
MAX_PARCEL_MESSAGES = 1000
MAX_PLACES = 2000
MAX_INQUIRY_TYPES = 200

_NO_NUL = r"^[^\x00]*\Z"
type Uuid = Annotated[str, Meta(pattern=r"^[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}\Z")]
type Name = Annotated[str, Meta(min_length=1, max_length=256, pattern=_NO_NUL)]
type Text = Annotated[str, Meta(max_length=MAX_TEXT, pattern=_NO_NUL)]
type Key = Annotated[str, Meta(max_length=1024, pattern=_NO_NUL)]
PEER_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z"
type PeerName = Annotated[str, Meta(pattern=PEER_NAME)]
type Path = Annotated[tuple[PeerName, ...], Meta(max_length=HOPS)]
type Count = Annotated[int, Meta(ge=0, le=2**62)]
type Number = Annotated[int, Meta(ge=0, le=2**31 - 1)]
type Size = Annotated[int, Meta(ge=0, le=MAX_PARCEL_BYTES)]
type Fingerprint = Annotated[str, Meta(pattern=r"^([0-9a-f]{64})?\Z")]
type Block = Annotated[bytes, Meta(max_length=1024)]
type Seconds = Annotated[float, Meta(ge=-1e12, le=1e12)]


class Value(Struct, array_like=True, frozen=True, gc=False):
    """Travels as an array. A reader ignores fields past those that it knows."""


class Item(Value, frozen=True):
    """One message of a parcel."""

    row: Count  # the sender's name for it, should it be refused
    message_id: Uuid
    type: Name
    body: bytes
    headers: Annotated[str, Meta(max_length=64 << 10, pattern=_NO_NUL)] | None
    key: Key | None
    expires_at: Seconds | None  # on the sender's clock
    conversation_id: Uuid | None
    contract: Name | None
    sequence: Count | None


class Terms(Value, frozen=True):
    """The SHA-256 fingerprints of the certificates that a session key is for."""

    recipient: Fingerprint
    signer: Fingerprint  # empty if the sender is anonymous


class Seal(Value, frozen=True):
    """What opens a parcel's data, and proves that no hop changed the parcel or its address."""

    key: Uuid
    terms: Terms
    wrapped: Block  # empty on a reply, whose receiver chose the key
    signature: Block
    proof: Block


class Parcel(Value, frozen=True, tag=1):
    """A fragment of a batch of messages, which has a place in a stream and is stored whole or not at all."""

    stream: Uuid
    sequence: Count
    id: Uuid
    previous: Text  # names the parcel before it, so that a database that went back in time is noticed
    floor: Count  # the parcels that have been acknowledged
    sent_at: Seconds
    size: Size
    offset: Size
    data: bytes  # of the encoded items, which forwarders do not read
    seal: Seal | None = None


class Cut(Value, frozen=True):
    """The receiver stored a parcel only up to `row`, and takes none of those that were sent behind it."""

    row: Count
    number: Number | None
    reason: Text
    is_refusal: bool  # else the message is not at fault, and may be routed afresh


class Ack(Value, frozen=True, tag=2):
    """Where the receiver stands. It covers every parcel before `position`."""

    stream: Uuid
    position: Count
    last: Text
    cut: Cut | None = None
    is_behind: bool = False  # it lacks parcels that it had acknowledged
    status: Text = ""  # why it cannot take the next parcel now
    key: Uuid | None = None
    sealed: Annotated[bytes, Meta(max_length=32 << 10)] = b""  # the real one, under `key`


class Progress(Value, frozen=True, tag=3):
    """How much of a parcel the receiver has in memory."""

    stream: Uuid
    parcel: Uuid
    size: Size
    have: Size


class Report(Value, frozen=True):
    """The facts about what holds messages up. It has no command: whoever asked makes the remedy."""

    code: Text
    name: Name | None = None  # of the queue, the next hop, or what was probably meant
    known_as: PeerName | None = None  # what the reporter calls the peer that handed it the probe
    route: Annotated[str, Meta(max_length=400, pattern=_NO_NUL)] | None = None
    broker: Uuid | None = None
    group: Uuid | None = None
    count: Count = 0
    seconds: Seconds = 0
    reader: Text = ""
    text: Text = ""
    way_back: Path | None = None  # for trouble with acknowledgements, the hops from the target to the reporter
    address: Name | None = None  # of the next hop


class Inquiry(Value, frozen=True):
    """What a diagnosis wants to know about: a dialog, a post, a key, or else all of the asker's messages."""

    patience: Seconds = 0
    contract: Name | None = None
    types: Annotated[tuple[Name, ...], Meta(max_length=MAX_INQUIRY_TYPES)] = ()  # that would be sent
    conversation_id: Uuid | None = None
    message_id: Uuid | None = None
    key: Key | None = None


class Move(Value, frozen=True):
    """Asks whether posts are still queued whose keys go to another of these brokers."""

    brokers: Annotated[tuple[Uuid, ...], Meta(max_length=1000)]
    until: Count | None = None  # the `due` of an earlier answer, after which other senders' posts do not count
    wrapped: Block = b""  # the session key under which the answer must be proved, as in a `Seal`
    signature: Block = b""


class Probe(Value, frozen=True, tag=4):
    """Asks which broker would take this packet's messages. It stores nothing."""

    token: Uuid
    inquiry: Inquiry | None = None
    terms: Terms | None = None  # under which they would be sealed
    move: Move | None = None


class Echo(Value, frozen=True, tag=6):
    """Goes the way that an acknowledgement would, and is answered as a probe is."""

    token: Uuid


class Answer(Value, frozen=True, tag=5):
    """From that broker, or from the hop at which the probe stopped. It retraces the probe's path."""

    token: Uuid
    broker: Uuid | None
    number: Number | None = None
    reason: Text = ""
    way_back: Text = ""  # why the broker cannot acknowledge
    reports: Annotated[tuple[Report, ...], Meta(max_length=8)] = ()
    queued: Count = 0  # of the messages that an inquiry names, those that wait to be received
    due: Count = 0  # the sequence number that its dialog expects next, or for a move the newest message
    proof: Block = b""  # for a move under a binding, that no hop changed the question or this answer


class Standing(Value, frozen=True, tag=7):
    """Where one end of a stream stands: what the sender has had acknowledged, or what the receiver has stored."""

    stream: Uuid
    service: Name
    is_sender: bool
    position: Count
    last: Text


class Verdict(Value, frozen=True, tag=8):
    """The other end's answer."""

    stream: Uuid
    went_back: bool
    is_accepted: bool  # its operator has given up what it lost
    is_retired: bool = False  # it is the sender, and will never use the stream again


class Place(Value, frozen=True):
    """How many of a dialog's messages one side has had acknowledged, and has received."""

    conversation_id: Uuid
    is_initiator: bool
    acknowledged: Count
    received: Count


class Dialogs(Value, frozen=True, tag=9):
    """A page of the dialogs that are open with a broker, after a loss. Its answer keeps those that lost messages."""

    stream: Uuid
    after: Uuid
    next: Uuid | None
    places: Annotated[list[Place], Meta(max_length=MAX_PLACES)]
    is_answer: bool = False


class Packet(Value, frozen=True, tag=10):
    """Addressed from end to end, so that any hop can route it and none need remember it."""

    to_service: Name | None
    to_broker: Uuid | None
    from_service: Name | None
    from_broker: Uuid | None
    from_initiator: bool | None  # None for posts
    content: Parcel | Ack | Progress | Probe | Echo | Answer | Standing | Verdict | Dialogs
    back: Path | None = None  # the peers through which it retraces another packet's path, in place of routes
    path: Path = ()  # the peers that it came through, nearest first, each named by the hop after it
    hops: Annotated[int, Meta(ge=0, le=HOPS)] = HOPS
    time_to_live: Seconds = TIME_TO_LIVE_SECONDS

    @property
    def needs_grant(self) -> bool:
        """Replies and acknowledgements need none: they must name a dialog or stream, whose id is a secret."""
        return isinstance(self.content, Parcel | Probe) and self.from_initiator is not False

    @property
    def weight(self) -> int:
        """About the bytes that it takes."""
        if isinstance(content := self.content, Parcel) and content.data:
            return len(content.data) + replace(self, content=replace(content, data=b"")).weight
        return 500 + len(msgpack.encode(self))


class Ready(Value, frozen=True, tag=11):
    """The accepting side has admitted the peer. Later, from either side, it only shows that the link is alive."""


class Goodbye(Value, frozen=True, tag=12):
    number: Number
    reason: Text


class Join(Value, frozen=True, tag=13):
    """Trades an invitation, with which the connection was opened, for trust in a certificate."""

    certificate: Annotated[bytes, Meta(max_length=8192)]
    broker: Uuid
    services: Annotated[tuple[Name, ...], Meta(max_length=100)]
    address: Name | None


type Frame = Packet | Ready | Goodbye | Join
