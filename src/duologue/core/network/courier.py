"""One broker's part in delivery between brokers, as steps that a thread or a simulation takes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from duologue.core import trace
from duologue.core.catalog import Catalog
from duologue.core.network import chores
from duologue.core.network.inquiries import Inquiries
from duologue.core.network.isolation import together_or_singly
from duologue.core.network.moves import Moves
from duologue.core.network.outbound import WINDOW
from duologue.core.network.receiver import Receiver
from duologue.core.network.roll import Roll
from duologue.core.network.switch import Port, Switch
from duologue.core.network.transmitter import Transmitter
from duologue.core.security.keyring import Keyring
from duologue.core.security.policy import Denial
from duologue.core.session import Session, Verb
from duologue.core.trace import Kind
from duologue.errors import Error
from duologue.store import streams
from duologue.store.divergences import FIRST
from duologue.store.effects import Op
from duologue.store.ids import Id
from duologue.store.reports import Event
from duologue.store.streams import Backlog
from duologue.wire.frames import Ack, Answer, Dialogs, Parcel, Probe, Progress, Standing, Verdict

STEP_BYTES = 2 << 20
TIDY_SECONDS = 2.0
REPEAT_SECONDS = 10.0
MAX_REMEMBERED_FAULTS = 10_000
ASK_AGAIN_SECONDS = 10.0


def _survey(session: Session) -> Op[tuple[Catalog, float, list[Backlog]]]:
    catalog, now = yield from session.current()
    return catalog, now, (yield from streams.backlogs(WINDOW))


class Courier:
    def __init__(self, node: str, port: Port, switch: Switch, perform: Callable[[Verb[Any]], Any]) -> None:
        """`perform` runs a verb in a transaction of its own."""
        self.port = port
        self.is_settled = False
        """Whether the last step found nothing that could move."""
        self._perform = perform
        self._keyring = Keyring(perform)
        self._receiver = Receiver(port, switch, perform, self._keyring)
        self._transmitter = Transmitter(node, port, switch, perform)
        self._inquiries = Inquiries(port, switch, perform, self._keyring)
        self._moves = Moves(port, switch, perform)
        self._roll = Roll(port, switch, perform)
        self._tidy_at = self._ask_at = 0.0
        self._tidied_to: Id = FIRST
        self._faults: dict[Event, float] = {}

    def step(self, clock: float) -> bool:
        """Deal with what has come and what is due, and say whether more may be waiting."""
        port = self.port
        self.is_settled = False
        acks, arrivals, asked = [], [], []
        for mail in port.take(STEP_BYTES):
            match content := mail.packet.content:
                case _ if port.hold:
                    pass
                case Standing() | Verdict() | Dialogs():
                    self._roll.take(mail, clock)
                case Ack() if port.catalog:
                    if isinstance(ack := self._keyring.open_ack(port.catalog, content), Denial):
                        port.note(ack.event(mail.packet))
                    else:
                        acks.append(ack)
                case Probe():
                    asked.append((mail.packet, content))
                case Answer() if not (self._inquiries.answered(mail, content) or self._moves.answered(mail, content)):
                    self._transmitter.answered(mail, content, clock)
                case Progress():
                    self._transmitter.progressed(content, clock)
                case Parcel():
                    if arrived := self._receiver.assemble(mail, content, clock):
                        arrivals.append(arrived)
        # Acknowledgements first, so that a reply finds the message that it answers gone from the transmission queue.
        # What fails is dropped, and comes again.
        for _, error in together_or_singly(partial(self._transmitter.settle, clock=clock), acks):
            port.note(_failure("Unsequenced Message", error))
        for failed, error in together_or_singly(self._receiver.accept, arrivals):
            port.note(_failure("Sequenced Message", error, failed.packet.to_service, failed.origin))
        port.catalog, port.now, backlogs = self._perform(_survey)
        has_more = self._transmitter.transmit(backlogs, clock)
        self._inquiries.step(asked, clock)
        if not port.hold:
            self._roll.call(clock)
            has_more |= self._moves.step(clock)
        if clock >= self._tidy_at:
            has_more |= self._tidy(clock, backlogs)
        self._write_events(clock)
        is_stalled = all(self._transmitter.is_stalled(backlog.name) for backlog in backlogs)
        self.is_settled = not has_more and is_stalled and (self._moves.is_stalled or bool(port.hold))
        return has_more or bool(port.inbox)

    def _tidy(self, clock: float, backlogs: Sequence[Backlog]) -> bool:
        self._receiver.forget_stale(clock)
        self._keyring.tidy(clock)
        self._faults = {event: at for event, at in self._faults.items() if clock < at + REPEAT_SECONDS}
        has_more, self._tidied_to = self._perform(partial(chores.forget_far_sides, after=self._tidied_to))
        self._perform(chores.unpark)
        self._perform(chores.release_delivered)
        if stalled := [backlog.name for backlog in backlogs if self._transmitter.is_stalled(backlog.name)]:
            has_more |= self._perform(partial(chores.expire_posts, names=stalled))
        if clock >= self._ask_at:
            self._ask_at = clock + ASK_AGAIN_SECONDS
            self._perform(chores.ask_again)
        self._tidy_at = clock + (0 if has_more else TIDY_SECONDS)
        return bool(has_more)

    def _write_events(self, clock: float) -> None:
        events = []
        for _ in range(len(self.port.events)):
            event = self.port.events.popleft()
            if event not in self._faults:
                events.append(event)
                # One that repeats is recorded now and then.
                if event.is_fault and len(self._faults) < MAX_REMEMBERED_FAULTS:
                    self._faults[event] = clock
        if events:
            self._perform(lambda session: trace.record(session, *events))


def _failure(subclass: str, error: Error, service: str | None = None, peer: str | None = None) -> Event:
    return Kind.UNDELIVERABLE.event(subclass, str(error), is_fault=True, service=service, peer=peer)
