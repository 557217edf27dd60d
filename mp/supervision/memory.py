"""Estimates the memory that a run needs, and finds how much there is."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from ...config import Config
from ...envs import Game
from ...errors import UsageError
from ...settings import capacities
from ...specs import Spec

_BASE_BYTES = 700e6  # the main process, the manager, and the shared import of TensorFlow
_BYTES_PER_PROCESS = 150e6
_READINGS = 32  # of the memory, that the model has for each action
_ACTIVATIONS = 2  # arrays of a wide layer's outputs that are alive at once
_BYTES_PER_ROW = 64  # the small columns and the priority trees


def estimate(config: Config, game: Game) -> dict[str, float]:
    """Returns the bytes needed, by the setting that governs each part."""
    spec = game.spec
    obs = math.prod(spec.shape) * spec.dtype.itemsize
    if spec.main.kind == "pixels":
        frames = 1 if spec.parts else spec.shape[0]
        row = 1.05 * obs / frames + 16 * frames  # one frame a step, and one more an episode
        imagined_row, saved_row = 2 * obs, 0
    else:
        row = imagined_row = saved_row = 2 * obs  # saving copies the buffer
    if config.remembers:  # only real replay stores bare observations
        imagined_row = 2 * config.state_spec(spec).nbytes
    elif config.last_action:
        row = imagined_row = saved_row = 2 * config.state_spec(spec).nbytes
    explorers = config.real_explorers + config.dyna_explorers
    in_flight = config.size_chunk * config.real_explorers
    in_flight += config.rollouts_per_order * config.horizon * config.dyna_explorers
    activations = 64 * (math.prod(spec.shape) + config.size_hidden)
    per_process = _BYTES_PER_PROCESS + game.library_bytes
    copies = 8 + 2 * explorers  # of a weight: three networks, Adam, messages and workers
    models = config.learns_model * config.size_ensemble
    return {
        "num_explorers": _BASE_BYTES + per_process * (explorers + 2),
        "size_buffer": capacities.real(config)
        * (row + saved_row * config.save_replay + _BYTES_PER_ROW),
        "size_buffer_imagined": capacities.imagined(config)
        * (imagined_row + saved_row * config.save_replay + _BYTES_PER_ROW),
        "size_batch": config.size_batch * (6 * obs * config.updates_per_call + activations),
        "size_batch_model": config.learns_model * config.size_batch_model * activations,
        "size_chunk, rollouts_per_order and horizon": 8 * obs * in_flight,
        "memory_window and memory_episodes": config.remembers * _window_bytes(config, spec),
        "size_memory": config.remembers * 4 * copies * 6 * config.size_memory**2,
        "size_hidden": 4 * copies * config.size_hidden**2,
        "type_extractor": _encoder_bytes(config, spec, copies),
        "size_model": models * 4 * copies * 2 * config.size_model**2,
        "world_model": models * sum(_model_bytes(config, part, copies) for part in spec.leaves),
        f"the number of actions ({spec.num_actions:,})": _action_bytes(config, spec, copies),
    }


def _inputs(spec: Spec) -> int:
    """Returns the size of one observation as floats, with classes one-hot."""
    return math.prod(spec.shape[:-1]) * (sum(spec.classes) or spec.shape[-1])


def _window_bytes(config: Config, spec: Spec) -> int:
    floats = sum(map(_inputs, spec.leaves)) + 8 * config.size_memory
    step = 3 * spec.nbytes * config.updates_per_call + 4 * _ACTIVATIONS * floats
    return config.memory_episodes * config.memory_window * step


def _encoder_bytes(config: Config, spec: Spec, copies: int) -> float:
    """Counts the encoders that grow fast with the observation. Most side parts get `mlp`."""
    main, *others = spec.leaves
    cells = math.prod(main.shape[:2])
    dense = copies * config.size_hidden + 2 * config.size_batch + _imagined_at_once(config)
    floats = {
        "mlp": _inputs(main) * dense,
        "egocentric": 4 * _inputs(main) * dense + 8 * copies * cells**2,
        "set": 16 * config.size_batch * cells**2,
    }
    beside = sum(_inputs(part) * dense for part in others if part.kind != "pixels")
    return 4 * (floats.get(config.type_extractor, 0) + beside)


def _model_bytes(config: Config, part: Spec, copies: int) -> float:
    """Counts the layers that have a weight for each class or entry of the observation."""
    if config.world_model == "mixture" and part.kind == "discrete":
        width, outputs = 4 * config.size_model, 8  # two logits for each of four components
    elif config.world_model == "mlp":
        width, outputs = config.size_model, 2 * config.gaussians if part.kind == "vector" else 1
    else:
        return 0
    rows = config.size_batch_model + _imagined_at_once(config)
    return 4 * _inputs(part) * (1 + outputs) * (copies * width + _ACTIVATIONS * rows)


def _action_bytes(config: Config, spec: Spec, copies: int) -> float:
    """Each action has outputs in the Q-network, and an input in the model."""
    rows = config.size_batch + _imagined_at_once(config)
    floats = max(config.value_bins, 1) * (copies * config.size_hidden + _ACTIVATIONS * rows)
    floats += config.learns_model * config.size_ensemble * copies * 4 * config.size_model
    floats += (
        config.learns_model * config.remembers * _READINGS * (copies * config.size_memory + rows)
    )
    return 4 * spec.num_actions * floats


def _imagined_at_once(config: Config) -> int:
    return config.rollouts_per_order * config.dyna_explorers


def limit(cgroups: Path = Path("/sys/fs/cgroup"), member: Path = Path("/proc/self/cgroup")) -> int:
    """Returns the machine's memory, or less where a container or a scheduler sets a limit."""
    limits = [int(psutil.virtual_memory().total)]
    lines = member.read_text().splitlines() if member.exists() else []
    own = {Path(line.split(":", 2)[2].lstrip("/")) for line in lines}
    for group in {Path(), *own, *(parent for path in own for parent in path.parents)}:
        version_1 = cgroups / "memory" / group / "memory.limit_in_bytes"
        for file in (cgroups / group / "memory.max", version_1):
            try:
                limits.append(int(file.read_text()))
            except (OSError, ValueError):  # absent, or "max"
                continue
    return min(limits)


def in_use(children: Iterable[psutil.Process]) -> int:
    """Returns the bytes that this process and `children` hold, shared pages counted once."""
    total = 0
    for process in (psutil.Process(), *children):
        with suppress(psutil.Error):
            info = process.memory_full_info()
            total += getattr(info, "pss", info.rss)
    return total


def check(config: Config, game: Game) -> None:
    parts, available = estimate(config, game), limit()
    if (needed := sum(parts.values())) > available:
        largest = max(parts, key=parts.__getitem__)
        raise UsageError(
            f"these settings need an estimated {needed / 1e9:,.1f} GB of memory, and the limit "
            f"here is {available / 1e9:.1f} GB: change {largest}, which accounts for "
            f"{parts[largest] / 1e9:,.1f} GB"
        )
