"""A real explorer steps several environments and sends their transitions in chunks."""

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
        self.agent = agent
        envs = agent.config.envs_per_explorer
        self.collector = Collector(game, envs, levels.training(seed).__next__, watch=watch)

    def close(self) -> None:
        self.collector.close()

    def work(self, task: Collect) -> Chunk:
        return self.collect(task)._replace(metrics=self.agent.metrics.drain())

    def collect(self, task: Collect) -> Chunk:
        agent = self.agent
        agent.progress, agent.model_ready = task.progress, task.model_ready

        def act(obs: Array) -> Array:
            actions = agent.choose_actions(obs, task.epsilon)
            return agent.checked_actions("choose_actions", actions, obs)

        transitions, episodes = self.collector.collect(act, task.steps, task.episodes)
        return Chunk(
            transitions, transitions.size, episodes, stream=self.collector.stream(transitions)
        )
