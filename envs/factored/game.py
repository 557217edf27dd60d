"""The four games as a family, with true dynamics and a best policy."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ...specs import Array, Dynamics
from ..game import Game
from .rules import Rules


class FactoredGame(Game):
    def preset(self, given: Mapping[str, Any], *, imagines: bool) -> dict[str, Any]:
        return super().preset(given, imagines=imagines) | {"steps_stop": 30_000}

    def true_dynamics(self) -> Dynamics | None:
        return self._rules

    def optimal_actions(self, obs: Array) -> Array | None:
        return self._rules.best_actions(obs) if self._rules else None

    @cached_property
    def _rules(self) -> Rules | None:
        """None unless observations are stored as the rules have them."""
        with self.make() as env:
            rules: Rules = env.get_wrapper_attr("rules")
        plain = self.spec.categorical and self.spec.shape == rules.shape
        return rules if plain and not self.is_altered else None
