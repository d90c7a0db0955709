"""`duologue sql`."""

import contextlib
import logging
import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from duologue.cli import output
from duologue.cli.options import Db, Json, database
from duologue.errors import InvalidArgument, MissingExtra
lazy from duologue.cli.sql import runner
lazy from duologue.cli.sql.printer import Printer
lazy from duologue.tsql import Server, Session
lazy from duologue.tsql.scripts import Script, Stop


def _variables(settings: list[str]) -> dict[str, str]:
    for setting in settings:
        if "=" not in setting:
            raise InvalidArgument(f"-v takes NAME=VALUE, not {setting!r}")
    return {name.strip(): value.strip('"') for name, _, value in (setting.partition("=") for setting in settings)}


def _interact(session: Session, printer: Printer, script: Script) -> None:
    try:
        from duologue.cli.sql import shell
    except ImportError as error:
        raise MissingExtra.for_extra("tsql", "The interactive shell") from error
    shell.interact(session, printer, script)


def command(
    files: Annotated[list[str] | None, typer.Argument(help="Scripts, run in order. - is standard input.")] = None,
    more: Annotated[
        list[str] | None, typer.Option("--input", "-i", metavar="FILE", help="A script; may be repeated.")
    ] = None,
    query: Annotated[
        str | None, typer.Option("--query", "-Q", metavar="TEXT", help="Run this, after any files.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The scripts' encoding, such as cp1250 or shift_jis.")
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--database", "-d", metavar="NAME", help="The database to start in, or the name of a lone one."),
    ] = None,
    stop: Annotated[bool, typer.Option("--stop-on-error", "-b", help="Stop after a batch that has an error.")] = False,
    settings: Annotated[
        list[str] | None, typer.Option("--var", "-v", metavar="NAME=VALUE", help="Set $(NAME).")
    ] = None,
    literal: Annotated[bool, typer.Option("--no-variables", "-x", help="Leave $(NAME) as it is.")] = False,
    separator: Annotated[
        str | None, typer.Option("--separator", "-s", metavar="TEXT", help="Join columns with this.")
    ] = None,
    no_headers: Annotated[bool, typer.Option("--no-headers", help="Leave out the columns' names.")] = False,
    settle: Annotated[bool, typer.Option("--settle", help="Before exiting, wait for activation and delivery.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Run nothing, and list what is not supported.")] = False,
    instance: Annotated[bool, typer.Option("--instance", help="Make --db the msdb of a new instance.")] = False,
    certificates: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", envvar="DUOLOGUE_CERTIFICATES", help="Where certificates' files are read and written."
        ),
    ] = None,
    json: Json = False,
    db: Db = None,
) -> None:
    """Run T-SQL scripts, or an interactive shell.

    --db is one database, or an instance: a folder, or a PostgreSQL URL that names no database. A node runs meanwhile,
    so activation and delivery happen. The exit status is 1 if any batch had an error.
    """
    names = [*(more or []), *(files or [])]
    if not names and query is None and (check or not (sys.stdin and sys.stdin.isatty())):
        names = ["-"]
    if any(" " in each and not os.path.exists(each) and not each.lower().endswith(".sql") for each in names):  # noqa: PTH110
        raise InvalidArgument("the arguments name script files; to run a statement, give it with -Q")
    read = partial(runner.read, encoding=encoding)
    # All are read first, so that a mistyped name runs nothing.
    sources = [(read(each), "<stdin>" if each == "-" else each) for each in names]
    sources += [] if query is None else [(query, "<query>")]
    script = Script(read, _variables(settings or []), substitutes=not literal)
    script.stops_on_error = stop
    batches = (batch for source in sources for batch in script.batches(*source))
    if check:
        count = 0
        with contextlib.suppress(Stop):
            count = runner.report(batches, json=json)
        output.note(f"{output.counted(count, 'finding')} in {output.counted(len(sources), 'script')}.")
        raise typer.Exit(bool(count))
    database(db)
    output.log_to_stderr(logging.WARNING)
    logging.getLogger("duologue.activation").setLevel(logging.INFO)
    printer = Printer(json=json, separator=separator, headers=not no_headers)
    with Server(db or "", certificates=certificates, name=name, as_instance=instance) as server, server.running():
        with server.session(printer, database=name) as session:
            with contextlib.suppress(Stop):
                runner.run(session, printer, script, batches) if sources else _interact(session, printer, script)
            if session.work.count:
                output.note("A transaction was still open, and has been rolled back.")
        if settle:
            server.settle()
    raise typer.Exit(bool(printer.errors and sources))
