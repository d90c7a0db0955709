"""Signed modules. A signature is a fact in the catalog, which ALTER removes, so no key is needed to check one."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace
lazy from cryptography.hazmat.primitives.asymmetric import rsa

from duologue.store.objects import Certificate
from duologue.tsql import principals
from duologue.tsql.errors import SqlError, missing
from duologue.tsql.frame import Frame
from duologue.tsql.query.scope import Context
from duologue.tsql.statements.broker_objects import need
from duologue.tsql.statements.editing import Editor, existing
from duologue.tsql.statements.registry import definition
from duologue.tsql.storage.objects import Endpoint, Module, SigningKey
from duologue.tsql.syntax import tree as t
lazy from duologue.core.security import certificates, x509


def keyless_certificate(subject: str | None, starts_at: datetime | None, expires_at: datetime | None) -> bytes:
    start = starts_at.replace(tzinfo=UTC) if starts_at else datetime.now(UTC)
    end = expires_at.replace(tzinfo=UTC) if expires_at else start + certificates.LIFETIME
    key = rsa.generate_private_key(65537, certificates.KEY_BITS)
    return x509.self_signed(key, subject or "Signing", min(start, end - timedelta(days=1)), end)


@definition("ADD SIGNATURE", "DROP SIGNATURE")
def _sign(context: Context, frame: Frame, node: t.Command) -> None:
    editor, module = existing(context, node.name, Module)
    if module is None or module.kind in ("V", "IF"):
        raise missing("procedure, function or trigger", node.name)
    row, is_adding = need(editor, Certificate, node.clauses["CERTIFICATE"]), node.verb.startswith("ADD")
    if (row.fingerprint in module.signers) == is_adding:
        problem = "is already" if is_adding else "is not"
        raise SqlError(15557, f"'{module.name}' {problem} signed by the certificate '{row.name}'.")
    key = editor.catalog.find(SigningKey, row.name)
    has_key = principals.is_password(node.clauses.get("PASSWORD", ""), key.password) if key else row.private_key
    if is_adding and not has_key:
        raise SqlError(15556, f"The certificate '{row.name}' has no private key, or the password is incorrect.")
    editor.save([replace(module, signers=tuple(sorted({*module.signers} ^ {row.fingerprint})))])


@definition("ALTER CERTIFICATE")
def _remove_private_key(context: Context, frame: Frame, node: t.Command) -> None:
    editor = Editor(context)
    row = need(editor, Certificate, node.name.name, "alter")
    if any(endpoint.certificate == row.name for endpoint in editor.catalog.all(Endpoint)):
        raise SqlError(15559, f"Cannot alter the certificate '{row.name}' because the endpoint uses it.")
    editor.save(removed=[SigningKey(name=row.name, password="")])
    if row.private_key is not None:
        editor.tx.drop_certificate(row.name)
        editor.tx.create_certificate(row.name, row.certificate, user=row.owner, active=row.is_active)
