"""The certificate with which a command serves TLS."""

from json import detect_encoding
from pathlib import Path
from typing import Annotated

import typer

from duologue.cli import inputs
from duologue.errors import InvalidArgument
lazy from duologue.tds.certificates import self_signed

MAX_PEM_BYTES = 1 << 20

Certificate = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A certificate and its chain, as PEM. The default is self-signed."),
]
Key = Annotated[Path | None, typer.Option(metavar="FILE", help="Its key, unless that file holds it.")]


def _pem(path: Path) -> str:
    data = inputs.bounded(str(path), MAX_PEM_BYTES, f"{path} is too large for a certificate's chain or a key")
    text = data.decode(detect_encoding(data), "replace")
    if "-----BEGIN" not in text:
        raise InvalidArgument(f"{path} is not in PEM form; `openssl pkcs12 -nodes` converts a .pfx file")
    return "".join(f"{line}\n" for line in text.splitlines() if line.strip())


def load(certificate: Path | None, key: Path | None, host: str) -> tuple[Path, str]:
    """The certificate's file, and the text of it and its key."""
    if key and not certificate:
        raise InvalidArgument("--tls-key needs --tls-certificate")
    if certificate is None:
        certificate, key = self_signed(Path(typer.get_app_dir("duologue")), host)
    return certificate, "".join(map(_pem, filter(None, (certificate, key))))
