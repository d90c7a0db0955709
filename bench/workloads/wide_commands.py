"""The command line, from the start of its process to the end."""

import subprocess
import sys
import time
from functools import partial

from bench import STORES, Target, Workload
from bench.growth import cost, growth
from bench.ours import QUEUE, Ours
from tests.support.processes import child_environment

SECONDS = "s"
POST = ("post", QUEUE)
STARTS = {
    "post": POST,
    "peek": ("peek", QUEUE),
    "parked": ("parked",),
    "status": ("status",),
    "diagnose": ("diagnose", "--patience", "600"),
    "sql": ("sql", "-Q", "SELECT 1"),
}


def _command(queue, *arguments, stdin=b""):
    command = [sys.executable, "-m", "duologue", "--db", queue.url, *arguments]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, env=child_environment(), check=True).stdout


def post_lines(size, trial):
    with Ours(trial) as queue:
        for _ in trial.rounds():
            bodies = trial.ledger.bodies(trial.round_size(size))
            lines = b"\n".join(bodies)
            yield cost(len(bodies), lambda lines=lines: _command(queue, "post", QUEUE, "--key", "k", stdin=lines))


def receive_lines(size, trial):
    def receive():
        trial.ledger.arrived(_command(queue, "receive", QUEUE, "--all").splitlines())

    with Ours(trial) as queue:
        for _ in trial.rounds():
            queue.top_up(count := trial.round_size(size))
            yield cost(count, receive)
            if trial.ledger.outstanding:
                raise RuntimeError(f"receive --all left {trial.ledger.outstanding} messages")


def start_up(arguments, trial):
    """One message is made in each round: by the command if it takes a body, and otherwise beforehand."""
    with Ours(trial) as queue:
        for _ in trial.rounds():
            body = trial.ledger.body()
            if arguments != POST:
                queue.broker.post(QUEUE, body)
            start = time.perf_counter()
            _command(queue, *arguments, *([body.decode()] if arguments == POST else []))
            yield {SECONDS: time.perf_counter() - start}


WORKLOADS = [
    *growth("command-post", "duologue post, by lines", post_lines, [10_000, 100_000]),
    *growth("command-receive", "duologue receive --all, by messages", receive_lines, [3000, 30_000]),
    *(
        Workload(
            "command-start",
            "A command, from start to exit",
            store,
            {name: partial(start_up, arguments) for name, arguments in STARTS.items()},
            [Target(of=name, at_most=0.3, unit=SECONDS) for name in STARTS],
            suite="wide",
        )
        for store in STORES
    ),
]
