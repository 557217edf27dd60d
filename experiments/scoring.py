"""How one game of a sweep is scored, so that it can be compared with other games."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Metric = Literal["success", "return"]


def headline_first(splits: Iterable[str]) -> list[str]:
    """Puts `test` first, where there is one, and then `train`."""
    return sorted(splits, key=lambda split: (split != "test", split != "train"))


@dataclass(frozen=True)
class Scoring:
    """What is None was not said: see `metric_for` and `normalise`."""

    metric: Metric | None = None
    split: str | None = None
    random: float | None = None
    best: float | None = None
    family: str | None = None

    def metric_for(self, has_success: bool) -> Metric:
        return self.metric or ("success" if has_success else "return")

    def normalise(self, score: float, metric: Metric) -> float | None:
        """Returns 0 for the random policy's score and 1 for the best, or None with no references.

        A success rate needs none.
        """
        if metric == self.metric and self.random is not None and self.best is not None:
            return (score - self.random) / (self.best - self.random)
        return score if metric == "success" else None
