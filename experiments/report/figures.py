"""Learning curves: the mean over seeds, in a band that is its 95% interval."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from ...specs import Array
from ...store import atomic
from ...store.run_folder import safe_name
from .. import markup, statistics
from .records import Axis
from .results import Result

# Okabe and Ito's colours, which survive colour blindness. Markers survive a grey printer.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^Dv<>PXph"
_PANEL_INCHES = 2.35, 2.0
_ALONE_INCHES = 3.4, 2.5  # one column of a two-column paper
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "0.9",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # some publishers refuse Type 3 fonts
    "text.parse_math": False,  # a $ in a name is a dollar
    "text.usetex": False,
    "savefig.dpi": 250,
}


class Curve(NamedTuple):
    label: str
    style: dict[str, Any]
    x: Array
    mean: Array
    low: Array
    high: Array


def write(results: Sequence[Result], axis: Axis, folder: Path) -> list[Path]:
    """Writes, for each game, a figure with a panel a split, and a figure for each split."""
    games = dict.fromkeys(result.group.game for result in results)
    written: list[Path] = []
    for game in games:
        own = [result for result in results if result.group.game == game]
        stem = "curves" + (f"_{safe_name(game)}" if len(games) > 1 else "")
        stem += "_time" if axis == "time" else ""
        panels, labels = curves(own, axis), _axis_labels(own[0], axis)
        figures = {stem: panels} | {f"{stem}_{safe_name(s)}": {s: panels[s]} for s in panels}
        for name, shown in figures.items() if panels else ():
            written += _save(shown, labels, folder / name)
    return written


def curves(results: Sequence[Result], axis: Axis) -> dict[str, list[Curve]]:
    """Returns each split's curves. An arm keeps its colour, and planning is dashed."""
    arms = list(dict.fromkeys(result.group.name for result in results))
    panels: dict[str, list[Curve]] = {}
    for result in results:
        each = (run.curve(result.split, result.metric, result.budget, axis) for run in result.runs)
        if not (logged := [curve for curve in each if len(curve[0])]):
            continue
        x, values = statistics.align(logged)
        if not len(x):
            continue
        index = arms.index(result.group.name)
        colour = _COLOURS[index % len(_COLOURS)]
        style = {"color": colour, "marker": _MARKERS[index % len(_MARKERS)], "markersize": 3}
        style |= {"linewidth": 1.3} | ({"ls": "--", "mfc": "white"} if result.budget else {})
        label = result.group.name + (f", {result.policy}" if result.budget else "")
        curve = Curve(markup.printable(label), style, x, *statistics.band(values))
        panels.setdefault(result.split, []).append(curve)
    return panels


def _axis_labels(result: Result, axis: Axis) -> tuple[str, str]:
    across = "Real steps" if axis == "steps" else "Wall time (s)"
    return across, "Success rate" if result.metric == "success" else "Return"


def _save(panels: dict[str, list[Curve]], labels: tuple[str, str], stem: Path) -> Iterator[Path]:
    with matplotlib.rc_context(_STYLE):
        figure = _figure(panels, labels)
        # The legend hangs below the panels, so that however long it is, they keep their size.
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        box = figure.get_tightbbox().padded(0.04)
        for kind, metadata in (("png", None), ("pdf", {"CreationDate": None})):
            path = stem.with_name(f"{stem.name}.{kind}")
            with atomic.replacing(path) as file:
                figure.savefig(file, format=kind, metadata=metadata, bbox_inches=box)
            yield path


def _figure(panels: dict[str, list[Curve]], labels: tuple[str, str]) -> Figure:
    rows = math.ceil(len(panels) / 5)
    columns = math.ceil(len(panels) / rows)
    width, height = _PANEL_INCHES if len(panels) > 1 else _ALONE_INCHES
    figure = Figure((columns * width, rows * height), layout="constrained")
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False)
    for spare in grid.flat[len(panels) :]:
        spare.remove()
    for axes, (split, own) in zip(grid.flat, panels.items(), strict=False):
        _draw(axes, own)
        axes.set(title=markup.printable(split), xlabel=labels[0])
    for axes in grid[:, 0]:
        axes.set_ylabel(labels[1])
        if labels[1] == "Success rate":
            axes.set_ylim(-0.02, 1.02)
    styles = {curve.label: curve.style for own in panels.values() for curve in own}
    entry_inches = 0.5 + 0.06 * max(map(len, styles))
    figure.legend(
        [Line2D([], [], **style) for style in styles.values()],
        list(styles),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=0,
        ncols=max(1, int(columns * width / entry_inches)),
    )
    return figure


def _draw(axes: Axes, own: Sequence[Curve]) -> None:
    for curve in own:
        colour, every = curve.style["color"], math.ceil(len(curve.x) / 8)
        axes.fill_between(curve.x, curve.low, curve.high, color=colour, alpha=0.18, linewidth=0)
        axes.plot(curve.x, curve.mean, markevery=every, **curve.style)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
