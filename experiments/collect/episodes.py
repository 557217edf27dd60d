"""Episodes in a game's own terms, from a policy or from replay."""

import copy
import itertools
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
from minari.data_collector import EpisodeBuffer

from ... import seeds
from ...envs.collection import Seen, TrackedEnv, encode
from ...envs.game import Game
from ...envs.logged import spaces
from ...envs.observations import leaves
from ...envs.trails import Trail
from ...errors import UsageError
from ...replay.buffer import Replay
from ...specs import Array
from ..saved_run import SavedRun


@dataclass
class Logged:
    seen: list[Seen]
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    terminated: bool = False
    seed: int | None = None


def played(saved: SavedRun, steps: int, epsilon: float, seed: int) -> Iterator[Logged]:
    """The last episode is cut where the steps run out."""
    policy, game, rng = saved.load(), saved.game, np.random.default_rng(seed)
    to_states, stream = policy.agent.to_states, seeds.derive(seed, "collect")
    with closing(TrackedEnv(game, {})) as env:
        for level in (seeds.training_level(stream, index) for index in itertools.count()):
            if not (seen := env.reset({"seed": level})):
                continue
            episode, trail, over = Logged([copy.deepcopy(seen)], seed=level), Trail(to_states), None
            while steps and not over:
                state = trail.see(encode(game, [seen]))
                explores = rng.random() < epsilon
                (action,) = (
                    to_states.spec.random_actions(state, rng) if explores else policy.greedy(state)
                ).tolist()
                seen, reward, terminated, over = env.step(action)
                trail.took(action, terminated=terminated)
                episode.seen.append(copy.deepcopy(seen))
                episode.actions.append(game.actions.own(action))
                episode.rewards.append(reward)
                episode.terminated, steps = terminated and bool(over), steps - 1
            yield episode
            if not steps:
                return


def from_replay(saved: SavedRun, steps: int | None) -> Iterator[Logged]:
    game = saved.game
    if not (state := saved.checkpoint.under("replay/")) or not (size := len(state["action"])):
        raise UsageError(f"{saved.checkpoint.path} holds no replay")
    if (steps := steps or size) > size:
        raise UsageError(f"steps: that replay has only {size:,}")
    spec = game.spec.in_replay_of(saved.checkpoint.meta["config"])
    replay = Replay.holding(spec, state)
    successors, waiting = state["successor"], np.arange(size) < steps
    with closing(TrackedEnv(game, {})) as env:
        example = next(filter(None, (env.reset({"seed": seed}) for seed in itertools.count()))).obs
    for first in range(steps):
        chain, row = [], first
        while row < steps and waiting[row]:
            chain.append(row)
            waiting[row], row = False, row + int(successors[row])
        if chain:
            rows = spec.observed_steps(replay.get(np.array(chain)))
            seen = _decoded(game, np.concatenate([rows.obs[:1], rows.next_obs]), example)
            actions = [*map(game.actions.own, rows.action.tolist())]
            yield Logged(seen, actions, rows.reward.tolist(), bool(rows.terminated[-1]))


def _decoded(game: Game, stored: Array, example: Any) -> list[Seen]:
    own = game.decode(stored, [example] * len(stored))
    masks = game.spec.legal_actions(stored) if game.spec.masked else [None] * len(stored)
    seen = [*map(Seen, own, masks)]
    if not np.array_equal(encode(game, seen), stored):
        raise UsageError(
            f"replay keeps too little of {game.config.game}'s observations to give them back: "
            "collect --steps from a checkpoint's policy instead"
        )
    return seen


def storable(space: Any) -> Any:
    """Minari knows text, and not MiniGrid's missions."""
    if isinstance(space, gym.spaces.Dict):
        return gym.spaces.Dict([(key, storable(each)) for key, each in space.items()])
    return spaces.build(spaces.describe(space)) if leaves.is_text(space) else space


def as_buffer(episode: Logged, observations: gym.Space[Any], actions: gym.Space[Any]) -> Any:
    def columns(space: gym.Space[Any], rows: list[Any]) -> Any:
        found = {
            path: [leaves.pick(row, path) for row in rows]
            if leaves.is_text(leaf)
            else leaves.gather(rows, path).astype(leaf.dtype)
            for path, leaf in leaves.of_space(space).items()
        }
        return leaves.assemble(space, found)

    last = np.arange(len(episode.rewards)) == len(episode.rewards) - 1
    given = [each.legal for each in episode.seen if each.legal is not None]
    masks = [np.ones_like(given[0]) if x.legal is None else x.legal for x in episode.seen if given]
    return EpisodeBuffer(
        seed=episode.seed,
        observations=columns(observations, [each.obs for each in episode.seen]),
        actions=columns(actions, episode.actions),
        rewards=episode.rewards,
        terminations=(last & episode.terminated).tolist(),
        truncations=(last & (not episode.terminated)).tolist(),
        infos={"action_mask": np.array(masks, np.int8)} if masks else None,
    )
