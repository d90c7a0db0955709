"""A report's ratios as an SVG bar chart, on a logarithmic scale."""

import math
from xml.sax.saxutils import escape

from bench.results import Comparison, Report
from bench.tables import STORE_NAMES, figure
from bench.workload import COST, OURS, RATE

PLOT, RIGHT, TOP, ROW, LETTER = 400, 60, 64, 22, 6.2
MET, MISSED, INK, GRID = "#1a7f64", "#c4571a", "#1f2328", "#d0d7de"


def _advantages(row: Comparison) -> list[float]:
    """The median, the ends of the range and the target, turned so that more is always better."""
    values = [row.ratio, row.low, row.high, row.at_least or row.at_most]
    return values if row.at_most is None else [1 / value for value in values]


def _label(store: str, title: str, row: Comparison) -> str:
    unit = "" if row.unit in (RATE, COST) else f" ({row.unit})"
    of = "" if row.of == OURS else f"{row.of} "
    return f"{STORE_NAMES.get(store, store)}: {title}{unit}; {of}beside {row.beside}"


def svg(report: Report) -> str:
    bars = [
        (_label(result.store, result.title, row), row.met, _advantages(row))
        for result in report.results
        for row in result.comparisons
        if row.beside
    ]
    # One stalled round must not squeeze every bar, so a range may run off the end.
    powers = [math.log2(value) for *_, (ratio, _, _, target) in bars for value in (ratio, target)]
    first, last = math.floor(min([-1, *powers])), math.ceil(max([1, *powers]))
    left = round(24 + LETTER * max((len(label) for label, *_ in bars), default=0))
    width, bottom = left + PLOT + RIGHT, TOP + ROW * len(bars)

    def x(value: float) -> float:
        return round(left + (min(max(math.log2(value), first), last) - first) / (last - first) * PLOT, 1)

    def line(x1: float, y1: float, x2: float, y2: float, colour: str = INK, thickness: int = 1) -> str:
        return f'<path d="M{x1} {y1}L{x2} {y2}" stroke="{colour}" stroke-width="{thickness}"/>'

    def text(x: float, y: float, words: str, anchor: str = "start", size: int = 11) -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}" font-size="{size}">{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 12}" font-family="sans-serif" '
        f'fill="{INK}" role="img">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(12, 22, "How many times faster Duologue is", size=15),
        text(12, 40, "Bar: the median. Line: the range. Tick: the target, met in green and missed in orange."),
    ]
    for power in range(first, last + 1):
        at = x(2**power)
        parts += [line(at, TOP, at, bottom, GRID if power else INK), text(at, TOP - 6, figure(2**power), "middle")]
    for index, (label, is_met, (ratio, low, high, target)) in enumerate(bars):
        y = TOP + ROW * index + ROW / 2
        parts += [
            text(left - 8, y + 4, label, "end"),
            line(x(1), y, x(ratio), y, MET if is_met else MISSED, 14),
            line(x(low), y, x(high), y),
            line(x(target), y - 9, x(target), y + 9, thickness=2),
            text(width - 8, y + 4, f"{figure(ratio)}x", "end"),
        ]
    return "\n".join([*parts, "</svg>\n"])
