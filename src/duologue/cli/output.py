"""Printing. Whatever passes through here stays text: it cannot steer a terminal, and is never read as markup."""

import io
import logging
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
lazy import json

import msgspec
lazy from rich.cells import cell_len
lazy from rich.console import Console

from duologue.observe.wording import counted as counted
from duologue.observe.wording import redact as redact
from duologue.observe.wording import safe as safe


def line(text: object = "") -> None:
    print(safe(text), flush=True)


def lines(text: str) -> None:
    """Print text that may have several lines."""
    print(safe(text, keep="\n\t"), flush=True)


def note(text: str) -> None:
    """Tell the user something that is not the command's data."""
    print(safe(redact(text)), file=sys.stderr, flush=True)


def error(text: str) -> None:
    note("Error: " + " ".join(part.strip() for part in text.split("\n") if part.strip()))


def json_text(value: object) -> str:
    """One line of JSON, in ASCII so that no terminal or locale changes it."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).replace("\x7f", r"\u007f")


def json_line(value: object) -> None:
    print(json_text(value), flush=True)


def cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    return "-" if value is None else safe(value)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, a row to a line, never cut or wrapped: ids stay whole for copying and for grep."""
    grid = [[heading.upper() for heading in headings], *([cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
    for row in grid:
        print(
            "  ".join(text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)).rstrip()
        )


def listing[T](
    items: Sequence[T],
    limit: int,
    *,
    json: bool,
    record: Callable[[T], object],
    row: Callable[[T], dict[str, object]],
    if_empty: str,
) -> None:
    """Print up to `limit` items, as JSON or as a table. Pass one item more, so that it can say when there are more."""
    shown = items[:limit]
    if json:
        for item in shown:
            json_line(record(item))
    elif rows := [row(item) for item in shown]:
        table(list(rows[0]), [list(each.values()) for each in rows])
    else:
        note(if_empty)
    if len(items) > limit:
        sys.stdout.flush()
        note(f"There are more than these {limit:,}; raise --limit to see them.")


def console(*, stderr: bool = False) -> Console:
    """Rich, for colour and live displays, with markup off. Pass users' text through `safe` first."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


class _SafeFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Further lines are indented, so that none can pass for a record of its own.
        return safe(redact(super().format(record)), keep="\n").replace("\n", "\n    ")


def log_to_stderr(level: int | str = logging.INFO) -> None:
    """Set up logging for a command that serves, unless the application already has."""
    handler = logging.StreamHandler()
    handler.setFormatter(_SafeFormatter("%(asctime)s %(levelname)s [%(process)d] %(name)s: %(message)s"))
    logging.basicConfig(level=level, handlers=[handler])


def configure() -> None:
    """A character that the terminal lacks is spelled out. A file or a pipe gets UTF-8, which lacks none."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
