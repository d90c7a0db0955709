"""NULL handling, identifiers, hashes, and the state of the session."""

import gzip
import hashlib
import io
import os
import re
import socket
import zlib
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any
from uuid import UUID, uuid4

from duologue.tsql.errors import SqlError, Unsupported
from duologue.tsql.frame import Bound, Frame, constant
from duologue.tsql.functions.registry import STRING, applied, as_text, binder, function, unified
from duologue.tsql.values import collation, types
from duologue.tsql.values.convert import MAX_VALUE_LENGTH, checked_length, encode
from duologue.tsql.values.types import BIGINT, INT, SMALLINT, SYSNAME, SqlType

if TYPE_CHECKING:
    from duologue.tsql.query.scope import Context

PRODUCT_VERSION = "16.0.1000.6"
_HASHES = {"MD5": "md5", "SHA": "sha1", "SHA1": "sha1", "SHA2_256": "sha256", "SHA2_512": "sha512"}


def server_name() -> str:
    return socket.gethostname()


def _first(bounds: list[Bound]) -> Bound:
    runs = [bound.run for bound in bounds]

    def run(frame: Frame) -> Any:
        for each in runs:
            if (value := each(frame)) is not None:
                return value
        return None

    return Bound(run, bounds[0].type)


binder("COALESCE", 2, 1000)(lambda context, args: _first(unified(args)))
binder("ISNULL", 2)(
    lambda context, args: _first([args[0], args[1].to(args[0].type)] if args[0].type != types.NULL else args[1:])
)


@binder("NULLIF", 2)
def _nullif(context: Context, args: list[Bound]) -> Bound:
    left, right = unified(args)
    key = collation.row_key([left.type])
    return Bound(lambda f: None if key([left.run(f)]) == key([right.run(f)]) else args[0].run(f), args[0].type)


@binder("CHOOSE", 2, 254)
def _choose(context: Context, args: list[Bound]) -> Bound:
    options = unified(args[1:])

    def pick(frame: Frame, index: int) -> Any:
        return options[index - 1].run(frame) if 1 <= index <= len(options) else None

    return applied(pick, [args[0].to(INT)], options[0].type, with_frame=True)


def _extreme(pick: Any, context: Context, args: list[Bound]) -> Bound:
    bounds = unified(args)
    key = collation.order_key(bounds[0].type)
    return Bound(
        lambda f: pick((v for b in bounds if (v := b.run(f)) is not None), key=key, default=None), bounds[0].type
    )


binder("GREATEST", 1, 254)(partial(_extreme, max))
binder("LEAST", 1, 254)(partial(_extreme, min))


def _bytes(bound: Bound) -> Bound:
    type = bound.type
    return (
        bound.mapped(lambda text: encode(text, type), types.BYTES)
        if type.family == "text"
        else bound.to(types.BYTES, "cast")
    )


@binder("DATALENGTH", 1)
def _datalength(context: Context, args: list[Bound]) -> Bound:
    type = args[0].type
    if type.family == "variant":
        return args[0].mapped(lambda held: _datalength(context, [constant(held.value, held.type)]).value, INT)
    if type.name in types.SIZES or type.name == "decimal":
        size = types.SIZES.get(type.name) or 5 + 4 * sum(type.precision > most for most in (9, 19, 28))
        return args[0].mapped(lambda value: size, INT)
    return _bytes(args[0]).mapped(len, BIGINT if type.length == types.MAX else INT)


@binder("HASHBYTES", 2)
def _hashbytes(context: Context, args: list[Bound]) -> Bound:
    def digest(algorithm: str, data: bytes) -> bytes:
        if algorithm.upper() not in _HASHES:
            raise Unsupported(f"The hash algorithm {algorithm}")
        return hashlib.new(_HASHES[algorithm.upper()], data).digest()

    return applied(digest, [as_text(args[0]), _bytes(args[1])], SqlType("varbinary", 8000))


binder("COMPRESS", 1)(lambda context, args: _bytes(args[0]).mapped(partial(gzip.compress, mtime=0), types.BYTES))


@function("DECOMPRESS", [types.BYTES], types.BYTES)
def _decompress(data: bytes) -> bytes:
    try:
        found = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_VALUE_LENGTH + 1)
    except OSError, EOFError, zlib.error:
        raise SqlError(9826, "Uncompressed or corrupted data passed as argument to DECOMPRESS builtin.") from None
    checked_length(len(found))
    return found


@binder("CHECKSUM BINARY_CHECKSUM", 1, 254)
def _checksum(context: Context, args: list[Bound]) -> Bound:
    # Its common use is as a source of random numbers. For other types we could not give SQL Server's value.
    if len(args) > 1 or args[0].type != types.GUID:
        raise Unsupported("CHECKSUM of anything but one uniqueidentifier")
    return args[0].mapped(lambda guid: zlib.crc32(guid.bytes) - 2**31 or 1, INT)


@binder("ISNUMERIC", 1)
def _isnumeric(context: Context, args: list[Bound]) -> Bound:
    read, form = (
        as_text(args[0]).run,
        re.compile(r"\s*[$€£]?[+-]?[$€£]?[0-9,]*(\.[0-9]*)?((?<=[0-9.])[de][+-]?[0-9]+)? *", re.IGNORECASE),
    )
    return Bound(lambda frame: int(bool((text := read(frame)) and text.strip(" ") and form.fullmatch(text))), INT)


