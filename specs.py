"""The data that games, models, agents and processes exchange."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Kind = Literal["grid", "discrete", "vector", "pixels", "objects", "parts", "state"]
HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))  # MiniGrid's directions 0 to 3, as (dx, dy)
_Rows = TypeVar("_Rows", "Transitions", "Batch")
START = -1
"""The action before an episode's first observation."""
KIND, BOX, MOTION, BORN = 0, slice(1, 5), slice(5, 9), 9
"""The columns of an object. A box is its left, top, width and height in pixels. With a stack of
frames, there follow how each of those has just changed, and a flag for one that is new."""
KINDS, CONTROLLED = 32, 1
"""Kind 0 is an empty slot, and kind 1 is the object that the actions move."""


def reach(frame: Sequence[float]) -> float:
    """Returns the pixels that one object may move in a step, in a frame with these sides."""
    return max(max(frame) / 6, 12)


@dataclass(frozen=True)
class Spec:
    """The shape of a game as networks and replay see it.

    | kind     | one observation                                  |
    |----------|--------------------------------------------------|
    | grid     | uint8 [width, height, channels] of class numbers |
    | discrete | int32 [entries] of class numbers                 |
    | vector   | float32 [entries]                                |
    | pixels   | uint8 [frames, height, width, colours]           |
    | objects  | int16 [slots, columns], in no order              |
    | parts    | uint8 [bytes]: each of `parts`, end to end       |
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
    """The declared bounds of a vector's entries. Real games overstep theirs.

    Of objects, `high` is the frame's width and height."""
    field: tuple[int, ...] = ()
    """The starts and then the ends, on both axes, of where objects travel or a grid scrolls.

    What lies outside it is a display, such as a score or an inventory."""
    frames: int = 1
    """How many observations the last axis holds, newest first (grid, discrete, vector)."""
    constant: bool = False
    """Whether this part never changes within an episode, as a mission does not."""
    parts: tuple["Spec", ...] = ()
    """The main part comes first. `type_extractor` and `world_model` choose its networks."""
    masked: bool = False
    """Whether the two `parts` are the observation and the mask of its legal actions."""

    @classmethod
    def of_parts(cls, parts: Sequence["Spec"], *, masked: bool = False) -> "Spec":
        size = sum(part.nbytes for part in parts)
        return cls("parts", (size,), parts[0].num_actions, parts=tuple(parts), masked=masked)

    def in_replay_of(self, stored: Mapping[str, Any]) -> "Spec":
        """Returns the form of the real rows of a run with those settings."""
        has_action = stored.get("last_action") and stored["memory"] == "none"
        return self.with_memory(self.num_actions) if has_action else self

    def with_memory(self, size: int) -> "Spec":
        """Returns the form of an agent's states: these observations, and `size` more numbers."""
        if not size:
            return self
        shape = (math.prod(self.shape) + size,)
        return StateSpec("state", shape, self.num_actions, masked=self.masked, of=self)

    @property
    def memory(self) -> int:
        return 0

    @property
    def observation(self) -> "Spec":
        """The same without any memory."""
        return self

    @property
    def unmasked(self) -> "Spec":
        """The observation without any mask."""
        return self.observation.parts[0] if self.masked else self.observation

    def observed(self, states: Array) -> Array:
        """Returns the observations in a batch of states."""
        return states

    def observed_steps(self, steps: "Transitions") -> "Transitions":
        return steps._replace(obs=self.observed(steps.obs), next_obs=self.observed(steps.next_obs))

    def state(self, observations: Array, memories: Array | None = None) -> Array:
        """The inverse of `observed`. Memories that are not given are zero."""
        return observations

    def with_blank_memories(self, rows: "_Rows") -> "_Rows":
        return rows._replace(obs=self.state(rows.obs), next_obs=self.state(rows.next_obs))

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def leaves(self) -> list["Spec"]:
        """The parts that have none of their own, the main one first."""
        return [leaf for part in self.parts for leaf in part.leaves] or [self]

    @property
    def main(self) -> "Spec":
        return self.leaves[0]

    @property
    def categorical(self) -> bool:
        return all(leaf.classes for leaf in self.leaves)

    @property
    def frame(self) -> "Spec":
        """One observation of a stack."""
        size = self.shape[-1] // self.frames
        ranges: dict[str, Any] = {n: getattr(self, n)[:size] for n in ("classes", "low", "high")}
        return replace(self, shape=(*self.shape[:-1], size), frames=1, **ranges)

    def split(self, observations: Array) -> list[Array]:
        """Returns a batch as one batch for each of `leaves`."""
        if not self.parts:
            return [observations]
        ends = np.cumsum([leaf.nbytes for leaf in self.leaves])[:-1]
        return [
            np.ascontiguousarray(data).view(leaf.dtype).reshape(len(data), *leaf.shape)
            for leaf, data in zip(self.leaves, np.split(observations, ends, axis=1), strict=True)
        ]

    def join(self, batches: Sequence[Array]) -> Array:
        """The inverse of `split`."""
        if not self.parts:
            return batches[0]
        flat = [
            np.ascontiguousarray(x, leaf.dtype).reshape(len(x), math.prod(leaf.shape))
            for leaf, x in zip(self.leaves, batches, strict=True)
        ]
        return np.concatenate([x.view(np.uint8) for x in flat], axis=1)

    def random_actions(self, observations: Array, rng: np.random.Generator) -> Array:
        """Returns a legal action for each observation, all with the same odds."""
        if not self.masked:
            return rng.integers(self.num_actions, size=len(observations))
        legal = self.legal_actions(observations)
        return np.asarray(np.where(legal, rng.random(legal.shape), -1).argmax(axis=1))

    def legal_actions(self, observations: Array) -> Array:
        """Returns [batch, actions] booleans. A mask that allows nothing allows everything."""
        if not self.masked:
            return np.ones((len(observations), self.num_actions), bool)
        mask = observations[:, -self.parts[1].nbytes :: self.parts[1].dtype.itemsize] > 0
        legal: Array = mask | ~mask.any(axis=1, keepdims=True)
        return legal

    @property
    def dtype(self) -> np.dtype[Any]:
        types = {"discrete": "int32", "vector": "float32", "objects": "int16"}
        return np.dtype(types.get(self.kind, "uint8"))

    @property
    def first_agent_class(self) -> int:
        return self.classes[0] - len(HEADINGS)

    @property
    def plain_grid(self) -> bool:
        """Whether the main part is a grid, and nothing beside it follows from where things are."""
        return self.main.kind == "grid" and self.main.frames == 1 and not self.masked

    def valid(self, observations: Array) -> Array:
        """Says which observations in a batch the game could produce, by their form alone."""
        if self.parts:
            pairs = zip(self.leaves, self.split(observations), strict=True)
            return np.asarray(np.all([leaf.valid(part) for leaf, part in pairs], axis=0))
        if self.kind in ("pixels", "objects"):
            return np.ones(len(observations), bool)
        if self.kind == "vector":
            inside = np.isfinite(observations)
        else:
            inside = (observations >= 0) & (observations < np.array(self.classes))
        valid = np.asarray(inside.all(axis=tuple(range(1, inside.ndim))))
        if self.has_agent:
            valid &= (observations[..., 0] >= self.first_agent_class).sum(axis=(1, 2)) == 1
        return valid


