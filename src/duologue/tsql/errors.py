"""Errors as SQL Server reports them, and how much work each one ends."""

import enum

from duologue.errors import Error

UNSUPPORTED = 40517
MAX_MESSAGE = 4000  # what ERROR_MESSAGE() holds


class Ends(enum.IntEnum):
    NOTHING = 0  # RAISERROR, which even XACT_ABORT ignores
    STATEMENT = 1
    SCOPE = 2  # a failure to compile: it ends the procedure or batch, and only a caller can catch it
    BATCH = 3
    TRANSACTION = 4  # the batch too; inside TRY the transaction is doomed instead


class SqlError(Error):
    number: int

    def __init__(
        self, number: int, message: str, ends: Ends = Ends.STATEMENT, *, level: int = 16, state: int = 1, line: int = 0
    ) -> None:
        if len(message) > MAX_MESSAGE:  # it quotes a long value, and the reason may come after that
            message = f"{message[: MAX_MESSAGE - 503]}...{message[-500:]}"
        super().__init__(message, number)
        self.message = message
        self.ends = ends
        self.level = level
        self.state = state
        self.line = line
        self.procedure: str | None = None
        self.is_placed = False  # whether `line` and `procedure` are final

    def __str__(self) -> str:
        procedure = f"Procedure {self.procedure}, " if self.procedure else ""
        return f"Msg {self.number}, Level {self.level}, State {self.state}, {procedure}Line {self.line}\n{self.message}"


class Unsupported(SqlError):
    """Valid T-SQL that we do not run. CATCH never sees it, since a script would then carry on with another result."""

    def __init__(self, construct: str, line: int = 0) -> None:
        super().__init__(UNSUPPORTED, f"{construct} is not supported by Duologue.", Ends.TRANSACTION, line=line)
        self.construct = construct


class Cancelled(Error):
    """The batch was cancelled from another thread."""


def invalid(number: int, message: str, level: int = 16) -> SqlError:
    """An error in binding a statement."""
    return SqlError(number, message, Ends.SCOPE, level=level)


def fatal(number: int, message: str, state: int = 1) -> SqlError:
    return SqlError(number, message, Ends.TRANSACTION, state=state)


def missing(kind: str, name: object, action: str = "find") -> SqlError:
    return SqlError(
        15151, f"Cannot {action} the {kind} '{name}', because it does not exist or you do not have permission."
    )


def taken(name: object) -> SqlError:
    return SqlError(2714, f"There is already an object named '{name}' in the database.", state=6)
