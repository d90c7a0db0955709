"""What a client that has logged in can ask for."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from duologue.tds.wire import packets
from duologue.tds.wire.decoding import read_value
from duologue.tds.wire.handshake import lacking
from duologue.tds.wire.packets import Kind, Message
from duologue.tds.wire.reader import Malformed, Reader, utf16
from duologue.tsql.errors import SqlError
from duologue.tsql.options import ISOLATION_LEVELS
from duologue.tsql.values.types import SqlType

MAX_PARAMETERS = 2100

_CURSOR_CALLS = ("", "open", "prepare", "execute", "prepexec", "unprepare", "fetch", "option", "close")
_NUMBERED = {number: f"sp_cursor{name}" for number, name in enumerate(_CURSOR_CALLS, 1)}
_NUMBERED |= {10: "sp_executesql", 11: "sp_prepare", 12: "sp_execute", 13: "sp_prepexec"}
_NUMBERED |= {14: "sp_prepexecrpc", 15: "sp_unprepare"}
_NEXT_CALL, _DO_NOT_RUN = 0xFF, 0xFE
_OUTPUT, _DEFAULT, _ENCRYPTED = 0x01, 0x02, 0x08
_NOTIFICATIONS = 1


class Parameter(NamedTuple):
    name: str  # empty if it is given by position
    type: SqlType
    value: Any
    is_output: bool = False
    is_default: bool = False


class Call(NamedTuple):
    procedure: str
    parameters: list[Parameter]
    is_withdrawn: bool = False


class Batch(NamedTuple):
    text: str


class Calls(NamedTuple):
    reader: Reader

    def each(self) -> Iterator[Call]:
        """Read one at a time, since a driver may send a hundred thousand together."""
        reader = self.reader
        while True:
            yield _call(reader)
            if reader.is_empty:
                return


class Step(NamedTuple):
    verb: Literal["begin", "commit", "rollback", "save"]
    name: str
    isolation: str | None = None


class Steps(NamedTuple):
    """A request to the transaction manager. A commit or a rollback may begin the next transaction."""

    steps: list[Step]


class Attention(NamedTuple):
    pass


class Withdrawn(NamedTuple):
    """A request that the client cancelled before it had sent it all."""


class Refused(NamedTuple):
    error: SqlError


type Request = Batch | Calls | Steps | Attention | Withdrawn | Refused


def _call(reader: Reader) -> Call:
    length = reader.ushort()
    procedure = _NUMBERED.get(reader.ushort()) if length == 0xFFFF else reader.text(length)
    if not procedure:
        raise Malformed("a call names no procedure")
    reader.take(2)  # hints about recompiling and metadata, which a server may ignore
    parameters: list[Parameter] = []
    while not reader.is_empty and (length := reader.byte()) != _NEXT_CALL:
        if length == _DO_NOT_RUN:
            return Call(procedure, parameters, is_withdrawn=True)
        if len(parameters) == MAX_PARAMETERS:
            raise SqlError(8003, f"The request has too many parameters; the most is {MAX_PARAMETERS}.", line=1)
        name, status = reader.text(length), reader.byte()
        if status & _ENCRYPTED:
            raise lacking("Always Encrypted", "Turn off the driver's column encryption")
        type, value = read_value(reader, len(parameters) + 1)
        parameters.append(Parameter(name, type, value, bool(status & _OUTPUT), bool(status & _DEFAULT)))
    return Call(procedure, parameters)


def _name(reader: Reader) -> str:
    return utf16(reader.take(reader.byte()))


def _begin(reader: Reader) -> Step:
    level = reader.byte()
    if level >= len(ISOLATION_LEVELS):
        raise Malformed(f"{level} is not an isolation level")
    return Step("begin", _name(reader), ISOLATION_LEVELS[level])


def _steps(reader: Reader) -> Request:
    match reader.ushort():
        case 5:
            return Steps([_begin(reader)])
        case 7 | 8 as code:
            end = Step("commit" if code == 7 else "rollback", _name(reader))
            return Steps([end, _begin(reader)] if reader.byte() & 1 else [end])
        case 9:
            nameless = SqlError(3977, "The savepoint name cannot be NULL. The batch has been aborted.", line=1)
            return Steps([Step("save", name)]) if (name := _name(reader)) else Refused(nameless)
        case 0 | 1 | 6:
            return Refused(lacking("A distributed transaction", "Use one connection for each transaction"))
        case code:
            raise Malformed(f"{code} is not a request to the transaction manager")


def _asks_for_notifications(reader: Reader) -> bool:
    """Read the headers that open every request."""
    end, is_asked = reader.ulong(), False
    while reader.position < end:
        length = reader.ulong()
        if length < 6:
            raise Malformed("a request's header is too short")
        is_asked |= reader.ushort() == _NOTIFICATIONS
        reader.take(length - 6)
    if reader.position != end:
        raise Malformed("a request's headers do not add up to their length")
    return is_asked


def read_request(message: Message, limit: int) -> Request:
    kind, status, data = message
    if kind == Kind.ATTENTION:
        return Attention()
    if kind in (Kind.LOGIN, Kind.PRELOGIN):
        raise Malformed("it tried to log in twice")
    if status & packets.IGNORE:
        return Withdrawn()
    if kind == Kind.BULK:
        return Refused(lacking("Bulk load", "Use INSERT statements"))
    if data is None:
        return Refused(SqlError(4002, f"The request is larger than this server's limit of {limit:,} bytes.", line=1))
    reader = Reader(data)
    if _asks_for_notifications(reader):
        return Refused(lacking("A query notification (SqlDependency)", "Send a message from a trigger instead"))
    if kind == Kind.BATCH:
        return Batch(utf16(data[reader.position :]))
    return Calls(reader) if kind == Kind.RPC else _steps(reader)
