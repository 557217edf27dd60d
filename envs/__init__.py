"""Games: from an id to environments and a spec. Importing this registers ours with Gymnasium."""

import importlib
import re
from typing import Any

import gymnasium as gym

from ..settings.groups import NO_GAME, GameSettings
from . import dyna_maze, factored, loca, randdistshift, t_maze  # noqa: F401
from .game import Game

__all__ = ["Game", "open_game"]

# A family is imported only when a game of it is asked for. Any other id is a plain `Game`.
FAMILIES = (
    ("|".join(randdistshift.VARIANTS), "randdistshift.game", "RandDistShiftGame"),
    ("|".join(factored.NAMES), "factored.game", "FactoredGame"),
    ("CartPole-v1", "cartpole", "CartPoleGame"),
    (r"(MiniGrid|BabyAI)-.*", "minigrid_games", "MiniGridGame"),
    (r"procgen-.*", "procgen", "ProcgenGame"),
    (r"MinAtar/.*", "minatar_games", "MinAtarGame"),
    (r"ALE/.*", "atari", "AtariGame"),
    ("Crafter-v1", "crafter_game", "CrafterGame"),
    (t_maze.NAME, "t_maze", "TMazeGame"),
    (r"popgym-.*", "popgym_games", "POPGymGame"),
    (r"bsuite/.*", "bsuite_games", "BsuiteGame"),
    (r"LoCA(Grid|Point)-v0", "loca", "LoCAGame"),
    (NO_GAME, "logged.game", "LoggedGame"),
)


def open_game(config: GameSettings) -> Game:
    """Returns the game that `config` names. Raises `UsageError` if it cannot be played."""
    for pattern, module, name in FAMILIES:
        if re.fullmatch(pattern, config.game):
            game: Game = getattr(importlib.import_module(f".{module}", __name__), name)(config)
            return game
    game = Game(config)
    if game.declared.is_minigrid or _has_mission(
        game.observation_space
    ):  # a user's own environment, built on MiniGrid
        from .minigrid_games import MiniGridGame

        return MiniGridGame(config)
    return game


def _has_mission(space: gym.Space[Any]) -> bool:
    if not (isinstance(space, gym.spaces.Dict) and {"image", "mission"} <= set(space)):
        return False
    return type(space["mission"]).__name__.endswith("MissionSpace")
