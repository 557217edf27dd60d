"""What every agent is handed, and what it can keep. The algorithms are in dqn.py and dyna.py."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .. import logger
from ..config import Config
from ..envs.familiarity import Familiarity
from ..errors import UsageError
from ..models.compiled import Batched
from ..models.dynamics import ModelTrainer
from ..models.memory import Remembering
from ..models.q_network import QNetwork
from ..replay.buffer import Replay
from ..specs import Array, Dynamics, Spec, States, Stream, Transitions
from .counters import Counters, RateLimiter
from .training import resets
from .training.schedules import Schedules


@dataclass(frozen=True)
class LearningEquipment:
    """What only the learning half has."""

    online: QNetwork
    target: QNetwork
    replay: Replay
    imagined_replay: Replay
    model_trainer: ModelTrainer | None


@dataclass(frozen=True)
class Equipment:
    config: Config
    spec: Spec
    rng: np.random.Generator
    policy: QNetwork
    dynamics: Dynamics | None
    learning: LearningEquipment | None = None
    beat: Callable[[], None] = lambda: None
    """Tells whoever watches that a long piece of work is going on."""
    remembering: States | None = None


class Agent:
    """One class with two halves. The learner has a copy that learns, and each worker one that acts.

    Copies share nothing but the variables that the learner publishes.
    """

    imagines: ClassVar[bool] = False
    """Whether runs of this method have a model and Dyna explorers."""
    q_network: ClassVar[type[QNetwork]] = QNetwork

    def __init__(self, given: Equipment) -> None:
        self.config, self.spec, self.rng = given.config, given.spec, given.rng
        self.policy, self.dynamics, self.beat = given.policy, given.dynamics, given.beat
        self.to_states = given.remembering or States(self.spec)
        self.memory_cell = (
            self.to_states.memory if isinstance(self.to_states, Remembering) else None
        )
        self.metrics = logger.MetricLogger()
        self.progress = 0.0
        """How far the run has come, from 0 to 1."""
        self.model_ready = False
        """Whether `dynamics` has had its warm-up."""
        self.is_learner = given.learning is not None
        if learning := given.learning:
            self.online, self.target = learning.online, learning.target
            self.replay, self.imagined_replay = learning.replay, learning.imagined_replay
            self.model_trainer = learning.model_trainer
            self.counters = Counters(real_steps=self.config.reading_steps)
            self.familiarity = Familiarity()
            self.reads_logged = False
            """Whether `observe` is being given logged steps."""
            self.schedules = Schedules(self.config, self.counters)
            self.limiter = RateLimiter(self.config, self.counters)

    def setup(self) -> None:
        """Makes a subclass's own attributes. Every copy calls it once, before any other hook."""

    def log(self, tag: str, value: Any) -> None:
        """Adds the mean of a number, array or tensor to the run's next line of metrics."""
        if not logger.log_in_update(tag, value) and np.size(value):
            self.metrics.mean(tag, float(np.mean(value)))

    def q_values(self, obs: Array) -> Array:
        """Returns the policy's [batch, actions] values, for stored observations."""
        self.beat()
        return self.valuer(obs)[0]

    @cached_property
    def valuer(self) -> Batched:
        return Batched(lambda obs: [self.policy.q_values(obs)], xla=self.policy.xla)

    def checked_actions(self, hook: str, actions: Any, obs: Array) -> Array:
        """Returns a hook's actions as int32, or raises `UsageError` if the game has none such."""
        actions = checked(hook, actions, (len(obs),), np.int32)
        if ((actions < 0) | (actions >= self.spec.num_actions)).any():
            raise UsageError(f"{hook} must give actions from 0 to {self.spec.num_actions - 1}")
        if self.spec.masked and not self.spec.legal_actions(obs)[range(len(obs)), actions].all():
            raise UsageError(f"{hook} chose a masked action: see self.spec.legal_actions(obs)")
        return np.asarray(actions)

    def count_steps(self, steps: int, episodes: int) -> None:
        """Counts steps of any real environment. They earn updates, and move the schedules on."""
        self.counters.real_steps += steps
        self.counters.episodes += episodes
        self._move_on()
        self.limiter.earn_updates(steps)

    def revisit(self, steps: int) -> None:
        """Offline, it stands in for so many real steps, and earns what they would."""
        self._move_on()
        self.limiter.earn_offline_updates(steps)

    def _move_on(self) -> None:
        before, self.progress = self.progress, self.schedules.progress
        self.schedules.lower_epsilon(before)
        if resets.is_due(self.config.resets, before, self.progress):
            resets.reset(self.online, self.q_network(self.spec.observation, self.config))

    def take_chunk(self, transitions: Transitions, stream: Stream | None) -> None:
        """Observes a real chunk, and joins it to the one before, unless `observe` resized it."""
        before = self.replay.added
        self.familiarity.note(self.spec.observed(transitions.obs))
        self.observe(transitions)
        stored = self.replay.added - before
        if self.memory_cell and stored not in (0, transitions.size):
            raise UsageError("with a memory, observe must store every step of a chunk, or none")
        if stream and stored == transitions.size:
            self.replay.link(stream, transitions)

    def observe(self, transitions: Transitions) -> None:
        raise NotImplementedError

    def add_to_buffer(self, buffer: Replay, steps: Transitions) -> None:
        """Adds steps with their actions' regrets, if n-step returns will read those."""
        regrets = None
        if self.schedules.n_step > 1 and steps.size:
            q = self.q_values(steps.obs)
            regrets = (q.max(axis=1) - q[range(steps.size), steps.action]) / self.reward_unit
        buffer.add(steps, regrets)

    def show_networks(self, steps: Transitions) -> None:
        """Lets them take the scale of real steps."""
        self.online.observe(steps)
        if self.memory_cell:
            self.memory_cell.observe(steps)

    @property
    def reward_unit(self) -> float:
        """The reward that counts as 1 inside the networks. Hooks see the game's own rewards."""
        return 1.0 if self.online.reward_unit is None else float(self.online.reward_unit.numpy())

    def set_reward_unit(self, unit: float) -> None:
        learners = self.online, self.target, self.policy, self.model_trainer
        for learner in learners if unit != self.reward_unit else ():
            if learner is not None:
                learner.set_reward_unit(unit)

    def status(self) -> dict[str, float]:
        """Returns the values that go into each line of metrics as they stand."""
        return {
            "Other/episodes": self.counters.episodes,
            "Other/updates": self.counters.updates,
            **({"Other/logged_steps": logged} if (logged := self.counters.logged_steps) else {}),
            "Schedule/epsilon": self.counters.epsilon,
            "Schedule/lr": self.schedules.pace.lr,
            "Schedule/priority_beta": self.schedules.beta,
            "Buffer/real": len(self.replay),
        }

    def trainable_variables(self) -> list[Any]:
        """Returns the variables that the Q update's optimizer moves."""
        remembered = self.memory_cell.trainable_weights if self.memory_cell else ()
        return [*self.online.trainable_weights, *remembered]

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
        theirs = (base for base in cls.__mro__ if not base.__module__.startswith(f"{__package__}."))
        return frozenset(
            name for base in theirs for name, x in vars(base).items() if inspect.isfunction(x)
        )

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            learners = (*LearningEquipment.__dataclass_fields__, "counters", "schedules", "limiter")
            hint = ": only the learning half has it" if name in learners else ""
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}{hint}")


def checked(hook: str, value: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    """Returns what a hook returned as an array. Broadcasting or a cast would hide a mistake."""
    array, wanted = np.asarray(value), np.dtype(dtype)
    kinds = {"b": "b", "f": "fiu"}.get(wanted.kind, "iu")
    if array.shape != shape or array.dtype.kind not in kinds:
        raise UsageError(f"{hook} must return {wanted} {shape}, not {array.dtype} {array.shape}")
    return array.astype(wanted, copy=False)
