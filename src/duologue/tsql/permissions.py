"""The one point at which a statement is allowed or refused."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from duologue.tsql.syntax.tree import Name

if TYPE_CHECKING:
    from duologue.tsql.databases import Database
    from duologue.tsql.frame import Frame
    from duologue.tsql.storage.objects import Module


class Identity(NamedTuple):
    """Whom a session acts as. Without a login or a user it is the program that opened the database, and may do all."""

    login: str | None = None
    user: str | None = None  # set by EXECUTE AS, and then valid only in `database`
    database: str | None = None
    signers: tuple[str, ...] = ()  # of the running module

    @property
    def is_unrestricted(self) -> bool:
        return self.login is None and self.user is None


class Access(NamedTuple):
    """One thing that a statement does."""

    action: str  # SELECT, INSERT, UPDATE, DELETE, EXECUTE or RECEIVE; else the statement's verb, as in CREATE QUEUE
    database: Database
    name: Name  # with its schema, once an object has been resolved
    through: Module | None = None  # the module whose text names the object, for ownership chaining
    detail: object = None  # the parsed statement; or for a verb on dialogs, a function from the frame to their handles


def authorize(frame: Frame, accesses: Sequence[Access]) -> None:
    """Called before every statement that reaches beyond its own variables and temporary tables."""
    if not frame.session.identity.is_unrestricted:
        frame.session.server.guard(frame, accesses)
