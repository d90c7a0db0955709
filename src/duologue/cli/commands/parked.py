"""`duologue parked`."""

from typing import Annotated

import typer

from duologue.cli import messages, output
from duologue.cli.options import Db, Json, Limit, open_broker
from duologue.core import mending
from duologue.core.parking import Parked
from duologue.errors import InvalidArgument, NotFound
from duologue.observe.wording import headline

Id = Annotated[str | None, typer.Argument(help="The id of a parked message, or of its group.")]
Key = Annotated[str | None, typer.Option("--key", metavar="KEY", help="Only groups with this key.")]
Queue = Annotated[str | None, typer.Option("--queue", metavar="QUEUE", help="Only groups in this queue.")]
All = Annotated[bool, typer.Option("--all", help="Every parked group.")]

LIMIT = 100

command = typer.Typer(rich_markup_mode=None)


def _record(parked: Parked) -> dict[str, object]:
    return vars(parked) | {"error": output.redact(parked.error), "message": messages.record(parked.message)}


def _summary(parked: Parked) -> dict[str, object]:
    return {
        "id": parked.id,
        "parked": parked.parked_at,
        "queue": parked.queue,
        "key or dialog": parked.handle or parked.key,
        "attempts": parked.attempts,
        "waiting": parked.depth,
    }


def _row(parked: Parked) -> dict[str, object]:
    return _summary(parked) | {"error": messages.shortened(headline(parked.error), 100)}


@command.callback(invoke_without_command=True)
def _parked(
    context: typer.Context,
    queue: Queue = None,
    key: Key = None,
    limit: Limit = LIMIT,
    json: Json = False,
    db: Db = None,
) -> None:
    """List, show, retry or discard groups whose handler kept failing."""
    if context.invoked_subcommand is None:
        list_(queue, key, limit, json, db)
    elif (queue, key, limit, json) != (None, None, LIMIT, False):
        # Ignoring a filter would make `discard` delete more than was meant.
        raise InvalidArgument(f"put the options after {context.invoked_subcommand!r}")


@command.command("list")
def list_(queue: Queue = None, key: Key = None, limit: Limit = LIMIT, json: Json = False, db: Db = None) -> None:
    """List the parked groups, oldest first. This is the default."""
    with open_broker(db) as broker:
        found = broker.parked(queue, key=key, limit=limit + 1)
    output.listing(found, limit, json=json, record=_record, row=_row, if_empty="No parked groups.")


@command.command()
def show(
    id: Id = None, queue: Queue = None, key: Key = None, all: All = False, json: Json = False, db: Db = None
) -> None:
    """Show parked messages in full, with their tracebacks."""
    _check_choice(id, queue, key, all)
    with open_broker(db) as broker:
        found = broker.parked(queue, key=key, id=id)
    _check_found(len(found), all)
    for number, parked in enumerate(found):
        if json:
            output.json_line(_record(parked))
            continue
        if number:
            output.line()
        message = parked.message
        details = {"group": parked.group, "type": message.type, "headers": output.json_text(message.headers)}
        for name, value in (_summary(parked) | details | {"body": messages.readable(message.type, message)}).items():
            output.line(f"{name + ':':<15}{output.cell(value)}")
        output.lines(f"\n{output.redact(parked.error).rstrip()}")


@command.command()
def retry(
    id: Id = None,
    queue: Queue = None,
    key: Key = None,
    all: All = False,
    backing_off: Annotated[
        bool, typer.Option("--backing-off", help="Instead, end the wait of groups that back off: by group, or queue.")
    ] = False,
    json: Json = False,
    db: Db = None,
) -> None:
    """Give parked groups a fresh set of attempts."""
    _check_choice(id, queue, key, all)
    if backing_off and key is not None:
        raise InvalidArgument("--backing-off takes a group's id, --queue or --all, and not --key")
    with open_broker(db) as broker:
        if backing_off:
            count = broker.perform(lambda session: mending.end_back_offs(session, id, queue))
        else:
            count = broker.retry(id, key=key, queue=queue, all=all)
    _check_found(count, all or backing_off)
    output.line(output.json_text({"retried": count}) if json else f"Retrying {output.counted(count, 'group')}.")


@command.command()
def discard(
    id: Id = None, queue: Queue = None, key: Key = None, all: All = False, json: Json = False, db: Db = None
) -> None:
    """Delete the message that parked each group, so that the rest flows."""
    _check_choice(id, queue, key, all)
    with open_broker(db) as broker:
        count = broker.discard(id, key=key, queue=queue, all=all)
    _check_found(count, all)
    output.line(output.json_text({"discarded": count}) if json else f"Discarded {output.counted(count, 'message')}.")


def _check_choice(id: str | None, queue: str | None, key: str | None, all: bool) -> None:
    if (id, queue, key, all) == (None, None, None, False):
        raise InvalidArgument("say which parked groups: an id, --key, --queue or --all")


def _check_found(count: int, all: bool) -> None:
    if not (count or all):
        raise NotFound("no parked group matches; `duologue parked` lists them")
