"""A registered handler, and what its exceptions mean."""

import inspect
import traceback
from abc import ABC, abstractmethod
from annotationlib import Format
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from duologue.api.engine import Engine
from duologue.api.transaction import OwnTransaction
from duologue.core import arguments
from duologue.core.message import Message
from duologue.core.poison import Failure, Reject, Retry, RetryLater
from duologue.errors import InvalidArgument, Transient

MAX_CONCURRENCY = 1000
MAX_BATCH = 10_000
UNLUCKY_SECONDS = 0.1


class TakesRuns(ABC):
    """A handler's function that is dear to reach, and so takes a batch's messages in one call."""

    __wrapped__: Callable[..., object]

    @abstractmethod
    def run(self, tx: Any, messages: Iterator[Message]) -> None:
        """Handle each before drawing the next, and raise the first error."""

    def __call__(self, tx: Any, message: Message) -> None:
        self.run(tx, iter([message]))


@dataclass(frozen=True)
class Handler:
    function: Callable[[Any, Any], object]
    queue: str
    concurrency: int
    batch: int
    retry: Retry
    atomic: bool
    begin: Callable[[Engine], OwnTransaction] = field(default_factory=lambda: OwnTransaction)
    """Makes each of its transactions."""

    def __post_init__(self) -> None:
        arguments.name(self.queue, "queue")
        arguments.count(self.concurrency, "concurrency", high=MAX_CONCURRENCY)
        arguments.count(self.batch, "batch", high=MAX_BATCH)
        if not isinstance(self.retry, Retry):
            raise InvalidArgument(f"retry must be a duologue.Retry, as in Retry(attempts=5), not {self.retry!r}")
        if not arguments.flag(self.atomic, "atomic") and self.batch > 1:
            raise InvalidArgument("batch= counts messages per transaction, and atomic=False has none; drop one of them")

    @property
    def name(self) -> str:
        function: Any = self.function.__wrapped__ if isinstance(self.function, TakesRuns) else self.function
        return f"{function.__module__}.{function.__qualname__}" if inspect.isfunction(function) else repr(function)

    def check(self) -> None:
        """Refuse a function that could only fail, or that would return without having run."""
        what = f"the handler {self.name} of queue {self.queue!r}"
        try:
            # Its annotations may name what only a type checker imports.
            inspect.signature(self.function, annotation_format=Format.FORWARDREF).bind("tx", "message")
        except (TypeError, ValueError) as error:
            raise InvalidArgument(f"{what} must take two arguments, (tx, message): {error}") from None
        if inspect.iscoroutinefunction(self.function) or inspect.isasyncgenfunction(self.function):
            raise InvalidArgument(f"{what} is async; register it on a duologue.aio.Broker")
        if inspect.isgeneratorfunction(self.function):
            raise InvalidArgument(f"{what} is a generator, so calling it would run nothing; remove the yield")


def failure_of(error: BaseException, is_blameless: Callable[[BaseException], bool]) -> Failure:
    if isinstance(error, RetryLater):
        return Failure(str(error), excused_for=error.after)
    text = "".join(traceback.format_exception(error))
    if isinstance(error, Reject):
        return Failure(text, is_final=True)
    # An ORM wraps the driver's error in its own.
    causes = [cause for cause in (error, error.__cause__) if cause is not None]
    is_unlucky = any(isinstance(cause, Transient) or is_blameless(cause) for cause in causes)
    return Failure(text, excused_for=UNLUCKY_SECONDS if is_unlucky else None, is_unlucky=is_unlucky)
