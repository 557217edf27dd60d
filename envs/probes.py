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
from ..specs import Array
from . import wrappers
from .actions import Actions
from .deadlines import Deadline, Overdue
from .wrappers import FALLBACK_EPISODE_STEPS, Env

Legal = Callable[[Env, Any, dict[str, Any]], Array | None]
"""Gives the legal actions of (environment, observation, info), if the game masks any."""
OLD_API = "uses the old gym API"
_PATIENCE_SECONDS = 3.0  # a slow simulator is asked fewer questions
_LONGEST_EPISODE = 20_000
_RESET_SECONDS = 270.0
_SEEDS, _STEPS = 8, 8


class Step(NamedTuple):
    obs: Any
    reward: Any
    over: bool
    info: dict[str, Any]


class Prober:
    def __init__(self, game: str, actions: Actions, legal: Legal) -> None:
        self._game, self._actions, self._legal = game, actions, legal
        self._deadline = Deadline(_RESET_SECONDS)

    def episode(self, env: Env, seed: int) -> Iterator[Step]:
        """Yields the first observation and then random steps, the same ones for the same seed."""
        rng = np.random.default_rng(seed)
        try:
            with self._deadline.enforced():
                first = env.reset(seed=seed)
            if not _is_new_reset(first):
                raise TypeError("reset must return (observation, info)")
            step = Step(first[0], 0.0, False, first[1])
            while True:
                yield step
                if step.over:
                    return
                legal = self._legal(env, step.obs, step.info)
                choices = (
                    np.flatnonzero(legal)
                    if legal is not None and legal.any()
                    else self._actions.count
                )
                obs, reward, terminated, truncated, info = env.step(
                    self._actions.own(int(rng.choice(choices)))
                )
                step = Step(obs, as_reward(reward), bool(terminated or truncated), info)
        except Overdue:
            return  # the run names such levels, if it meets any
        except (UsageError, RunError):
            raise
        except Exception as error:
            cause = self._old_api(env) or f"raised {type(error).__name__} when tried out: {error}"
            raise UsageError(f"{self._game} {cause}") from error

    def observations(self, env: Env, steps: int) -> list[Step]:
        """Returns copies of about so many steps, from several episodes."""
        started, seen = time.monotonic(), list[Step]()
        for seed in range(4):
            for step in itertools.islice(self.episode(env, seed), steps // 4):
                seen.append(copy.deepcopy(step._replace(info={})))
                if len(seen) >= _STEPS and time.monotonic() - started > _PATIENCE_SECONDS:
                    return seen
        return seen

    def fixed_length(self, env: Env) -> int | None:
        """Returns the length of episodes that the fallback would cut, if it is always the same."""
        started, lengths = time.monotonic(), set()
        for seed in range(2):
            for length, step in enumerate(self.episode(env, seed)):
                if length > _LONGEST_EPISODE or time.monotonic() - started > _PATIENCE_SECONDS:
                    return None
                if step.over and length <= FALLBACK_EPISODE_STEPS:
                    return None
                if step.over:
                    lengths.add(length)
        return lengths.pop() if len(lengths) == 1 else None

    def seeds_fix_episodes(self, env: Env) -> bool:
        return all(
            _same(*(self._opening(env, seed) for _ in range(2))) for seed in _while_patient()
        )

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
