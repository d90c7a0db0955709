"""Reading bodies from files and from standard input, in bounded memory."""

import contextlib
import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from json import detect_encoding
from pathlib import Path
from typing import IO

from duologue.core.arguments import BATCH_ROWS, MAX_BODY_BYTES
from duologue.errors import InvalidArgument, LimitExceeded

CHUNK_CHARACTERS = 4 << 20
_TOO_LONG = f"is over {MAX_BODY_BYTES >> 20} MiB, the limit for a body"


@contextlib.contextmanager
def opened(name: str) -> Iterator[IO[bytes]]:
    """A file, or standard input for `-`."""
    if name == "-":
        if sys.stdin is None:
            raise InvalidArgument("standard input is closed; name a file")
        yield sys.stdin.buffer
        return
    try:
        file = Path(name).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InvalidArgument(f"cannot read {name}: {error.strerror}") from None
    with file:
        yield file


def bounded(name: str, limit: int, refusal: str) -> bytes:
    with opened(name) as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise LimitExceeded(refusal)
    return data


def whole(name: str) -> bytes:
    remedy = "post its lines with --lines, or send a reference to it"
    return bounded(name, MAX_BODY_BYTES, f"the file {_TOO_LONG}; {remedy}")


@contextlib.contextmanager
def complete(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """The same bytes in a file that never makes its reader wait, so that no lock is held while a pipe is slow."""
    if file.seekable():
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        yield copy


def encoding_of(file: IO[bytes]) -> str:
    head = file.read(4)
    file.seek(-len(head), io.SEEK_CUR)
    return detect_encoding(head)


def unknown_encoding(name: object) -> InvalidArgument:
    return InvalidArgument(f"there is no text encoding {name!r}; try utf-8, utf-16-le or cp1252")


def lines(file: IO[bytes], encoding: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, numbered, without their endings."""
    try:
        text = io.TextIOWrapper(file, encoding)
    except LookupError:
        raise unknown_encoding(encoding) from None
    number = 0
    try:
        while line := text.readline(MAX_BODY_BYTES + 2):
            number += 1
            line = line.removesuffix("\n").removeprefix("\ufeff")
            if "\0" in line:
                raise InvalidArgument(
                    f"line {number:,} has a NUL character; for UTF-16 without a byte order mark give --encoding "
                    "utf-16-le, and post a binary file with --file"
                )
            if len(line) > MAX_BODY_BYTES:
                raise LimitExceeded(f"line {number:,} {_TOO_LONG}")
            if line.strip():
                yield number, line
    except UnicodeError:
        where = f" somewhere after line {number:,}" if number else ""
        raise InvalidArgument(
            f"the input is not {encoding} text{where}; name its --encoding, such as cp1252 for Western Windows, or "
            "post a binary file with --file"
        ) from None
    finally:
        if not file.closed:
            text.detach()


def chunks(numbered: Iterator[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    """Runs of lines that are small enough to hold in memory."""
    chunk, size = [], 0
    for each in numbered:
        chunk.append(each)
        size += len(each[1])
        if len(chunk) == BATCH_ROWS or size >= CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
