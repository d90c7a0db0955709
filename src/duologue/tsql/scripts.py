"""Scripts as sqlcmd reads them: batches that end at GO, $(variables), and commands that start with a colon."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from duologue.errors import InvalidArgument
from duologue.tsql.syntax.lexer import MAX_BATCH_LENGTH

MAX_BATCH_LINES = 1_000_000
MAX_INCLUDE_DEPTH = 16
MAX_INCLUDES = 10_000

_LINE = re.compile(r"(?:\A|\r\n?|\n)([^\r\n]*)")
_GO = re.compile(r"\s*+go(?:\s++(\d{1,9}))?\s*+;?\s*+(?:--.*|/\*.*\*/\s*)?", re.IGNORECASE)
_COMMAND = re.compile(r"\s*(?::([a-z]+)\b|(exit|quit)[\s;]*$|(!!))(.*)", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\(([\w-]+)\)")
_OPENING = re.compile(r"""--|/\*|['"\[]""")
_CLOSING = {"'": re.compile("'"), '"': re.compile('"'), "[": re.compile(r"\]\]?"), "/*": re.compile(r"/\*|\*/")}


class Place(NamedTuple):
    source: str
    line: int

    def __str__(self) -> str:
        return f"{self.source}:{self.line}"


class Batch(NamedTuple):
    text: str
    places: list[Place]  # of each line
    times: int = 1

    def place(self, line: int) -> Place:
        return self.places[min(max(line, 1), len(self.places)) - 1]


class Stop(Exception):
    """`:exit` or `:quit`."""


class Script:
    """Takes lines, and gives each batch as soon as it is complete. `read` turns a file's name into its text."""

    def __init__(
        self, read: Callable[[str], str], variables: dict[str, str] | None = None, *, substitutes: bool = True
    ) -> None:
        self.variables = {name.casefold(): value for name, value in (variables or {}).items()}
        self.stops_on_error = False
        self._read = read
        self._substitutes = substitutes
        self._lines: list[str] = []
        self._places: list[Place] = []
        self._length = self._includes = self._expanded = 0
        self._open: list[str] = []  # the quote, bracket or comments that the last line left open

    @property
    def pending(self) -> int:
        """How many lines the unfinished batch has."""
        return len(self._lines)

    def batches(self, text: str, source: str) -> Iterator[Batch]:
        yield from self.feed(text, source)
        yield from self.finish()

    def feed(self, text: str, source: str, first_line: int = 1, depth: int = 0) -> Iterator[Batch]:
        lines = _LINE.finditer(text.removeprefix("\ufeff").removesuffix("\n").removesuffix("\r"))
        for number, found in enumerate(lines, first_line):
            line, place = found[1], Place(source, number)
            if not self._open and (go := _GO.fullmatch(self._expand(line, place) if "$(" in line else line)):
                yield from self.finish(int(go[1] or 1))
            elif not self._open and (command := _COMMAND.match(line)):
                yield from self._command(command, place, depth)
            else:
                self._add(line, place)

    def finish(self, times: int = 1) -> Iterable[Batch]:
        batch = Batch("\n".join(self._lines), self._places, times)
        self._lines, self._places, self._open, self._length = [], [], [], 0
        return [batch] if batch.text.strip() else []

    def _add(self, line: str, place: Place) -> None:
        if "$(" in line:
            line = self._expand(line, place)
        self._track(line)
        self._lines.append(line)
        self._places.append(place)
        self._length += len(line) + (len(self._lines) > 1)
        if self._length > MAX_BATCH_LENGTH or len(self._lines) > MAX_BATCH_LINES:
            limit = f"{MAX_BATCH_LENGTH:,} characters or {MAX_BATCH_LINES:,} lines"
            raise InvalidArgument(f"{place}: the batch is longer than {limit}; split it with GO")

    def _expand(self, line: str, place: Place) -> str:
        comment = line.find("--")

        def value(found: re.Match[str]) -> str:
            if (text := self.variables.get(found[1].casefold())) is not None:
                self._expanded += len(text)
                if self._expanded > MAX_BATCH_LENGTH:
                    raise InvalidArgument(f"{place}: the variables expand to over {MAX_BATCH_LENGTH:,} characters")
                return text
            if 0 <= comment < found.start() or self._open[-1:] == ["/*"]:
                return found[0]
            raise InvalidArgument(
                f"{place}: the scripting variable {found[1]!r} is not defined; give -v {found[1]}=VALUE, or -x"
            )

        return _VARIABLE.sub(value, line) if self._substitutes else line

    def _track(self, line: str) -> None:
        """GO means nothing inside a string or a comment."""
        position, open = 0, self._open
        while found := (_CLOSING[open[-1]] if open else _OPENING).search(line, position):
            position, mark = found.end(), found[0]
            if mark == "--":
                return
            if mark == "/*" or not open:
                open.append(mark)
            elif mark != "]]":
                open.pop()

    def _command(self, found: re.Match[str], place: Place, depth: int) -> Iterator[Batch]:
        name, rest = (found[1] or found[2] or found[3]).lower(), self._expand(found[4], place).strip()
        if name == "setvar" and (
            setting := re.fullmatch(r'([\w-]+)(?:\s+(?:"((?:[^"]|"")*)"|(\S+)))?\s*(?:--.*)?', rest)
        ):
            self.variables.pop(setting[1].casefold(), None)
            if setting[2] is not None or setting[3]:
                self.variables[setting[1].casefold()] = setting[3] or setting[2].replace('""', '"')
        elif name == "r" and rest:
            self._includes += 1
            if depth >= MAX_INCLUDE_DEPTH or self._includes > MAX_INCLUDES:
                raise InvalidArgument(f"{place}: :r may nest {MAX_INCLUDE_DEPTH} deep, and read {MAX_INCLUDES:,} files")
            path = Path(rest.replace('"', "").replace("\\", "/"))
            beside = Path(place.source).parent / path
            name = str(path if path.exists() or not beside.exists() else beside)
            yield from self.feed(self._read(name), name, depth=depth + 1)
        elif name == "on" and (choice := re.fullmatch(r"error\s+(exit|ignore)", rest, re.IGNORECASE)):
            self.stops_on_error = choice[1].lower() == "exit"
        elif name == "reset":
            self.finish()
        elif name in ("exit", "quit") and not rest:
            raise Stop
        else:
            raise InvalidArgument(f"{place}: the sqlcmd command {found[0].split()[0]} is not supported in this form")
