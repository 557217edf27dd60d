"""The two kinds of dataset. Both are read a block at a time, in the game's own terms."""

import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

import gymnasium as gym
import numpy as np

from ...errors import UsageError
from ...specs import Array
from ..observations import leaves

Spaces = tuple[gym.Space[Any], gym.Space[Any]]
"""Of observations, and of actions."""
_BLOCK_BYTES = 2**20


class Block(NamedTuple):
    """A row for each step."""

    observations: Any
    actions: Any
    rewards: Array
    next_observations: Any
    terminations: Array
    truncations: Array
    action_masks: Any = None
    next_action_masks: Any = None

    def take(self, rows: slice) -> "Block":
        return Block._make(None if column is None else column[rows] for column in self)


class Source:
    steps: int
    declared: Spaces | None = None

    def blocks(self) -> Iterator[Block]:
        raise NotImplementedError

    @property
    def spaces(self) -> Spaces:
        """The declared ones, or else the least that hold the data."""
        assert self.declared
        return self.declared


def open_source(name: str) -> Source:
    """`name` is an .npz file, a Minari dataset's folder, or its local id. Nothing is downloaded."""
    path = Path(name).expanduser()
    with _reading(name):
        return _Arrays(path) if path.suffix == ".npz" or path.is_file() else _Minari(name, path)


@contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except (OSError, ValueError, KeyError, EOFError, AssertionError, zipfile.BadZipFile) as error:
        raise UsageError(f"dataset: cannot read {name}: {error}") from None


def import_minari() -> Any:
    try:
        import minari
    except ImportError as error:
        raise UsageError(
            f"Minari datasets need the `minari` extra ({error}). "
            'In the checkout, run: pip install ".[minari]"'
        ) from None
    return minari


class _Column:
    """One array of an .npz. NumPy would load all of it at once."""

    def __init__(self, name: str, file: IO[bytes]) -> None:
        old = np.lib.format.read_magic(file) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        self.shape, by_column, self.dtype = header(file)
        if self.dtype.kind not in "biuf" or not self.shape:
            raise UsageError(
                f"dataset: {name} must hold numbers, a row for each step, and is {self.dtype} "
                f"{self.shape}. For a Dict or Tuple, use a Minari dataset"
            )
        self.row_bytes, self._file = math.prod(self.shape[1:]) * self.dtype.itemsize, file
        self._rest = None
        if by_column:
            self._rest = np.frombuffer(file.read(), self.dtype).reshape(self.shape, order="F")

    def read(self, rows: int) -> Array:
        if self._rest is not None:
            found, self._rest = self._rest[:rows], self._rest[rows:]
            return found
        data = self._file.read(rows * self.row_bytes)
        return np.frombuffer(data, self.dtype).reshape(rows, *self.shape[1:])


