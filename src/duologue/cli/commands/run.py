"""`duologue run`."""

import contextlib
import enum
import logging
import os
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from duologue.broker import GRACE_SECONDS, Broker
from duologue.cli import output, targets
from duologue.cli.options import DB_VARIABLE, Db, database, given_db, open_broker
from duologue.core import arguments
from duologue.errors import InvalidArgument, NotFound
from duologue.instance import Instance
from duologue.node.signals import StopSignals
from duologue.node.starting import patiently
from duologue.node.supervisor import Supervisor, tie_to_supervisor
from duologue.store import opening

MAX_PROCESSES = 256

log = logging.getLogger("duologue.node")


class Level(enum.StrEnum):
    DEBUG = enum.auto()
    INFO = enum.auto()
    WARNING = enum.auto()
    ERROR = enum.auto()


def _application(target: str, db: str | None) -> Broker:
    broker = targets.load(target)
    if db is not None:
        url = database(db)
        if url != broker.engine.url and (
            opening.is_postgres(url) or os.path.realpath(url) != broker.engine.database.label
        ):
            raise InvalidArgument(
                f"{target} uses {broker.engine.database.label}, which is not what --db names; leave out --db, or have "
                f'the module read os.environ["{DB_VARIABLE}"], which --db sets'
            )
    return broker


def _await_server(broker: Broker, *, until_idle: bool) -> None:
    if broker.engine.is_postgres:
        patiently(broker.pending_migrations, for_ever=not until_idle)


def command(
    context: typer.Context,
    target: Annotated[
        str | None, typer.Argument(help="The application's broker, as shop:broker or path/shop.py:broker.")
    ] = None,
    queues: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Run only these queues' handlers; may be repeated.")
    ] = None,
    processes: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=MAX_PROCESSES, help="Run N worker processes, and replace any that die."),
    ] = None,
    grace: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long handlers get to finish after SIGTERM or Ctrl-C.")
    ] = GRACE_SECONDS,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Accept connections from paired peers, over mutual TLS.")
    ] = None,
    until_idle: Annotated[bool, typer.Option("--until-idle", help="Exit when the queues are drained.")] = False,
    log_level: Annotated[Level, typer.Option(case_sensitive=False, help="The least that is logged.")] = Level.INFO,
    db: Db = None,
) -> None:
    """Run an application's handlers.

    With no target it runs a node without handlers on --db, for timers, delayed posts, transmission and clean-up.
    If --db is the folder of an instance, it serves every database there.
    """
    tie_to_supervisor(arguments.seconds(grace, "--grace"))
    if (given := given_db(context)) is not None:
        os.environ[DB_VARIABLE] = given  # for the module, and for workers, whose arguments anyone can list
    folder = Path.cwd()  # the module may move, and workers must start where we did
    if target is None and Path(database(db)).is_dir():
        if queues or processes:
            raise InvalidArgument("a folder's databases have no handlers, so --queues and --processes do not apply")
        output.log_to_stderr(log_level.upper())
        _serve_folder(Path(database(db)), listen, until_idle=until_idle)
        return
    if target is None or given is not None:  # the module may use its database while it is imported
        with Broker(database(db)) as named:
            _await_server(named, until_idle=until_idle)
    with open_broker(db) if target is None else _application(target, given) as broker:
        output.log_to_stderr(log_level.upper())
        _await_server(broker, until_idle=until_idle)
        chosen = queues and [name for text in queues for name in _split(text, broker)]
        broker.check(queues=chosen)
        if processes is not None:
            broker.close()
            os.chdir(folder)
            worker = [sys.executable, "-P", "-m", "duologue", "run", f"--grace={grace}", f"--log-level={log_level}"]
            worker += [f"--queues={text}" for text in queues or ()] + ["--until-idle"] * until_idle
            # Only one process can have the port, so that is this one, with no handlers.
            with broker.running(queues=[], listen=listen) if listen else contextlib.nullcontext():
                Supervisor(
                    [*worker, *filter(None, [target])], os.environ, processes, grace, until_idle=until_idle
                ).run()
            return
        if target is not None and not broker.handlers:
            log.warning("%s has no handlers; its module must import those that define them", target)
        names = ", ".join(map(repr, chosen or [handler.queue for handler in broker.handlers.values()]))
        log.info(
            "serving %s, with %s", broker.engine.database.label, f"handlers for {names}" if names else "no handlers"
        )
        broker.run(until_idle=until_idle, queues=chosen, grace=grace, listen=listen)
        log.info("stopped")


def _serve_folder(folder: Path, listen: str | None, *, until_idle: bool) -> None:
    if not (folder / "msdb.db").exists():
        raise NotFound(f"{folder} is a folder, but not that of an instance; name a database file in it")
    signals = StopSignals()
    with signals.caught(), Instance(folder) as instance, instance.running(listen=listen):
        log.info("serving the instance in %s", folder)
        while not (signals.count or (until_idle and instance.is_settled())):
            time.sleep(0.1)
    log.info("stopped")


def _split(text: str, broker: Broker) -> list[str]:
    """Commas separate names, unless one is part of a queue's name."""
    return [text] if text.casefold() in broker.handlers else [name.strip() for name in text.split(",")]
