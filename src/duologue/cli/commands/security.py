"""`duologue security`."""

import ssl
import sys
from datetime import UTC, datetime, timedelta
from json import detect_encoding
from pathlib import Path
from typing import Annotated

import typer

from duologue.cli import inputs, output
from duologue.cli.options import Db, Json, open_broker
from duologue.core.security.certificates import CertificateInfo
from duologue.core.session import Session
from duologue.errors import InvalidArgument, NotFound
from duologue.store.fixed import DBO

MAX_INPUT_BYTES = 1 << 16  # more than the longest password in any encoding

Name = Annotated[str, typer.Argument(help="The certificate's name here.")]
File = Annotated[Path, typer.Argument(help="A certificate, as PEM or DER.")]
Service = Annotated[str, typer.Argument(help="The service that is sent to.")]
User = Annotated[str, typer.Option("--user", metavar="USER", help="Whose certificate it is.")]

command = typer.Typer(rich_markup_mode=None)


def _row(row: CertificateInfo) -> dict[str, object]:
    use = ("own" if row.has_private_key else "remote") + ("" if row.is_active else ", inactive")
    return {"name": row.name, "user": row.user, "kind": use, "expires": row.expires_at, "sha256": row.fingerprint[:16]}


def _password(*, is_new: bool) -> str:
    """Never from an argument, which other users of the host can see."""
    if sys.stdin and sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=is_new, err=True))
    data = inputs.bounded("-", MAX_INPUT_BYTES, "standard input is too long to be a password")
    try:
        return data.decode(detect_encoding(data)).strip()
    except UnicodeError:
        raise InvalidArgument("the password on standard input is not UTF-8 or UTF-16") from None


@command.callback(invoke_without_command=True)
def _security(context: typer.Context, json: Json = False, db: Db = None) -> None:
    """Manage certificates, remote service bindings and the master key."""
    if context.invoked_subcommand is None:
        list_(json, db)


@command.command("list")
def list_(json: Json = False, db: Db = None) -> None:
    """List the certificates for dialog security. This is the default."""
    with open_broker(db) as broker:
        rows = broker.certificates()
    output.listing(rows, len(rows), json=json, record=vars, row=_row, if_empty="No certificates.")


@command.command()
def create(
    name: Name,
    user: User = DBO,
    days: Annotated[int, typer.Option(metavar="N", min=1, max=36500, help="How long it is valid.")] = 365,
    inactive: Annotated[bool, typer.Option("--inactive", help="Do not sign with it until it is activated.")] = False,
    db: Db = None,
) -> None:
    """Make a certificate and private key for this side."""
    with open_broker(db, create=True) as broker:
        broker.create_certificate(name, user=user, expires_at=datetime.now(UTC) + timedelta(days), active=not inactive)
    output.line(f"Created {name}.")


@command.command()
def export(name: Name, db: Db = None) -> None:
    """Print a certificate, without its key, for the other side to import."""
    with open_broker(db) as broker:
        print(broker.backup_certificate(name).decode(), end="")


@command.command("import")
def import_(name: Name, file: File, user: User, db: Db = None) -> None:
    """Install the other side's certificate."""
    with open_broker(db, create=True) as broker:
        broker.create_certificate(name, file, user=user)
    output.line(f"Imported {name} for {user}.")


@command.command()
def activate(name: Name, db: Db = None) -> None:
    """Start to send with a certificate."""
    with open_broker(db) as broker:
        broker.alter_certificate(name, active=True)
    output.line(f"Activated {name}.")


@command.command()
def drop(name: Name, db: Db = None) -> None:
    """Drop a certificate. What needs it waits."""
    with open_broker(db) as broker:
        broker.drop_certificate(name)
    output.line(f"Dropped {name}.")


@command.command()
def bind(
    service: Service,
    user: User,
    anonymous: Annotated[bool, typer.Option("--anonymous", help="Encrypt, and do not sign.")] = False,
    db: Db = None,
) -> None:
    """Encrypt what is sent to a remote service for the certificate of a user."""
    with open_broker(db) as broker, broker.transaction() as tx:
        if binding := tx.perform(Session.current)[0].bindings.get(service):
            tx.alter_remote_service_binding(binding.name, user=user, anonymous=anonymous)
        else:
            tx.create_remote_service_binding(service, service=service, user=user, anonymous=anonymous)
    output.line(f"Messages for {service} are encrypted for {user}.")


@command.command()
def unbind(service: Service, db: Db = None) -> None:
    """Drop a service's binding. What was sent under it waits for another."""
    with open_broker(db) as broker, broker.transaction() as tx:
        if (binding := tx.perform(Session.current)[0].bindings.get(service)) is None:
            raise NotFound(f"service {service!r} has no remote service binding")
        tx.drop_remote_service_binding(binding.name)
    output.line(f"New messages for {service} are not encrypted from end to end.")


@command.command()
def allow(service: Service, user: User, db: Db = None) -> None:
    """Let a user send to a service, which from then on takes only what its users have signed."""
    with open_broker(db) as broker:
        broker.grant_send(service, user=user)
    output.line(f"{user} may send to {service}.")


@command.command()
def deny(service: Service, user: User, db: Db = None) -> None:
    """Take that back. The user's messages wait on its side."""
    with open_broker(db) as broker:
        broker.revoke_send(service, user=user)
    output.line(f"{user} may not send to {service}.")


@command.command()
def password(db: Db = None) -> None:
    """Set the master key's password, from a prompt or standard input. Other hosts must then unlock again."""
    with open_broker(db) as broker:
        secret = _password(is_new=True)
        with broker.transaction() as tx:
            tx.create_master_key()
            tx.alter_master_key(secret)
    output.line("The master key has its new password.")


@command.command()
def unlock(db: Db = None) -> None:
    """Open the master key with its password, so that this host's key file opens it from now on."""
    with open_broker(db) as broker:
        broker.open_master_key(_password(is_new=False))
    output.line("This host can open the master key.")


@command.command()
def renew(db: Db = None) -> None:
    """Replace the transport certificate, and print the new one for each peer's `peer alter --certificate`."""
    with open_broker(db) as broker:
        print(ssl.DER_cert_to_PEM_cert(broker.renew_certificate()), end="")


@command.command()
def reset(
    force: Annotated[bool, typer.Option("--force", help="Drop the keys that it protects too.")] = False, db: Db = None
) -> None:
    """Drop a master key that has leaked, or whose key files and password are all lost.

    Waiting messages are kept. Then give each peer what `peer certificate` prints, for its `peer alter --certificate`,
    and make new dialog certificates. Secured dialogs that are open must be ended.
    """
    with open_broker(db) as broker:
        broker.drop_master_key(force=force)
    output.line("Dropped the master key. Give each peer what `duologue peer certificate` prints.")
