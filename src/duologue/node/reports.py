"""Telling people about failures, since nobody is watching when background work fails."""

from collections.abc import Callable, Sequence
from logging import DEBUG, ERROR, WARNING

from duologue.core.message import Message
from duologue.core.parking import Parked
from duologue.core.poison import ROLLBACKS_TO_DISABLE, RetryLater, Verdict
from duologue.node.logs import Throttle


class Reporter:
    def __init__(self, queue: str, on_parked: Sequence[Callable[[Parked], object]]) -> None:
        self._queue = queue
        self._on_parked = on_parked
        self._throttle = Throttle()

    def failed(self, message: Message, error: BaseException, size: int) -> None:
        log, queue = self._throttle.log, self._queue
        if isinstance(error, RetryLater):
            log(DEBUG, "queue %r: message %s asked to %s", queue, message.id, error)
        elif size > 1:
            template = "queue %r: message %s failed in a batch of %d, which is retried singly"
            log(WARNING, template, queue, message.id, size, error=error)
        else:
            log(WARNING, "queue %r: message %s failed on attempt %d", queue, message.id, message.attempt, error=error)

    def stalled(self, error: BaseException) -> None:
        self._throttle.log(WARNING, "queue %r cannot be read, and will be tried again: %s", self._queue, error)

    def judged(self, verdict: Verdict) -> None:
        log = self._throttle.log
        for name in verdict.disabled:
            template = "queue %r was disabled after %d rollbacks in a row; `duologue resume` turns it on"
            log(ERROR, template, name, ROLLBACKS_TO_DISABLE)
        if parked := verdict.parked:
            template = "queue %r: message %s%s was parked with its group after %d attempts; see `duologue parked`"
            key = "" if parked.key is None else f" (key {parked.key!r})"
            log(ERROR, template, parked.queue, parked.id, key, parked.attempts)
            for hook in self._on_parked:
                try:
                    hook(parked)
                except Exception as error:
                    log(
                        ERROR, "queue %r: an on_parked hook failed for message %s", parked.queue, parked.id, error=error
                    )
