"""`duologue serve`."""

import contextlib
import logging
import time
from pathlib import Path
from typing import Annotated

import typer

from duologue.cli import output, tls
from duologue.cli.commands.run import Level
from duologue.cli.options import Db, database, is_missing_file
from duologue.errors import InvalidArgument, NotFound
from duologue.node.signals import StopSignals
from duologue.tds.limits import Limits
lazy from duologue.tds import certificates, memory
lazy from duologue.tds.listener import Listener, parse_address
lazy from duologue.tds.server import TdsServer
lazy from duologue.tsql import Server
lazy from duologue.tsql.access import logins

POLL_SECONDS = 0.1
_FIRST_LOGIN = "CREATE LOGIN admin WITH PASSWORD = '...'; ALTER SERVER ROLE sysadmin ADD MEMBER admin"

log = logging.getLogger("duologue.tds")


def command(
    tds: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where clients connect.")] = "127.0.0.1:1433",
    name: Annotated[
        str | None, typer.Option("--database", "-d", metavar="NAME", help="What clients call a lone database.")
    ] = None,
    tls_certificate: tls.Certificate = None,
    tls_key: tls.Key = None,
    require_tls: Annotated[bool, typer.Option("--require-tls", help="Require TLS on loopback too.")] = False,
    max_connections: Annotated[
        int, typer.Option(metavar="N", min=1, max=30_000, help="The most clients at once.")
    ] = Limits.connections,
    stall_timeout: Annotated[
        int, typer.Option(metavar="SECONDS", min=1, max=86_400, help="Drop a client that stalls for this long.")
    ] = int(Limits.stall_seconds),
    max_memory: Annotated[
        int | None,
        typer.Option(
            metavar="MIB", min=256, max=1 << 30, help="The most memory to use, on Linux. By default, half of all."
        ),
    ] = None,
    listen: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Accept connections from peers.")] = None,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--certificates",
            metavar="FOLDER",
            envvar="DUOLOGUE_CERTIFICATES",
            help="Where an administrator's T-SQL reads and writes certificates' files.",
        ),
    ] = None,
    log_level: Annotated[Level, typer.Option(case_sensitive=False, help="The least that is logged.")] = Level.INFO,
    db: Db = None,
) -> None:
    """Let SQL Server's clients connect.

    --db is one database or an instance, as for `duologue sql`. A node runs too, so activation and delivery happen.
    """
    host, port = parse_address(tds)
    if is_missing_file(url := database(db)):
        raise NotFound(f"there is no database {url}; check the name, or set it up with `duologue sql`")
    output.log_to_stderr(log_level.upper())
    limits = Limits(connections=max_connections, stall_seconds=stall_timeout, memory_bytes=memory.budget(max_memory))
    signals = StopSignals()
    with (
        Server(url, name=name, certificates=folder) as server,
        contextlib.closing(Listener(host, port, limits)) as listener,
    ):
        if name is not None:
            server.first = server.need(name).name
        if not logins.usable(server):
            raise InvalidArgument(f"no login has a password; make one with `duologue sql`: {_FIRST_LOGIN}")
        tls_certificate, pem = tls.load(tls_certificate, tls_key, host)
        security = certificates.security(pem, is_required=require_tls)
        with signals.caught(), server.running(listen=listen), TdsServer(server, listener, security) as serving:
            need = "required" if serving.requires_tls else "optional"
            log.info("TLS is %s, with the certificate %s", need, tls_certificate)
            log.info("serving SQL Server's clients on %s,%d", listener.host, listener.port)
            while not signals.count:
                time.sleep(POLL_SECONDS)
    log.info("stopped")
