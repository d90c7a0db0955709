"""Giving a test a database of its own."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from duologue.broker import Broker
from duologue.errors import InvalidArgument
lazy from duologue import aio


@contextlib.contextmanager
def isolated[B: "Broker | aio.Broker"](broker: B, database: str | os.PathLike[str]) -> Iterator[B]:
    """Point the application's broker, with its handlers, at another database for the length of a `with` block."""
    inner: Any = getattr(broker, "blocking", broker)
    if hasattr(inner, "alias"):
        raise InvalidArgument("Django's broker follows Django's test database by itself; use a TestCase")
    home = inner.engine
    inner.engine = home.elsewhere(database)
    try:
        yield broker
    finally:
        inner.close()
        inner.engine = home
