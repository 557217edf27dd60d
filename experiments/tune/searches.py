"""One search for each arm: its games, its ranges and its runs, checked before any starts."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...config import Config
from ...envs import Game
from ...envs.scoring import Scorer
from ...errors import UsageError
from ...settings import relevance
from ...settings.schema import PLUGGABLE, Schema
from ...store import code_hashes
from ..scoring import Scoring
from ..sweep import arms, jobs
from ..sweep.arms import Arm
from ..sweep.jobs import Job
from .ranges import Range
from .tune_file import TuneFile

# A trial's final scores on the reported levels are never read, and its checkpoints only resume it.
_SAVINGS = {"final_episodes": [1], "keep_checkpoints": [1]}
_BUDGET = ("steps_stop", "steps_max", "episodes_max", "eval_episodes", "plan_budget")


@dataclass(frozen=True)
class Search:
    name: str
    """The arm's name in the file, which is empty if the file names no arms."""
    ranges: dict[str, Range]
    games: dict[str, Arm]
    """The arm on each game, before a trial changes it."""
    scorings: dict[str, Scoring]
    """Each has its metric. A lone game may have no references, and then keeps its own scale."""
    seeds: list[int]
    modules: dict[str, str]
    """The hashes of the user's own code."""
    schema: Schema
    here: bool

    def __str__(self) -> str:
        return self.name or "default"

    @property
    def runs(self) -> int:
        """How many a trial has."""
        return len(self.games) * len(self.seeds)

    def definition(self) -> dict[str, str]:
        """Returns all that must be the same for two trials to be compared."""
        parts = {f"the range of {name}": str(each) for name, each in self.ranges.items()}
        parts |= {"the seeds": str(self.seeds), "the games": ", ".join(sorted(self.games))}
        for game, arm in self.games.items():
            own = self.scorings[game]  # stored studies have this list, with None for the split
            parts[f"the scoring of {game}"] = json.dumps([own.metric, None, own.random, own.best])
            for name, value in arm.settings.items():
                if name not in self.ranges and (
                    name in _BUDGET or not self.schema.fields[name].free
                ):
                    parts[f"{name} on {game}"] = arms.spell(value)
        return parts

    def arms_for(self, number: int, params: Mapping[str, Any]) -> list[Arm]:
        """Raises `UsageError` if the trial's settings do not go together."""
        chosen = []
        for arm in self.games.values():
            settings = arms.without_foreign(arm.settings | dict(params), self.schema)
            settings["comments"] += f",trial-{number}"
            jobs.check(Config(**settings).settled(), here=self.here)
            chosen.append(dataclasses.replace(arm, settings=settings))
        return chosen

    def sample_jobs(self) -> list[Job]:
        """Returns runs like a trial's, fully checked, by which to size the search."""
        return jobs.plan(list(self.games.values()), self.seeds, here=self.here)


def plan(file: TuneFile, schema: Schema, folder: Path, *, here: bool) -> list[Search]:
    searches = []
    for name in file.arms or file.sweep.arms or [""]:
        try:
            searches.append(_search(file, name, schema, folder, here))
        except UsageError as error:
            raise UsageError(f"arm {name}: {error}" if name else str(error)) from None
    for setting in file.search:
        if not any(setting in search.ranges for search in searches):
            raise UsageError(f"{setting} is searched, but every arm sets it or would ignore it")
    return searches


def _search(file: TuneFile, name: str, schema: Schema, folder: Path, here: bool) -> Search:
    own = file.arms.get(name, {})
    # What an arm sets is what makes it that arm, so only its own ranges can replace it.
    ranges = {n: r for n, r in file.search.items() if n not in file.sweep.arms.get(name, {})} | own
    overrides = _SAVINGS | file.settings | {"logdir": [str(folder)]}
    games = arms.by_game(file.sweep, name, overrides, schema, file.games, leaving_out=ranges)
    if not games:
        raise UsageError("it runs on none of the games under `tune:`")
    reasons, scorings = [], {}
    references = [v for key in PLUGGABLE if key in ranges for v in ranges[key].values if ":" in v]
    for title, arm in games.items():
        config = Config(**arm.settings).settled()
        game = jobs.check(config, here=here)
        references += config.references
        reasons.append(_ignored(config, game, ranges, schema, here))
        scorings[title] = _scoring(arm, game, title, alone=len(games) == 1)
    for setting in list(ranges):
        if all(setting in each for each in reasons):
            if setting in own:
                raise UsageError(f"searching {setting} would have no effect: {reasons[0][setting]}")
            del ranges[setting]
    if not ranges:
        raise UsageError("nothing is searched for it: give it ranges under `tune:`")
    return Search(
        name, ranges, games, scorings, file.seeds, code_hashes.of(references), schema, here
    )


def _ignored(
    config: Config, game: Game, ranges: Mapping[str, Range], schema: Schema, here: bool
) -> dict[str, str]:
    """Tries each end and choice alone. Returns the settings that all ignore, with the reason."""

    def of(each: Config) -> dict[str, str]:
        foreign = schema.own.keys() - each.schema.own.keys()
        reasons = relevance.ignored(each, game.ignored_settings(config))
        return reasons | dict.fromkeys(foreign, "no plugin of this arm declares it")

    ignored = of(config)
    for name in [name for name in ranges if name not in ignored]:
        for value in ranges[name].values:
            try:
                jobs.check(changed := config.replace(**{name: value}), here=here)
            except UsageError as error:
                raise UsageError(f"with {name} {arms.spell(value)}: {error}") from None
            ignored = {setting: why for setting, why in ignored.items() if setting in of(changed)}
    return ignored


def _scoring(arm: Arm, game: Game, title: str, *, alone: bool) -> Scoring:
    if not game.is_playable:
        raise UsageError("tune needs a game to score its trials in, and a dataset is none")
    scoring = arm.game.scoring if arm.game else Scoring()
    metric = scoring.metric or scoring.metric_for(_has_success(game))
    if not alone and scoring.normalise(0, metric) is None:
        raise UsageError(
            f"{title} cannot be averaged with other games: under `games:`, give it "
            "`return: {random: X, best: Y}`"
        )
    return dataclasses.replace(scoring, metric=metric)


def _has_success(game: Game) -> bool:
    """Some games say so only as an episode ends, so this plays one at random."""
    rng = np.random.default_rng(0)
    scorer = Scorer(game, {}, alone=True)
    (episode,) = scorer.play(lambda obs: game.spec.random_actions(obs, rng), [{"seed": 0}])
    return episode.success is not None