@dataclass(frozen=True, kw_only=True)
class StateSpec(Spec):
    """A state is float32: each entry of a stored observation, and then the memory."""

    of: Spec

    @property
    def memory(self) -> int:
        return self.shape[0] - math.prod(self.of.shape)

    @property
    def observation(self) -> Spec:
        return self.of

    @property
    def leaves(self) -> list[Spec]:
        return self.of.leaves

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("float32")

    @property
    def plain_grid(self) -> bool:
        return False

    def observed(self, states: Array) -> Array:
        return states[:, : -self.memory].astype(self.of.dtype).reshape(len(states), *self.of.shape)

    def state(self, observations: Array, memories: Array | None = None) -> Array:
        states = np.zeros((len(observations), *self.shape), self.dtype)
        states[:, : -self.memory] = observations.reshape(len(states), math.prod(self.of.shape))
        states[:, -self.memory :] = 0 if memories is None else memories
        return states

    def split(self, observations: Array) -> list[Array]:
        return self.of.split(self.observed(observations))

    def legal_actions(self, observations: Array) -> Array:
        return self.of.legal_actions(self.observed(observations))

    def valid(self, observations: Array) -> Array:
        finite = np.isfinite(observations).all(axis=1)
        return np.asarray(finite & self.of.valid(self.observed(np.nan_to_num(observations))))


class States:
    """Turns stored observations into an agent's states. Without memory they are the same."""

    def __init__(self, spec: Spec, window: int = 0) -> None:
        """`window` is the most steps that a memory covers."""
        self.spec, self.window = spec, window

    def following(self, states: Array, action: Array, obs: Array) -> Array:
        """`obs` is what `action` led to. Where that is `START`, `states` is not read."""
        return obs

    def of_logged(self, steps: "Transitions") -> "Transitions":
        """Returns logged steps as replay takes them. It works any learned memory out itself."""
        return self.spec.with_blank_memories(steps)

    def along(self, action: Array, obs: Array) -> Array:
        """Runs a memory from nothing along [windows, length, ...]. Returns a row a step."""
        raise NotImplementedError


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


class Stream(NamedTuple):
    """Where a real chunk stands among those of one set of environments, which take strict turns."""

    number: int  # differs whenever the environments are made anew
    first: int  # how many steps they took before this chunk
    envs: int


class Batch(NamedTuple):
    """Rows ready for a Q update, whose target is `reward + discount * value(next_obs)`."""

    obs: Array
    action: Array
    reward: Array  # summed over n steps
    discount: Array  # gamma ** n, or 0 after termination
    next_obs: Array
    weight: Array  # importance weight


class Histories(NamedTuple):
    """The stretches of episodes from which a batch's memories are worked out."""

    action: Array  # [windows, length]: the one before each observation, or START
    obs: Array  # [windows, length, ...]
    places: Array  # [batch, 2]: where obs and next_obs are among all those; -1 if nowhere


class Episode(NamedTuple):
    """The result of one real episode."""

    total_reward: float  # never clipped
    length: int
    success: bool | None  # None where the game has no such notion
    # Only an evaluation fills the rest in. The first two are in the rewards that training sees.
    estimate: float | None = None  # the greatest Q-value of its first observation
    discounted: float | None = None  # the return which that estimates
    achieved: list[str] | None = None  # those of the game's achievements that it unlocked
    first: int | None = None  # the mark of its first observation, as `familiarity` makes them


class Outcome(NamedTuple):
    """What a model says follows a batch of observations and actions."""

    next_obs: Array
    reward: Array
    terminated: Array
    uncertainty: Array  # how unsure the model is: 0 is certain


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
    memory: Array | None = None
