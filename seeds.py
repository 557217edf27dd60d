"""Every random stream and level of a run, derived from its seed."""

import zlib

import numpy as np

# Trials, training and evaluation take level seeds from ranges that do not overlap, in that order.
# All fit in a signed 32-bit integer, which is all that some simulators accept.
_EVALUATION_BASE = 2**30
TRAINING_LEVELS = range(2**20, _EVALUATION_BASE)
LEVELS_PER_SET = 2**17
LEVEL_SETS = 2**12


def derive(seed: int, *path: str | int) -> int:
    """Returns a 31-bit seed for the stream that `path` names, such as ("explorer-0", 3)."""
    words = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in path]
    return int(np.random.SeedSequence([seed, len(words), *words]).generate_state(1)[0] >> 1)


def training_level(stream: int, index: int) -> int:
    """Returns the seed of level number `index` in an explorer's stream."""
    return TRAINING_LEVELS[(stream + index) % len(TRAINING_LEVELS)]


def evaluation_levels(level_set: int, count: int, *, validation: bool = False) -> range:
    """Returns held-out level seeds. They do not depend on the run's seed.

    Validation levels choose the best checkpoint, and are never among the reported ones.
    """
    first = _EVALUATION_BASE + (2 * level_set + validation) * LEVELS_PER_SET
    return range(first, first + count)


def set_of(level: int) -> int:
    """Returns twice a held-out level's set, and one more if it is for validation."""
    return max(level - _EVALUATION_BASE, 0) // LEVELS_PER_SET
