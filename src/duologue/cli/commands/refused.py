"""`duologue refused`."""

from functools import partial
from typing import Annotated

import typer

from duologue.cli import messages, output
from duologue.cli.options import Db, Json, Limit, open_broker
from duologue.core import mending
from duologue.core.looking import Refused
from duologue.store.mending import last_refusal

Service = Annotated[str, typer.Option(metavar="NAME", help="The service that `refused` lists them under.")]

command = typer.Typer(rich_markup_mode=None)


def _record(refused: Refused) -> dict[str, object]:
    return vars(refused) | messages.body_fields(refused.body)


def _row(refused: Refused) -> dict[str, object]:
    return {
        "id": refused.id,
        "refused": refused.refused_at,
        "service": refused.service,
        "body": messages.preview(refused.type, refused.body),
        "reason": refused.reason,
    }


@command.callback(invoke_without_command=True)
def _refused(context: typer.Context, limit: Limit = 20, json: Json = False, db: Db = None) -> None:
    """Show messages that were refused or expired, and why."""
    if context.invoked_subcommand is None:
        with open_broker(db) as broker:
            found = broker.refused(limit=limit + 1)
        output.listing(found, limit, json=json, record=_record, row=_row, if_empty="No refused messages.")


@command.command()
def repost(service: Service, db: Db = None) -> None:
    """Post again, under their own ids, the posts that a service would not take."""
    total = 0
    with open_broker(db) as broker:
        until = broker.perform(lambda _: last_refusal())
        while count := broker.perform(partial(mending.repost_refused, service=service, until=until)):
            total += count
    output.line(f"Posted {output.counted(total, 'message')} again.")


@command.command()
def clear(
    service: Service,
    posts: Annotated[bool, typer.Option("--posts", help="Instead, the posts that it would not take.")] = False,
    db: Db = None,
) -> None:
    """Print and delete the errors that a service's ended dialogs missed."""
    total = 0
    with open_broker(db) as broker:
        until = broker.perform(lambda _: last_refusal())
        while rows := broker.perform(partial(mending.clear_refused, service=service, until=until, posts=posts)):
            total += len(rows)
            for row in rows:
                output.line(f"{row.handle or row.message_id}  {messages.preview(row.type, row.body)}  {row.reason}")
    output.line(f"Cleared {output.counted(total, 'message')}.")
