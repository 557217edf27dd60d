"""What every agent is handed, and what it can keep. The algorithms are in dqn.py and dyna.py."""

import types
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .. import logger
from ..config import Config
from ..errors import UsageError
from ..models.dynamics import ModelTrainer
from ..models.q_network import QNetwork
from ..replay.buffer import Replay
from ..specs import Array, Dynamics, Spec
from .schedules import Counters, RateLimiter, Schedules


@dataclass(frozen=True)
class LearningParts:
    """What only the learning half has."""

    online: QNetwork
    target: QNetwork
    replay: Replay
    imagined_replay: Replay
    model_trainer: ModelTrainer | None


@dataclass(frozen=True)
class Parts:
    config: Config
    spec: Spec
    rng: np.random.Generator
    policy: QNetwork
    dynamics: Dynamics | None
    learning: LearningParts | None = None
    beat: Callable[[], None] = lambda: None
    """Tells whoever watches that a long piece of work is going on."""


class Agent:
    """One class with two halves. The learner has a copy that learns, and each worker one that acts.

    Copies share nothing but the variables that the learner publishes.
    """

    imagines: ClassVar[bool] = False
    """Whether runs of this method have a model and Dyna explorers."""
    q_network: ClassVar[type[QNetwork]] = QNetwork
    hook_settings: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Each hook, with the built-in settings that nothing else reads."""

    def __init__(self, parts: Parts) -> None:
        self.config, self.spec, self.rng = parts.config, parts.spec, parts.rng
        self.policy, self.dynamics, self.beat = parts.policy, parts.dynamics, parts.beat
        self.metrics = logger.MetricLogger()
        self.progress = 0.0
        """How far the run has come, from 0 to 1."""
        self.model_ready = False
        """Whether `dynamics` has had its warm-up."""
        self.is_learner = parts.learning is not None
        if learning := parts.learning:
            self.online, self.target = learning.online, learning.target
            self.replay, self.imagined_replay = learning.replay, learning.imagined_replay
            self.model_trainer = learning.model_trainer
            self.counters = Counters()
            self.schedules = Schedules(self.config, self.counters)
            self.limiter = RateLimiter(self.config, self.counters)

    def setup(self) -> None:
        """Makes a subclass's own attributes. Every copy calls it once, before any other hook."""

    def log(self, tag: str, value: Any) -> None:
        """Adds the mean of a number, array or tensor to the run's next line of metrics."""
        if not logger.log_in_update(tag, value) and np.size(value):
            self.metrics.mean(tag, float(np.mean(value)))

    def checked_actions(self, hook: str, actions: Any, obs: Array) -> Array:
        """Returns a hook's actions as int32, or raises `UsageError` if the game has none such."""
        actions = checked(hook, actions, (len(obs),), np.int32)
        if ((actions < 0) | (actions >= self.spec.num_actions)).any():
            raise UsageError(f"{hook} must give actions from 0 to {self.spec.num_actions - 1}")
        if self.spec.masked and not self.spec.legal_actions(obs)[range(len(obs)), actions].all():
            raise UsageError(f"{hook} chose a masked action: see self.spec.legal_actions(obs)")
        return np.asarray(actions)

    def trainable_variables(self) -> list[Any]:
        """Returns the variables that the Q update's optimizer moves."""
        return list(self.online.trainable_weights)

    def shared_variables(self) -> list[Any]:
        """Returns a subclass's own variables. They are saved, and sent to the copies that act."""
        return []

    def state(self) -> dict[str, Any]:
        """Returns the numbers and arrays of the learning half that a resumed run needs back."""
        return {}

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Takes back what `state` returned."""

    @classmethod
    def overridden_hooks(cls) -> frozenset[str]:
        """Returns the names of the functions that the user's own classes define."""
        return frozenset(name for name, _ in _users_functions(cls))

    @classmethod
    def bypassed_settings(cls) -> dict[str, str]:
        """Returns the settings whose hook is replaced by code that mentions neither of them."""
        mentioned = {name: set(_names(code)) for name, code in _users_functions(cls)}
        anywhere = set().union(*mentioned.values())
        return {
            setting: hook
            for hook, settings in cls.hook_settings.items()
            for setting in settings
            if hook in mentioned and hook not in mentioned[hook] and setting not in anywhere
        }

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            learners = (*LearningParts.__dataclass_fields__, "counters", "schedules", "limiter")
            hint = ": only the learning half has it" if name in learners else ""
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}{hint}")


def checked(hook: str, value: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    """Returns what a hook returned as an array. Broadcasting or a cast would hide a mistake."""
    array, wanted = np.asarray(value), np.dtype(dtype)
    kinds = {"b": "b", "f": "fiu"}.get(wanted.kind, "iu")
    if array.shape != shape or array.dtype.kind not in kinds:
        raise UsageError(f"{hook} must return {wanted} {shape}, not {array.dtype} {array.shape}")
    return array.astype(wanted, copy=False)


def _users_functions(cls: type) -> Iterator[tuple[str, types.CodeType]]:
    for base in reversed(cls.__mro__):
        if not base.__module__.startswith(f"{__package__}."):
            for name, value in vars(base).items():
                if isinstance(value, types.FunctionType):
                    yield name, value.__code__


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)
