"""The data that games, models, agents and processes exchange."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Kind = Literal["grid", "discrete", "vector", "pixels"]
HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))  # MiniGrid's directions 0 to 3, as (dx, dy)


@dataclass(frozen=True)
class Spec:
    """The shape of a game as networks and replay see it.

    | kind     | one observation                                  |
    |----------|--------------------------------------------------|
    | grid     | uint8 [width, height, channels] of class numbers |
    | discrete | int32 [entries] of class numbers                 |
    | vector   | float32 [entries]                                |
    | pixels   | uint8 [frames, height, width, colours]           |
    """

    kind: Kind
    shape: tuple[int, ...]
    num_actions: int
    classes: tuple[int, ...] = ()
    """How many classes each position on the last axis has (grid, discrete)."""
    has_agent: bool = False
    """Whether the last four classes of a grid's channel 0 are an agent, by heading."""
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    """The bounds of a vector's entries."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype({"discrete": "int32", "vector": "float32"}.get(self.kind, "uint8"))

    @property
    def first_agent_class(self) -> int:
        return self.classes[0] - len(HEADINGS)

    def valid(self, observations: Array) -> Array:
        """Says which observations in a batch the game could produce, by their form alone."""
        if self.kind == "pixels":
            return np.ones(len(observations), bool)
        if self.kind == "vector":
            inside = np.isfinite(observations) & (observations >= self.low)
            inside &= observations <= self.high
        else:
            inside = (observations >= 0) & (observations < np.array(self.classes))
        valid = np.asarray(inside.all(axis=tuple(range(1, inside.ndim))))
        if self.has_agent:
            valid &= (observations[..., 0] >= self.first_agent_class).sum(axis=(1, 2)) == 1
        return valid


class Transitions(NamedTuple):
    """A batch of steps, real or imagined. Every field has one row a step."""

    obs: Array
    action: Array  # int32
    reward: Array  # float32
    next_obs: Array  # never the first observation of the next episode
    terminated: Array  # bool: the episode really ended, so nothing is bootstrapped
    truncated: Array  # bool: the episode was only cut short
    successor: Array  # int32: how many rows further on the episode's next step is; 0 if absent

    @property
    def size(self) -> int:
        return len(self.action)

    @classmethod
    def empty(cls, spec: Spec, rows: int = 0) -> Self:
        """Returns `rows` zeroed rows with the shapes and types of `spec`."""
        return cls(
            obs=np.zeros((rows, *spec.shape), spec.dtype),
            action=np.zeros(rows, np.int32),
            reward=np.zeros(rows, np.float32),
            next_obs=np.zeros((rows, *spec.shape), spec.dtype),
            terminated=np.zeros(rows, bool),
            truncated=np.zeros(rows, bool),
            successor=np.zeros(rows, np.int32),
        )

    @classmethod
    def join(cls, parts: Sequence["Transitions"]) -> Self:
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def take(self, rows: Array | slice) -> "Transitions":
        """Selects rows. `successor` keeps its meaning only if no row after the first is cut."""
        return Transitions(*(column[rows] for column in self))


class Batch(NamedTuple):
    """Rows ready for a Q update, whose target is `reward + discount * value(next_obs)`."""

    obs: Array
    action: Array
    reward: Array  # summed over n steps
    discount: Array  # gamma ** n, or 0 after termination
    next_obs: Array
    weight: Array  # importance weight


class Episode(NamedTuple):
    """The result of one real episode."""

    total_reward: float  # never clipped
    length: int
    success: bool | None  # None where the game has no such notion


class Outcome(NamedTuple):
    """What a model says follows a batch of observations and actions."""

    next_obs: Array
    reward: Array
    terminated: Array
    uncertainty: Array  # how unsure the model is: 0 is certain

    @property
    def doubt(self) -> Array:
        """Another name for `uncertainty`."""
        return self.uncertainty


class Dynamics(Protocol):
    """The one interface of the learned model and the true dynamics."""

    def step(self, obs: Array, action: Array, rng: np.random.Generator) -> Outcome:
        """Samples one outcome for each row."""


class Weights(NamedTuple):
    """What the learner publishes. Each network is one float32 vector."""

    version: int  # the number of updates behind it, of Q and of the model
    policy: Array
    model: Array | None
    shared: Array | None = None  # whatever else a method's two halves share
