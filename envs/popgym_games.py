"""POPGym (Morad et al., 2023): small games that need memory."""

import importlib
from collections.abc import Mapping
from typing import Any

from .game import Arguments, Env, Game


class POPGymGame(Game):
    def build(self, arguments: Arguments) -> Env:
        importlib.import_module("popgym")  # which registers its games
        return super().build(arguments)

    def preset(self, given: Mapping[str, Any], *, imagines: bool) -> dict[str, Any]:
        return super().preset(given, imagines=imagines) | {"memory": "lru"}
