"""Learning curves: the mean over seeds, in a band that is its 95% interval."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from ...specs import Array
from ...store.run_folder import safe_name
from .. import drawing, markup, statistics
from ..drawing import Style
from . import caveats, phases, suites, wording
from .history import Axis
from .results import Result, by_game

_TITLE_LETTERS = 30


class Curve(NamedTuple):
    result: Result
    x: Array
    mean: Array
    low: Array
    high: Array

    @property
    def label(self) -> str:
        return self.result.group.name + (f", {self.result.policy}" if self.result.budget else "")


def styles(results: Sequence[Result]) -> dict[str, Style]:
    """Gives each arm one colour and marker for the whole report."""
    arms = dict.fromkeys(result.group.name for result in results)
    return {arm: drawing.style(index) for index, arm in enumerate(arms)}


def write(results: Sequence[Result], axis: Axis, folder: Path) -> list[Path]:
    """Writes each game's figure with a panel a split, each split alone, and a panel a game."""
    games, lines, written = by_game(results), styles(results), []
    ending = "_time" if axis == "time" else ""
    for own in games:
        game, panels = own[0].group.game, curves(own, axis)
        stem = "curves" + (f"_{safe_name(game)}" if len(games) > 1 else "") + ending
        figures = {stem: panels} | {f"{stem}_{safe_name(s)}": {s: panels[s]} for s in panels}
        for name, shown in figures.items() if panels else ():
            titled = {f"split: {split}": each for split, each in shown.items()}
            meant = [result for result in own if result.split in shown]
            written += _save(titled, meant, game, lines, axis, folder / name)
    meant = suites.headlines(results)
    each_game = {
        own[0].group.game + f" (split: {split})" * (split != "train"): shown
        for own in by_game(meant)
        for split, shown in curves(own, axis).items()
    }
    if len(games) > 1 and each_game:
        written += _save(each_game, meant, None, lines, axis, folder / f"games{ending}")
    return written


def curves(results: Sequence[Result], axis: Axis) -> dict[str, list[Curve]]:
    """Returns each split's curves."""
    panels: dict[str, list[Curve]] = {}
    for result in results:
        if not result.traces:
            continue
        x, values = statistics.align([trace.against(axis) for trace in result.traces])
        if len(x):
            curve = Curve(result, x, *np.clip(statistics.band(values), *result.bounds))
            panels.setdefault(result.split, []).append(curve)
    return panels


def _save(
    panels: Mapping[str, list[Curve]],
    meant: Sequence[Result],
    game: str | None,
    lines: Mapping[str, Style],
    axis: Axis,
    stem: Path,
) -> list[Path]:
    """`meant` also has the results that have no curve.

    With `game`, the panels are its splits, and share a scale.
    """
    figure, grid = drawing.panels(len(panels), sharey=bool(game))
    if game:
        figure.suptitle(markup.printable(game))
    legend: dict[str, Style] = {}
    counts: dict[str, list[int]] = {}
    for axes, (title, own) in zip(grid, panels.items(), strict=True):
        for curve in own:
            planning = {"ls": "--", "mfc": "white"} if curve.result.budget else {}
            arm = curve.result.group.name
            label = caveats.marked(curve.label, [r for r in meant if r.group.name == arm])
            legend[label] = lines[arm] | planning
            counts.setdefault(label, []).append(len(curve.result.traces))
            _draw(axes, curve, legend[label])
        changes = {step for curve in own for step in phases.ends(curve.result)[:-1]}
        for step in changes if axis == "steps" else ():
            axes.axvline(step, color="0.5", linestyle=":", linewidth=0.8)
        axes.set_title(textwrap.fill(markup.printable(title), _TITLE_LETTERS))
        _label(axes, own[0].result, axis)
        if game and (place := axes.get_subplotspec()) and not place.is_first_col():
            axes.set_ylabel("")
    every = [count for own in counts.values() for count in own]
    if len(set(every)) > 1:
        legend = {f"{name} ({wording.seeds(counts[name])})": line for name, line in legend.items()}
    plans = any(curve.result.budget for own in panels.values() for curve in own)
    caption = f"Greedy policy{', and planning (dashed),' * plans} on evaluation levels. "
    if max(every) > 1:
        caption += f"Lines: mean of {wording.seeds(every)}. Bands: 95% t interval of the mean."
    else:
        caption += "Lines: 1 seed, so no interval."
    if axis == "steps" and any(phases.ends(result)[1:] for result in meant):
        caption += " Dotted lines: the game changes."
    if logged := sorted({round(x) for result in meant if (x := result.cost("logged_steps")) > 0}):
        caption += f" Before step 0, runs had {' or '.join(f'{x:,}' for x in logged)} logged steps."
    return drawing.save(figure, stem, legend, " ".join([caption, *caveats.notes(meant)]))


def _draw(axes: Axes, curve: Curve, line: Style) -> None:
    axes.fill_between(curve.x, curve.low, curve.high, color=line["color"], alpha=0.18, linewidth=0)
    axes.plot(curve.x, curve.mean, markevery=math.ceil(len(curve.x) / 8), **line)


def _label(axes: Axes, result: Result, axis: Axis) -> None:
    axes.set_xlabel("Real steps" if axis == "steps" else "Wall time (s)")
    axes.set_ylabel("Success rate" if result.metric == "success" else "Return")
    if result.metric == "success":
        axes.set_ylim(-0.02, 1.02)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
