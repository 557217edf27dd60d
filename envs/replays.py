"""Plays the same seeds and actions again, to find what outlives an episode.

Scores come from fresh copies of a game. They are right only if a fresh copy is the game that
training plays, and if its levels are not all the same one.
"""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from ..errors import UsageError
from ..specs import Array, States
from .collection import Act, TrackedEnv, encode
from .deadlines import Watch
from .game import Arguments, Game
from .probes import action_generator, global_randomness_kept
from .trails import Trail

Round = list[Array]
"""For each episode, a row for each step: the stored observation and the return so far."""
_SECONDS = 1.0  # a slow simulator gets shorter rounds
_STEPS_A_ROUND, _STEPS_AN_EPISODE = 400, 200
_SEEDS_FOR_LEVELS, _SEEDS_FOR_DRIFT = 32, 8
_CONFIRMATIONS = 24
_TIMES_THE_NOISE = 10
_AGEING_SECONDS = 3.0


class _Replay:
    """A few random episodes. The first round settles how many, and how long they may be."""

    def __init__(self, game: Game, seeds: int) -> None:
        self._game, self._seeds = game, seeds
        self._limits: dict[int, int] = {}
        self._backwards = False

    def round(self, env: TrackedEnv) -> Round:
        """The order flips each time, so that no cycle in the game's data keeps step with it."""
        if not self._limits:
            return self._first_round(env)
        self._backwards = not self._backwards
        order = sorted(self._limits, reverse=self._backwards)
        played = {seed: _episode(self._game, env, seed, self._limits[seed]) for seed in order}
        return [played[seed] for seed in self._limits]

    def _first_round(self, env: TrackedEnv) -> Round:
        played, until = Round(), time.monotonic() + _SECONDS
        for seed in range(self._seeds):
            played.append(_episode(self._game, env, seed, _STEPS_AN_EPISODE, until))
            late = time.monotonic() > until
            self._limits[seed] = len(played[-1]) - 1 if late else _STEPS_AN_EPISODE
            if late or sum(map(len, played)) >= _STEPS_A_ROUND:
                break
        return played


def _episode(
    game: Game,
    env: TrackedEnv,
    seed: int,
    steps: int,
    until: float = np.inf,
    act: Act | None = None,
    to_states: States | None = None,
) -> Array:
    """Without `act`, plays the same random actions for the same seed. A hung reset has no rows."""
    rng, rows, ended = action_generator(seed), list[Array](), None
    seen, trail = env.reset({"seed": seed}), Trail(to_states or States(game.spec))
    while seen:
        obs = encode(game, [seen])
        rows.append(np.append(obs, np.float32(env.total_reward)))
        if ended or len(rows) > steps or (len(rows) > 1 and time.monotonic() > until):
            break
        actions = act(trail.see(obs)) if act else game.spec.random_actions(obs, rng)
        seen, _, terminated, ended = env.step(action := int(actions[0]))
        trail.took(action, terminated=terminated)
    return np.array(rows, np.float32).reshape(len(rows), np.prod(game.spec.shape) + 1)


@contextmanager
def _own_copy(game: Game, arguments: Arguments, watch: Watch) -> Iterator[TrackedEnv]:
    with global_randomness_kept():
        env = TrackedEnv(game, arguments, watch)
        try:
            yield env
        finally:
            with suppress(Exception):  # the run's own copies report a `close` that fails
                env.close()


def seeds_fix_episodes(game: Game, arguments: Arguments, watch: Watch) -> bool:
    replay = _Replay(game, _SEEDS_FOR_LEVELS)
    with _own_copy(game, arguments, watch) as env:
        return not _distance(replay.round(env), replay.round(env))


def require_unchanging(
    game: Game,
    watch: Watch,
    steps: int,
    act: Act | None = None,
    to_states: States | None = None,
    seconds: float = 0.0,
) -> None:
    """Refuses a game that so many steps change, as they do a curriculum. A slow one gets fewer."""
    replay = _Replay(game, _SEEDS_FOR_DRIFT)
    # Two fresh copies, so that a rare accident in one is not taken for a first stage.
    with _own_copy(game, {}, watch) as env:
        early = [replay.round(env)]
    with _own_copy(game, {}, watch) as env:
        early.append(replay.round(env))
        until = time.monotonic() + max(seconds, _AGEING_SECONDS)
        for seed in itertools.count(_SEEDS_FOR_DRIFT):
            if steps <= 0 or time.monotonic() > until:
                break
            steps -= len(_episode(game, env, seed, steps, until, act, to_states)) - 1
        if _has_changed(early, lambda: replay.round(env)):
            raise UsageError(
                f"{game.config.game} changes as it is played: the same seeds and actions no longer "
                "give what they gave in a fresh copy. Scores come from fresh copies, so they would "
                "be of another task. Make a curriculum's stage an argument, and give the stages "
                "as --phases. For running statistics, use Gymnasium's "
                "NormalizeObservation. If only a bonus in the reward changes, put "
                "RecordEpisodeStatistics beneath the wrapper that adds it"
            )


def _has_changed(early: list[Round], play: Callable[[], Round]) -> bool:
    """Says whether later rounds are all far from the early ones, and near each other.

    A generator that ignores the seed makes every round differ about as much as any other.
    """
    now, gap, noise = play(), np.inf, 0.0
    scale = _ranges([*early, now])
    for _ in range(_CONFIRMATIONS):
        gap = min(gap, *(_distance(each, now, scale) for each in early))
        if gap <= _TIMES_THE_NOISE * noise:
            return False
        last, now = now, play()
        noise = max(noise, _distance(last, now, scale))
    return True


def _ranges(rounds: list[Round]) -> Array:
    rows = np.vstack([*itertools.chain(*rounds)])
    ranges = np.ptp(rows, axis=0) if len(rows) else np.zeros(rows.shape[1])
    return np.where(ranges > 0, ranges, 1)


def _distance(first: Round, second: Round, scale: Array | float = 1.0) -> float:
    """Sums the differences beyond rounding. A step that only one has counts 1 for each entry."""
    total = 0.0
    for one, other in zip(first, second, strict=True):
        if both := min(len(one), len(other)):
            differ = ~np.isclose(one[:both], other[:both], rtol=1e-6, atol=0)
            total += float((np.abs(one[:both] - other[:both]) * differ / scale).sum())
            total += abs(one.size - other.size)
    return total
