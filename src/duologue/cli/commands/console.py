"""`duologue console`."""

import os
from typing import Annotated

import typer

from duologue.cli import addresses, interrupts, output, tls
from duologue.cli.options import Db, open_broker
lazy from duologue.console.guard import TOKEN_VARIABLE, Guard, is_loopback
lazy from duologue.console.server import serving
lazy from duologue.tds import certificates


def command(
    listen: Annotated[
        str, typer.Option(metavar="[HOST:]PORT", help="Where to serve. Port 0 is any free one.")
    ] = "8422",
    read_only: Annotated[bool, typer.Option("--read-only", help="Refuse pause, resume, retry and discard.")] = False,
    tls_certificate: tls.Certificate = None,
    tls_key: tls.Key = None,
    db: Db = None,
) -> None:
    """Serve the web console, and print its address.

    The address holds a token, which is new each time unless $DUOLOGUE_CONSOLE_TOKEN gives one. It speaks HTTPS beyond
    loopback, and wherever it is given a certificate.
    """
    host, port = addresses.host_and_port(listen, "--listen")
    given = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    guard = Guard(given, read_only=read_only)
    certificate = context = None
    if tls_certificate or tls_key or not is_loopback(host):
        certificate, pem = tls.load(tls_certificate, tls_key, host)
        context = certificates.context(pem)
    output.log_to_stderr("WARNING")
    with open_broker(db) as broker, interrupts.ending(), serving(broker, guard, host, port, context) as port:
        output.note(f"The console of {broker.engine.database.label}. Ctrl-C stops it.")
        if certificate and not tls_certificate:
            output.note(f"Its certificate is self-signed. Have your browser trust {certificate}.")
        if given:
            output.note(f"Sign in with the token in ${TOKEN_VARIABLE}.")
        address = addresses.url(host, port, "https" if context else "http")
        output.line(address + ("" if given else f"?token={guard.token}"))
        interrupts.wait()
