"""From the figures of each round to ratios and verdicts. These records are also the JSON format."""

from statistics import median

from msgspec import Struct

from bench.workload import Target, Workload


class Comparison(Struct):
    """Ratios are taken within a round, so a slow spell of the machine bears on both sides."""

    of: str
    beside: str | None
    unit: str
    ours: float
    theirs: float | None
    ratio: float
    """The median over the rounds; where there is nobody beside, of the figure itself."""
    low: float
    high: float
    at_least: float | None
    at_most: float | None
    met: bool


class Result(Struct):
    id: str
    title: str
    store: str
    suite: str
    seconds: float
    figures: dict[str, list[dict[str, float]]]
    comparisons: list[Comparison]
    errors: dict[str, str]


class Report(Struct):
    machine: dict[str, str]
    versions: dict[str, str]
    scale: float
    results: list[Result] = []


def judge(workload: Workload, figures: dict, errors: dict[str, str], seconds: float) -> Result:
    comparisons = []
    for target in workload.targets:
        if {target.of, *target.peers} <= set(figures):
            try:
                comparisons.append(compare(target, figures))
            except KeyError, ZeroDivisionError:
                errors = errors | {target.of: f"a figure in {target.unit!r} is missing or zero: {figures}"}
    return Result(workload.id, workload.title, workload.store, workload.suite, seconds, figures, comparisons, errors)


def compare(target: Target, figures: dict) -> Comparison:
    def series(name: str) -> list[float]:
        return [each[target.unit] for each in figures[name]]

    best = max if target.at_most is None else min
    peer = best(target.peers, key=lambda name: median(series(name)), default=None)
    ours = series(target.of)
    ratios = [one / other for one, other in zip(ours, series(peer), strict=True)] if peer else ours
    ratio = median(ratios)
    return Comparison(
        of=target.of,
        beside=peer,
        unit=target.unit,
        ours=median(ours),
        theirs=median(series(peer)) if peer else None,
        ratio=ratio,
        low=min(ratios),
        high=max(ratios),
        at_least=target.at_least,
        at_most=target.at_most,
        met=ratio >= target.at_least if target.at_most is None else ratio <= target.at_most,
    )
