"""`duologue route`."""

from typing import Annotated

import typer
from msgspec import UNSET

from duologue.cli import output
from duologue.cli.options import Db, Json, open_broker
from duologue.core.message import moment
from duologue.core.session import Session
from duologue.errors import InvalidArgument
from duologue.store.objects import Route

Name = Annotated[str, typer.Argument(help="The route's name.")]
Service = Annotated[str | None, typer.Option(metavar="NAME", help="The service that it matches.")]
Peer = Annotated[str | None, typer.Option(metavar="NAME", help="The peer that it leads to.")]
Address = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="The address that it leads to, or LOCAL or TRANSPORT.")
]
BrokerId = Annotated[str | None, typer.Option("--broker", metavar="UUID", help="The target's broker id.")]
Lifetime = Annotated[float | None, typer.Option(metavar="SECONDS", help="How long until it is ignored.")]

command = typer.Typer(rich_markup_mode=None)


def _record(route: Route) -> dict[str, object]:
    names = ("name", "service", "broker", "address", "mirror")
    return {name: getattr(route, name) for name in names} | {"expires": route.expires_at and moment(route.expires_at)}


@command.callback(invoke_without_command=True)
def _route(context: typer.Context, json: Json = False, db: Db = None) -> None:
    """List, create, alter or drop routes."""
    if context.invoked_subcommand is None:
        with open_broker(db) as broker:
            routes = sorted(broker.perform(Session.current)[0].all(Route), key=lambda route: route.id)
        output.listing(routes, len(routes), json=json, record=_record, row=_record, if_empty="No routes.")


@command.command()
def create(
    name: Name,
    service: Service = None,
    peer: Peer = None,
    address: Address = None,
    id: BrokerId = None,
    lifetime: Lifetime = None,
    db: Db = None,
) -> None:
    """Make a route, to a --peer or an --address."""
    with open_broker(db) as broker:
        broker.create_route(name, service=service, peer=peer, address=address, broker=id, lifetime=lifetime)
    output.line(f"Created route {name!r}.")


@command.command()
def alter(
    name: Name,
    service: Service = None,
    peer: Peer = None,
    address: Address = None,
    id: BrokerId = None,
    any_broker: Annotated[bool, typer.Option("--any-broker", help="Name no broker.")] = False,
    lifetime: Lifetime = None,
    forever: Annotated[bool, typer.Option("--forever", help="Have no lifetime.")] = False,
    db: Db = None,
) -> None:
    """Change the options given. What waits is tried again at once."""
    if (any_broker and id is not None) or (forever and lifetime is not None):
        raise InvalidArgument("--any-broker cannot go with --broker, nor --forever with --lifetime")
    if not (any_broker or forever) and all(given is None for given in (service, peer, address, id, lifetime)):
        raise InvalidArgument("give an option to change")
    with open_broker(db) as broker:
        broker.alter_route(
            name,
            service=UNSET if service is None else service,
            peer=peer,
            address=address,
            broker=UNSET if id is None and not any_broker else id,
            lifetime=UNSET if lifetime is None and not forever else lifetime,
        )
    output.line(f"Altered route {name!r}.")


@command.command()
def drop(name: Name, db: Db = None) -> None:
    """Drop a route. Messages that used it wait for another."""
    with open_broker(db) as broker:
        broker.drop_route(name)
    output.line(f"Dropped route {name!r}.")
