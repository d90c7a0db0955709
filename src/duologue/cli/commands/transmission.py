"""`duologue transmission`."""

from functools import partial
from typing import Annotated

import typer

from duologue.cli import output
from duologue.cli.options import Db, open_broker
from duologue.core import arguments, dispatch, mending
from duologue.errors import InvalidArgument

Service = Annotated[str, typer.Argument(help="The service that the messages are for.")]

command = typer.Typer(rich_markup_mode=None, help="Retry, readdress or give up messages that wait to be transmitted.")


@command.command()
def retry(db: Db = None) -> None:
    """Try everything that waits now."""
    with open_broker(db) as broker:
        broker.perform(mending.retry_transmission)
    output.line("Retrying what waits.")


@command.command()
def redirect(
    service: Service,
    to: Annotated[str | None, typer.Option(metavar="SERVICE", help="The service that was meant.")] = None,
    without_broker: Annotated[
        str | None, typer.Option(metavar="UUID", help="Free the dialogs that name this broker id from it.")
    ] = None,
    db: Db = None,
) -> None:
    """Readdress the posts and new dialogs that wait for a service. Those that a broker may have are left alone."""
    if to is None and without_broker is None:
        raise InvalidArgument("give --to or --without-broker")
    name = arguments.name(service if to is None else to, "service", arguments.MAX_FAR_NAME)
    id = None if without_broker is None else arguments.uuid(without_broker, "a broker id")
    total = after = 0
    with open_broker(db) as broker:
        while True:
            count, after = broker.perform(
                partial(mending.redirect, service=service, to=name, without_broker=id, after=after)
            )
            total += count
            if not after:
                break
        while broker.perform(dispatch.flush):
            pass
    output.line(f"Redirected {output.counted(total, 'message')} to {name!r}.")


@command.command()
def restart(service: Service, db: Db = None) -> None:
    """Send what waits for a service afresh, after its database was restored or replaced."""
    with open_broker(db) as broker:
        count = broker.restart_transmission(service)
    output.line(f"Restarted. The old database may have had {output.counted(count, 'message')} of those that wait.")


@command.command()
def discard(id: Annotated[str, typer.Argument(help="The post's id.")], db: Db = None) -> None:
    """Give up a post that was refused or has no route, so that its key goes on. It is kept as refused."""
    with open_broker(db) as broker:
        broker.discard_transmission(id)
    output.line("Discarded 1 message.")
