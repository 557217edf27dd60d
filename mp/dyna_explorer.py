"""A Dyna explorer passes observations through the model to fill the imagined buffer."""

from ..agents.imagination import imagine
from ..specs import Array
from . import explorer
from .context import Context
from .messages import Chunk, Collect, Imagine


class DynaExplorer(explorer.Explorer):
    def work(self, task: Collect | Imagine) -> Chunk:
        assert isinstance(task, Imagine)
        starts, steps, episodes = task.starts, 0, []
        if task.walk:  # --dyna_source env
            walked = self.collect(task.walk)
            if not self.game.has_dynamics:
                return walked  # Dyna* with only the environment itself to ask
            starts, steps, episodes = walked.rows.obs, walked.real_steps, walked.episodes
        assert starts is not None
        rows, dropped = imagine(
            self.game.spec,
            self.policy.dynamics,
            self._q_values,
            starts,
            horizon=task.horizon,
            epsilon=task.epsilon,
            uncertainty_limit=task.uncertainty_limit,
            rng=self._rng,
        )
        return Chunk(rows, steps, episodes, dropped)

    def _q_values(self, obs: Array) -> Array:
        self._beat()
        return self.policy.q_values(obs)


def run(context: Context) -> None:
    explorer.run(context, DynaExplorer)
