"""How far a run has come, and what its real steps have earned."""

from dataclasses import dataclass

from ..config import Config


@dataclass
class Counters:
    """How far a run has come. Checkpoints hold these fields."""

    # The agent's.
    real_steps: int = 0
    episodes: int = 0
    logged_steps: int = 0  # from a dataset or another run; none of them is among real_steps
    worst_return: float = 0.0  # of those, if it is below 0
    agreement: float = 0.0  # of the greedy policy with real steps, from 0 for chance to 1
    updates: int = 0
    model_updates: int = 0
    imagined_steps: int = 0
    dropped_steps: int = 0  # the part of imagined_steps that was not trusted
    imagined_used: int = 0  # places in Q batches that imagined transitions filled
    first_reward: float = 0.0
    rewarded: bool = False  # whether any real step has had another reward than the first
    rewards_seen: int = 0
    reward_squares: float = 0.0

    # The schedules'.
    epsilon: float = 1.0

    # The rate limiter's.
    learn_from: int = 0  # the real step after which updates are earned
    updates_owed: float = 0.0
    model_updates_owed: float = 0.0
    imagined_owed: float = 0.0

    # The learner process's.
    dyna_env_steps: int = 0  # the part of real_steps that Dyna explorers took
    wall_seconds: float = 0.0
    evaluated: int = 0  # the step, or episode, up to which no evaluation is outstanding


class RateLimiter:
    """Each real step earns updates and imagined transitions, at the ratios in the settings."""

    def __init__(self, config: Config, counters: Counters) -> None:
        self._config, self._counters = config, counters
        counters.learn_from = config.reading_steps + config.learning_starts

    def earn_updates(self, steps: int) -> None:
        earning = min(steps, max(0, self._counters.real_steps - self._counters.learn_from))
        self._counters.updates_owed += self._config.updates_per_step * earning

    def earn_offline_updates(self, steps: int) -> None:
        """The last call is made whole."""
        config, counters = self._config, self._counters
        left = config.offline_updates - counters.updates
        most = left + -left % config.updates_per_call
        counters.updates_owed = min(counters.updates_owed + config.updates_per_step * steps, most)

    def earn_model_updates(self, steps: int, effort: float) -> None:
        self._counters.model_updates_owed += self._config.model_updates_per_step * effort * steps

    def earn_imagination(self, steps: int) -> None:
        self._counters.imagined_owed += self._config.imagined_per_step * steps

    def spend_updates(self, count: int) -> bool:
        """Takes `count` Q updates off those owed, if there are so many."""
        enough = self._counters.updates_owed >= count
        self._counters.updates_owed -= count * enough
        return enough

    def spend_model_updates(self, count: int) -> bool:
        enough = self._counters.model_updates_owed >= count
        self._counters.model_updates_owed -= count * enough
        return enough

    def spend_imagination(self, count: int) -> None:
        self._counters.imagined_owed -= count

    @property
    def wants_imagination(self) -> bool:
        return self._counters.imagined_owed > 0

    def wait_for_refill(self) -> None:
        """Pauses updates while a lost buffer regains a tenth of its size. None are made up."""
        config, counters = self._config, self._counters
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
