"""Random runs of the verbs, compared after each step with a model made of lists."""

import copy
from dataclasses import dataclass, field
from itertools import count
from uuid import UUID, uuid4

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from tests.support.sql import in_dialect
from tests.support.verbs import raises, summary

SIDES = st.sampled_from("ab")
PICKS = st.integers(0, 20)
FORBIDDEN = {"send": 8429, "end": 8427, "move": 8438}


@dataclass(eq=False)
class Side:
    """An endpoint, or with no state the posts of one key."""

    queue: str
    group: object
    state: str | None
    handle: object = None
    far: Side | None = None
    inbox: list = field(default_factory=list)
    outbox: list = field(default_factory=list)


@dataclass
class Model:
    sides: list = field(default_factory=list)
    disabled: set = field(default_factory=set)

    def flow(self, side):
        """Deliver what a side has sent, as far as it can go."""
        if side.state is None:
            while side.outbox and side.queue not in self.disabled:
                side.inbox.append(side.outbox.pop(0))
            return
        while side.outbox and side.state in ("CO", "DO") and other(side.queue) not in self.disabled:
            item = side.outbox.pop(0)
            if side.far is None:
                side.far = Side(other(side.queue), None, "CO", far=side)
                self.sides.append(side.far)
            far, is_last = side.far, not isinstance(item, bytes)
            if far.state == "CO":
                far.inbox.insert(0 if item == 7 else len(far.inbox), item)
                far.state = {"end": "DI", 7: "ER"}.get(item, "CO")
            elif far.state == "DO" and is_last:
                far.state, far.outbox = "CD", []
            if is_last:
                side.state = "CD"


def other(queue):
    return "b" if queue == "a" else "a"


