"""A real explorer steps several environments and sends their transitions in chunks."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from .. import runtime
from ..agents.exploration import Curiosity
from ..agents.policy import Policy
from ..envs import open_game
from ..envs.collection import Collector
from ..specs import Array
from .context import Context, workers
from .env_generator import LevelSource
from .messages import Chunk, Collect, Hello
from .worker import serve


class Explorer:
    def __init__(
        self, policy: Policy, levels: LevelSource, seed: int, beat: Callable[[], None]
    ) -> None:
        self.policy, self.game = policy, policy.game
        self._levels = levels.training(seed)
        self._rng = np.random.default_rng(seed)
        self._beat = beat

    @cached_property
    def _actor(self) -> Collector:
        return Collector(self.game, self.game.config.envs_per_explorer, self._next_level)

    @cached_property
    def _curiosity(self) -> Curiosity:
        return Curiosity(self.game.spec)

    def _next_level(self) -> dict[str, object]:
        self._beat()
        return next(self._levels)

    def collect(self, task: Collect) -> Chunk:
        rows, episodes = self._actor.collect(partial(self._act, task), task.steps, task.episodes)
        return Chunk(rows, rows.size, episodes)

    def _act(self, task: Collect, obs: Array) -> Array:
        """Epsilon-greedy, except that the model picks a share of the exploring actions."""
        self._beat()
        actions = self._rng.integers(self.game.spec.num_actions, size=len(obs))
        chance = self._rng.random(len(obs))
        if (greedy := chance >= task.epsilon).any():
            actions[greedy] = self.policy.plan(obs[greedy], task.plan_budget, self._rng)
        if task.curiosity and self.game.has_dynamics:
            self._curiosity.remember(obs)
            if (curious := chance < task.epsilon * task.curiosity).any():
                dynamics = self.policy.dynamics
                actions[curious] = self._curiosity.choose(dynamics, obs[curious], self._rng)
        return actions

    def work(self, task: Collect) -> Chunk:
        return self.collect(task)


def run(context: Context, kind: type[Explorer] = Explorer) -> None:
    config = context.config
    runtime.give_way()
    context.set_up_tensorflow(gpu=config.gpu_explorer)
    game = open_game(config)
    explorer = kind(Policy(game), LevelSource(game, context), context.seed, context.beat)
    hello = Hello(context.name, workers(config)[context.name], context.epoch)
    serve(context.link(), hello, explorer.policy.load, explorer.work)