class _Arrays(Source):
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._columns() as columns:
            if missing := [name for name in Block._fields[:6] if name not in columns]:
                raise UsageError(
                    f"dataset: {path} has no {missing[0]}. It needs {', '.join(Block._fields[:6])}"
                )
            self.steps = columns["observations"].shape[0]
            for name, column in columns.items():
                if column.shape[0] != self.steps:
                    raise UsageError(
                        f"dataset: {path} has {self.steps:,} observations and {column.shape[0]:,} "
                        f"{name}, and needs a row of each for every step"
                    )

    def blocks(self) -> Iterator[Block]:
        with _reading(self._path), self._columns() as columns:
            most = max(_BLOCK_BYTES // sum(each.row_bytes for each in columns.values()), 1)
            for first in range(0, self.steps, most):
                rows = min(most, self.steps - first)
                yield Block(**{name: column.read(rows) for name, column in columns.items()})

    @cached_property
    def spaces(self) -> Spaces:
        seen, taken = list[Array](), list[Array]()
        for block in self.blocks():
            both = np.concatenate([block.observations, block.next_observations])
            seen += both.min(axis=0), both.max(axis=0)
            taken += block.actions.min(axis=0), block.actions.max(axis=0)
        return _least_space(np.array(seen)), _least_space(np.nan_to_num(taken).astype(int))

    @contextmanager
    def _columns(self) -> Iterator[dict[str, _Column]]:
        with zipfile.ZipFile(self._path) as archive, ExitStack() as stack:
            names = [name for name in Block._fields if f"{name}.npy" in archive.namelist()]
            yield {n: _Column(n, stack.enter_context(archive.open(f"{n}.npy"))) for n in names}


def _least_space(ends: Array) -> gym.Space[Any]:
    """Single whole numbers, and rows of them, are categories."""
    if ends.dtype.kind == "f":
        return gym.spaces.Box(-np.inf, np.inf, ends.shape[1:])
    low, high = np.minimum(ends.min(axis=0), 0).astype(int), ends.max(axis=0).astype(int)
    if ends.ndim == 1:
        return gym.spaces.Discrete(high - low + 1, start=low)
    if ends.ndim == 2:
        return gym.spaces.MultiDiscrete(high - low + 1, start=low)
    return gym.spaces.Box(low.min(), high.max(), ends.shape[1:], ends.dtype.type)


class _Minari(Source):
    def __init__(self, name: str, path: Path) -> None:
        minari, self._name = import_minari(), name
        root = Path(os.environ.get("MINARI_DATASETS_PATH", Path.home() / ".minari/datasets"))
        places = (path / "data", path, root / name / "data")
        if not (data := next((x for x in places if (x / "metadata.json").is_file()), None)):
            raise UsageError(
                f"dataset: {name} is no .npz file, no Minari dataset's folder, and no id in "
                f"{root}. `minari download ID` fetches a published one"
            )
        storage = minari.dataset.minari_storage.MinariStorage
        # Without them, Minari would import and make whatever environment the file names.
        if not storage.read_raw_metadata(data).keys() >= {"observation_space", "action_space"}:
            raise UsageError(f"dataset: {name} does not declare its spaces")
        self._data = minari.MinariDataset(data)
        self.steps = int(self._data.total_steps)
        self.declared = self._data.observation_space, self._data.action_space

    def blocks(self) -> Iterator[Block]:
        with _reading(self._name):
            for episode in self._data.iterate_episodes():
                if len(episode.rewards):
                    yield self._block(episode)

    def _block(self, episode: Any) -> Block:
        seen, actions = map(_rows, self.spaces, (episode.observations, episode.actions))
        infos, steps = episode.infos or {}, len(episode.rewards)
        masks = infos.get("action_mask", infos.get("action_masks"))
        lengths = {"observations": (seen, steps + 1), "actions": (actions, steps)}
        lengths |= {n: (getattr(episode, n), steps) for n in ("terminations", "truncations")}
        lengths |= {} if masks is None else {"action masks": (masks, steps + 1)}
        for name, (column, needed) in lengths.items():
            if len(column) != needed:
                raise UsageError(
                    f"dataset: episode {episode.id} has {len(column):,} {name}, and its "
                    f"{steps:,} rewards need {needed:,}"
                )
        for name in ("terminations", "truncations"):
            if np.any(getattr(episode, name)[:-1]):
                raise UsageError(f"dataset: episode {episode.id} goes on after one of its {name}")
        cut = np.arange(steps) == steps - 1
        beside = () if masks is None else (masks[:-1], masks[1:])
        return Block(
            seen[:-1], actions, episode.rewards, seen[1:], episode.terminations, cut, *beside
        )


def _rows(space: gym.Space[Any], batches: Any) -> Any:
    """Minari keeps a Dict or Tuple as one of batches."""
    paths = leaves.of_space(space)
    if () in paths:
        return batches
    rows = zip(*(leaves.pick(batches, path) for path in paths), strict=True)
    return [leaves.assemble(space, dict(zip(paths, row, strict=True))) for row in rows]
