"""`duologue service`."""

from typing import Annotated

import typer

from duologue.cli import output
from duologue.cli.options import Db, open_broker
from duologue.core import mending
from duologue.errors import InvalidArgument

Name = Annotated[str, typer.Argument(help="The service's name.")]
Peer = Annotated[str, typer.Argument(help="A peer's name, or public for any.")]

command = typer.Typer(rich_markup_mode=None, help="Create a service, or change what it accepts and from whom.")


@command.command()
def create(name: Name, db: Db = None) -> None:
    """Make a service, on a queue of its own name."""
    with open_broker(db) as broker:
        broker.create_service(name)
    output.line(f"Created service {name!r}.")


@command.command()
def accept(
    name: Name,
    type: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A type of post; may be repeated.")] = None,
    contract: Annotated[str | None, typer.Option(metavar="NAME", help="A contract for dialogs.")] = None,
    initiator: Annotated[
        list[str] | None, typer.Option(metavar="TYPE", help="A type that it lets the initiator send.")
    ] = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="TYPE", help="A type that it lets the target send.")
    ] = None,
    db: Db = None,
) -> None:
    """Let a service take a contract or a message type.

    What is missing is added, and nothing is taken away. A new type has no validation.
    """
    if bool(type) == (contract is not None) or (type and (initiator or target)):
        raise InvalidArgument("give either --type, or --contract with any --initiator and --target")
    with open_broker(db) as broker:
        broker.perform(lambda session: mending.accept(session, name, contract, type or initiator or (), target or ()))
    output.line(f"Service {name!r} accepts {', '.join(map(repr, type or [contract or '']))}.")


@command.command()
def grant(name: Name, peer: Peer, db: Db = None) -> None:
    """Let a peer send to a service, here or through here."""
    with open_broker(db) as broker:
        broker.grant_send(name, peer)
    output.line(f"{peer} may send to {name!r}.")


@command.command()
def revoke(name: Name, peer: Peer, db: Db = None) -> None:
    """Take back a grant. The peer's messages then wait on its side."""
    with open_broker(db) as broker:
        broker.revoke_send(name, peer)
    output.line(f"{peer} has no grant on {name!r}.")
