"""Finds the command, runs it, and turns its failure into one line and an exit status."""

import gc
import importlib
import os
import pkgutil
import re
import sys
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from duologue import __version__
from duologue.cli import commands, output
from duologue.cli.options import Db
from duologue.errors import Error, MissingExtra


def _typer(**options: Any) -> typer.Typer:
    settings = {"help_option_names": ["--help", "-h"], "max_content_width": 100}
    return typer.Typer(add_completion=False, rich_markup_mode=None, context_settings=settings, **options)


class _Commands(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # The names alone serve for the list and for "Did you mean".
        names: dict[str, Any] = dict.fromkeys(module.name for module in pkgutil.iter_modules(commands.__path__))
        self.commands = names

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            return None
        command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        holder = _typer()
        if isinstance(command, typer.Typer):
            holder.add_typer(command, name=cmd_name)
        else:
            holder.command(cmd_name)(command)
        return typer.main.get_group(holder).commands[cmd_name]


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        output.line(f"duologue {__version__}")
        raise typer.Exit


def _root(
    context: typer.Context,
    db: Db = None,
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", is_eager=True, callback=_show_version)
    ] = False,
) -> None:
    """Ordered, exactly-once messages in your own SQLite or PostgreSQL database. Start with: duologue demo"""
    if context.invoked_subcommand is None:
        print(context.get_help())


def _group() -> TyperGroup:
    return typer.main.get_group(_typer(cls=_Commands, callback=_root, invoke_without_command=True))


def run(arguments: Sequence[str], group: TyperGroup | None = None) -> int:
    """Run a command line and return its exit status."""
    try:
        status = (group or _group()).main(list(arguments), "duologue", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        # It quotes misplaced arguments, and an unbroken word that long is an invitation or a key.
        message = re.sub(r"[\w-]{60,}", "***", error.format_message())
        output.error(message + (f" (see `{context.command_path} --help`)" if context else ""))
        return error.exit_code
    except BrokenPipeError:
        return 1
    except MissingExtra as error:  # its notes are Python's, about the lazy import
        output.error(str(error))
        return 1
    except (Error, OSError) as error:
        output.error("; ".join([str(error), *getattr(error, "__notes__", [])]))
        return 1
    except typer.Abort:
        return 1
    return status if isinstance(status, int) else 0


def main() -> NoReturn:
    if sys.stdout is None:  # printing would do nothing, and `receive` would take that for success
        sys.exit("Error: standard output is closed; to discard it, redirect it to /dev/null")
    output.configure()
    group = _group()
    gc.freeze()  # the libraries loaded so far stay for good, and collecting them would slow every exit
    status = run(sys.argv[1:], group)
    try:
        sys.stdout.flush()
    except OSError:
        # What could not be written is still buffered, and Python would complain of it on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)
