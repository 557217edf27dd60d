"""Sets a finished run beside the exact answers of its game, which must have a table `P`."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dyna_dqn import api
from dyna_dqn.specs import Array
from dyna_dqn.store.run_folder import open_checkpoint

WELL_VISITED = 100
RAREST = 0.005
_DRAWS = 2048
_NEAR = 0.2  # a vector further than this from every state's is no state
Odds = dict[tuple[int, int], dict[tuple[int, float, bool], float]]
"""(state, action) -> (next state, reward, terminated) -> a chance or a count."""


class Errors(NamedTuple):
    """The first three are shares of the range of the optimal Q-values."""

    regret: float  # how far the greedy policy's value is below the best
    counts_regret: float  # the same for value iteration on the run's counts, which has its luck
    q_error: float  # the worst gap to value iteration on the run's counts, where well visited
    odds_sigmas: float | None  # the model's worst gap to those counts, in standard errors
    reward_sigmas: float | None  # the same for its mean reward


def solve(odds: Odds, shape: tuple[int, int], gamma: float, policy: Array | None = None) -> Array:
    """Returns the best policy's Q-values, or those of `policy`. An action without odds has NaN."""
    rewards, moves = np.full(shape, np.nan), np.zeros((*shape, shape[0]))
    for pair, outcomes in odds.items():
        total = sum(outcomes.values())
        rewards[pair] = sum(n * reward for (_, reward, _), n in outcomes.items()) / total
        for (following, _, ended), n in outcomes.items():
            moves[(*pair, following)] += n / total * (not ended)
    q = rewards
    for _ in range(round(np.log(1e-7) / np.log(gamma))):
        values = np.fmax.reduce(q, axis=1) if policy is None else q[np.arange(len(q)), policy]
        q = rewards + gamma * moves @ np.nan_to_num(values)
    return q


def measure(folder: Path) -> Errors:
    policy = api.load_policy(folder)
    spec, gamma = policy.game.spec, policy.config.gamma
    with policy.game.make() as env:
        rules: Any = env.unwrapped
        shape = len(rules.P), spec.num_actions
        looks = getattr(rules, "looks", np.arange(shape[0]))
        masks = np.array([*map(rules.action_mask, looks)], bool) if spec.masked else None
    stored = policy.game.encode(looks, masks)
    truth: Odds = defaultdict(lambda: defaultdict(float))
    for state, action in np.ndindex(shape):
        if masks is None or masks[state, action]:
            for chance, following, reward, ended in rules.P[state][action]:
                truth[state, action][following, reward, ended] += chance
    prizes = np.unique([reward for each in truth.values() for _, reward, _ in each])
    points = spec.split(stored)[0].reshape(len(stored), -1).astype(np.float32)

    def states(obs: Array) -> list[int]:
        flat = spec.split(obs)[0].reshape(len(obs), -1)
        distinct, places = np.unique(flat, axis=0, return_inverse=True)
        gaps = np.abs(distinct[:, None] - points).max(axis=2)
        return list(np.where(gaps.min(axis=1) < _NEAR, gaps.argmin(axis=1), -1)[places].tolist())

    def outcomes(next_obs: Array, reward: Array, ended: Array) -> list[tuple[int, float, bool]]:
        nearest = prizes[np.abs(reward[:, None] - prizes).argmin(axis=1)]
        return list(zip(states(next_obs), nearest.tolist(), ended.tolist(), strict=True))

    replay = open_checkpoint(folder).under("replay/")
    counts: Odds = defaultdict(lambda: defaultdict(float))
    happened = outcomes(replay["next_obs"], replay["reward"], replay["terminated"])
    pairs = zip(states(replay["obs"]), replay["action"].tolist(), strict=True)
    for pair, outcome in zip(pairs, happened, strict=True):
        counts[pair][outcome] += 1
    visited = [pair for pair, each in counts.items() if sum(each.values()) >= WELL_VISITED]

    q, best = policy.q_values(looks, masks), solve(truth, shape, gamma)
    span, counted = np.nanmax(best) - np.nanmin(best), solve(counts, shape, gamma)

    def regret(values: Array) -> float:
        greedy = values.argmax(axis=1)
        earned = solve(truth, shape, gamma, greedy)[np.arange(len(q)), greedy]
        return max(float(rules.initial_state_distrib @ (np.nanmax(best, 1) - earned) / span), 0)

    q_error = max((abs(q[pair] - counted[pair]) for pair in visited), default=np.nan)
    untried = np.where(np.isnan(best), -np.inf, np.finfo(float).min)
    of_counts = regret(np.where(np.isnan(counted), untried, counted))
    of_values = regret(q), of_counts, float(q_error / span)
    if not policy.config.learns_model:
        return Errors(*of_values, None, None)
    gaps, rng = [], np.random.default_rng(0)
    for state, action in visited:
        asked = stored[[state] * _DRAWS], np.full(_DRAWS, action)
        drawn = policy.dynamics.step(*asked, rng)
        seen = counts[state, action]
        real = np.repeat([reward for _, reward, _ in seen], [*map(int, seen.values())])
        gaps.append(
            (
                _odds_gap(seen, Counter(outcomes(*drawn[:3]))),
                _mean_gap(real, drawn.reward, np.abs(prizes).max()),
            )
        )
    return Errors(*of_values, *np.max(gaps or [(np.nan, np.nan)], axis=0).tolist())


def _odds_gap(real: dict[Any, float], drawn: Counter[Any]) -> float:
    """The worst two-sample z among the outcomes to which either gives odds of `RAREST`."""
    ours, theirs = np.array([(drawn[key], real.get(key, 0)) for key in {*real, *drawn}]).T
    m, n = ours.sum(), theirs.sum()
    pooled = (ours + theirs) / (m + n)
    error = np.sqrt(pooled * (1 - pooled) * (1 / m + 1 / n)) + 1e-12
    counted = np.maximum(ours / m, theirs / n) >= RAREST
    return float((np.abs(ours / m - theirs / n) / error)[counted].max())


def _mean_gap(real: Array, drawn: Array, largest: float) -> float:
    """The same for means. No sample can rule out one more of the largest reward."""
    variance = np.concatenate([real, drawn]).var() * (1 / len(real) + 1 / len(drawn))
    return float(abs(drawn.mean() - real.mean()) / np.sqrt(variance + (largest / len(real)) ** 2))
