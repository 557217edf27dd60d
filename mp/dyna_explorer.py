"""A Dyna explorer passes observations through the model to fill the imagined buffer."""

import numpy as np

from ..agents.dyna import Dyna
from ..specs import Transitions
from .explorer import Explorer
from .messages import Chunk, Collect, Imagine


class DynaExplorer(Explorer):
    def get_ready(self) -> None:
        agent, config = self.agent, self.agent.config
        assert isinstance(agent, Dyna)
        if config.learns_model and config.step_limit > config.learning_starts:
            blank = Transitions.empty(agent.spec, config.rollouts_per_order)
            rng = np.random.default_rng(0)
            if agent.dynamics and not agent.rolled_ahead(blank.obs, 1, 0.0, rng):
                for rows in (1, 64):
                    agent.dynamics.step(blank.obs[:rows], blank.action[:rows], rng)

    def work(self, task: Collect | Imagine) -> Chunk:
        agent = self.agent
        assert isinstance(task, Imagine) and isinstance(agent, Dyna)
        starts, steps, episodes = task.starts, 0, []
        if task.walk:  # --dyna_source env
            walked = self.collect(task.walk)
            if agent.dynamics is None:  # Dyna* with only the environment itself to ask
                return walked._replace(metrics=agent.metrics.drain())
            starts, steps, episodes = walked.transitions.obs, walked.real_steps, walked.episodes
        assert starts is not None
        agent.progress, agent.model_ready = task.progress, True
        agent.uncertainty_limit, agent.halting_reward = task.uncertainty_limit, task.halting_reward
        rollouts = agent.imagine(starts, task.horizon, task.epsilon)
        return Chunk(rollouts.transitions, steps, episodes, rollouts.dropped, agent.metrics.drain())
