"""Posting a message for each line of a file, so that the user always knows how many were posted."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from duologue.broker import Broker
from duologue.cli import inputs, interrupts, output
from duologue.errors import CommitUnknown, Error, LimitExceeded, ValidationFailed

Lines = list[tuple[int, str]]

# Well under a minute's work, which is as long as a broker waits for SQLite's write lock by default.
MAX_SQLITE_LINES = 2_000_000
MAX_SQLITE_CHARACTERS = 1024 << 20


def _check_size(file: IO[bytes], encoding: str) -> None:
    start, size = file.tell(), 0
    for count, (_, line) in enumerate(inputs.lines(file, encoding), 1):
        size += len(line)
        if count > MAX_SQLITE_LINES or size > MAX_SQLITE_CHARACTERS:
            raise LimitExceeded(
                f"the input is over {MAX_SQLITE_LINES:,} lines or {MAX_SQLITE_CHARACTERS >> 20} MiB, and in one "
                "transaction it would lock out SQLite's other writers; give --batch 10000, or a --batch as large as "
                "the input if nothing else writes"
            )
    file.seek(start)


@contextlib.contextmanager
def _progress(file: IO[bytes]) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, if that is a terminal. It is told how many messages have been posted."""
    if not sys.stderr.isatty():
        yield lambda count: None
        return
    size = None
    if file.seekable():
        start, size = file.tell(), file.seek(0, 2)
        file.seek(start)
    columns = (BarColumn(), TaskProgressColumn(), "{task.description}", TimeRemainingColumn())
    with Progress(*columns, console=output.console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=size)
        yield lambda count: bar.update(task, completed=size and file.tell(), description=output.counted(count, "line"))


@dataclass
class Loader:
    broker: Broker
    service: str
    options: dict[str, Any]
    dedupe: str | None
    posted: int = 0
    last_line: int = 0
    in_doubt: int = 0

    def load(self, name: str, encoding: str | None, batch: int | None) -> None:
        """In one transaction, or in one for each `batch` lines as they arrive."""
        try:
            # A wrong name or option is reported before the input has been waited for.
            self.broker.post_many(self.service, [], **self.options)
            with contextlib.ExitStack() as stack:
                stack.enter_context(interrupts.unwinding())
                file = stack.enter_context(inputs.opened(name))
                if batch is None:
                    file = stack.enter_context(inputs.complete(file))
                encoding = encoding or (inputs.encoding_of(file) if file.seekable() else "utf-8")
                if batch is None and not self.broker.engine.is_postgres:
                    _check_size(file, encoding)
                lines = inputs.lines(file, encoding)
                advance = stack.enter_context(_progress(file))
                for first in lines:
                    run = itertools.chain([first], itertools.islice(lines, batch and batch - 1))
                    # A pipe is not waited for inside a transaction.
                    self._commit(inputs.chunks(run) if file.seekable() else [list(run)], advance)
        except KeyboardInterrupt:
            output.note(f"Interrupted; {self._outcome()}.")
            raise
        except (Error, OSError) as error:
            error.add_note(self._outcome())
            raise

    def _commit(self, chunks: Iterable[Lines], advance: Callable[[int], None]) -> None:
        count, last_line = self.posted, self.last_line
        with self.broker.transaction() as tx:
            for chunk in chunks:
                if self.dedupe is None:
                    try:
                        tx.post_many(self.service, [line for _, line in chunk], **self.options)
                    except ValidationFailed:
                        self._post_singly(tx.post, chunk)  # to find the line
                else:
                    self._post_singly(tx.post, chunk)
                count, last_line = count + len(chunk), chunk[-1][0]
                advance(count)
            with interrupts.held_back():  # between the commit and its counting, the count would be wrong
                try:
                    tx.commit()
                except CommitUnknown:
                    self.in_doubt = count - self.posted
                    raise
                self.posted, self.last_line = count, last_line

    def _post_singly(self, post: Callable[..., object], chunk: Lines) -> None:
        for number, line in chunk:
            try:
                post(self.service, line, dedupe=self.dedupe and f"{self.dedupe}:{number}", **self.options)
            except ValidationFailed as error:
                raise ValidationFailed(f"line {number:,}: {error}", error.number) from None

    def _outcome(self) -> str:
        done = f"posted {output.counted(self.posted, 'message')}, up to line {self.last_line:,}"
        if self.in_doubt:
            return f"{done}, and either all or none of the next {self.in_doubt:,}, whose commit was cut off"
        return done if self.posted else "nothing was posted"
