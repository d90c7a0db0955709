"""OpenTelemetry spans around sends and handlers. The context travels in the message's headers.

Until the application has set a tracer provider there are no spans and no headers, and OpenTelemetry is not imported.
"""

import contextlib
import sys
from collections.abc import Callable, Coroutine, Iterator, Mapping
from functools import cache, wraps
from typing import Any
from uuid import UUID

lazy from opentelemetry import context, propagate, trace
lazy from opentelemetry.trace import Span, SpanKind, Tracer

from duologue.core.message import Message
from duologue.core.poison import RetryLater

_TO_A_SERVICE = ("post", "post_many", "request")


def is_on() -> bool:
    if (trace := sys.modules.get("opentelemetry.trace")) is None:
        return False
    try:
        return type(trace.get_tracer_provider()) not in (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
    except AttributeError:  # another thread is still importing it
        return False


@cache
def _tracer() -> Tracer:
    return trace.get_tracer("duologue")


def _attributes(name: str, type: str, more: dict[str, object]) -> dict[str, Any]:
    common = {"messaging.system": "duologue", "messaging.operation.name": name, "messaging.operation.type": type}
    return common | {key: value for key, value in more.items() if value is not None}


@contextlib.contextmanager
def _sending(verb: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Span]:
    """A span for a method of a facade. It adds its context to `kwargs["headers"]`."""
    service = str(args[1] if args[1:] else kwargs.get("service")) if verb in _TO_A_SERVICE else None
    with _tracer().start_as_current_span(
        verb if service is None else f"{verb} {service}",
        kind=SpanKind.CLIENT if verb == "request" else SpanKind.PRODUCER,
        attributes=_attributes(verb, "send", {"messaging.destination.name": service}),
    ) as span:
        carrier: dict[str, str] = {}
        propagate.inject(carrier)
        if (given := kwargs.get("headers")) is None or isinstance(given, Mapping):  # or else the verb refuses them
            kwargs["headers"] = {**(given or {}), **carrier}
        yield span


def _noted[T](span: Span, result: T) -> T:
    if isinstance(result, UUID):
        span.set_attribute("messaging.message.id", str(result))
    return result


def traced[**P, T](method: Callable[P, T]) -> Callable[P, T]:
    """A blocking verb that sends."""

    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if not is_on():
            return method(*args, **kwargs)
        with _sending(method.__name__, args, kwargs) as span:
            return _noted(span, method(*args, **kwargs))

    return call


def traced_async[**P, T](method: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if not is_on():
            return await method(*args, **kwargs)
        with _sending(method.__name__, args, kwargs) as span:
            return _noted(span, await method(*args, **kwargs))

    return call


@contextlib.contextmanager
def processing(queue: str, message: Message) -> Iterator[None]:
    """A span for one call of a handler, in the trace of the message's send."""
    sender = propagate.extract({name: value for name, value in message.headers.items() if isinstance(value, str)})
    origin = trace.get_current_span(sender).get_span_context()
    details: dict[str, object] = {
        "messaging.destination.name": queue,
        "messaging.message.id": message.row.message_id,
        "messaging.message.body.size": len(message.body),
        "duologue.message.type": message.type,
        "duologue.message.attempt": message.attempt,
        "duologue.message.origin": message.origin,
        "duologue.dialog.handle": message.row.handle,
    }
    token = context.attach(sender)  # with its baggage
    try:
        with _tracer().start_as_current_span(
            f"process {queue}",
            kind=trace.SpanKind.CONSUMER,
            attributes=_attributes("process", "process", details),
            links=[trace.Link(origin)] if origin.is_valid else [],
            set_status_on_exception=False,
        ) as span:
            try:
                yield
            except Exception as error:
                if not isinstance(error, RetryLater):
                    span.set_status(trace.StatusCode.ERROR)
                    span.set_attribute("error.type", type(error).__qualname__)
                raise
    finally:
        context.detach(token)