function("NEWID", [], types.GUID)(uuid4)
function("CRYPT_GEN_RANDOM", [INT], SqlType("varbinary", 8000))(
    lambda size: os.urandom(size) if 0 < size <= 8000 else None
)


@function("NEWSEQUENTIALID", [], types.GUID, with_frame=True)
def _sequential(frame: Frame) -> UUID:
    rising = frame.session.server.next_version()
    return UUID(bytes_le=os.urandom(8) + rising[6:] + rising[:6])


def _reads(names: str, type: SqlType, read: Callable[[Frame], Any] | str) -> None:
    function(names, [], type, with_frame=True)(attrgetter(f"session.{read}") if isinstance(read, str) else read)


def _identity(value: Any) -> Decimal | None:
    return None if value is None else Decimal(value)


def _caught(field: str, frame: Frame) -> Any:
    return getattr(frame.session.caught[-1], field) if frame.session.caught else None


_reads("@@ROWCOUNT", INT, "rowcount")
_reads("ROWCOUNT_BIG", BIGINT, "rowcount")
_reads("@@ERROR", INT, "error")
_reads("@@TRANCOUNT", INT, "work.count")
_reads("@@FETCH_STATUS", INT, "fetch_status")
_reads("@@CURSOR_ROWS", INT, "cursor_rows")
_reads("@@SPID", SMALLINT, "id")
_reads("@@NESTLEVEL", INT, "depth")
_reads("@@LOCK_TIMEOUT", INT, "options.lock_timeout")
_reads("@@DATEFIRST", types.TINYINT, "options.datefirst")
_reads("@@TEXTSIZE", INT, "options.textsize")
_reads("@@OPTIONS", INT, "options.bits")
_reads("CONTEXT_INFO", SqlType("varbinary", 128), "context_info")
_reads("APP_NAME PROGRAM_NAME", SYSNAME, "application")
_reads("HOST_NAME", SYSNAME, "host")
_reads("@@PROCID", INT, lambda frame: frame.module.id if frame.module else 0)
_reads("XACT_STATE", SMALLINT, lambda frame: -1 if frame.session.work.is_doomed else min(frame.session.work.count, 1))
_reads("@@IDENTITY", types.decimal(38, 0), lambda frame: _identity(frame.session.last_identity))
_reads("SCOPE_IDENTITY", types.decimal(38, 0), lambda frame: _identity(frame["@@identity"]))
_reads("ERROR_MESSAGE", types.nvarchar(4000), partial(_caught, "message"))
_reads("ERROR_PROCEDURE", SYSNAME, partial(_caught, "procedure"))
for _name, _field in (("NUMBER", "number"), ("SEVERITY", "level"), ("STATE", "state"), ("LINE", "line")):
    _reads(f"ERROR_{_name}", INT, partial(_caught, _field))
_reads("@@SERVERNAME", SYSNAME, lambda frame: server_name())
_reads("@@SERVICENAME", SYSNAME, lambda frame: "MSSQLSERVER")
_reads("@@LANGUAGE", SYSNAME, lambda frame: "us_english")
_reads("@@LANGID", SMALLINT, lambda frame: 0)
_reads("@@MAX_PRECISION", types.TINYINT, lambda frame: 38)
_reads("@@MAX_CONNECTIONS", INT, lambda frame: 32767)
_reads("@@MICROSOFTVERSION", INT, lambda frame: 16 << 24 | 1000)
_reads(
    "@@VERSION",
    types.nvarchar(300),
    # Clients take the version from a pattern that starts at the first word.
    lambda frame: f"Microsoft SQL Server 2022's T-SQL, spoken by Duologue - {PRODUCT_VERSION}",
)


@function("TRIGGER_NESTLEVEL", [INT], INT, 1, with_frame=True)
def _trigger_nestlevel(frame: Frame, id: int = 0) -> int:
    return sum(id in (0, trigger) for _, trigger in frame.session.triggers)


@function("COLUMNS_UPDATED", [], SqlType("varbinary", 8000), with_frame=True)
def _columns_updated(frame: Frame) -> bytes | None:
    if (firing := frame.firing) is None:
        return None
    size = (len(firing.table.columns) + 7) // 8 if firing.updated else 0
    return sum(1 << position for position in firing.updated).to_bytes(size, "little")


@function("SESSION_CONTEXT", [STRING], types.nvarchar(4000), with_frame=True)
def _session_context(frame: Frame, key: str) -> Any:
    return frame.session.values.get(key)


_SERVER: dict[str, str | int | None] = {
    "productversion": PRODUCT_VERSION,
    "productmajorversion": "16",
    "productminorversion": "0",
    "productbuild": "1000",
    "productlevel": "RTM",
    "edition": "Duologue",
    "engineedition": 2,
    "collation": collation.DEFAULT,
    "instancename": None,
    **dict.fromkeys(("isclustered", "ishadrenabled", "isfulltextinstalled", "isintegratedsecurityonly"), 0),
}


@binder("SERVERPROPERTY", 1)
def _serverproperty(context: Context, args: list[Bound]) -> Bound:
    name = str(args[0].value).lower() if args[0].is_constant else ""
    known = _SERVER | dict.fromkeys(("servername", "machinename", "computernamephysicalnetbios"), server_name())
    if name not in known:
        raise Unsupported(f"SERVERPROPERTY('{name}')")
    return constant(known[name], INT if isinstance(known[name], int) else SYSNAME)


@binder("FULLTEXTSERVICEPROPERTY", 1)
def _fulltext(context: Context, args: list[Bound]) -> Bound:
    return constant(0, INT)  # scripts ask whether it is installed
