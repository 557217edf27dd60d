"""A sweep's tables from files of its seeds' scores, to which other libraries' runs can be added.

    python -m benchmarks.scores images docs/seeds/images.csv

A file has the columns of a report's seeds.csv, or some of them.
"""

import argparse
from collections.abc import Iterator

import pandas as pd

from dyna_dqn.experiments import markup, statistics
from dyna_dqn.experiments.report.wording import estimates
from dyna_dqn.experiments.sweep import sweep_file
from dyna_dqn.experiments.sweep.sweep_file import GameEntry


def headline(rows: pd.DataFrame, game: GameEntry) -> pd.DataFrame:
    """Returns a game's rows on its own split, with their `score` and `normalised`."""
    own = rows[(rows.game == game.id) & (rows.split == (game.scoring.split or "train"))]
    metric = game.scoring.metric_for(bool(own.success.notna().all()))
    normalised = [game.scoring.normalise(score, metric) for score in own[metric]]
    return own.assign(score=own[metric], normalised=normalised, family=game.scoring.family)


def by_game(rows: pd.DataFrame, arms: list[str]) -> Iterator[list[str]]:
    for game, own in rows.groupby("game", sort=False):
        scores = {str(arm): each.score for arm, each in own.groupby("arm")}
        shown = estimates([statistics.mean(each) for each in scores.values()])
        cells = dict(zip(scores, shown, strict=True))
        seeds = " or ".join(map(str, sorted({len(each) for each in scores.values()})))
        seen = own[own.arm == arms[0]].starts_seen.mean()
        share = "" if pd.isna(seen) else f"{seen:.0%}"
        yield [str(game), seeds, share, *(cells.get(arm, "") for arm in arms)]


def across_games(rows: pd.DataFrame, arms: list[str]) -> Iterator[list[str]]:
    """An arm that lacks one of a set of games has no figure for that set."""
    for name, own in [*rows.groupby("family", sort=False), ("All", rows)]:
        games = [dict(iter(each.groupby("arm").normalised)) for _, each in own.groupby("game")]
        whole = {a: [g[a] for g in games] for a in arms if all(a in g for g in games)}
        iqms = estimates([statistics.interquartile_mean(each) for each in whole.values()])
        cells = dict(zip(whole, iqms, strict=True))
        yield [f"{name}: IQM", *(cells.get(arm, "") for arm in arms)]
    others = [arm for arm in arms[1:] if {arm, arms[0]} <= whole.keys()]
    chances = [statistics.probability_of_improvement(whole[arms[0]], whole[a]) for a in others]
    cells = dict(zip(others, estimates(chances), strict=True))
    yield [f"All: P({arms[0]} is better)", *(cells.get(arm, "") for arm in arms)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep")
    parser.add_argument("files", nargs="+")
    asked = parser.parse_args()
    read = pd.concat(
        [pd.DataFrame(columns=["policy", "starts_seen"]), *map(pd.read_csv, asked.files)]
    )
    read = read[read["return"].notna() & (read.policy.fillna("greedy") == "greedy")]
    games = sweep_file.read(sweep_file.locate(asked.sweep)).games.values()
    rows, arms = pd.concat([headline(read, game) for game in games]), [*read.arm.unique()]
    for title, header, lines in (
        ("Mean scores", ["Game", "Seeds", "Starts seen"], by_game(rows, arms)),
        ("Normalised scores", ["Games"], across_games(rows, arms)),
    ):
        print(markup.markdown(markup.Table(title, header + arms, list(lines), names=1)))


if __name__ == "__main__":
    main()
