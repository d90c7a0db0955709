"""Every error that Duologue raises."""


class Error(Exception):
    """The root of all Duologue errors. `number` is SQL Server's number for the condition, where it has one."""

    number: int | None = None

    def __init__(self, message: str, number: int | None = None) -> None:
        super().__init__(message)
        if number is not None:
            self.number = number


class InvalidArgument(Error, ValueError):
    """A value has the wrong type or form."""


class LimitExceeded(InvalidArgument):
    """A value is past a stated limit."""


class NotFound(Error):
    """No object, dialog or group has that name or id."""


class AlreadyExists(Error):
    """An object of that name exists with other options."""


class InUse(Error):
    """Another object depends on the one being dropped."""


class InvalidState(Error):
    """The dialog's state forbids the verb."""


class ContractViolation(Error):
    """The contract does not let this side send that message type."""


class ValidationFailed(Error):
    """A body does not fit its message type, or the type that it is decoded as."""


class QueueDisabled(Error):
    """The queue's status is off."""


class TransactionError(Error):
    """The transaction is missing, finished, aborted, or of a kind that cannot do this."""


class KeyUnavailable(Error):
    """The database's master key is missing, or nothing that this process has opens it."""

    number = 28054


class FormatError(Error):
    """The database's storage format is not the one that this version works with."""


class MissingExtra(Error, ImportError):
    """An optional dependency is not installed."""

    @classmethod
    def for_extra(cls, extra: str, feature: str) -> MissingExtra:
        remedy = f'install its wheel or git URL with that extra or, in its folder, run: pip install ".[{extra}]"'
        return cls(f"{feature} needs duologue[{extra}]; {remedy}")


class RequestTimeout(Error, TimeoutError):
    """No reply came in time."""


class DialogError(Error):
    """The far side ended a request without a reply. `number` is its error code, if it gave one."""


class StoreError(Error):
    """The database refused one of Duologue's own statements. The driver's error is the cause."""


class CommitUnknown(StoreError):
    """The connection or the disk failed during a commit, which may have gone through. A retry may repeat it."""


class Transient(StoreError):
    """The transaction failed through no fault of its own. Running it again may succeed."""


class Deadlock(Transient):
    """The transaction lost to another one."""

    number = 1205


class Busy(Transient):
    """A lock did not come free in time."""

    number = 1222


class Unavailable(Transient):
    """The database cannot be reached, or the connection was lost."""
