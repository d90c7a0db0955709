"""Reading scripts, and running or checking their batches."""

import contextlib
import signal
import threading
from collections.abc import Iterable, Iterator

lazy from charset_normalizer import from_bytes

from duologue.cli import inputs, output
from duologue.cli.sql.printer import Printer
from duologue.errors import InvalidArgument
from duologue.tsql import Session
from duologue.tsql.checking import check
from duologue.tsql.scripts import Batch, Script

MAX_SCRIPT_BYTES = 1 << 28
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # where several fit, the first is meant


def _guess(name: str, data: bytes) -> str:
    # A script does not look like prose, so no reading is dropped for being messy.
    readings = from_bytes(data, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    encoding = min((each.encoding for each in readings), key=ENCODINGS.index, default="utf_8")
    if encoding == "cp1252" and b"\0" not in data:
        output.note(f"{name} is not UTF-8, so it is read as Windows-1252. If that is wrong, name its --encoding.")
    return encoding


def read(name: str, encoding: str | None = None) -> str:
    too_long = f"{name} is over {MAX_SCRIPT_BYTES >> 20} MiB, the limit for a script; split it"
    data = inputs.bounded(name, MAX_SCRIPT_BYTES, too_long)
    try:
        if "\0" not in (text := data.decode(encoding or _guess(name, data))):
            return text
    except LookupError:
        raise inputs.unknown_encoding(encoding) from None
    except UnicodeError:
        pass
    forms = encoding or "UTF-8, in Windows-1252, or in UTF-16 with a byte order mark"
    raise InvalidArgument(f"{name} is not text in {forms}; name its --encoding, such as utf-16-le or cp1250")


@contextlib.contextmanager
def _cancelled_by_ctrl_c(session: Session) -> Iterator[None]:
    # On a thread, because cancelling takes locks that the interrupted code could hold.
    before = signal.signal(signal.SIGINT, lambda *_: threading.Thread(target=session.cancel, daemon=True).start())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def run(session: Session, printer: Printer, script: Script, batches: Iterable[Batch]) -> bool:
    """Say whether to carry on. Raises `KeyboardInterrupt` once Ctrl-C has cancelled a batch."""
    for batch in batches:
        printer.batch = batch
        for _ in range(batch.times):
            errors, fatal_errors = printer.errors, printer.fatal_errors
            with _cancelled_by_ctrl_c(session):
                if session.run(batch.text).is_cancelled:
                    raise KeyboardInterrupt
            # Level 20 ends a connection, which scripts use to stop themselves.
            if printer.fatal_errors > fatal_errors or (script.stops_on_error and printer.errors > errors):
                return False
    return True


def report(batches: Iterable[Batch], *, json: bool) -> int:
    """Print what `--check` finds, and return how much that is."""
    count = 0
    for batch in batches:
        for error in check(batch.text):
            count, place = count + 1, batch.place(error.line)
            if json:
                output.json_line(
                    {"file": place.source, "line": place.line, "error": error.number, "message": error.message}
                )
            else:
                output.line(f"{place}: {error.message}")
    return count