class Machine(RuleBasedStateMachine):
    def __init__(self, broker):
        super().__init__()
        self.broker, self.numbers = broker, count()
        run = uuid4().hex
        self.names = {queue: f"{queue}-{run}" for queue in "ab"}
        for name in self.names.values():
            broker.create_service(name)
        self.model, self.committed, self.tx = Model(), Model(), broker.transaction()

    def teardown(self):
        self.tx.rollback()

    def endpoints(self):
        return [side for side in self.model.sides if side.handle]

    def pick(self, number):
        sides = self.endpoints()
        sides = [side for side in sides if side.state != "CD" or number > 17] or sides
        return sides[number % len(sides)]

    def is_refused(self, side, verb, allowed, call):
        """Run a verb, and check that it fails if and only if the side's state forbids it."""
        if side.state in allowed:
            call()
            return False
        with raises(8426 if side.state == "CD" else FORBIDDEN[verb]):
            call()
        return True

    @rule(keep=st.sampled_from([True, True, False]))
    def finish(self, keep):
        self.tx.commit() if keep else self.tx.rollback()
        self.committed = self.model if keep else self.committed
        self.model, self.tx = copy.deepcopy(self.committed), self.broker.transaction()

    @rule(queue=SIDES, sends=st.sampled_from([True, True, False]))
    def begin(self, queue, sends):
        group = uuid4()
        handle = self.tx.begin_dialog(self.names[queue], self.names[other(queue)], group=group)
        self.model.sides.append(side := Side(queue, group, "SO", handle))
        if sends:
            self.send_on(side, 1)

    @precondition(endpoints)
    @rule(number=PICKS, size=st.integers(1, 3))
    def send(self, number, size):
        self.send_on(self.pick(number), size)

    def send_on(self, side, size):
        batch = [b"%d" % next(self.numbers) for _ in range(size)]
        if not self.is_refused(side, "send", ("SO", "CO"), lambda: self.tx.send_many(side.handle, batch)):
            side.state = "CO"
            side.outbox += batch
            self.model.flow(side)

    @rule(queue=SIDES, key=st.sampled_from("xy"))
    def post(self, queue, key):
        side = next((side for side in self.model.sides if (side.queue, side.group) == (queue, key)), None)
        if side is None:
            self.model.sides.append(side := Side(queue, key, None))
        side.outbox.append(b"%d" % next(self.numbers))
        self.tx.post(self.names[queue], side.outbox[-1], key=key)
        self.model.flow(side)

    @precondition(endpoints)
    @rule(number=PICKS, fails=st.booleans())
    def end(self, number, fails):
        side, options = self.pick(number), {"error": 7, "description": ""} if fails else {}
        if self.is_refused(side, "end", ("SO", "CO", "DI", "ER"), lambda: self.tx.end_dialog(side.handle, **options)):
            return
        side.inbox = []
        if side.state != "CO" or (fails and side.far is None):
            side.state, side.outbox = "CD", []
        else:
            side.state, side.outbox = "DO", [7] if fails else [*side.outbox, "end"]
            self.model.flow(side)

    @precondition(endpoints)
    @rule(number=PICKS, to=PICKS)
    def move(self, number, to):
        side = self.pick(number)
        homes = [home for home in self.endpoints() if home.queue == side.queue and home.state != "CD"] or [side]
        group = homes[to % len(homes)].group
        if not self.is_refused(side, "move", ("SO", "CO", "DI", "ER"), lambda: self.tx.move_dialog(side.handle, group)):
            side.group = group

    @rule(queue=SIDES, status=st.sampled_from([True, True, False]))
    def switch(self, queue, status):
        self.tx.alter_queue(self.names[queue], status=status)
        (self.model.disabled.discard if status else self.model.disabled.add)(queue)
        for side in list(self.model.sides):
            self.model.flow(side)

    @rule(queue=SIDES, limit=st.integers(1, 4))
    def receive(self, queue, limit):
        if queue in self.model.disabled:
            with raises(9617):
                self.tx.receive(self.names[queue])
            return
        messages = self.tx.receive(self.names[queue], limit=limit)
        ready = [side for side in self.model.sides if side.queue == queue and side.inbox]
        assert bool(messages) == bool(ready)
        if not messages:
            return
        group = messages[0].key or messages[0].group
        assert len(messages) == min(limit, sum(len(side.inbox) for side in ready if side.group == group))
        for message, item in zip(messages, summary(messages), strict=True):
            [side] = [side for side in ready if (side.group, side.handle) == (group, message.handle)]
            assert side.inbox.pop(0) == item

    @invariant()
    def the_views_agree(self):
        # A read on the transaction's connection would begin it, and SQLite's claims would go untested.
        if not self.tx.runner.session.store.begun:
            return
        services = "('{a}', '{b}')".format(**self.names)
        rows = self.select(
            f"""SELECT conversation_handle, conversation_group_id, state
                FROM duologue.conversation_endpoints WHERE service_name IN {services}"""
        )
        found = {UUID(str(handle)): (UUID(str(group)), state) for handle, group, state in rows if state != "CD"}
        for side in self.model.sides:
            if side.state and not side.handle:
                side.handle, side.group = self.learn(side)
        expected = {side.handle: (side.group, side.state) for side in self.endpoints() if side.state != "CD"}
        assert found == expected
        [(queued, waiting)] = self.select(
            f"""SELECT (SELECT count(*) FROM duologue.queue_messages WHERE queue_name IN {services}),
                       (SELECT count(*) FROM duologue.transmission_queue WHERE to_service_name IN {services})"""
        )
        assert queued == sum(len(side.inbox) for side in self.model.sides)
        assert waiting == sum(len(side.outbox) for side in self.model.sides)

    def select(self, statement):
        return self.tx.execute(in_dialect(self.broker.engine.url, statement)).fetchall()

    def learn(self, side):
        """The handle and group that the broker gave a new target."""
        [first] = [m for m in self.tx.peek(self.names[side.queue], limit=1000) if m.body == side.inbox[0]]
        return first.handle, first.group


def test_the_broker_behaves_like_the_model(broker):
    options = settings(
        max_examples=12, stateful_step_count=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(seed(2)(lambda: Machine(broker)), settings=options)
