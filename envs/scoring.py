"""Scores a policy on given levels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..specs import Episode
from .collection import Act, TrackedEnv
from .game import Arguments, Game

_MAX_ENVS = {"pixels": 8}  # an emulator takes tens of megabytes


class Scorer:
    """Plays one episode a level on one split, many at a time."""

    def __init__(self, game: Game, arguments: Arguments) -> None:
        self._game, self._arguments = game, arguments
        self._slots: list[TrackedEnv] = []

    def play(self, act: Act, levels: Sequence[dict[str, Any]]) -> list[Episode]:
        """Returns each level's episode, in order. A level is the arguments of a `reset`."""
        game = self._game
        envs = min(len(levels), _MAX_ENVS.get(game.spec.kind, 128 if game.has_layouts else 32))
        while len(self._slots) < envs:
            self._slots.append(TrackedEnv(game, game.make(self._arguments)))
        episodes: dict[int, Episode] = {}
        playing = [(slot, i, slot.reset(levels[i])) for i, slot in enumerate(self._slots[:envs])]
        waiting = iter(range(envs, len(levels)))
        visited: set[tuple[int, bytes]] = set()
        while playing:
            actions = act(game.encode([obs for _, _, obs in playing])).tolist()
            stepped, playing = playing, []
            for (slot, level, _), action in zip(stepped, actions, strict=True):
                obs, _, _, episode = slot.step(action)
                if episode is None and game.repeats_are_loops:
                    if (level, obs.tobytes()) in visited:
                        episode = slot.give_up()  # as it would at the time limit, much later
                    visited.add((level, obs.tobytes()))
                if episode is None:
                    playing.append((slot, level, obs))
                    continue
                episodes[level] = episode
                if (following := next(waiting, None)) is not None:
                    playing.append((slot, following, slot.reset(levels[following])))
        return [episodes[level] for level in range(len(levels))]


def summarise(episodes: Sequence[Episode]) -> dict[str, Any]:
    """Returns `success` (None where the game has no such notion), `return` and `episodes`."""
    judged = any(episode.success is not None for episode in episodes)
    return {
        "success": float(np.mean([bool(e.success) for e in episodes])) if judged else None,
        "return": float(np.mean([episode.total_reward for episode in episodes])),
        "episodes": len(episodes),
    }
