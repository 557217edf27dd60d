"""A real explorer steps several environments and sends their transitions in chunks."""

import numpy as np

from .. import seeds
from ..agents.dqn import DQN
from ..envs import Game
from ..envs.collection import Collector, Watch
from ..specs import Array
from .env_generator import LevelSource
from .messages import Chunk, Collect


class Explorer:
    def __init__(
        self, game: Game, agent: DQN, levels: LevelSource, seed: int, watch: Watch | None = None
    ) -> None:
        self.agent, self._game, self._source, self._seed = agent, game, levels, seed
        self._levels, envs = levels.training(seed, {}), agent.config.envs_per_explorer
        self.collector = Collector(
            game, envs, lambda: next(self._levels), {}, watch, agent.to_states
        )
        self.collector.ended = agent.end_episodes

    def _enter(self, phase: int) -> None:
        """The episodes that are under way are left unfinished."""
        self.collector.close()
        self.agent.end_episodes(np.arange(self.agent.config.envs_per_explorer))
        self._game.phase = phase
        stream = seeds.derive(self._seed, phase)
        self._levels = self._source.training(stream, self._game.phase_arguments)

    def close(self) -> None:
        self.collector.close()

    def get_ready(self) -> None:
        """Compiles what its work will need, while the learner compiles its updates."""

    def work(self, task: Collect) -> Chunk:
        return self.collect(task)._replace(metrics=self.agent.metrics.drain())

    def collect(self, task: Collect) -> Chunk:
        agent = self.agent
        agent.progress, agent.model_ready = task.progress, task.model_ready
        if task.phase != self._game.phase:
            self._enter(task.phase)
        if task.visits is not None:
            for way in agent.ways_to_explore:
                way.recall(task.visits)

        def act(obs: Array) -> Array:
            actions = agent.choose_actions(obs, task.epsilon)
            return agent.checked_actions("choose_actions", actions, obs)

        transitions, episodes = self.collector.collect(act, task.steps, task.episodes)
        for way in agent.ways_to_explore:
            way.learn(transitions)
        return Chunk(
            transitions, transitions.size, episodes, stream=self.collector.stream(transitions)
        )
