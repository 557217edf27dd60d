"""A model of a game, as a Gymnasium environment. Only first observations are the game's."""

import copy
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, utils

from .. import seeds
from ..errors import UsageError
from ..specs import START, Array, Dynamics, Outcome, States
from . import wrappers
from .collection import Collector, encode
from .game import Game
from .trails import Trail

_EPISODES_FOR_THE_LIMIT = 5
_DRAWS = 8  # for a step whose samples are no observations, such as a MiniGrid with two agents


class VectorSimulator(VectorEnv[Any, Any, Any]):
    """An episode that has ended starts afresh at its next step, as in Gymnasium's own."""

    def __init__(
        self,
        game: Game,
        dynamics: Dynamics,
        to_states: States,
        num_envs: int,
        max_episode_steps: int | None,
        rng: np.random.Generator,
    ) -> None:
        for name, value in (("num_envs", num_envs), ("max_episode_steps", max_episode_steps)):
            if value is not None and value < 1:
                raise UsageError(f"{name} must be at least 1, not {value}")
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs, self.np_random = num_envs, rng
        self.single_observation_space = copy.deepcopy(game.observation_space)
        self.single_action_space = copy.deepcopy(game.declared.actions)
        self.observation_space = utils.batch_space(self.single_observation_space, num_envs)
        self.action_space = utils.batch_space(self.single_action_space, num_envs)
        self._game, self._dynamics = game, dynamics
        self._spec = to_states.spec
        self.max_episode_steps = max_episode_steps or episode_limit(game)
        self._real = Collector(game, 1, self._training_level)
        self._stored = np.zeros((num_envs, *self._spec.shape), self._spec.dtype)
        self._trails = [Trail(to_states) for _ in range(num_envs)]
        self._own: list[Any] = []
        self._steps, self._over = np.zeros(num_envs, int), np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if options:
            raise UsageError("a simulator's reset takes no options")
        super().reset(seed=seed)
        self._own = [None] * self.num_envs
        self._start(np.arange(self.num_envs))
        self._over[:] = False
        return self._observations(), self._infos(np.zeros(self.num_envs, np.float32))

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        return self.step_each([*utils.iterate(self.action_space, actions)])

    def step_each(self, actions: list[Any]) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        """`step`, for a list of single actions."""
        if not self._own:
            raise gym.error.ResetNeeded("call reset before step")
        numbers = self._game.actions.numbers(actions)
        if len(numbers) != self.num_envs:
            raise UsageError(f"there are {self.num_envs} environments and {len(numbers)} actions")
        outcome, lost = self._draw(numbers)
        for trail, action in zip(self._trails, numbers.tolist(), strict=True):
            trail.took(action)
        self._stored = Trail.see_each(self._trails, seen := self._spec.observed(outcome.next_obs))
        self._own = [*self._game.decode(seen, self._own)]
        self._steps += 1
        self._start(np.flatnonzero(self._over))
        going = ~self._over
        terminated = going & outcome.terminated
        truncated = going & ~terminated & (lost | (self._steps >= self.max_episode_steps))
        self._over = terminated | truncated
        reward = np.where(going, outcome.reward, 0.0)
        infos = self._infos(going * outcome.uncertainty)
        return self._observations(), reward, terminated, truncated, infos

    def action_masks(self) -> Array:
        """Returns [num_envs, actions] booleans."""
        return self._spec.legal_actions(self._stored)

    def close_extras(self, **_: Any) -> None:
        self._real.close()

    def _draw(self, actions: Array) -> tuple[Outcome, Array]:
        """Also marks the rows that got no possible observation. Those stay as they were, unpaid."""
        count = self.num_envs
        reward, ended, uncertainty = np.zeros(count), np.zeros(count, bool), np.zeros(count)
        outcome, lost = Outcome(self._stored.copy(), reward, ended, uncertainty), ~ended
        for _ in range(_DRAWS):
            if not len(rows := np.flatnonzero(lost)):
                break
            drawn = self._dynamics.step(self._stored[rows], actions[rows], self.np_random)
            valid = self._spec.valid(drawn.next_obs)
            for column, values in zip(outcome, drawn, strict=True):
                column[rows[valid]] = values[valid]
            uncertainty[rows], lost[rows] = drawn.uncertainty, ~valid
        return outcome, lost

    def _training_level(self) -> dict[str, int]:
        """Whatever the seed, nothing that trains here meets a held-out level."""
        return {"seed": seeds.training_level(int(self.np_random.integers(2**30)), 0)}

    def _start(self, rows: Array) -> None:
        for row in rows:
            seen = self._real.first_observation()
            stored = encode(self._game, [seen])
            self._trails[row].took(START)
            self._stored[row], self._steps[row] = self._trails[row].see(stored)[0], 0
            self._own[row] = self._game.decode(stored, [seen.obs])[0]  # in the declared types

    def _observations(self) -> Any:
        empty: Any = utils.create_empty_array(self.single_observation_space, self.num_envs)
        return utils.concatenate(self.single_observation_space, self._own, empty)

    def _infos(self, uncertainty: Array) -> dict[str, Any]:
        infos = {"uncertainty": uncertainty}
        if self._spec.masked:
            infos["action_mask"] = self.action_masks().astype(np.int8)
        return infos | {f"_{name}": np.ones(self.num_envs, bool) for name in infos}


class Simulator(gym.Env[Any, Any]):
    def __init__(self, one: VectorSimulator) -> None:
        self._one, self.np_random = one, one.np_random
        self.observation_space = one.single_observation_space
        self.action_space = one.single_action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._one.np_random = self.np_random
        return self._only(*self._one.reset(options=options))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, reward, terminated, truncated, infos = self._one.step_each([action])
        obs, info = self._only(observations, infos)
        return obs, reward.item(), terminated.item(), truncated.item(), info

    def action_masks(self) -> Array:
        """Returns a flag for each action."""
        return np.asarray(self._one.action_masks()[0])

    def close(self) -> None:
        self._one.close()

    def _only(self, observations: Any, infos: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        info = {name: x[0] for name, x in infos.items() if not name.startswith("_")}
        return next(utils.iterate(self._one.observation_space, observations)), info


def episode_limit(game: Game) -> int:
    """Returns the step at which the game cuts an episode, which no model predicts."""
    with closing(game.make()) as env:
        limits, declared = wrappers.limits(env), wrappers.has_limit(env)
    limits += filter(None, [game.config.max_episode_steps, game.longest_episode()])
    if not (declared or game.limits_itself):
        limits += _own_limit(game)
    return min(limits, default=wrappers.LONGEST_EPISODE)


def _own_limit(game: Game) -> list[int]:
    """Returns the length at which the game cut several random episodes, if it cut all alike."""
    rng, levels = np.random.default_rng(0), iter(range(seeds.TRAINING_LEVELS.start))
    ended, cuts = 0, []
    with closing(Collector(game, 1, lambda: {"seed": next(levels)})) as real:
        while ended < _EPISODES_FOR_THE_LIMIT:
            step, episodes = real.collect(lambda obs: game.spec.random_actions(obs, rng), 1, 1)
            cuts += [episode.length for episode in episodes if step.truncated.any()]
            ended += len(episodes)
    return cuts[:1] if len(cuts) > len(set(cuts)) == 1 else []
