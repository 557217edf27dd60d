"""Tries an environment out before a run, to see what its declarations do not say.

These few steps are on levels of their own. Nothing learns from them.
"""

import copy
import inspect
import itertools
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from ..errors import RunError, UsageError
from ..specs import START, Array
from . import wrappers
from .actions import Actions
from .deadlines import Overdue, Watch
from .wrappers import LONGEST_EPISODE, Env

Legal = Callable[[Env, Any, dict[str, Any]], Array | None]
"""Gives the legal actions of (environment, observation, info), if the game masks any."""
OLD_API = "uses the old gym API"
_PATIENCE_SECONDS = 3.0  # a slow simulator is asked fewer questions
_ENDING_SECONDS = 10.0
_SUSPECT_LENGTH = 1000  # when time runs out, an episode shorter than this may yet end
_SEEDS, _STEPS = 8, 8


class Step(NamedTuple):
    obs: Any
    reward: Any
    over: bool
    info: dict[str, Any]
    action: int = START


class Prober:
    def __init__(
        self,
        game: str,
        actions: Actions,
        legal: Legal,
        watch: Watch,
        begin: Callable[[str], None],
    ) -> None:
        """`begin` is told of each call into the game."""
        self._game, self._actions, self._legal = game, actions, legal
        self._watch, self._begin = watch, begin

    def episode(
        self, env: Env, seed: int, always: int | None = None, *, keeps: float = 0.0
    ) -> Iterator[Step]:
        """Yields the first observation and then random steps, the same ones for the same seed.

        With `always`, each action is the one at that place among the legal ones. `keeps` is
        the chance of repeating the last action.
        """
        rng, every = action_generator(seed), np.arange(self._actions.count)
        try:
            step = self._reset(env, seed)
            while step:
                yield step
                if step.over:
                    return
                self._begin("step")
                legal = self._legal(env, step.obs, step.info)
                choices = np.flatnonzero(legal) if legal is not None and legal.any() else every
                action = int(rng.choice(choices) if always is None else choices[always])
                if keeps and rng.random() < keeps and step.action in choices:
                    action = step.action
                obs, reward, terminated, truncated, info = env.step(self._actions.own(action))
                step = Step(obs, as_reward(reward), bool(terminated or truncated), info, action)
        except (UsageError, RunError):
            raise
        except Exception as error:
            cause = self._old_api(env) or (
                f"raised {type(error).__name__} when tried out with seed {seed}: {error}"
            )
            raise UsageError(f"{self._game} {cause}") from error

    def opening_steps(self, env: Env) -> Iterator[Step]:
        """Yields the reset and the first step of one level."""
        for seed in range(_SEEDS):
            yield from itertools.islice(self.episode(env, seed), 2)
            if seed not in self._watch.stuck:
                return

    def observations(self, env: Env, steps: int) -> list[Step]:
        """Returns copies of about so many steps, from several episodes."""
        started, seen = time.monotonic(), list[Step]()
        for seed in range(4):
            for step in itertools.islice(self.episode(env, seed), steps // 4):
                seen.append(copy.deepcopy(step._replace(info={})))
                if len(seen) >= _STEPS and time.monotonic() - started > _PATIENCE_SECONDS:
                    return seen
        return seen

    def endless_play(self, env: Env) -> str | None:
        """Describes a way to play whose episode does not end, if one is found."""
        until, suspect = time.monotonic() + _ENDING_SECONDS, _SUSPECT_LENGTH
        ways = {"at random": None, "with only its first action": 0, "with only its last action": -1}
        for seed, (way, always) in itertools.product(range(2), ways.items()):
            for length, step in enumerate(self.episode(env, seed, always)):
                late = time.monotonic() > until
                if step.over and length < LONGEST_EPISODE:
                    suspect = max(suspect, 2 * length)
                elif length >= LONGEST_EPISODE or (late and length > suspect):
                    return f"played {way}, an episode had not ended after {length:,} steps"
                if late:
                    return None
        return None

    def copies_interfere(self, env: Env, other: Env) -> bool:
        """Says whether an episode changes when another copy is stepped between its steps."""
        for seed in _while_patient():
            alone, together, rival = (
                self._opening(env, seed),
                [],
                self.episode(other, seed + _SEEDS),
            )
            for step, _ in zip(self.episode(env, seed), alone, strict=False):
                together.append(copy.deepcopy(step._replace(info={})))
                with global_randomness_kept():  # sharing only that does no harm
                    next(rival, None)
            if not _same(alone, together):
                return True
        return False

    def _reset(self, env: Env, seed: int) -> Step | None:
        """Returns None for a level that hangs, unless every level seems to."""
        if seed in self._watch.stuck:
            return None
        self._begin(f"reset(seed={seed})")
        try:
            with self._watch.deadline.enforced():
                first = env.reset(seed=seed)
        except Overdue:
            if self._watch.stuck and not self._watch.deadline.was_met:
                raise
            self._watch.leave_out(seed)
            return None
        if not _is_new_reset(first):
            raise TypeError("reset must return (observation, info)")
        return Step(first[0], 0.0, False, first[1])

    def _opening(self, env: Env, seed: int, steps: int = _STEPS) -> list[Step]:
        pairs = zip(range(steps), self.episode(env, seed), strict=False)
        return [copy.deepcopy(step._replace(info={})) for _, step in pairs]

    def _old_api(self, env: Env) -> str | None:
        for layer in reversed(list(wrappers.layers(env))):
            accepts = inspect.signature(layer.reset).parameters.values()
            if not any(each.name == "seed" or each.kind == each.VAR_KEYWORD for each in accepts):
                return f"{OLD_API}: reset must take `seed` and `options`, as in Gymnasium"
            try:
                if not _is_new_reset(layer.reset(seed=0)):
                    return f"{OLD_API}: reset must return (observation, info), as in Gymnasium"
                layer.action_space.seed(0)
                values = len(layer.step(layer.action_space.sample()))
            except Exception as error:  # noqa: BLE001  (the caller reports the first failure)
                values = 4 if "unpack (expected 4" in str(error) else 0
            if values == 4:
                return (
                    f"{OLD_API}: step must return (observation, reward, terminated, truncated, "
                    "info), as in Gymnasium, and not four values"
                )
        return None


def action_generator(seed: int) -> np.random.Generator:
    """Is not the game's own for that seed, whose draws the actions would then mirror."""
    return np.random.default_rng([seed, 1])


def as_reward(raw: Any) -> float:
    if type(raw) is float:
        return raw
    if np.size(raw) != 1 or np.asarray(raw).dtype.kind not in "biuf":
        raise UsageError(f"a reward must be one number, not {ascii(raw)[:60]}")
    return float(np.asarray(raw).item())


def is_old_gym(thing: Any) -> bool:
    kind = thing if isinstance(thing, type) else type(thing)
    return any(base.__module__.partition(".")[0] == "gym" for base in kind.__mro__)


@contextmanager
def global_randomness_kept() -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def _is_new_reset(result: Any) -> bool:
    return isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], dict)


def _while_patient() -> Iterator[int]:
    started = time.monotonic()
    return (seed for seed in range(_SEEDS) if time.monotonic() - started < _PATIENCE_SECONDS)


def _same(first: list[Step], second: list[Step]) -> bool:
    return data_equivalence(tuple(map(tuple, first)), tuple(map(tuple, second)))
