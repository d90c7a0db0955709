"""Results as a table, for a terminal or a Markdown page."""

from collections.abc import Iterable, Iterator

from bench.results import Comparison, Report, Result
from bench.workload import OURS, RATE

STORE_NAMES = {"postgres": "PostgreSQL", "sqlite": "SQLite"}
HEADINGS = ("Store", "Workload", "Duologue", "Beside", "Ratio (range)", "Target", "Result")


def figure(value: float) -> str:
    """Three significant digits, with no exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:.3f}".rstrip("0").rstrip(".")


def _amount(value: float, unit: str) -> str:
    return figure(value) + (unit if unit == RATE else f" {unit}")


def _cells(row: Comparison) -> tuple[str, ...]:
    times = "x" if row.beside else ""
    bound = f"≥ {row.at_least:g}" if row.at_most is None else f"≤ {row.at_most:g}"
    return (
        ("" if row.of == OURS else f"{row.of}: ") + _amount(row.ours, row.unit),
        f"{row.beside}: {_amount(row.theirs, row.unit)}" if row.beside else "",
        f"{figure(row.ratio)}{times} ({figure(row.low)} to {figure(row.high)})",
        bound + times,
        "met" if row.met else "missed",
    )


def rows(results: Iterable[Result]) -> Iterator[tuple[str, ...]]:
    for result in results:
        start = (STORE_NAMES.get(result.store, result.store), result.title)
        for comparison in result.comparisons:
            yield (*start, *_cells(comparison))
        for name in result.errors:
            yield (*start, "", name, "", "", "FAILED")


def table(report: Report) -> str:
    """Markdown, with its columns aligned so that it also reads well as it is."""
    lines = [HEADINGS, *rows(report.results)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines)


def setting(report: Report) -> str:
    lines = [
        "Machine: " + ", ".join(f"{name} {value}" for name, value in report.machine.items()) + ".",
        "Versions: " + ", ".join(f"{name} {value}" for name, value in report.versions.items()) + ".",
    ]
    if report.scale != 1:
        lines.append(f"Sizes were scaled by {report.scale:g}, so these figures are not those that the titles name.")
    return "\n".join(lines)
