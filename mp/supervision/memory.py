"""Estimates the memory that a run needs, and finds how much there is."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from ...config import Config
from ...envs import Game
from ...errors import UsageError
from ...specs import Spec

_BASE_BYTES = 700e6  # the main process, the manager, and the shared import of TensorFlow
_BYTES_PER_PROCESS = 150e6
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
    explorers = config.real_explorers + config.dyna_explorers
    in_flight = config.size_chunk * config.real_explorers
    in_flight += config.rollouts_per_order * config.horizon * config.dyna_explorers
    activations = 64 * (math.prod(spec.shape) + config.size_hidden)
    per_process = _BYTES_PER_PROCESS + game.library_bytes
    copies = 8 + 2 * explorers  # of a weight: three networks, Adam, messages and workers
    return {
        "num_explorers": _BASE_BYTES + per_process * (explorers + 2),
        "size_buffer": config.size_buffer * (row + saved_row * config.save_replay + _BYTES_PER_ROW),
        "size_buffer_imagined": config.imagines
        * config.size_buffer_imagined
        * (imagined_row + _BYTES_PER_ROW),
        "size_batch": config.size_batch * (6 * obs * config.updates_per_call + activations),
        "size_batch_model": config.learns_model * config.size_batch_model * activations,
        "size_chunk, rollouts_per_order and horizon": 8 * obs * in_flight,
        "size_hidden": 4 * copies * config.size_hidden**2,
        "type_extractor": _encoder_bytes(config, spec.main, copies),
        "size_model": config.learns_model
        * config.size_ensemble
        * _model_bytes(config, spec.main, copies),
    }


def _inputs(spec: Spec) -> int:
    """Returns the size of one observation as floats, with classes one-hot."""
    return math.prod(spec.shape[:-1]) * (sum(spec.classes) or spec.shape[-1])


def _encoder_bytes(config: Config, spec: Spec, copies: int) -> float:
    """Counts the encoders that grow fast with the observation."""
    cells, dense = math.prod(spec.shape[:2]), copies * config.size_hidden + 2 * config.size_batch
    floats = {
        "mlp": _inputs(spec) * dense,
        "egocentric": 4 * _inputs(spec) * dense + 8 * copies * cells**2,
        "set": 16 * config.size_batch * cells**2,
    }
    return 4 * floats.get(config.type_extractor, 0)


def _model_bytes(config: Config, spec: Spec, copies: int) -> float:
    ends = 2 * _inputs(spec) if config.world_model == "mlp" else 0
    return 4 * copies * config.size_model * (ends + 2 * config.size_model)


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
