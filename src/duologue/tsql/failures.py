"""What a failed statement ends: itself, its procedure, the batch or the transaction."""

import re
from typing import TYPE_CHECKING

from duologue.errors import Busy, Error, StoreError, TransactionError
from duologue.tsql.errors import Cancelled, Ends, SqlError, fatal
from duologue.tsql.events import Failed
from duologue.tsql.frame import Frame

if TYPE_CHECKING:
    from duologue.tsql.session import Session

_REMEDY = re.compile(r"(?:(?<= with )(?:create|alter)_[a-z_]+|(?<= call )end_dialog)$")
"""The broker's errors name Python's verbs."""
UNNUMBERED = 8405
"""Stands for a refusal by the broker that SQL Server has no number for."""


def translated(error: BaseException) -> SqlError:
    if isinstance(error, SqlError):
        return error
    if not isinstance(error, Error):
        return fatal(8631, "Internal error: Server stack limit has been reached. Please simplify the query.")
    text = _REMEDY.sub(
        lambda found: found[0].replace("end_dialog", "end conversation").upper().replace("_", " "), str(error)
    )
    found = SqlError(
        error.number or UNNUMBERED,
        text[:1].upper() + text[1:] + "." * (text[-1:] not in ".?"),
        level=13 if error.number == 1205 else 16,
    )
    found.__cause__ = error
    return found


def handle(frame: Frame, cause: BaseException, line: int) -> None:
    """Report an error that ends only its statement, and raise any other."""
    session = frame.session
    is_broken = isinstance(cause, StoreError | TransactionError | RecursionError) and not isinstance(cause, Busy)
    has_lost_transaction = session.work.after_failure(is_broken=is_broken)
    if isinstance(cause, Cancelled) or session.is_cancelled:
        raise Cancelled("the batch was cancelled")
    error = translated(cause)
    if not error.is_placed:
        error.is_placed = True
        error.line = error.line or line
        error.procedure = frame.procedure
    aborts = session.options.xact_abort and error.ends in (Ends.STATEMENT, Ends.BATCH)
    if aborts or has_lost_transaction:
        error.ends = Ends.TRANSACTION
    session.error, session.rowcount = error.number, 0
    is_function = frame.module is not None and frame.module.kind in ("FN", "TF")
    if session.tries or is_function or error.ends > Ends.STATEMENT:
        raise error
    frame.worst_level = max(frame.worst_level, error.level)
    session.emit(Failed(error))


def note_caught(session: Session, error: SqlError) -> None:
    if error.ends is Ends.TRANSACTION and session.work.count:
        session.work.is_doomed = True
    if error.number == 1205 and session.work.count:
        session.work.abandon(is_blameless=True)
