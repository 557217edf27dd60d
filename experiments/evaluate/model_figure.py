"""Draws `model_checks`: a row for each split."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.ticker import MaxNLocator

from .. import drawing, markup
from .model_checks import EPSILON, STEPS

_LINES = {
    "error": "model to game",
    "spread": "model to model",
    "unchanged": "start to game",
}
_CALIBRATED = {"ending": "chance of ending", "reward": "mean reward"}
_CAPTION = (
    f"{STEPS:,} real steps with epsilon {EPSILON}. Left: the distance between observations after "
    "the same actions, as the share of categories that differ or the mean gap in standard "
    "deviations. At depth 1 a right model is as far from the game as from another sample of its "
    "own. Middle and right: steps grouped by the prediction, with larger dots for more steps. A "
    "right model lies on the diagonal."
)


def write(checks: Mapping[str, Any], stem: Path) -> Path:
    """Returns the PNG."""
    styles = {label: drawing.style(index) for index, label in enumerate(_LINES.values())}
    with drawing.Fonts(checks).in_use():
        figure, panels = drawing.panels(3 * len(checks), most_across=3)
        for row, (split, found) in enumerate(checks.items()):
            first, *others = panels[3 * row : 3 * row + 3]
            depths = [each["depth"] for each in found["by_depth"]]
            for name, label in _LINES.items():
                first.plot(depths, [each[name] for each in found["by_depth"]], **styles[label])
            first.set(title=markup.printable(split), xlabel="Rollout depth", ylabel="Distance")
            first.set_ylim(bottom=0)
            first.xaxis.set_major_locator(MaxNLocator(integer=True))
            for axes, (name, label) in zip(others, _CALIBRATED.items(), strict=True):
                predicted, real, steps = zip(*map(dict.values, found[name]), strict=True)
                axes.axline((predicted[0], predicted[0]), slope=1, color="0.6", linewidth=0.8)
                axes.scatter(predicted, real, [2 + 2 * n**0.5 for n in steps], color="0.15")
                axes.set(xlabel=f"Predicted {label}", ylabel=f"Real {label}")
        return drawing.save(figure, stem, styles, _CAPTION)[0]
