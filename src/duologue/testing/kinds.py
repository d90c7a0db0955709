"""Each function has a blocking and an asyncio form, and the wrong one would do nothing."""

from duologue.broker import Broker
from duologue.errors import InvalidArgument


def need_blocking(broker: object, name: str) -> None:
    if not isinstance(broker, Broker):
        raise InvalidArgument(f"{name} takes a duologue.Broker; for an asyncio one, await {name}_async")


def need_asyncio(broker: object, name: str) -> None:
    if isinstance(broker, Broker):
        raise InvalidArgument(f"{name}_async takes a duologue.aio.Broker; for a blocking one, call {name}")
