from types import SimpleNamespace

import pytest

import duologue
from duologue.store.sqlite import locks


def test_a_waiter_for_the_write_lock_looks_often_at_first_and_then_spares_the_processor(monkeypatch):
    sleeps = []
    monkeypatch.setattr(locks, "time", SimpleNamespace(sleep=sleeps.append, monotonic=lambda: sum(sleeps)))
    with pytest.raises(duologue.Busy):
        list(locks.patience(60))
    assert sum(sleeps[:5]) < 0.001
    assert len(sleeps) < 1000
    assert max(sleeps) <= 0.1
