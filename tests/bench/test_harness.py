import pytest

from bench.harness import Harness
from bench.ledger import ArrivalError
from bench.workload import Target, Workload, discover
from tests.bench.samples import mixed

MIXED, HANGS = mixed.WORKLOADS


def test_contenders_take_turns_and_those_that_fail_get_no_figure():
    result = Harness().run(mixed.__name__, MIXED)

    turns = {name: [each["turn"] for each in rounds] for name, rounds in result.figures.items()}
    assert turns == {"duologue": [5, 6], "slow": [4, 7]}
    assert [(row.beside, row.ratio, row.met) for row in result.comparisons] == [("slow", 3, True)]
    assert {name: error.splitlines()[-1].rpartition("Error: ")[2] for name, error in result.errors.items()} == {
        "lossy": "of 9 messages, 3 never arrived (first: 0)",
        "raises": "out of order",
        "dies": "its process died",
        "quits": "it must yield once for each of trial.rounds()",
    }


def test_a_contender_that_hangs_is_cut_off():
    assert Harness(timeout=0.05).run(mixed.__name__, HANGS).errors == {"duologue": "no result within 0.05 s"}


def test_a_contender_alone_is_checked_too():
    assert [each["/s"] for each in Harness(rounds=1).run_alone(MIXED, "slow")] == [10, 10]
    with pytest.raises(ArrivalError):
        list(Harness().run_alone(MIXED, "lossy"))


def test_a_module_that_does_not_load_hides_no_other():
    found, broken = discover("tests.bench.samples")
    assert [workload.id for _, workload in found] == ["sqlite/mixed", "sqlite/hangs"]
    assert "this module never loads" in broken["tests.bench.samples.broken"]


def test_our_workloads_load_without_the_peers_and_have_distinct_names():
    found, broken = discover()
    ids = [workload.id for _, workload in found]
    assert broken == {}
    assert "postgres/post-1" in ids
    assert len(set(ids)) == len(ids)


@pytest.mark.parametrize(
    ("name", "contender"),
    [
        ("post-100", "duologue"),
        ("handlers-100", "duologue"),
        ("new-dialog", "a new dialog"),
        ("command-start", "diagnose"),
        *((f"through-{feature}", "T-SQL") for feature in ("timer", "retention", "xml", "multicast")),
        ("through-priorities", "TDS"),
        ("through-priorities", "sqlalchemy-async"),
        ("handler-kinds", "a SQLAlchemy session"),
        ("memory-large", "30"),
        ("instance", "10,000"),
    ],
)
def test_a_real_workload_passes_the_arrival_check(name, contender):
    [workload] = [each for _, each in discover()[0] if each.id == f"sqlite/{name}"]
    rounds = list(Harness(rounds=1, scale=0.01).run_alone(workload, contender))
    assert [min(figures.values()) > 0 for figures in rounds] == [True, True]


def test_a_target_names_a_contender_and_one_bound():
    with pytest.raises(ValueError, match="'pgmq'"):
        Workload("w", "W", "sqlite", {"duologue": mixed.hangs}, [Target("pgmq", at_least=1)])
    with pytest.raises(ValueError, match="either at_least or at_most"):
        Target("pgmq")
