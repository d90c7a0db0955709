"""The table in the manual says what the code enforces."""

import re
from pkgutil import resolve_name

from tests.support.processes import ROOT

# The constants behind the numbers of each row, in the table's order.
ROWS = """
    core.arguments:MAX_BODY_BYTES
    core.arguments:MAX_HEADER_BYTES core.arguments:MAX_HEADER_DEPTH
    core.arguments:MAX_KEY_BYTES
    core.arguments:MAX_NAME core.arguments:MAX_FAR_NAME core.ddl.routes:MAX_ROUTE_NAME
    core.dialogs:MAX_DESCRIPTION
    core.arguments:MAX_GROUPS
    core.arguments:MAX_INT
    node.handlers:MAX_CONCURRENCY node.handlers:MAX_BATCH
    core.ddl.queues:MAX_READERS
    cli.commands.run:MAX_PROCESSES
    cli.loading:MAX_SQLITE_LINES cli.loading:MAX_SQLITE_CHARACTERS
    node.network.pairing:MAX_INVITATION
    node.network.pairing:MAX_SERVICES
    core.security.x509:MAX_BYTES
    core.security.master_key:MAX_PASSWORD store.secrets:MAX_FILE_BYTES
    node.network.connection:LOGIN_SECONDS
    node.network.links:MAX_LOGINS node.network.links:MAX_CONNECTIONS_PER_PEER
    wire.codec:MAX_FRAME_BYTES
    node.network.connection:SILENT_SECONDS
    wire.frames:MAX_PARCEL_MESSAGES wire.frames:MAX_PARCEL_BYTES
    wire.frames:MAX_PARCEL_BYTES core.network.receiver:PARTIAL_BYTES core.network.receiver:PARTIAL_SECONDS
    core.network.switch:INBOX_BYTES
    node.network.links:MAX_WAITING_BYTES
    cli.sql.runner:MAX_SCRIPT_BYTES tsql.scripts:MAX_BATCH_LINES
    tsql.syntax.lexer:MAX_BATCH_LENGTH tsql.syntax.lexer:MAX_TOKENS
    tsql.scripts:MAX_INCLUDE_DEPTH tsql.scripts:MAX_INCLUDES
    tsql.syntax.tokens:MAX_NESTING
    tsql.routines:MAX_DEPTH tsql.query.scope:MAX_VIEW_NESTING
    tsql.syntax.queries:MAX_RECURSION
    tsql.xml.nodes:MAX_DEPTH tsql.xml.xquery:MAX_NESTING
    tsql.query.documents:MAX_DOCUMENTS
    tsql.values.convert:MAX_VALUE_LENGTH
    tsql.query.definitions:MAX_COLUMNS tsql.query.select:MAX_COLUMNS
    tsql.query.select:MAX_ROWS
    tds.limits:Limits.connections tds.limits:Limits.logging_in
    tds.limits:Limits.login_seconds tds.wire.handshake:MAX_LOGIN_BYTES
    tds.wire.packets:MAX_SIZE
    tds.limits:Limits.request_bytes tds.wire.requests:MAX_PARAMETERS
    tsql.statements.prepared:MAX_STATEMENTS tsql.statements.prepared:MAX_CHARACTERS
    tds.limits:Limits.stall_seconds
    tds.limits:Limits.slowest_rate
"""
UNITS = {"": 1, " KiB": 1 << 10, " MiB": 1 << 20}


def numbers(text):
    return [int(digits.replace(",", "")) * UNITS[unit] for digits, unit in re.findall(r"(\d[\d,]*)( [KM]iB)?", text)]


def test_each_row_has_the_values_of_its_constants():
    _, *rows = re.findall(r"^\| .*? \| (.*?) \| (.*?) \|", (ROOT / "docs/limits.md").read_text(), re.MULTILINE)
    for (what, limit), names in zip(rows, ROWS.strip().splitlines(), strict=True):
        assert numbers(limit) == [resolve_name(f"duologue.{name}") for name in names.split()], what
