"""A backlog of dialogs' messages moves between two databases, with and without dialog security."""

from functools import partial

from bench import STORES, Target, Workload
from bench.ours import QUEUE
from bench.workloads.network import paired, transmit

COUNT = 50_000
PER_DIALOG = 500
SEALED, PLAIN = "full security", "TLS alone"


def _secure(sender, receiver):
    for owner, other, user in ((sender, receiver, "sender"), (receiver, sender, "receiver")):
        owner.create_certificate("own")
        other.create_certificate(user, owner.backup_certificate("own"), user=user)
    sender.create_remote_service_binding("out", service=QUEUE, user="receiver")
    receiver.grant_send(QUEUE, user="sender")  # so that nothing unsealed can be counted


def converse(count, trial, *, is_sealed):
    with trial.broker("client") as sender, trial.broker(QUEUE) as receiver, paired(sender, receiver):
        if is_sealed:
            _secure(sender, receiver)
        for _ in trial.rounds():
            dialogs = trial.round_size(count, 20_000) // PER_DIALOG
            with sender.transaction() as tx:
                for _ in range(dialogs):
                    tx.send_many(tx.begin_dialog("client", QUEUE), trial.ledger.bodies(PER_DIALOG))
            yield transmit(sender, receiver, dialogs * PER_DIALOG, trial)


WORKLOADS = [
    Workload(
        "encrypted-dialogs",
        "Encrypted dialogs between databases",
        store,
        {SEALED: partial(converse, COUNT, is_sealed=True), PLAIN: partial(converse, COUNT, is_sealed=False)},
        [Target(PLAIN, of=SEALED, at_least=0.8)],
        rounds=3,
    )
    for store in STORES
]
