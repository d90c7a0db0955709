"""One connection's state: bytes go in, and a login and then requests come out."""

import enum
import ssl
from typing import NamedTuple

from duologue.tds.wire import handshake, packets, tokens
from duologue.tds.wire.handshake import Encryption, Login
from duologue.tds.wire.packets import Kind, Message
from duologue.tds.wire.reader import Malformed
from duologue.tds.wire.requests import Request, read_request

_TLS_RECORD = 0x16


class Security(NamedTuple):
    inside: ssl.SSLContext
    """For TDS 7, whose handshake travels in PRELOGIN packets."""
    strict: ssl.SSLContext
    """For TDS 8, which starts with TLS."""
    is_required: bool


class Phase(enum.Enum):
    NEW = enum.auto()
    PRELOGIN = enum.auto()
    HANDSHAKE = enum.auto()
    LOGIN = enum.auto()
    CHECKING = enum.auto()
    READY = enum.auto()


class _Tls:
    def __init__(self, context: ssl.SSLContext) -> None:
        self._incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self.outgoing, server_side=True)

    @property
    def is_agreed(self) -> bool:
        return self._tls.version() is not None

    def decrypt(self, data: bytes) -> bytes:
        """This also carries on the handshake."""
        self._incoming.write(data)
        parts = []
        try:
            while (self._incoming.pending or self._tls.pending()) and (part := self._tls.read(1 << 14)):
                parts.append(part)
        except ssl.SSLWantReadError, ssl.SSLZeroReturnError:
            pass
        except ssl.SSLError as error:
            raise Malformed(f"TLS failed ({error.reason}); does the client trust the server's certificate?") from None
        return b"".join(parts)

    def encrypt(self, data: bytes) -> bytes:
        try:
            self._tls.write(data)
        except ssl.SSLError as error:
            raise Malformed(f"TLS failed ({error.reason})") from None
        return self.outgoing.read()


class Protocol:
    """After `receive`, call `login` or `request` until they give None, and send what `pending` returns."""

    def __init__(self, security: Security, max_request_bytes: int) -> None:
        self.phase = Phase.NEW
        self.incoming = packets.Assembler(handshake.MAX_LOGIN_BYTES)
        self._security = security
        self._max_request_bytes = max_request_bytes
        self._outgoing = packets.Splitter()
        self._pending = b""
        self._tls: _Tls | None = None
        self._encryption = Encryption.NONE
        self._wants_mars = False

    def receive(self, data: bytes) -> None:
        if self.phase is Phase.NEW:
            self.phase = Phase.PRELOGIN
            self._tls = _Tls(self._security.strict) if data[0] == _TLS_RECORD else None
        if self._tls is not None and self.phase is not Phase.HANDSHAKE:
            data = self._tls.decrypt(data)
        self.incoming.unread += data

    def pending(self) -> bytes:
        """What the handshake has to send."""
        pending, self._pending = self._pending, b""
        return pending + (self._tls.outgoing.read() if self._tls else b"")

    def reply(self, data: bytes | bytearray, *, is_last: bool = True) -> bytes:
        """The bytes that carry these tokens."""
        framed = self._outgoing.split(Kind.REPLY, data, is_last=is_last)
        return framed if self._tls is None else self._tls.encrypt(framed)

    def login(self) -> Login | None:
        while message := self.incoming.next():
            if message.data is None:
                break
            if message.kind == Kind.PRELOGIN and self.phase is Phase.PRELOGIN:
                self._prelogin(message.data)
            elif message.kind == Kind.PRELOGIN and self.phase is Phase.HANDSHAKE:
                self._shake(message.data)
            elif message.kind == Kind.LOGIN and self.phase in (Phase.PRELOGIN, Phase.LOGIN):
                return self._login(message.data)
            else:
                raise Malformed("it sent something else where a login was due")
        if message or self.incoming.size > self.incoming.limit:
            raise Malformed(f"its login is larger than {self.incoming.limit:,} bytes")
        return None

    def _prelogin(self, data: bytes) -> None:
        asked, self._wants_mars = handshake.read_prelogin(data)
        if self._tls is not None:
            self._pending += self.reply(handshake.answer_prelogin(Encryption.NONE))
            self._encryption, self.phase = Encryption.ON, Phase.LOGIN
            return
        if asked in (Encryption.ON, Encryption.REQUIRED):
            self._encryption = Encryption.ON
        else:
            self._encryption = Encryption.REQUIRED if self._security.is_required else asked
        self._pending += self.reply(handshake.answer_prelogin(self._encryption))
        if asked is Encryption.NONE:
            self.phase = Phase.LOGIN
        else:
            self._tls, self.phase = _Tls(self._security.inside), Phase.HANDSHAKE

    def _shake(self, data: bytes) -> None:
        assert self._tls is not None
        early = self._tls.decrypt(data)
        self._pending += self._outgoing.split(Kind.PRELOGIN, self._tls.outgoing.read())
        if self._tls.is_agreed:
            # Bytes that came behind the handshake must not pass for ones that TLS has protected.
            behind, self.phase = bytes(self.incoming.unread), Phase.LOGIN
            self.incoming.unread[:] = early + self._tls.decrypt(behind)

    def _login(self, data: bytes) -> Login:
        login = handshake.read_login(data, wants_mars=self._wants_mars)
        self.phase = Phase.CHECKING
        if self._encryption is Encryption.LOGIN_ONLY:
            self._tls = None
        if self._security.is_required and self._tls is None:
            remedy = "This server is not on loopback, so turn on the driver's encryption"
            return Login(login.version, refusal=handshake.lacking("A connection without TLS", remedy))
        return login

    def accept(self, login: Login, database: str, session_id: int) -> bytes:
        self._outgoing.session_id = session_id
        welcome = self.reply(tokens.welcome(login.version, database, login.packet_size))
        self._outgoing.size = login.packet_size
        self.incoming.limit = self._max_request_bytes
        self.phase = Phase.READY
        return welcome

    def request(self) -> tuple[Request, int] | None:
        """The next request, with the status of its packets."""
        assert self.phase is Phase.READY
        message: Message | None = self.incoming.next()
        return message and (read_request(message, self.incoming.limit), message.status)

    def is_interrupted(self) -> bool:
        """While a request runs: whether the client has cancelled it, which is all that it may do."""
        unread = self.incoming.unread
        if unread and (unread[0] != Kind.ATTENTION or len(unread) > packets.MAX_SIZE):
            raise Malformed("it sent a request before the last was answered")
        return bool(unread)
