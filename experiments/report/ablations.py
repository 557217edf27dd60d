"""What each part is worth: an arm's score, less that of the same arm without the part."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .. import drawing, markup, statistics
from ..markup import Table
from ..statistics import Estimate
from . import caveats, suites, wording
from .results import Result

KEY = (
    "A part's worth is the greedy policy's score with it, less the score without it, with Welch's "
    "95% interval. The mean of a learning curve also shows how soon a run learned."
)
_MEASURES = {"final": "Final score", "curve": "Mean of the curve"}


@dataclass(frozen=True)
class Study:
    """One arm on one game, and that arm without each of its parts."""

    whole: Result
    without: dict[str, Result]
    """By the part's switch."""

    @property
    def title(self) -> str:
        return f"{self.whole.group.game}, {self.whole.group.name}"

    @property
    def results(self) -> list[Result]:
        return [self.whole, *self.without.values()]

    def worth(self, measure: str) -> list[Estimate]:
        whole, *others = (_scores(result, measure) for result in self.results)
        unknown = Estimate(math.nan, math.nan, math.nan)
        return [statistics.difference(whole, x) if whole and x else unknown for x in others]

    def names(self) -> list[str]:
        return [caveats.marked(name, [self.whole, each]) for name, each in self.without.items()]


def _scores(result: Result, measure: str) -> list[float]:
    if measure == "final":
        return result.finals
    # An evaluation stands for the steps since the one before it.
    spans = (np.diff(trace.steps, prepend=0).clip(1) for trace in result.traces)
    return [
        float(np.average(t.scores, weights=s)) for t, s in zip(result.traces, spans, strict=True)
    ]


def collect(results: Sequence[Result]) -> tuple[list[Study], list[str]]:
    """Returns the studies, on each game's own split, and warnings."""
    chosen, warnings = suites.headlines(results), []
    studies: dict[int, Study] = {}
    for result in chosen:
        group = result.group
        if not (ablation := group.ablation):
            continue
        wanted = group.game, group.method, ablation.of
        found = [r for r in chosen if (r.group.game, r.group.method, r.group.comments) == wanted]
        beside = [r for r in found if r.group.folder.parent == group.folder.parent]
        if whole := next(iter(beside or found), None):
            studies.setdefault(id(whole), Study(whole, {})).without[ablation.switch] = result
        else:
            warnings.append(f"{result.group.label}: its whole arm, {ablation.of}, is not here")
    return list(studies.values()), warnings


def summaries(studies: Sequence[Study]) -> Iterator[Table]:
    for study in studies:
        seeds = [str(len(result.runs)) for result in study.without.values()]
        worths = (wording.estimates(study.worth(measure)) for measure in _MEASURES)
        rows = [list(row) for row in zip(study.names(), seeds, *worths, strict=True)]
        title = f"{study.title}: each part's worth in {study.whole.metric} on {study.whole.split}"
        header = ["Part", "Seeds", *_MEASURES.values()]
        yield Table(title, header, rows, 1, caveats.notes(study.results))


def files(studies: Sequence[Study]) -> dict[str, str]:
    rows: list[dict[str, Any]] = []
    for study in studies:
        whole, worths = study.whole, {measure: study.worth(measure) for measure in _MEASURES}
        for place, (switch, result) in enumerate(study.without.items()):
            row: dict[str, Any] = {"game_name": whole.group.game, "arm": whole.group.name}
            row |= {"part": switch, "split": whole.split, "metric": whole.metric}
            row |= {"seeds_with": len(whole.runs), "seeds_without": len(result.runs)}
            for name, each in worths.items():
                row |= zip((name, f"{name}_low", f"{name}_high"), each[place], strict=True)
            rows.append(row | caveats.counts([whole, result]))
    return {"ablation.csv": markup.comma_separated(rows)} if rows else {}


def write(studies: Sequence[Study], folder: Path) -> list[Path]:
    """Draws a panel for each study."""
    if not studies:
        return []
    figure, grid = drawing.panels(len(studies), most_across=3)
    across = min(len(studies), 3)
    tall = 0.9 + 0.22 * max(len(study.without) for study in studies)
    figure.set_size_inches(3.8 * across, tall * math.ceil(len(studies) / across))
    legend = {name: drawing.style(i) | {"ls": ""} for i, name in enumerate(_MEASURES.values())}
    for axes, study in zip(grid, studies, strict=True):
        _draw(axes, study, list(legend.values()))
    results = [result for study in studies for result in study.results]
    seeds = wording.seeds([len(result.runs) for result in results])
    caption = " ".join([KEY, f"Each arm has {seeds}.", *caveats.notes(results)])
    return drawing.save(figure, folder / "ablation", legend, caption)


def _draw(axes: Axes, study: Study, lines: Sequence[drawing.Style]) -> None:
    for shift, measure, line in zip((-0.17, 0.17), _MEASURES, lines, strict=True):
        value, low, high = np.transpose(study.worth(measure))
        places = np.arange(len(value)) + shift
        axes.hlines(places, low, high, color=line["color"], alpha=0.5)
        axes.plot(value, places, **line)
    axes.axvline(0, color="0.4", linewidth=0.8, linestyle=":")
    axes.set_yticks(range(len(study.without)), study.names())
    axes.set_ylim(len(study.without) - 0.4, -0.6)
    axes.set(title=markup.printable(study.title), xlabel=f"Worth, in {study.whole.metric}")
    axes.grid(axis="y", visible=False)
