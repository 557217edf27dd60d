"""The tables that compare arms across games."""

from collections.abc import Iterator, Sequence
from typing import Any

from .. import markup, statistics
from ..markup import Table
from ..statistics import Estimate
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
        shown = estimates(list(suite.interquartile_means.values()))
        rows = [[a, span(suite.seeds(a)), iqm] for a, iqm in zip(suite.scores, shown, strict=True)]
        yield Table(f"{over}: normalised score", ["Arm", "Seeds a game", "IQM"], rows, names=1)
        if pairs := suite.improvements:
            shown = estimates(list(pairs.values()))
            rows = [[*pair, chance] for pair, chance in zip(pairs, shown, strict=True)]
            title = f"{over}: probability of improvement"
            yield Table(title, ["X", "Y", "P(X beats Y)"], rows, names=2)
        means = [estimates([statistics.mean(s) for s in own]) for own in suite.scores.values()]
        rows = [list(row) for row in zip(suite.games, *means, strict=True)]
        yield Table(f"{over}: mean normalised score by game", ["Game", *suite.scores], rows, 1)


def files(suites: Sequence[Suite]) -> dict[str, str]:
    """Returns the text of each CSV file that has any rows, by name."""
    rows: dict[str, list[dict[str, Any]]] = {"aggregate": [], "improvement": [], "profiles": []}
    for suite in suites:
        games = {"games": len(suite.games), "game_names": "; ".join(suite.games)}
        for arm, iqm in suite.interquartile_means.items():
            runs = sum(suite.seeds(arm))
            rows["aggregate"].append({"arm": arm, "runs": runs, **_cells("iqm", iqm), **games})
        for (x, y), chance in suite.improvements.items():
            rows["improvement"].append({"x": x, "y": y, **_cells("probability", chance), **games})
        for arm, profile in suite.profiles.items():
            for at, *share in zip(suite.thresholds, *profile, strict=True):
                cells = _cells("share_above", Estimate(*share))
                rows["profiles"].append({"arm": arm, "score": at, **cells, **games})
    return {f"{name}.csv": markup.comma_separated(own) for name, own in rows.items() if own}


def _cells(name: str, estimate: Estimate) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))
