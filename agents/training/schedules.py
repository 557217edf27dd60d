"""Everything that changes as a run nears its limit. No clock has a part in it."""

from typing import NamedTuple

from ...config import Config
from ...models.heads import huber
from ..counters import Counters
from ..exploration import waiting
from . import lr_decay, real_finish


class Pace(NamedTuple):
    """The arguments of a Q update that follow from the run's progress."""

    lr: float
    done: int
    lag: float
    huber_delta: float


class Schedules:
    def __init__(self, config: Config, counters: Counters) -> None:
        self._config, self._counters = config, counters

    @property
    def progress(self) -> float:
        counters = self._counters
        return self._config.progress(counters.real_steps, counters.episodes, counters.updates)

    @property
    def is_offline(self) -> bool:
        return self._counters.updates < self._config.offline_updates

    @property
    def caution(self) -> float:
        """1 offline, and then down to 0 as real steps take the place of pessimism."""
        config, annealing = self._config, self._config.anneal_share * self._config.step_limit
        return max(1 - self._counters.real_steps / max(annealing, 1), 0) * bool(
            config.offline_updates
        )

    @property
    def annealed(self) -> float:
        """From 0 to 1: how far the shortcuts that bias early learning have been withdrawn."""
        return min(self.progress / self._config.anneal_share, 1.0)

    @property
    def unfinished(self) -> float:
        return real_finish.unfinished(self._config.real_finish, self.progress)

    @property
    def n_step(self) -> int:
        return 1 + round((self._config.n_step - 1) * self.unfinished)

    @property
    def lr_factor(self) -> float:
        return lr_decay.factor(self._config.lr_final_share, self.progress)

    @property
    def beta(self) -> float:
        first = self._config.priority_beta
        return first + self.annealed * (1 - first)

    @property
    def pace(self) -> Pace:
        lr, delta = self._config.lr * self.lr_factor, huber.delta(self._config, self.annealed)
        return Pace(lr, self._counters.updates, self.unfinished, delta)

    def lower_epsilon(self, progress_before: float) -> None:
        config, counters = self._config, self._counters
        least = max(config.epsilon_final, waiting.least_epsilon(config, counters))
        fall = (self.progress - progress_before) / config.epsilon_share * (1 - config.epsilon_final)
        counters.epsilon = max(least, counters.epsilon - fall)
