"""`duologue metrics`."""

from typing import Annotated

import typer

from duologue.cli import addresses, interrupts, output
from duologue.cli.options import Db, open_broker
lazy from duologue.observe import metrics


def command(
    listen: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="Serve them over HTTP, on loopback unless a host is named."),
    ] = None,
    db: Db = None,
) -> None:
    """Print the Prometheus metrics, or serve them."""
    address = None if listen is None else addresses.host_and_port(listen, "--listen")
    with open_broker(db) as broker:
        if address is None:
            status = broker.status()
            output.lines(metrics.text(lambda: status).rstrip())
            return
        output.log_to_stderr()
        with interrupts.ending(), metrics.serving(broker.status, *address) as port:
            output.line(f"{addresses.url(address[0], port)}metrics")
            interrupts.wait()
