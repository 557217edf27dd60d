"""The figures that compare arms across games."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import drawing, markup
from ..drawing import Style
from ..statistics import Estimate
from . import caveats, wording
from .suites import Suite

_MOST_PAIRS = 10
_MOST_NAMED_GAMES = 6


def write(suites: Sequence[Suite], lines: Mapping[str, Style], folder: Path) -> list[Path]:
    """The first suite has the most games. The files of the others are numbered from 2."""
    written = []
    for number, suite in enumerate(suites, 1):
        ending = f"_{number}" if number > 1 else ""
        written += _aggregate(suite, lines, folder / f"aggregate{ending}")
        written += _profiles(suite, lines, folder / f"profiles{ending}")
    return written


def _aggregate(suite: Suite, lines: Mapping[str, Style], stem: Path) -> list[Path]:
    pairs, first = suite.improvements, next(iter(suite.scores))
    if len(pairs) > _MOST_PAIRS:
        pairs = {pair: chance for pair, chance in pairs.items() if pair[0] == first}
    iqms = [(_name(suite, arm), iqm, lines[arm]) for arm, iqm in suite.interquartile_means.items()]
    chances = [
        (f"{_name(suite, x)} over {_name(suite, y)}", chance, lines[x])
        for (x, y), chance in pairs.items()
    ]
    parts = [rows for rows in (iqms, chances) if rows]
    inches = sum(2.4 + 0.07 * max(len(name) for name, _, _ in rows) for rows in parts)
    figure = Figure((inches, 0.8 + 0.25 * max(map(len, parts))), layout="constrained")
    grid = figure.subplots(1, len(parts), squeeze=False)[0]
    _intervals(grid[0], iqms)
    grid[0].set(title="Interquartile mean", xlabel="Normalised score")
    if chances:
        _intervals(grid[1], chances)
        grid[1].axvline(0.5, color="0.4", linewidth=0.8, linestyle=":")
        grid[1].set(title="Probability of improvement", xlabel="Probability", xlim=(-0.02, 1.02))
    return drawing.save(figure, stem, {}, _caption(suite, "Bars: 95% intervals"))


def _intervals(axes: Axes, rows: Sequence[tuple[str, Estimate, Style]]) -> None:
    for place, (_, (value, low, high), line) in enumerate(rows):
        axes.barh(place, high - low, 0.55, low, color=line["color"], alpha=0.35)
        axes.plot(value, place, **line)
    axes.use_sticky_edges = False
    axes.set_yticks(range(len(rows)), [markup.printable(name) for name, _, _ in rows])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)


def _profiles(suite: Suite, lines: Mapping[str, Style], stem: Path) -> list[Path]:
    figure, (axes,) = drawing.panels(1)
    for arm, (share, low, high) in suite.profiles.items():
        colour = lines[arm]["color"]
        axes.fill_between(suite.thresholds, low, high, color=colour, alpha=0.18, linewidth=0)
        axes.plot(suite.thresholds, share, markevery=25, **lines[arm])
    axes.set(title="Performance profiles", xlabel="Normalised score", ylim=(-0.02, 1.02))
    axes.set_ylabel("Share of runs above the score")
    legend = {_name(suite, arm): lines[arm] for arm in suite.scores}
    return drawing.save(figure, stem, legend, _caption(suite, "Bands: pointwise 95% intervals"))


def _name(suite: Suite, arm: str) -> str:
    return caveats.marked(arm, suite.of(arm))


def _caption(suite: Suite, intervals: str) -> str:
    few = len(suite.games) <= _MOST_NAMED_GAMES
    games = f"{len(suite.games)} games" + f" ({', '.join(suite.games)})" * few
    spread = f" {intervals} over seeds, stratified by game." if max(suite.seeds()) > 1 else ""
    said = (
        f"Final greedy policy on {games}, {wording.seeds(suite.seeds())} each. "
        f"0 is each game's random reference, and 1 its best.{spread}"
    )
    return " ".join([said, *caveats.notes(suite.results)])
