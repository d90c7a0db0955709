"""`duologue status`."""

import contextlib
import io
import sys
import time
from collections.abc import Sequence
from dataclasses import is_dataclass
from typing import Annotated

import typer
lazy from rich.live import Live
lazy from rich.text import Text

from duologue.broker import Broker
from duologue.cli import findings, interrupts, output
from duologue.cli.options import Db, Json, open_broker
from duologue.core import arguments
from duologue.core.routing import LOCAL
from duologue.errors import Error, InvalidArgument, Transient
from duologue.observe.findings import Severity, gravest
from duologue.observe.status import Status
from duologue.observe.wording import duration, rate

EXIT_STATUS = {None: 0, Severity.WARNING: 1, Severity.ERROR: 2}
UNKNOWN = 3


def command(
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep it up to date, until Ctrl-C.")] = False,
    interval: Annotated[float, typer.Option(metavar="SECONDS", help="The pause between updates.")] = 2,
    check: Annotated[
        bool,
        typer.Option(
            "--check", help="Print only the findings. Exit with 0 if healthy, 1 on warnings, 2 on errors, 3 if unknown."
        ),
    ] = False,
    json: Json = False,
    db: Db = None,
) -> None:
    """Show the queues, routes and peers, and what is wrong with them."""
    if check and watch:
        raise InvalidArgument("--check looks once; leave out --watch")
    if check:
        raise typer.Exit(_check(db, json))
    seconds = arguments.seconds(interval, "--interval", positive=True)
    with open_broker(db) as broker:
        if watch:
            with interrupts.ending():
                _watch(broker, seconds, json)
        else:
            _print(broker.status(), json)


def _record(value: object) -> object:
    """Ready for JSON, without the passwords that a handler's error may hold."""
    match value:
        case str():
            return output.redact(value)
        case dict():
            return {name: _record(each) for name, each in value.items()}
        case list() | tuple():
            return [_record(each) for each in value]
    return _record(vars(value)) if is_dataclass(value) else value


def _print(status: Status, json: bool) -> None:
    if json:
        output.json_line(_record(status))
    else:
        _show(status)


def _check(db: str | None, json: bool) -> int:
    try:
        with open_broker(db) as broker:
            found = broker.status().findings
    except (Error, OSError) as error:
        output.error(str(error))
        return UNKNOWN
    if json:
        for finding in found:
            output.json_line(_record(finding))
    else:
        findings.show(found)
        if gravest(found) is None:
            output.line("Healthy.")
    return EXIT_STATUS[gravest(found)]


def _watch(broker: Broker, seconds: float, json: bool) -> None:
    if json or not sys.stdout.isatty():
        while True:
            try:
                _print(broker.status(), json)
            except Transient as error:
                output.error(str(error))
            time.sleep(seconds)

    console = output.console()
    console.soft_wrap = False  # so that it knows how many lines to redraw
    with Live(console=console, auto_refresh=False, redirect_stdout=False) as live:
        while True:
            try:
                text = _frame(broker.status())
            except Transient as error:
                text = output.safe(output.redact(f"Error: {error}"))
            live.update(Text(text.rstrip()), refresh=True)
            time.sleep(seconds)


def _frame(status: Status) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as text:
        _show(status)
    return text.getvalue()


def _age(seconds: float | None) -> str | None:
    return None if seconds is None else duration(seconds)


def _section(headings: str, rows: Sequence[Sequence[object]]) -> None:
    if rows:
        output.table(headings.split(", "), rows)
        output.line()


def _show(status: Status) -> None:
    state = "" if status.is_enabled else " (disabled)"
    output.line(f"{status.database}{state} at {output.cell(status.time)}")
    output.line()
    findings.show(status.findings)
    _section(
        "queue, state, depth, oldest, in/s, out/s, busy, readers, parked, retrying",
        [
            (
                *(q.name, q.state, f"{q.depth:,}", _age(q.oldest_age), rate(q.arrival_rate), rate(q.handling_rate)),
                *(q.busy, q.readers, f"{q.parked:,}", f"{q.backing_off:,}"),
            )
            for q in status.queues
        ],
    )
    _section(
        "waiting for, depth, oldest, status",
        [
            (each.service or "(the rest)", f"{each.depth:,}", _age(each.oldest_age), each.status or None)
            for each in status.transmission
        ],
    )
    if [route.address for route in status.routes] != [LOCAL]:
        _section(
            "route, service, address, depth, oldest",
            [(r.name, r.service or "(any)", r.address, f"{r.depth:,}", _age(r.oldest_age)) for r in status.routes],
        )
    _section("peer, state, address, expires", [(p.name, p.state, p.address, p.expires_at) for p in status.peers])
    counts = {
        "queue": len(status.queues),
        "running node": len(status.nodes),
        "open dialog endpoint": status.endpoints,
        "delayed post": status.delayed,
        "refused message": status.refused,
    }
    output.line(", ".join(output.counted(count, noun) for noun, count in counts.items()) + ".")
