"""What a page has to work with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from duologue.broker import Broker
from duologue.core import arguments
from duologue.core.catalog import Catalog
from duologue.core.session import Session
from duologue.errors import InvalidArgument
from duologue.observe.findings import Finding
from duologue.observe.status import Status
from duologue.store import census
from duologue.store.effects import Op

type Context = dict[str, Any]

PAGE = 50


@dataclass
class Visit:
    broker: Broker
    query: Mapping[str, str]
    latest: Callable[[], Status]

    def text(self, name: str) -> str:
        return arguments.text(self.query.get(name, ""), name, 1024)

    def number(self, name: str, digits: int = 18) -> int:
        text = self.text(name) or "0"
        if not (text.isascii() and text.removeprefix("-").isdigit() and len(text) <= digits):
            raise InvalidArgument(f"{name} must be a whole number of up to {digits} digits, not {text!r:.40}")
        return int(text)

    def uuid(self, name: str) -> str | None:
        return arguments.uuid(text, name) if (text := self.text(name)) else None

    def read[T](self, verb: Callable[[Session], Op[T]]) -> T:
        def pinned(session: Session) -> Op[T]:
            yield from census.pin_plans(session.store)
            return (yield from verb(session))

        return self.broker.perform(pinned)

    def current(self) -> tuple[Catalog, float]:
        return self.broker.perform(Session.current)

    def findings(self, concerns: Callable[[Finding], object]) -> list[Finding]:
        return [finding for finding in self.latest().findings if concerns(finding)]
