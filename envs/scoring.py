"""Scores a policy on given levels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import seeds
from ..errors import RunError
from ..specs import Array, Episode, States
from . import familiarity, replays
from .collection import Act, Level, Seen, TrackedEnv, Watch, close_all, encode
from .game import Arguments, Game
from .trails import Trail

_MAX_ENVS = {"pixels": 8, "objects": 8}  # an emulator takes tens of megabytes
_STRETCHES = 8


class Critic(NamedTuple):
    """An agent's values, to be set beside the returns that it earns."""

    q_values: Callable[[Array], Array]
    gamma: float


@dataclass
class _Return:
    """What was expected of one episode, and what it has earned so far."""

    estimate: float
    earned: float = 0.0
    discount: float = 1.0


class Scorer:
    """Plays one episode a level on one split, many at a time."""

    def __init__(
        self, game: Game, arguments: Arguments, watch: Watch | None = None, *, alone: bool = False
    ) -> None:
        """With `alone`, there is one environment, and it is open only during `play`.

        So it is for a game whose seed does not fix the level: that plays its own levels in turn.
        """
        self._game, self._arguments, self._watch = game, arguments, watch or Watch()
        many = _MAX_ENVS.get(game.spec.main.kind, 128 if game.has_layouts else 32)
        self._alone, self.most = alone, 1 if alone else many
        self._envs: list[TrackedEnv] = []
        self._unchecked = game.may_keep_state and not alone
        self._ignores_seeds = False

    def open(self, levels: int) -> int:
        """Makes the environments that so many levels need, and returns how many there are."""
        if self._unchecked and levels > 1:
            # With a generator or cursor of its own, every fresh copy would start on one level.
            if not replays.seeds_fix_episodes(self._game, self._arguments, self._watch):
                self._alone, self.most, self._ignores_seeds = True, 1, True
            self._unchecked = False
        while len(self._envs) < min(levels, self.most):
            self._envs.append(TrackedEnv(self._game, self._arguments, self._watch))
        return len(self._envs)

    def close(self) -> None:
        close_all(self._envs)

    def play(
        self,
        act: Act,
        levels: Sequence[Level],
        *,
        repeatable: bool = True,
        known: Mapping[int, Episode] | None = None,
        ended: Callable[[int, Episode], None] = lambda level, episode: None,
        at_once: int | None = None,
        critic: Critic | None = None,
        to_states: States | None = None,
    ) -> list[Episode]:
        """Returns each level's episode, in order, but for any level whose reset hangs.

        A `repeatable` policy always takes the same action in the same observation. Levels that
        are `known`, by their place, are not played again, and `ended` is told of the others.
        """
        episodes = dict(known or {})
        waiting = [each for each in enumerate(levels) if each[0] not in episodes]
        to_states = to_states or States(self._game.spec)
        ends_loops = repeatable and self._game.repeats_are_loops and not to_states.spec.memory
        try:
            self.open(count := min(len(waiting), at_once or self.most))
            envs = self._envs[:count]
            if self._ignores_seeds and waiting:
                self._skip_other_sets(levels[0])
            for level, episode in self._play(
                act, iter(waiting), envs, ends_loops, critic, to_states
            ):
                episodes[level] = episode
                ended(level, episode)
        finally:
            if self._alone:
                self.close()
        if not episodes:
            raise RunError("reset did not return for any of the levels to be scored")
        return [episodes[level] for level in sorted(episodes)]

    def _skip_other_sets(self, level: Level) -> None:
        """Each set of levels gets its own stretch of such a game's, or all would be the same."""
        stretch = getattr(self._game.config, "final_episodes", 0)
        for _ in range(stretch * (seeds.set_of(level.get("seed", 0)) % _STRETCHES)):
            self._envs[0].reset(level)

    def _play(
        self,
        act: Act,
        waiting: Iterator[tuple[int, Level]],
        envs: Sequence[TrackedEnv],
        ends_loops: bool,
        critic: Critic | None,
        to_states: States,
    ) -> Iterator[tuple[int, Episode]]:
        playing: list[tuple[TrackedEnv, int, Seen]] = []
        visited: set[tuple[int, bytes]] = set()
        returns: dict[int, _Return] = {}
        firsts: dict[int, int] = {}
        trails: dict[TrackedEnv, Trail] = {}

        def start(env: TrackedEnv) -> None:
            for number, level in waiting:
                if seen := env.reset(level):
                    playing.append((env, number, seen))
                    trails[env] = Trail(to_states)
                    return

        for env in envs:
            start(env)
        while playing:
            obs = encode(self._game, [seen for _, _, seen in playing])
            new = {level: row for row, (_, level, _) in enumerate(playing) if level not in firsts}
            firsts |= zip(new, familiarity.marks(obs[[*new.values()]]).tolist(), strict=True)
            obs = Trail.see_each([trails[env] for env, _, _ in playing], obs)
            if critic and new:
                values = critic.q_values(obs[[*new.values()]]).max(axis=1).tolist()
                returns |= zip(new, map(_Return, values), strict=True)
            actions = act(obs).tolist()
            stepped = playing.copy()
            playing.clear()
            for (env, level, _), action in zip(stepped, actions, strict=True):
                seen, reward, terminated, episode = env.step(action)
                trails[env].took(action, terminated=terminated)
                if episode is None and ends_loops:
                    if (level, seen.obs.tobytes()) in visited:
                        episode = env.give_up()  # as it would at the time limit, much later
                    visited.add((level, seen.obs.tobytes()))
                if critic:
                    own = returns[level]
                    own.earned += own.discount * float(self._game.training_reward(np.array(reward)))
                    own.discount *= critic.gamma * (not terminated)
                    if episode:
                        episode = episode._replace(estimate=own.estimate, discounted=own.earned)
                if episode is None:
                    playing.append((env, level, seen))
                else:
                    achieved = env.achieved or None
                    yield level, episode._replace(achieved=achieved, first=firsts[level])
                    start(env)


def summarise(episodes: Sequence[Episode], achievements: Sequence[str] = ()) -> dict[str, Any]:
    """Returns `success` (None where the game has no such notion), `return` and `episodes`.

    With achievements, it adds the percentage of episodes that unlocked each, and the `score` of
    Hafner (2022): the geometric mean of one more than each percentage, less one.
    """
    rates = {
        name: 100 * float(np.mean([name in (each.achieved or ()) for each in episodes]))
        for name in achievements
    }
    judged = any(episode.success is not None for episode in episodes)
    return {
        "success": float(np.mean([bool(e.success) for e in episodes])) if judged else None,
        "return": float(np.mean([episode.total_reward for episode in episodes])),
        "episodes": len(episodes),
    } | (
        {"score": float(np.expm1(np.log1p([*rates.values()]).mean())), "achievements": rates}
        if rates
        else {}
    )
