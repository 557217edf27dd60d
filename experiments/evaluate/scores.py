"""Scores a policy on a split, with spreads, intervals and the share of optimal actions."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from ...agents.policy import Policy
from ...envs.collection import Watch
from ...envs.familiarity import Familiarity
from ...envs.game import Arguments
from ...envs.scoring import Scorer, summarise
from ...specs import Array
from .. import statistics


def score(
    policy: Policy,
    budget: int,
    arguments: Arguments,
    levels: Sequence[int],
    familiarity: Familiarity,
) -> dict[str, Any]:
    """Returns the means of summary.json, and beside each its `_std` and `_interval`."""
    game, config, act = policy.game, policy.config, policy.scored(budget)
    to_states = policy.agent.to_states
    optimal: list[bool] = []

    def watched(obs: Array) -> Array:
        actions = act(obs)
        for each, action in zip(to_states.spec.observed(obs), actions, strict=True):
            if (best := game.optimal_actions(each)) is not None and best.any():
                optimal.append(bool(best[action]))
        return actions

    with closing(
        Scorer(game, arguments, Watch(config.stall_timeout), alone=config.envs_per_explorer == 1)
    ) as scorer:
        seeded = [{"seed": seed} for seed in levels]
        episodes = scorer.play(
            watched, seeded, repeatable=not config.eval_epsilon, to_states=to_states
        )
    card = summarise(episodes, game.achievements)
    returns, successes = [e.total_reward for e in episodes], [bool(e.success) for e in episodes]
    judged, several = card["success"] is not None, len(episodes) > 1
    return card | {
        "seen": familiarity.share([episode.first for episode in episodes]),
        "levels_left_out": len(levels) - len(episodes),
        "success_std": float(np.std(successes, ddof=1)) if judged and several else None,
        "success_interval": list(statistics.proportion(successes)[1:]) if judged else None,
        "return_std": float(np.std(returns, ddof=1)) if several else None,
        "return_interval": list(statistics.mean(returns)[1:]) if several else None,
        "optimal_actions": float(np.mean(optimal)) if optimal else None,
    }
