"""Replay, on cpprb. No other module imports cpprb."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import cpprb
import numpy as np

from ..errors import require_finite
from ..specs import Array, Batch, Histories, Spec, Stream, Transitions
from . import forgetting, surprise
from . import n_step as returns
from . import priorities as prioritizing
from .frames import FrameStore

Odds = Callable[[Array | slice], Array]
"""Gives the relative chances with which some steps are drawn."""
_PIECE = 1024


class Draw(NamedTuple):
    rows: Batch
    indexes: Array
    ends: Array  # the last step of each return
    histories: Histories | None = None


class ModelDraw(NamedTuple):
    rows: Transitions
    weight: Array  # undoes the draw's bias
    indexes: Array
    histories: Histories | None = None


class Replay:
    """One buffer, real or imagined. Only the learner's process touches it.

    cpprb's multiprocess buffers are slower, return torn rows, and hang when a writer dies.
    """

    def __init__(
        self,
        spec: Spec,
        capacity: int,
        rng: np.random.Generator,
        *,
        alpha: float,
        seeded: bool = False,
        cut_tolerance: float | None = 0.0,
        local_forgetting: int = 0,
    ) -> None:
        """`alpha` 0 samples uniformly. `seeded` draws from `rng`, which cpprb cannot."""
        self._capacity, self._rng, self._alpha, self._seeded = capacity, rng, alpha, seeded
        self.cut_tolerance = cut_tolerance
        """An n-step return ends before an action whose regret is greater, unless it is None."""
        repeats = spec.main.kind == "pixels" and not spec.memory
        self._frames = FrameStore(spec, capacity) if repeats else None
        self._blank = Transitions.empty(spec)._asdict()
        columns = {
            name: {"shape": blank.shape[1:] or 1, "dtype": blank.dtype}
            for name, blank in self._blank.items()
            if name != "successor" and not (self._frames and name.endswith("obs"))
        }
        self._columns = list(columns)
        self._buffer = (
            cpprb.PrioritizedReplayBuffer(capacity, columns, alpha=alpha, eps=0.0)
            if alpha
            else cpprb.ReplayBuffer(capacity, columns)
        )
        self._priorities = np.zeros(capacity, np.float32)  # cpprb does not give them back
        self._rewards = np.zeros(capacity, np.float32)
        self._regrets = np.zeros(capacity, np.float32)  # as Q last saw them
        self._successors = np.zeros(capacity, np.int32)  # nor can it change what it holds
        self._new_priority = 1.0
        self._surprises = np.zeros(capacity, np.float32)  # the model's last loss on each step
        self._spec, self._most_in_a_place = spec, local_forgetting
        self._forgetting: forgetting.Forgetting | None = None
        self._kept = np.ones(capacity, bool)  # as against forgotten
        self.added = 0
        """How many steps have ever been stored."""
        self._loose_ends: dict[tuple[int, int], int] = {}  # (stream, place) -> the step before

    @staticmethod
    def holding(spec: Spec, state: Mapping[str, Array]) -> "Replay":
        """Returns a buffer of saved steps, to read them from."""
        replay = Replay(spec, max(len(state["action"]), 1), np.random.default_rng(), alpha=0)
        replay.restore(state)
        return replay

    def __len__(self) -> int:
        return int(self._buffer.get_stored_size())

    def add(self, rows: Transitions, regrets: Array | None = None) -> None:
        """Stores rows with a high priority, so that each is likely to be seen soon.

        A regret is how far an action's value is behind the best. Until a row has one, it cuts.
        """
        require_finite(rows.reward, "a reward sent to replay")
        require_finite(rows.obs, "an observation sent to replay")
        require_finite(rows.next_obs, "an observation sent to replay")
        rows = rows.take(slice(-self._capacity, None))
        indexes = self._store(rows._asdict(), np.full(rows.size, self._new_priority, np.float32))
        if regrets is not None:
            self._regrets[indexes] = regrets[-self._capacity :]
        if self._frames:
            self._frames.put(indexes, rows.obs, rows.next_obs)
        self._forget(rows.size)

    def clear(self) -> None:
        """Empties a buffer of imagined steps, which has no links between chunks."""
        if len(self):
            self._buffer.clear()
            self._frames = FrameStore(self._spec, self._capacity) if self._frames else None
            self.added = 0

    def link(self, stream: Stream, chunk: Transitions) -> None:
        """Joins the chunk just added to the earlier ones of its stream, for n-step returns."""
        first, ends = self.added - chunk.size, self._loose_ends
        for place in range(min(stream.envs, chunk.size)):
            before = ends.pop((stream.number, stream.first + place), None)
            if before is not None and self.added - before <= self._capacity:
                self._join(before, first + place)
        over = chunk.terminated | chunk.truncated
        for place in range(max(chunk.size - stream.envs, 0), chunk.size):
            if not over[place]:
                ends[stream.number, stream.first + place + stream.envs] = first + place

    def sample(self, count: int, beta: float, gamma: float, n_step: int, batches: int = 1) -> Draw:
        """Returns `count` rows in all, drawn by priority, for so many `batches` in turn."""
        indexes = self._regrouped(self._draw(count), self._odds, batches)
        weight, reach = (
            prioritizing.weights(self._odds(indexes), beta),
            self._reach(indexes, n_step),
        )
        steps = returns.Steps(self._rewards, self._successors, self._regrets)
        ends, reward, discount = returns.follow(steps, indexes, gamma, reach, self.cut_tolerance)
        first = self._fetch(indexes)
        last = self._fetch(ends) if n_step > 1 else first
        discount[last["terminated"]] = 0
        obs = self._frames.get(indexes, 0) if self._frames else first["obs"]
        next_obs = self._frames.get(ends, 1) if self._frames else last["next_obs"]
        return Draw(Batch(obs, first["action"], reward, discount, next_obs, weight), indexes, ends)

    def update_priorities(self, indexes: Array, errors: Array) -> None:
        # One NaN would make cpprb sample a single row for ever, and raise nothing.
        require_finite(errors, "a priority")
        priorities = self._priorities[indexes] = prioritizing.of(errors)
        self._new_priority = prioritizing.for_new_steps(self._new_priority, priorities)
        if self._alpha:
            self._buffer.update_priorities(indexes, priorities)

    def update_regrets(self, indexes: Array, regrets: Array) -> None:
        self._regrets[indexes] = regrets

    def sample_uniform(self, count: int) -> Transitions:
        """Returns single steps, whatever their priorities."""
        return self.get(self._draw_evenly(count))

    def sample_for_model(self, count: int, by_surprise: bool, batches: int = 1) -> ModelDraw:
        kept = self._kept[: self._filled()]
        if by_surprise:
            indexes, odds = surprise.draw(self._surprises[: len(kept)], kept, count, self._rng)
        else:
            indexes, odds = self._draw_evenly(count), kept.astype(np.float32)
        indexes = self._regrouped(indexes, odds.__getitem__, batches)
        return ModelDraw(self._stored(indexes), (1 / odds[indexes]).astype(np.float32), indexes)

    def update_surprises(self, indexes: Array, losses: Array) -> None:
        self._surprises[indexes] = surprise.of(losses)

    @property
    def rewards(self) -> Array:
        return self._rewards[: len(self)]

    @property
    def priorities(self) -> Array:
        """Each stored step's last absolute TD error, by index. A new one's is high."""
        return self._priorities[: len(self)] * self._kept[: len(self)]

    def get(self, indexes: Array) -> Transitions:
        """Returns the single steps at `indexes`, each from 0 to `len(self) - 1`."""
        indexes = np.asarray(indexes)
        if len(indexes) and not 0 <= indexes.min() <= indexes.max() < len(self):
            raise IndexError(f"the buffer holds indexes 0 to {len(self) - 1}")
        return self._stored(indexes)

    def _stored(self, indexes: Array) -> Transitions:
        rows = self._fetch(indexes)
        if self._frames:
            rows |= {"obs": self._frames.get(indexes, 0), "next_obs": self._frames.get(indexes, 1)}
        return Transitions(**rows)

    def in_pieces(self, size: int = _PIECE) -> Iterator[Transitions]:
        """Yields every step, by index, without holding them all twice."""
        for first in range(0, len(self), size):
            yield self.get(np.arange(first, min(first + size, len(self))))

    def state(self) -> Iterator[tuple[str, Array]]:
        """Yields every column, oldest row first, and the priorities."""
        indexes = (self._buffer.get_next_index() + np.arange(-len(self), 0)) % self._capacity
        for name in ("successor", *self._columns):
            yield name, self._column(name, indexes)
        yield "priorities", self._priorities[indexes]
        yield "new_priority", np.array(self._new_priority)
        if self._frames:
            yield from self._frames.state(indexes)

    def restore(self, state: Mapping[str, Array]) -> None:
        """Fills an empty buffer from what `state` yielded."""
        self._store(state, state["priorities"])
        self._new_priority = float(state["new_priority"])
        if self._frames:
            self._frames.restore(state)
        self._forget(len(self))

    def _forget(self, new: int) -> None:
        """Lets the last `new` steps displace earlier ones."""
        if not self._most_in_a_place or len(self) < min(forgetting.SCALED_BY, self._capacity):
            return
        if not self._forgetting:
            new, first = len(self), self._stored(np.arange(min(len(self), forgetting.SCALED_BY)))
            self._forgetting = forgetting.Forgetting(self._spec, self._most_in_a_place, first)
        for start in range(self.added - new, self.added, _PIECE):
            numbers = range(start, min(start + _PIECE, self.added))
            steps = self._stored(np.array(numbers) % self._capacity)
            old = np.array(self._forgetting.displaced(steps, numbers), int)
            lost = old[old >= self.added - len(self)] % self._capacity
            self._kept[lost], self._regrets[lost] = False, np.inf  # which ends n-step returns
            if self._alpha and len(lost):
                self._buffer.update_priorities(lost, np.zeros(len(lost)))

    def _store(self, rows: Mapping[str, Array], priorities: Array) -> Array:
        indexes: Array = (
            self._buffer.get_next_index() + np.arange(len(priorities))
        ) % self._capacity
        if len(indexes):
            columns = {name: rows[name] for name in self._columns}
            columns |= {"priorities": priorities} if self._alpha else {}
            # cpprb gives priorities to the wrong rows in an add that wraps its ring.
            room = self._capacity - int(indexes[0])
            for part in (slice(room), slice(room, None))[: 1 + (len(indexes) > room)]:
                self._buffer.add(**{name: column[part] for name, column in columns.items()})
            self._priorities[indexes] = priorities
            self._surprises[indexes], self._regrets[indexes] = surprise.NEW, np.inf
            self._successors[indexes], self._kept[indexes] = rows["successor"], True
            self.added += len(indexes)
            self._rewards[indexes] = columns["reward"]
        return indexes

    def _join(self, before: int, step: int) -> None:
        """Both are counted as `added` is."""
        self._successors[before % self._capacity] = step - before

    def _regrouped(self, indexes: Array, odds: Odds, batches: int) -> Array:
        """A subclass may swap draws for others of the same odds."""
        return indexes

    def _reach(self, indexes: Array, n_step: int) -> int | Array:
        return n_step

    def _filled(self) -> int:
        if not len(self):
            raise ValueError("cannot sample an empty buffer")  # cpprb would return garbage
        return len(self)

    def _draw(self, count: int) -> Array:
        size = self._filled()
        if not self._alpha:
            return self._draw_evenly(count)
        if self._seeded:
            mass = np.cumsum(self._odds(slice(size)), dtype=float)
            marks = (np.arange(count) + self._rng.random(count)) * (mass[-1] / count)
            indexes = np.searchsorted(mass, marks)
        else:
            indexes = self._buffer.sample(count)["indexes"].astype(np.int64)
        # Both draws are stratified, and so come out sorted by age.
        indexes = self._rng.permutation(np.minimum(indexes, size - 1))
        # Rounding can land a draw on a step with no odds. The newest is never forgotten.
        return np.where(self._kept[indexes], indexes, (self.added - 1) % self._capacity)

    def _draw_evenly(self, count: int) -> Array:
        if not self._forgetting:
            return self._rng.integers(self._filled(), size=count)
        return self._rng.choice(np.flatnonzero(self._kept[: len(self)]), count)

    def _odds(self, rows: Array | slice) -> Array:
        return np.asarray(self._priorities[rows] ** np.float32(self._alpha) * self._kept[rows])

    def _column(self, name: str, indexes: Array) -> Array:
        """cpprb gives only whole rows, and all of them at once would double the buffer."""
        blank = self._blank[name]
        column = np.empty((len(indexes), *blank.shape[1:]), blank.dtype)
        for first in range(0, len(indexes), _PIECE):
            column[first : first + _PIECE] = self._fetch(indexes[first : first + _PIECE])[name]
        return column

    def _fetch(self, indexes: Array) -> dict[str, Array]:
        found = self._buffer._encode_sample(indexes)
        return {"successor": self._successors[indexes]} | {
            name: found[name].reshape(len(indexes), *self._blank[name].shape[1:])
            for name in self._columns
        }
