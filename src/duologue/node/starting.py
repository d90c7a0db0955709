"""Waiting for a PostgreSQL server that is down when a node starts."""

import math
import re
import time
from collections.abc import Callable

from duologue.errors import CommitUnknown, Unavailable
from duologue.node.logs import log

STARTING_SECONDS = 15.0

# libpq gives no SQLSTATE for a connection that fails. In another language these are waited for, and logged.
_MISTAKE = re.compile(
    r"authentication failed|no password supplied|pg_hba\.conf|does not exist|not permitted to log in|permission denied"
    r"|invalid .*value|failed to resolve host(?!.*Temporary failure)"
)


def patiently[T](
    step: Callable[[], T], *, for_ever: bool = False, is_stopped: Callable[[], object] = lambda: False
) -> T:
    """Repeat a step while the server is away. A wrong password, name or option raises at once."""
    deadline = None
    while True:
        try:
            return step()
        except (Unavailable, CommitUnknown) as error:
            if _MISTAKE.search(str(error)) or is_stopped() or (deadline and time.monotonic() > deadline):
                raise
            if deadline is None:
                how_long = "until it answers" if for_ever else f"for {STARTING_SECONDS:g} s"
                log.warning("the node cannot reach its database, and tries %s: %s", how_long, error)
                deadline = math.inf if for_ever else time.monotonic() + STARTING_SECONDS
        time.sleep(0.2)
