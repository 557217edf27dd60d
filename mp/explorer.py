"""A real explorer steps several environments and sends their transitions in chunks."""

from functools import cached_property

from ..agents.dqn import DQN
from ..envs import Game
from ..envs.collection import Collector
from ..specs import Array
from .env_generator import LevelSource
from .messages import Chunk, Collect


class Explorer:
    def __init__(self, game: Game, agent: DQN, levels: LevelSource, seed: int) -> None:
        self.game, self.agent = game, agent
        self._levels = levels.training(seed)

    def work(self, task: Collect) -> Chunk:
        return self.collect(task)._replace(metrics=self.agent.metrics.drain())

    def collect(self, task: Collect) -> Chunk:
        agent = self.agent
        agent.progress, agent.model_ready = task.progress, task.model_ready

        def act(obs: Array) -> Array:
            agent.beat()
            actions = agent.choose_actions(obs, task.epsilon)
            return agent.checked_actions("choose_actions", actions, obs)

        transitions, episodes = self._collector.collect(act, task.steps, task.episodes)
        return Chunk(transitions, transitions.size, episodes)

    @cached_property
    def _collector(self) -> Collector:
        return Collector(self.game, self.agent.config.envs_per_explorer, self._next_level)

    def _next_level(self) -> dict[str, object]:
        self.agent.beat()
        return next(self._levels)
