"""Backlogs that move between databases, at one size and at ten times it."""

from bench import COST
from bench.growth import cost, growth
from bench.ours import QUEUE, drain, fill
from bench.trial import DATABASE_PREFIX
from bench.workloads import encrypted, network
from duologue import Instance
from tests.support.waiting import wait_until

SIZES = [20_000, 200_000]


def sealed(size, trial):
    return ({COST: 1e6 / rate} for rate in encrypted.converse(size, trial, is_sealed=True))


def forwarded(size, trial):
    return ({COST: 1e6 / rate} for rate in network.forwarded(size, trial))


def in_instance(size, trial):
    """The time includes the start of the nodes."""

    def carry(count):
        with instance.running():
            wait_until(lambda: network.acknowledged(sender, count) == count, timeout=network.PATIENCE_SECONDS)

    name = f"{DATABASE_PREFIX}{size}"
    place = trial.folder / name if trial.store == "sqlite" else f"{trial.server.rpartition('/')[0]}/{name}"
    with Instance(place) as instance:
        sender, receiver = map(instance.create_database, ("sender", "receiver"))
        receiver.create_service(QUEUE)
        for _ in trial.rounds():
            fill(sender, trial.ledger, count := trial.round_size(size))
            yield cost(count, carry, count)
            drain(receiver, trial.ledger)


WORKLOADS = [
    *growth("encrypted-backlog", "Encrypted dialogs between databases, by backlog", sealed, SIZES),
    *growth("forwarded-backlog", "Through a forwarder, by backlog", forwarded, SIZES),
    *growth("instance", "Between an instance's databases, by backlog", in_instance, [10_000, 100_000]),
]
