"""The tables that compare arms across games."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from .. import markup, statistics
from ..markup import Table
from ..statistics import Estimate
from . import caveats
from .suites import Suite
from .wording import estimates, span

KEY = (
    "A normalised score is 0 at a game's random reference and 1 at its best. The probability of "
    "improvement is the chance that a run of X beats a run of Y on one of the games, drawn at "
    "random; a tie counts half."
)


def summaries(suites: Sequence[Suite]) -> Iterator[Table]:
    for suite in suites:
        over = f"{len(suite.games)} games"
        over += "" if suite is suites[0] else f" ({', '.join(suite.games)})"
        names = {arm: caveats.marked(arm, suite.of(arm)) for arm in suite.scores}
        notes = caveats.notes(suite.results)
        shown = estimates(list(suite.interquartile_means.values()))
        rows = [[names[a], span(suite.seeds(a)), iqm] for a, iqm in zip(names, shown, strict=True)]
        yield Table(f"{over}: normalised score", ["Arm", "Seeds a game", "IQM"], rows, 1, notes)
        if families := suite.families:
            rows = [[name, *estimates(list(own.values()))] for name, own in families.items()]
            yield Table(f"{over}: IQM by family", ["Family", *names.values()], rows, 1, notes)
        if pairs := suite.improvements:
            shown = estimates(list(pairs.values()))
            rows = [[names[x], names[y], p] for (x, y), p in zip(pairs, shown, strict=True)]
            title = f"{over}: probability of improvement"
            yield Table(title, ["X", "Y", "P(X beats Y)"], rows, 2, notes)
        means = [_means(suite, arm) for arm in names]
        rows = [list(row) for row in zip(suite.games, *means, strict=True)]
        yield Table(f"{over}: mean normalised score by game", ["Game", *names], rows, 1, notes)


def _means(suite: Suite, arm: str) -> list[str]:
    shown = estimates([statistics.mean(scores) for scores in suite.scores[arm]])
    results = {result.group.game: result for result in suite.of(arm)}
    return [caveats.marked(text, [results[g]]) for g, text in zip(suite.games, shown, strict=True)]


def files(suites: Sequence[Suite]) -> dict[str, str]:
    """Returns the text of each CSV file that has any rows, by name."""
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for suite in suites:
        games = {"games": len(suite.games), "game_names": "; ".join(suite.games)}
        lacks = {arm: caveats.counts(suite.of(arm)) for arm in suite.scores}
        for arm, iqm in suite.interquartile_means.items():
            row = {"arm": arm, "runs": sum(suite.seeds(arm)), **_cells("iqm", iqm)}
            rows["aggregate"].append(row | games | lacks[arm])
        for family, own in suite.families.items():
            for arm, iqm in own.items():
                row = {"family": family, "arm": arm, **_cells("iqm", iqm)}
                rows["families"].append(row | games | lacks[arm])
        for (x, y), chance in suite.improvements.items():
            row = {"x": x, "y": y, **_cells("probability", chance), **games}
            for side, arm in (("x", x), ("y", y)):
                row |= {f"{side}_{name}": count for name, count in lacks[arm].items()}
            rows["improvement"].append(row)
        for arm, profile in suite.profiles.items():
            for at, *share in zip(suite.thresholds, *profile, strict=True):
                row = {"arm": arm, "score": at, **_cells("share_above", Estimate(*share))}
                rows["profiles"].append(row | games | lacks[arm])
    return {f"{name}.csv": markup.comma_separated(own) for name, own in rows.items()}


def _cells(name: str, estimate: Estimate) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))
