"""CartPole, which takes little time to learn and whose returns have a known range."""

from collections.abc import Mapping
from typing import Any

from .game import Game


class CartPoleGame(Game):
    def preset(self, given: Mapping[str, Any], *, imagines: bool) -> dict[str, Any]:
        return super().preset(given, imagines=imagines) | {"steps_stop": 30_000}

    def return_range(self, gamma: float) -> tuple[float, float] | None:
        return (
            None
            if self.config.env_kwargs or self.config.phases or gamma == 1
            else (0.0, round(1 / (1 - gamma), 6))
        )
