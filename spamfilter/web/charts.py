"""The geometry of bar and line charts. templates/chart.html draws them as SVG."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from spamfilter.verdict import log_odds

_PROBABILITIES = (0.00001, 0.01, 0.5, 0.99, 0.99999)
WIDTH, HEIGHT = 480, 240
LEFT, RIGHT, TOP, BOTTOM = 48, 462, 22, 198

Tick = tuple[float, str]


@dataclass
class Chart:
    title: str
    caption: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    x_title: str = ""
    legend: list[tuple[str, str]] = field(default_factory=list)  # CSS class and name
    bars: list[tuple[str, float, float, float, float, str]] = field(default_factory=list)
    lines: list[tuple[str, str]] = field(default_factory=list)  # CSS class and points
    marks: list[Tick] = field(default_factory=list)
    dots: list[tuple[float, float, str]] = field(default_factory=list)
    frame = (WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM)


def bars(
    title: str, caption: str, names: Sequence[str], series: Mapping[str, Sequence[int]]
) -> Chart:
    """A stacked bar chart. Each series is named by its CSS class."""
    ticks = _round_steps(max(map(sum, zip(*series.values(), strict=True))))
    slot = (RIGHT - LEFT) / len(names)
    every = math.ceil(len(names) / 6)
    x_ticks = [(LEFT + (i + 0.5) * slot, names[i]) for i in range(len(names) - 1, -1, -every)]
    chart = Chart(title, caption, x_ticks, [(_y(t / ticks[-1]), f"{t:,}") for t in ticks])
    chart.legend = [(kind, kind) for kind in series] if len(series) > 1 else []
    for index, name in enumerate(names):
        below = 0
        for kind, counts in series.items():
            if counts[index]:
                height = max((BOTTOM - TOP) * counts[index] / ticks[-1], 1)
                below += counts[index]
                box = (LEFT + (index + 0.1) * slot, _y(below / ticks[-1]), 0.8 * slot, height)
                chart.bars.append((kind, *box, f"{name}: {counts[index]:,} {kind}"))
    return chart


def score_spread(
    title: str,
    counts: Iterable[tuple[int, str, int]],
    kinds: Sequence[str],
    thresholds: tuple[float, float],
    widest: int,
) -> Chart:
    """A histogram of scores. Each of `counts` is a score rounded down, a kind and a count."""
    series = {kind: [0] * (2 * widest) for kind in kinds}
    for step, kind, count in counts:
        series[kind][min(max(step, -widest), widest - 1) + widest] += count
    caption = "The further a score is from the dashed thresholds, the surer the filter."
    edges = [f"{1 / (1 + math.exp(-step)):.7f}".rstrip("0") for step in range(-widest, widest + 1)]
    names = [f"{low} to {high}" for low, high in pairwise(edges)]
    chart = bars(title, caption, names, series)

    def x(score: float) -> float:
        return _x((min(max(score, -widest), widest) + widest) / (2 * widest))

    chart.x_ticks = [(x(log_odds(tick)), f"{tick:f}".rstrip("0")) for tick in _PROBABILITIES]
    chart.x_title = "probability of spam"
    named = zip(("ham_threshold", "spam_threshold"), thresholds, strict=True)
    chart.marks = [(x(log_odds(value)), f"{name} {value}") for name, value in named]
    return chart


def lines(
    title: str,
    caption: str,
    x_title: str,
    series: Mapping[str, Sequence[tuple[float, float]]],
    *,
    x_limit: int | None = None,
    dots: Sequence[tuple[float, float, str]] = (),
) -> Chart:
    """A line chart of percentages on a log scale, against counts (to `x_limit`) or percentages."""
    decades = [(step / 4, f"{10.0 ** (step - 2):g}%") for step in range(5)]
    steps = _round_steps(x_limit or 1)
    along = [(step / steps[-1], f"{step:,}") for step in steps] if x_limit else decades
    x_ticks = [(_x(share), name) for share, name in along]
    chart = Chart(title, caption, x_ticks, [(_y(share), name) for share, name in decades], x_title)
    for index, (name, points) in enumerate(series.items()):
        places = (
            f"{_x(x / steps[-1] if x_limit else _log_share(x)):.1f},{_y(_log_share(y)):.1f}"
            for x, y in points
        )
        chart.lines.append((f"model{index}", " ".join(dict.fromkeys(places))))
        chart.legend.append((f"model{index}", name))
    for x, y, name in dots:
        place = _x(_log_share(x)), _y(_log_share(y))
        if all(abs(place[0] - a) > 45 or abs(place[1] - b) > 11 for a, b, _ in chart.dots):
            chart.dots.append((*place, name))
    return chart


def _log_share(percent: float) -> float:
    return (math.log10(max(percent, 0.01)) + 2) / 4


def _round_steps(highest: int) -> list[int]:
    step = next(m * 10**e for e in range(19) for m in (1, 2, 5) if 4 * m * 10**e >= highest)
    return list(range(0, max(highest, 1) + step, step))


def _x(share: float) -> float:
    return LEFT + share * (RIGHT - LEFT)


def _y(share: float) -> float:
    return BOTTOM - share * (BOTTOM - TOP)
