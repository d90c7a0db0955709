"""A message as applications see it, and the body of an Error."""

import codecs
import json
import re
from datetime import UTC, datetime
from html import escape
from typing import Any, Literal, NamedTuple, overload
from uuid import UUID

import msgspec

from duologue.core.catalog import Catalog
from duologue.core.validation import parse_xml
from duologue.errors import ValidationFailed
from duologue.store.fixed import DIALOG_TIMER, END_DIALOG, ERROR
from duologue.store.objects import Contract, Service
from duologue.store.records import Queued

type Kind = Literal["data", "end", "error", "timer"]

_KINDS: dict[str, Kind] = {END_DIALOG: "end", ERROR: "error", DIALOG_TIMER: "timer"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
NVARCHAR = "duologue-nvarchar"
"""The header by which T-SQL says that a body is UTF-16 with no mark. Its bytes cannot tell: they may be valid UTF-8."""


class ErrorInfo(NamedTuple):
    """Why a dialog failed. A positive code is the far application's; a negative one is the broker's."""

    code: int
    description: str


def error_body(code: int, description: str) -> bytes:
    text = escape(_NOT_XML.sub("\ufffd", description), quote=False).replace("\r", "&#13;")
    xml = f'<?xml version="1.0"?><Error xmlns="{ERROR}"><Code>{code}</Code><Description>{text}</Description></Error>'
    return codecs.BOM_UTF16_LE + xml.encode("utf-16-le")


def read_error(body: bytes) -> ErrorInfo:
    [(code, description)] = parse_xml(body)
    return ErrorInfo(int(code.text or ""), description.text or "")


def read_headers(stored: str | None) -> dict[str, Any]:
    """Without our own, which would mislabel another body if the application passed them on."""
    headers = msgspec.json.decode(stored or "{}", type=dict[str, Any])
    headers.pop(NVARCHAR, None)
    return headers


def body_text(body: bytes, *, is_nvarchar: bool = False) -> str:
    try:
        if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return body.decode("utf-16")
        return body.decode("utf-16-le") if is_nvarchar else body.decode()
    except UnicodeDecodeError as error:
        raise ValidationFailed(f"the body is not text ({error}); read its bytes from `body`") from None


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def maybe_uuid(id: str | None) -> UUID | None:
    return None if id is None else UUID(id)


class Message:
    """A received or peeked message. Fields are worked out when read, since a handler uses few of them."""

    __slots__ = ("catalog", "row")

    def __init__(self, row: Queued, catalog: Catalog) -> None:
        self.row = row
        self.catalog = catalog

    @property
    def id(self) -> UUID:
        """The same on every attempt and at every hop: the idempotency key for effects outside the database."""
        return UUID(self.row.message_id)

    @property
    def body(self) -> bytes:
        return self.row.body

    @property
    def text(self) -> str:
        """The body as UTF-8, or as the UTF-16 of an Error or of T-SQL."""
        stored = self.row.headers
        is_nvarchar = stored is not None and NVARCHAR in stored and NVARCHAR in msgspec.json.decode(stored)
        return body_text(self.row.body, is_nvarchar=is_nvarchar)

    @overload
    def decode(self) -> Any: ...
    @overload
    def decode[T](self, type: type[T]) -> T: ...
    @overload
    def decode(self, type: Any) -> Any: ...
    def decode(self, type: Any = Any) -> Any:
        """The body as JSON, checked against a dataclass, a msgspec struct or any other annotation."""
        try:
            return msgspec.json.decode(self.body.decode(json.detect_encoding(self.body)), type=type)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            name = getattr(type, "__name__", type)
            raise ValidationFailed(f"the body of message {self.id} is not JSON of type {name}: {error}") from None

    @property
    def type(self) -> str:
        return self.row.type

    @property
    def kind(self) -> Kind:
        return _KINDS.get(self.row.type, "data")

    @property
    def error(self) -> ErrorInfo | None:
        return read_error(self.row.body) if self.row.type == ERROR else None

    @property
    def key(self) -> str | None:
        return self.row.key

    @property
    def handle(self) -> UUID | None:
        """This side's handle of the dialog. A post has none."""
        return maybe_uuid(self.row.handle)

    @property
    def group(self) -> UUID:
        return UUID(self.row.group_id)

    @property
    def sequence(self) -> int | None:
        """The place in its direction of the dialog, from 0. An Error has -1, a timer -2 and a post None."""
        return self.row.sequence

    @property
    def headers(self) -> dict[str, Any]:
        return read_headers(self.row.headers)

    @property
    def origin(self) -> str | None:
        """The peer that it came from, or None if it was sent in this broker."""
        return self.row.origin

    @property
    def enqueued_at(self) -> datetime:
        return moment(self.row.enqueued_at)

    @property
    def attempt(self) -> int:
        """1 the first time, and one more after each failure that was charged to it."""
        return (self.row.attempts or 0) + 1

    @property
    def priority(self) -> int:
        return self.row.priority

    @property
    def service(self) -> str | None:
        """The service that it was sent to."""
        return self.catalog.name_of(Service, self.row.service_id)

    @property
    def contract(self) -> str | None:
        return self.catalog.name_of(Contract, self.row.contract_id)

    def __repr__(self) -> str:
        place = f"key={self.key!r}" if self.row.handle is None else f"handle={self.row.handle} sequence={self.sequence}"
        return f"<Message {self.row.message_id} {self.kind} type={self.type!r} {place}, {len(self.body):,} bytes>"
