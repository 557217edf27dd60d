"""Collects real transitions from several environments at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import require_finite
from ..specs import Array, Episode, Transitions
from .game import Arguments, Env, Game

Act = Callable[[Array], Array]
"""Maps a batch of encoded observations to actions."""


class TrackedEnv:
    """One environment, and the tally of its current episode."""

    def __init__(self, game: Game, env: Env) -> None:
        self._game, self.env = game, env

    def reset(self, level: dict[str, Any]) -> Any:
        """Starts an episode, with `level` as the arguments of the environment's `reset`."""
        self._total, self._length = 0.0, 0
        return self.env.reset(**level)[0]

    def step(self, action: int) -> tuple[Any, float, bool, Episode | None]:
        """Returns the observation, reward and termination, and the episode if it is over."""
        action += self._game.first_action
        obs, raw_reward, terminated, truncated, info = self.env.step(action)
        reward, terminated = float(raw_reward), bool(terminated)
        if not abs(reward) < 3e38:  # the limit of float32; NaN fails too
            require_finite(np.inf, f"a reward from the environment ({reward})")
        self._total += reward
        self._length += 1
        if not (terminated or truncated):
            return obs, reward, False, None
        success = self._game.success(reward, terminated, info)
        return obs, reward, terminated, Episode(self._total, self._length, success)

    def give_up(self) -> Episode:
        """Ends the episode as a failure."""
        return Episode(self._total, self._length, False)


class Collector:
    """Steps its environments with one batched decision. Episodes run on between calls."""

    def __init__(
        self,
        game: Game,
        envs: int,
        next_level: Callable[[], dict[str, Any]],
        arguments: Arguments | None = None,
    ) -> None:
        self._game, self._next_level = game, next_level
        self._slots = [TrackedEnv(game, game.make(arguments)) for _ in range(envs)]
        self._obs = game.encode([slot.reset(next_level()) for slot in self._slots])
        self._first = 0

    def collect(self, act: Act, steps: int, max_episodes: int) -> tuple[Transitions, list[Episode]]:
        """Takes `steps` steps, or fewer if `max_episodes` episodes end first."""
        rows = Transitions.empty(self._game.spec, steps)
        episodes: list[Episode] = []
        taken, envs = 0, len(self._slots)
        while taken < steps and len(episodes) < max_episodes:
            # A step ends at most one episode, so this many cannot overshoot either limit.
            count = min(envs, steps - taken, max_episodes - len(episodes))
            episodes += self._step(act, rows.take(slice(taken, taken + count)))
            taken += count
        rows = rows.take(slice(taken))
        # Environments take strict turns, so an episode's next step is `envs` rows on.
        goes_on = ~(rows.terminated | rows.truncated) & (np.arange(taken) + envs < taken)
        rows.successor[goes_on] = envs
        return rows, episodes

    def _step(self, act: Act, rows: Transitions) -> list[Episode]:
        """Fills `rows` with one step each from the environments whose turn it is."""
        turns = (self._first + np.arange(rows.size)) % len(self._slots)
        self._first = (int(turns[-1]) + 1) % len(self._slots)
        rows.obs[:] = self._obs[turns]
        rows.action[:] = act(rows.obs)
        actions = rows.action.tolist()
        results = [self._slots[i].step(a) for i, a in zip(turns.tolist(), actions, strict=True)]
        observations, rewards, terminated, endings = zip(*results, strict=True)
        # Encoded before any reset, since an environment may reuse its observation's array.
        rows.next_obs[:] = self._obs[turns] = self._game.encode(observations)
        rows.reward[:] = self._game.training_reward(np.array(rewards))
        rows.terminated[:] = terminated
        over = np.array([ending is not None for ending in endings])
        rows.truncated[:] = over & ~rows.terminated
        if over.any():
            fresh = [self._slots[i].reset(self._next_level()) for i in turns[over]]
            self._obs[turns[over]] = self._game.encode(fresh)
        return [ending for ending in endings if ending]
