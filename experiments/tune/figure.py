"""The figure of which settings mattered: a row for each arm."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from .. import drawing, markup
from ..sweep.arms import spell
from .importance import importances
from .outputs import Ended
from .ranges import Range
from .trials import Trial, ranked

_PANEL_INCHES = 2.0, 1.8
_MARKS: dict[str, drawing.Style] = {
    "complete": drawing.style(0) | {"ls": "none"},
    "best": drawing.style(1) | {"ls": "none", "marker": "*", "markersize": 8},
    "pruned or failed, so not scored": {"ls": "none", "marker": "x", "color": "0.5", "ms": 4},
}


def write(ended: Ended, objective: str, stem: Path) -> list[str]:
    """Returns warnings about the names that no font can draw."""
    fonts = drawing.Fonts(str(search) for search, _ in ended)
    columns = 1 + max(len(search.ranges) for search, _ in ended)
    with fonts.in_use():
        width, height = _PANEL_INCHES
        figure = Figure((width * columns + 0.8, height * len(ended)), layout="constrained")
        for row, (search, trials) in zip(
            figure.subplots(len(ended), columns, squeeze=False), ended, strict=True
        ):
            shares = importances(search.ranges, trials)
            row[0].barh(list(shares), list(shares.values()), color=_MARKS["complete"]["color"])
            row[0].set(xlim=(0, 1), ylim=(len(shares) - 0.4, -0.6), xlabel="Importance")
            row[0].set_title(markup.printable(f"{search}, {len(trials)} trials"))
            for axes, name in zip(row[1:], shares, strict=False):
                _scores(axes, name, search.ranges[name], trials)
            row[1].set_ylabel("Validation score")
            for spare in row[1 + len(shares) :]:
                spare.remove()
        scored = "at the end" if objective == "final" else "over the whole run"
        caption = (
            "Importance is the share of the trials' ranking that a setting explains alone "
            f"(adjusted R squared). A score is the mean over the tuning games and seeds, {scored}."
        )
        drawing.save(figure, stem, _MARKS, caption)
    return fonts.warnings


def _scores(axes: Axes, name: str, values: Range, trials: Sequence[Trial]) -> None:
    def place(trial: Trial) -> float:
        value = trial.params[name]
        return float(values.values.index(value) if values.kind == "choices" else value)

    complete = [trial for trial in ranked(trials) if trial.state == "complete"]
    stopped = [place(trial) for trial in trials if trial.state != "complete"]
    whole, best, unscored = _MARKS.values()
    for shown, mark in ((complete[1:], whole), (complete[:1], best)):
        axes.plot([*map(place, shown)], [trial.score or 0 for trial in shown], **mark)
    axes.plot(stopped, [0.04] * len(stopped), transform=axes.get_xaxis_transform(), **unscored)
    axes.margins(x=0.08, y=0.2)
    axes.set_xlabel(name)
    if values.kind == "choices":
        labels = [markup.printable(spell(value)) for value in values.values]
        long = sum(map(len, labels)) > 20
        axes.set_xticks(range(len(labels)), labels, rotation=20 * long)
        axes.set_xlim(-0.5, len(labels) - 0.5)
    elif values.kind == "log":
        axes.set_xscale("log")
        low, high = values.values
        ticks = [low, float(f"{(low * high) ** 0.5:.2g}"), high]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=isinstance(values.values[0], int)))
