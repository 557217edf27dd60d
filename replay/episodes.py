"""Real replay for an agent with memory. It stores observations, and gives their episodes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..specs import START, Array, Histories, Spec, Stream, Transitions
from .buffer import Draw, ModelDraw, Odds, Replay

_BRIEF, _USUAL = 16, 64  # windows are padded to these, or to a greater power of two


class EpisodeReplay(Replay):
    """Each step is drawn with the odds that it has in `Replay`, but a batch's share a few windows.

    A window is a whole episode, or `window` steps of a longer one. Each step belongs to one: the
    first, or else that of whose second half it is. Its next state is worked out in the same window.
    Steps are known by the order of their arrival.
    """

    def __init__(
        self,
        spec: Spec,
        *arguments: Any,
        episodes: int,
        window: int,
        along: Callable[[Array, Array], Array],
        **named: Any,
    ) -> None:
        """A batch has `episodes` windows. `along` gives the memories of windows."""
        super().__init__(spec.observation, *arguments, **named)
        self._states, self._along = spec, along
        self._episodes_a_batch, self._window = episodes, window
        self._episodes = np.empty(self._capacity, object)  # each step's, as a list of steps
        self._ages = np.zeros(self._capacity, int)  # each step's place in that list
        self._awaited: dict[int, list[int]] = {}  # the episodes that steps to come will join
        self._filed = self._longest = 0

    def add(self, rows: Transitions, regrets: Array | None = None) -> None:
        self._file()
        super().add(self._states.observed_steps(rows), regrets)

    def link(self, stream: Stream, chunk: Transitions) -> None:
        super().link(stream, chunk)
        self._filed = min(self._filed, self.added - chunk.size)  # a hook may have drawn already

    def sample(
        self,
        count: int,
        beta: float,
        gamma: float,
        n_step: int,
        batches: int = 1,
    ) -> Draw:
        rows, indexes, ends, _ = super().sample(count, beta, gamma, n_step, batches)
        rows = self._states.with_blank_memories(rows)
        return Draw(rows, indexes, ends, self._of_batches(indexes, ends, batches))

    def sample_for_model(self, count: int, by_surprise: bool, batches: int = 1) -> ModelDraw:
        rows, weight, indexes, _ = super().sample_for_model(count, by_surprise, batches)
        rows = self._states.with_blank_memories(rows)
        return ModelDraw(rows, weight, indexes, self._of_batches(indexes, indexes, batches))

    def sample_uniform(self, count: int) -> Transitions:
        indexes = self._rng.integers(self._filled(), size=count)
        return self.get(self._regrouped(indexes, np.ones(len(self)).__getitem__, 1))

    def get(self, indexes: Array) -> Transitions:
        """Their memories are worked out now."""
        rows, memories = super().get(indexes), np.zeros((0, 2, self._states.memory))
        if rows.size:
            action, obs, places = self._histories(np.asarray(indexes), np.asarray(indexes))
            memories = self._along(action, obs)[places]
        obs, next_obs = map(self._states.state, (rows.obs, rows.next_obs), memories.swapaxes(0, 1))
        return rows._replace(obs=obs, next_obs=next_obs)

    @property
    def _length(self) -> int:
        """Each length is compiled anew, so there are few."""
        usual = max(1 << (self._longest - 1).bit_length(), _USUAL)
        return min(_BRIEF if self._longest <= _BRIEF else usual, self._window)

    @property
    def _count(self) -> int:
        return self._episodes_a_batch * (_USUAL // _BRIEF if self._longest <= _BRIEF else 1)

    def _join(self, before: int, step: int) -> None:
        super()._join(before, step)
        self._awaited[step] = self._episodes[before % self._capacity]

    def _regrouped(self, indexes: Array, odds: Odds, batches: int) -> Array:
        """A few of each batch's draws choose its windows, and the rest are drawn within those."""
        self._file()
        grouped = indexes.reshape(batches, -1).copy()
        for batch in grouped:
            for turn, first in enumerate(batch[: self._count].tolist()):
                steps, skipped = self._window_of(first)
                own, mates = steps[skipped:], batch[turn + self._count :: self._count]
                mass = np.cumsum(odds(own), dtype=float)
                mates[:] = own[np.searchsorted(mass, self._rng.random(len(mates)) * mass[-1])]
        return grouped.ravel()

    def _reach(self, indexes: Array, n_step: int) -> Array:
        """An n-step return stays in its window."""
        ages = self._ages[indexes]
        return np.asarray(np.minimum(n_step, self._end(ages) - ages))

    def _end(self, ages: Any) -> Any:
        half = self._window // 2
        return self._window + half * np.maximum((ages - self._window) // half + 1, 0)

    def _window_of(self, index: int) -> tuple[Array, int]:
        """Returns the indexes of a step's window, and how many of them only warm the memory up."""
        end, oldest = int(self._end(self._ages[index])), self.added - len(self)
        steps = np.array(self._episodes[index][end - self._window : end])
        lost = int((steps < oldest).sum())
        warming = (end > self._window) * (self._window - self._window // 2)
        return steps[lost:] % self._capacity, max(warming - lost, 0)

    def _of_batches(self, indexes: Array, ends: Array, batches: int) -> Histories:
        pairs = zip(np.split(indexes, batches), np.split(ends, batches), strict=True)
        each = [self._histories(*pair, least=self._count) for pair in pairs]
        return Histories(*map(np.stack, zip(*each, strict=True)))

    def _histories(self, indexes: Array, ends: Array, least: int = 1) -> Histories:
        self._file()
        ages = self._ages[indexes]
        names = zip(map(id, self._episodes[indexes]), self._end(ages).tolist(), strict=True)
        numbers: dict[tuple[int, int], int] = {}
        windows = np.array([numbers.setdefault(name, len(numbers)) for name in names])
        length = self._length
        steps = np.zeros((max(len(numbers), least), length), int)
        for own, row in zip(steps, np.unique(windows, return_index=True)[1], strict=False):
            found = self._window_of(indexes[row])[0]
            own[: len(found)] = found
        rows = self._stored(steps.ravel())
        obs, next_obs, action = (
            x.reshape(*steps.shape, *x.shape[1:]) for x in (rows.obs, rows.next_obs, rows.action)
        )
        begins = (np.arange(len(steps)) * (length + 1) - self._ages[steps[:, 0]])[windows]
        return Histories(
            np.pad(action, ((0, 0), (1, 0)), constant_values=START),
            np.concatenate([obs[:, :1], next_obs], axis=1),
            np.column_stack([begins + ages, begins + self._ages[ends] + 1]).astype(np.int32),
        )

    def _file(self) -> None:
        """Puts each step that has come since the last call in its episode."""
        for step in range(max(self._filed, self.added - len(self)), self.added):
            index, episode = step % self._capacity, self._awaited.pop(step, None) or []
            self._episodes[index], self._ages[index] = episode, len(episode)
            episode.append(step)
            self._longest = max(self._longest, len(episode))
            if ahead := int(self._successors[index]):
                self._awaited[step + ahead] = episode
        self._filed = self.added
