"""Scores a policy on a split, with spreads, intervals and the share of optimal actions."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from ...config import Config
from ...envs.collection import Act, Watch
from ...envs.game import Arguments, Game
from ...envs.scoring import Scorer, summarise
from ...specs import Array
from .. import statistics


def score(
    game: Game, config: Config, arguments: Arguments, act: Act, levels: Sequence[int]
) -> dict[str, Any]:
    """Returns the means of summary.json, and beside each its `_std` and `_interval`."""
    optimal: list[bool] = []

    def watched(obs: Array) -> Array:
        actions = act(obs)
        for each, action in zip(obs, actions, strict=True):
            if (best := game.optimal_actions(each)) is not None and best.any():
                optimal.append(bool(best[action]))
        return actions

    with closing(
        Scorer(game, arguments, Watch(config.stall_timeout), alone=config.envs_per_explorer == 1)
    ) as scorer:
        seeded = [{"seed": seed} for seed in levels]
        episodes = scorer.play(watched, seeded, repeatable=not config.eval_epsilon)
    card = summarise(episodes)
    returns, successes = [e.total_reward for e in episodes], [bool(e.success) for e in episodes]
    judged, several = card["success"] is not None, len(episodes) > 1
    return card | {
        "success_std": float(np.std(successes, ddof=1)) if judged and several else None,
        "success_interval": list(statistics.proportion(successes)[1:]) if judged else None,
        "return_std": float(np.std(returns, ddof=1)) if several else None,
        "return_interval": list(statistics.mean(returns)[1:]) if several else None,
        "optimal_actions": float(np.mean(optimal)) if optimal else None,
    }
