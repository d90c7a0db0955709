"""`duologue peer`."""

import sys
from pathlib import Path
from typing import Annotated
lazy import ssl
lazy from json import detect_encoding

import typer
from msgspec import UNSET

from duologue.cli import inputs, output
from duologue.cli.options import Db, Json, open_broker
from duologue.core.security.certificates import read_source
from duologue.errors import InvalidArgument
from duologue.node.network.peers import PeerInfo

MAX_INPUT_BYTES = 1 << 20  # more than the longest invitation in UTF-16

Services = Annotated[
    list[str] | None,
    typer.Option("--service", metavar="SERVICE", help="A service here that the peer may send to; may be repeated."),
]

command = typer.Typer(rich_markup_mode=None)


def _row(peer: PeerInfo) -> dict[str, object]:
    return {
        "name": peer.name,
        "state": peer.state,
        "address": peer.address,
        "may send to": ", ".join(peer.may_send_to) or None,
        "routed to it": ", ".join(peer.routed_services) or None,
        "expires": peer.expires_at,
    }


@command.callback(invoke_without_command=True)
def _peer(context: typer.Context, json: Json = False, db: Db = None) -> None:
    """Pair this database with others, so that messages travel between them."""
    if context.invoked_subcommand is None:
        list_(json, db)


@command.command()
def invite(
    name: Annotated[str, typer.Argument(help="What the peer is called here, and in message.origin.")],
    address: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where the peer reaches this side's node.")],
    service: Services = None,
    remote_service: Annotated[
        list[str] | None, typer.Option(metavar="SERVICE", help="A service that the peer may offer; may be repeated.")
    ] = None,
    expires_in: Annotated[float, typer.Option(metavar="SECONDS", help="How long the invitation lasts.")] = 86400,
    json: Json = False,
    db: Db = None,
) -> None:
    """Print an invitation, which is a secret until it is used and can be used once."""
    with open_broker(db, create=True) as broker:
        invitation = broker.invite(
            name, address=address, services=service or (), remote_services=remote_service or (), expires_in=expires_in
        )
    output.line(output.json_text({"invitation": invitation}) if json else invitation)
    if sys.stdout.isatty():
        output.note(f"Run `duologue run --listen {address}` here, and `duologue peer join INVITATION` on {name}.")


@command.command()
def join(
    invitation: Annotated[str, typer.Argument(help="What `peer invite` printed, or - to read it from standard input.")],
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="What the inviter is called here.")] = None,
    service: Services = None,
    address: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Where the inviter can reach this side, if it can.")
    ] = None,
    json: Json = False,
    db: Db = None,
) -> None:
    """Take an invitation. That sets up trust, grants and routes on both sides."""
    if invitation == "-":
        data = inputs.bounded("-", MAX_INPUT_BYTES, "standard input is too long to be an invitation")
        invitation = data.decode(detect_encoding(data), "replace")
    with open_broker(db, create=True) as broker:
        peer = broker.join(invitation, name=name, services=service or (), address=address)
    if json:
        output.json_line(vars(peer))
        return
    routed = f" Messages for {', '.join(peer.routed_services)} go there." if peer.routed_services else ""
    if peer.state == "joining":
        output.line(
            f"{peer.name} cannot be reached at {peer.address} yet; `duologue run` finishes the pairing.{routed}"
        )
    else:
        output.line(f"Paired with {peer.name}.{routed}")


@command.command("list")
def list_(json: Json = False, db: Db = None) -> None:
    """List the peers and open invitations. This is the default."""
    with open_broker(db) as broker:
        peers = broker.peers()
    output.listing(peers, len(peers), json=json, record=vars, row=_row, if_empty="No peers.")


@command.command()
def certificate(db: Db = None) -> None:
    """Print this side's certificate, as PEM. It is no secret."""
    with open_broker(db) as broker:
        output.lines(ssl.DER_cert_to_PEM_cert(broker.certificate()).rstrip())


@command.command()
def alter(
    name: Annotated[str, typer.Argument(help="The peer's name, or its broker id.")],
    address: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Where its node listens.")] = None,
    connect: Annotated[bool | None, typer.Option(help="Whether it may be connected.")] = None,
    certificate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What `peer certificate` or `security renew` printed there.")
    ] = None,
    db: Db = None,
) -> None:
    """Change a peer's address, its CONNECT permission or its certificate."""
    if (address, connect, certificate) == (None, None, None):
        raise InvalidArgument("give --address, --connect, --no-connect or --certificate")
    with open_broker(db) as broker:
        name = next((peer.name for peer in broker.peers() if peer.broker and str(peer.broker) == name), name)
        broker.alter_peer(
            name,
            address=UNSET if address is None else address,
            connect=UNSET if connect is None else connect,
            certificate=UNSET if certificate is None else read_source(certificate, "certificate"),
        )
    output.line(f"Altered {name}.")


@command.command()
def revoke(name: Annotated[str, typer.Argument(help="The peer, or the name in an invitation.")], db: Db = None) -> None:
    """Stop trusting a peer, and drop its grants and routes. What waits for it is kept."""
    with open_broker(db) as broker:
        broker.revoke(name)
    output.line(f"Revoked {name}.")
