"""Runs one contender. Each has a process of its own, so that none inherits another's threads, heap or signals."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from importlib import import_module
from multiprocessing.connection import Connection, Pipe

from bench.trial import Trial
from bench.workload import RATE
from tests.support.processes import ROOT, python

Figures = dict[str, float]


class ContenderError(Exception):
    pass


def play(contender: Callable[[Trial], Iterator], trial: Trial) -> Iterator[Figures]:
    """The figures of each round, the warm-up first. It ends with the arrival check."""
    for figures in contender(trial):
        yield figures if isinstance(figures, dict) else {RATE: figures}
    trial.ledger.check()


class Remote:
    """`play` in another process, which rests between calls of `advance`."""

    def __init__(self, module: str, workload_id: str, name: str, trial: Trial, timeout: float) -> None:
        self._timeout = timeout
        self._cleanup = ExitStack()
        self._pipe, theirs = Pipe()
        with theirs:
            child = python("-m", "bench.contender", theirs.fileno(), pass_fds=[theirs.fileno()], cwd=ROOT)
        self._child = self._cleanup.enter_context(child)
        self._cleanup.enter_context(self._pipe)
        self._pipe.send((module, workload_id, name, trial))

    def advance(self) -> Figures | None:
        """The next round's figures, or None once the arrival check has passed."""
        try:
            self._pipe.send(None)
            if not self._pipe.poll(self._timeout):
                raise ContenderError(f"{self._child.output[-2000:]}\nno result within {self._timeout:g} s")
            answer = self._pipe.recv()
        except EOFError, ConnectionError:
            raise ContenderError(f"{self._child.output[-2000:]}\nits process died") from None
        if isinstance(answer, str):
            raise ContenderError(f"{self._child.output[-2000:]}\n{answer}")
        return answer

    def close(self) -> None:
        self._cleanup.close()


def _serve(pipe: Connection) -> None:
    module, workload_id, name, trial = pipe.recv()
    [workload] = [each for each in import_module(module).WORKLOADS if each.id == workload_id]
    rounds = play(workload.contenders[name], trial)
    while True:
        pipe.recv()
        try:
            pipe.send(next(rounds, None))
        except Exception:
            pipe.send(traceback.format_exc())


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
