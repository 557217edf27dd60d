"""Arms compared across games, by their greedy policies' normalised final scores."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...specs import Array
from .. import statistics
from ..statistics import Estimate
from .results import Result, by_game


@dataclass(frozen=True)
class Suite:
    """Some games, and the arms that were run on every one of them."""

    games: list[str]
    scores: dict[str, list[Array]]
    """For each arm and then each game, the normalised score of each seed."""
    results: list[Result]
    """Those behind the scores, and the empty ones that kept an arm or a game out of the suite."""

    def of(self, *arms: str) -> list[Result]:
        return [result for result in self.results if result.group.name in arms]

    def seeds(self, *arms: str) -> list[int]:
        return [len(scores) for arm in arms or self.scores for scores in self.scores[arm]]

    @cached_property
    def interquartile_means(self) -> dict[str, Estimate]:
        return {arm: statistics.interquartile_mean(own) for arm, own in self.scores.items()}

    @cached_property
    def families(self) -> dict[str, dict[str, Estimate]]:
        """For each family that the sweep file names, each arm's IQM over its games."""
        named = {result.group.game: result.group.scoring.family for result in self.results}
        places: dict[str, list[int]] = {}
        for place, game in enumerate(self.games):
            if family := named[game]:
                places.setdefault(family, []).append(place)
        return {
            family: {
                arm: statistics.interquartile_mean([own[place] for place in members])
                for arm, own in self.scores.items()
            }
            for family, members in places.items()
        }

    @cached_property
    def improvements(self) -> dict[tuple[str, str], Estimate]:
        """For each pair of arms, the chance that the first beats the second."""
        return {
            (x, y): statistics.probability_of_improvement(self.scores[x], self.scores[y])
            for x, y in itertools.combinations(self.scores, 2)
        }

    @cached_property
    def thresholds(self) -> Array:
        """Normalised scores from 0 to 1, or as far beyond as any run went."""
        every = np.concatenate([[0, 1], *(each for own in self.scores.values() for each in own)])
        return np.linspace(every.min(), every.max(), 201)

    @cached_property
    def profiles(self) -> dict[str, tuple[Array, Array, Array]]:
        at = self.thresholds
        return {arm: statistics.performance_profile(own, at) for arm, own in self.scores.items()}


def headlines(results: Sequence[Result]) -> list[Result]:
    """Returns the results on each game's own split: the sweep file's, or else the first shown."""
    chosen = []
    for own in by_game(results):
        split = own[0].group.scoring.split or own[0].split
        chosen += [result for result in own if result.split == split and not result.budget]
    return chosen


def collect(results: Sequence[Result]) -> tuple[list[Suite], list[str]]:
    """Returns a suite for each set of games that some arm was run on, and warnings.

    So no average over some games is ever set beside an average over others. Ablations have their
    own table, since games differ in their parts.
    """
    results = [result for result in results if not result.group.ablation]
    games = {own[0].group.game: own for own in by_game(results)}
    if len(games) < 2:
        return [], []
    scores: dict[str, dict[str, Array]] = {}
    chosen = headlines(results)
    for result in chosen:
        group = result.group
        normalised = [group.scoring.normalise(final, result.metric) for final in result.finals]
        if normalised and None not in normalised:
            scores.setdefault(group.name, {})[group.game] = np.array(normalised)
    sets = dict.fromkeys(tuple(own) for own in scores.values() if len(own) > 1)
    suites = []
    for shared in sorted(sets, key=len, reverse=True):
        arms = [arm for arm, own in scores.items() if own.keys() >= set(shared)]
        table = {arm: [scores[arm][game] for game in shared] for arm in arms}
        suites.append(Suite(list(shared), table, [r for r in chosen if _bears(r, arms, shared)]))
    counted = {game for own in scores.values() for game in own}
    return suites, [_why_not(own) for game, own in games.items() if game not in counted]


def _bears(result: Result, arms: Sequence[str], games: Sequence[str]) -> bool:
    inside = result.group.name in arms, result.group.game in games
    return all(inside) if result.runs else any(inside)


def _why_not(results: Sequence[Result]) -> str:
    group = results[0].group
    if not any(result.runs for result in results):
        cause = "none of its runs has finished"
    elif group.scoring.normalise(0, results[0].metric) is None:
        cause = "its sweep file gives no `return: {random: X, best: Y}` for it under `games:`"
    else:
        cause = f"its split, {group.scoring.split}, is not among those shown"
    return f"{group.game} is left out of the scores across games: {cause}"
