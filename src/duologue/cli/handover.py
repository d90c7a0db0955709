"""Writing messages to standard output, and knowing that they have arrived."""

import io
import os
import select
import stat
import sys
import time
from collections.abc import Iterable
lazy import fcntl
lazy import termios


def write(pieces: Iterable[bytes]) -> None:
    """Return only once they have left this process, and are on disk or have been read from the pipe."""
    try:
        mode = os.fstat(sys.stdout.fileno()).st_mode
    except io.UnsupportedOperation:
        mode = 0
    if stat.S_ISFIFO(mode):
        # One at a time, because a reader such as `head` takes all that there is and drops what it does not want.
        for piece in pieces:
            _flush(piece)
            _wait_for_reader(sys.stdout.fileno())
        return
    _flush(b"".join(pieces))
    if stat.S_ISREG(mode):
        os.fsync(sys.stdout.fileno())


def _flush(data: bytes) -> None:
    rest = memoryview(data)
    while rest:  # under `python -u` a write may be short
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


def _wait_for_reader(pipe: int) -> None:
    if sys.platform != "linux":  # elsewhere the writing end is not told how much is unread
        return
    closing = select.poll()
    closing.register(pipe, select.POLLERR)
    pause, is_closed = 1e-5, False
    while any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))):
        if is_closed:
            raise BrokenPipeError
        time.sleep(pause)
        pause, is_closed = min(2 * pause, 0.05), bool(closing.poll(0))
