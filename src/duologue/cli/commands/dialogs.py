"""`duologue dialogs`."""

from functools import partial
from typing import Annotated

import typer

from duologue.cli import output
from duologue.cli.options import Db, Json, Limit, open_broker
from duologue.core import arguments, mending
from duologue.core.message import moment
from duologue.core.session import Session
from duologue.errors import InvalidArgument
from duologue.store import inspection
from duologue.store.effects import Op
from duologue.store.objects import Service

ServiceName = Annotated[str | None, typer.Option(metavar="NAME", help="Only this service's side.")]

LIMIT = 20

command = typer.Typer(rich_markup_mode=None)


def _half_ended(session: Session, service: str | None, limit: int) -> Op[list[dict[str, object]]]:
    only = yield from mending.service_id(session, service)
    catalog, now = yield from session.current()
    return [
        {
            "handle": row.handle,
            "service": catalog.name_of(Service, row.service_id),
            "far_service": row.far_service,
            "ended": moment(row.ended_at),
            "error": row.code,
        }
        for row in (yield from inspection.half_ended(now, only, limit, order="ORDER BY x.id"))
    ]


@command.callback(invoke_without_command=True)
def _dialogs(
    context: typer.Context, service: ServiceName = None, limit: Limit = LIMIT, json: Json = False, db: Db = None
) -> None:
    """List, end or purge dialogs that only the far side has ended."""
    if context.invoked_subcommand is None:
        with open_broker(db) as broker:
            found = broker.perform(partial(_half_ended, service=service, limit=limit + 1))
        output.listing(found, limit, json=json, record=dict, row=dict, if_empty="No half-ended dialogs.")
    elif (service, limit, json) != (None, LIMIT, False):
        raise InvalidArgument(f"put the options after {context.invoked_subcommand!r}")


@command.command()
def end(
    handle: Annotated[str, typer.Argument(help="This side's handle.")],
    cleanup: Annotated[
        bool, typer.Option("--cleanup", help="Tell the far side nothing. What is unsent is kept as refused.")
    ] = False,
    db: Db = None,
) -> None:
    """End this side of any dialog."""
    with open_broker(db) as broker, broker.transaction() as tx:
        if cleanup:
            tx.perform(partial(mending.abandon_dialog, handle=handle))
        else:
            tx.end_dialog(handle)
    output.line("Ended 1 dialog.")


@command.command()
def purge(
    older_than: Annotated[float, typer.Option(metavar="SECONDS", help="How long ago the far side ended them.")],
    service: ServiceName = None,
    db: Db = None,
) -> None:
    """End the half-ended dialogs that have no data left to read, a few at a time."""
    age = arguments.seconds(older_than, "--older-than")
    total = 0
    after: str | None = mending.FIRST_HANDLE
    with open_broker(db) as broker:
        while after:
            count, after = broker.perform(partial(mending.purge_dialogs, service=service, age=age, after=after))
            total += count
    output.line(f"Ended {output.counted(total, 'dialog')}.")
