"""Commands that mend, ready to paste into a shell."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

lazy from psycopg import ProgrammingError
lazy from psycopg.conninfo import conninfo_to_dict, make_conninfo

from duologue.api.engine import Engine
from duologue.observe.wording import safe


def _quoted(word: str) -> str:
    """A character that is never printed as it is goes in the form that bash, zsh and ksh turn back into it."""
    if safe(word) == word:
        return shlex.quote(word)
    spelled = (
        each if each not in "'\\" and safe(each) == each else "".join(f"\\{byte:03o}" for byte in os.fsencode(each))
        for each in word
    )
    return f"$'{''.join(spelled)}'"


def _without_secrets(url: str) -> str:
    kept = {
        key: str(value) for key, value in conninfo_to_dict(url).items() if "password" not in key and "secret" not in key
    }
    return make_conninfo("", **kept)


@dataclass(frozen=True)
class Target:
    """The database on which a remedy is run. Names from a peer are only arguments, so it cannot pick a command."""

    db: str | None = None
    """As `--db` takes it. None if that is not ours to know."""
    at: str | None = None
    """None for the broker that was asked."""
    is_postgres: bool = False

    @staticmethod
    def of(engine: Engine, at: str | None = None) -> Target:
        return Target(_without_secrets(engine.url) if engine.is_postgres else engine.url, at, engine.is_postgres)

    @property
    def name(self) -> str:
        return self.at or "this broker"

    @property
    def title(self) -> str:
        """For the start of a sentence."""
        return self.at or "This broker"

    def run(self, command: str, *names: str, **options: object) -> str:
        """An option that is True is a flag, one that is None is left out, and a list repeats it."""
        if self.db is not None and not self._is_default:
            options = options | {"db": self.db}
        flags = _flags(options)
        words = [*flags, "--", *names] if any(name.startswith("-") for name in names) else [*names, *flags]
        return " ".join(map(_quoted, ["duologue", *command.split(), *words]))

    @property
    def _is_default(self) -> bool:
        """Whether the environment names it already, and with its password."""
        default = os.environ.get("DUOLOGUE_DB", "")
        if not self.is_postgres:
            return bool(default) and os.path.realpath(default) == os.path.realpath(self.db or "")
        try:
            return _without_secrets(default) == self.db
        except ProgrammingError:
            return False

    def psql(self, statement: str) -> str:
        database = '"$DUOLOGUE_DB"' if self._is_default else _quoted(self.db or "")
        return f"psql {database} -c {_quoted(statement)}"


def _flags(options: Mapping[str, object]) -> list[str]:
    words = []
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, list) else [] if given is None else [given]:
            words += [flag] if value is True else [f"{flag}={value}"] if str(value)[:1] == "-" else [flag, str(value)]
    return words


def literal(text: str) -> str:
    """A string in PostgreSQL's SQL, whatever `standard_conforming_strings` is."""
    quoted = "'" + text.replace("'", "''").replace("\\", "\\\\") + "'"
    return f"E{quoted}" if "\\" in text else quoted


def both(*commands: str) -> str:
    return " && ".join(commands)
