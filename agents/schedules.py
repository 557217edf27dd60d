"""Counters, schedules and ratios. They decide the experiment; the scheduler never does."""

from dataclasses import dataclass

from ..config import Config


@dataclass
class Counters:
    """How far a run has come. Checkpoints hold these fields."""

    real_steps: int = 0
    dyna_env_steps: int = 0  # the part of real_steps that Dyna explorers took
    episodes: int = 0
    imagined_steps: int = 0
    dropped_steps: int = 0  # the part of imagined_steps that was not trusted
    updates: int = 0
    model_updates: int = 0
    wall_seconds: float = 0.0

    epsilon: float = 1.0
    rewarded: bool = False  # whether any real step has had a reward
    learn_from: int = 0  # the real step after which updates are earned
    evaluated: int = 0  # the step, or episode, up to which no evaluation is outstanding
    updates_owed: float = 0.0
    model_updates_owed: float = 0.0
    imagined_owed: float = 0.0


class Pacing:
    """Each real step earns updates and imagined rows, at the ratios in the settings."""

    def __init__(self, config: Config, counters: Counters | None = None) -> None:
        self._config = config
        self.counters = counters or Counters(learn_from=config.learning_starts)

    @property
    def progress(self) -> float:
        return self._config.progress(self.counters.real_steps, self.counters.episodes)

    @property
    def lr_factor(self) -> float:
        return 1 - self.progress * (1 - self._config.lr_final_share)

    @property
    def beta(self) -> float:
        first = self._config.priority_beta
        return first + self.progress * (1 - first)

    @property
    def model_ready(self) -> bool:
        config = self._config
        warm = not config.learn_dyna_model or self.counters.model_updates >= config.model_warmup
        return config.imagines and warm

    def count_real(self, steps: int, episodes: int) -> None:
        """Counts steps of any environment, and moves the schedules on."""
        config, counters, before = self._config, self.counters, self.progress
        counters.real_steps += steps
        counters.episodes += episodes
        earning = min(steps, max(0, counters.real_steps - counters.learn_from))
        counters.updates_owed += config.updates_per_step * earning
        # Until some step has paid, the greedy policy knows nothing and would only stand still.
        if counters.rewarded:
            fall = (self.progress - before) / config.epsilon_share * (1 - config.epsilon_final)
            counters.epsilon = max(config.epsilon_final, counters.epsilon - fall)

    def count_replayed(self, rows: int, model_effort: float) -> None:
        """Counts rows that entered the real buffer, which are what the model feeds on."""
        config, counters = self._config, self.counters
        if self.model_ready:
            counters.imagined_owed += config.imagined_per_step * rows
        if config.learns_model:
            effort = model_effort if self.model_ready else 1.0
            counters.model_updates_owed += config.model_updates_per_step * effort * rows

    def count_imagined(self, kept: int, dropped: int) -> None:
        self.counters.imagined_steps += kept + dropped
        self.counters.dropped_steps += dropped
        self.counters.imagined_owed -= kept + dropped

    def refill(self) -> None:
        """Pauses updates while a lost buffer regains a tenth of its rows. None are made up."""
        config, counters = self._config, self.counters
        lost = min(counters.real_steps, config.size_buffer)
        counters.learn_from = counters.real_steps + max(config.learning_starts, lost // 10)
        counters.updates_owed = counters.model_updates_owed = counters.imagined_owed = 0.0


class Every:
    """Says when a growing count has passed another multiple of `period`."""

    def __init__(self, period: float | None, start: float = 0) -> None:
        self._period, self._last = period, start

    def due(self, count: float) -> bool:
        last, self._last = self._last, count
        return self._period is not None and count // self._period > last // self._period
