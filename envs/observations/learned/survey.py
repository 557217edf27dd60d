"""What a reading is learned from."""

from typing import NamedTuple

import numpy as np

from ....specs import START, Array

_NEAR = 32  # levels of 255


class Survey(NamedTuple):
    """Episodes of random play, end to end."""

    frames: Array  # uint8 [frames, height, width, colours]
    actions: Array  # the one that led to each frame, or START

    @property
    def steps(self) -> int:
        return int((self.actions != START).sum())

    def spread(self, count: int) -> Array:
        """Returns the places of up to so many frames, each of which follows another."""
        later = np.flatnonzero(self.actions != START)
        return np.sort(np.random.default_rng(0).permutation(later)[:count])

    def split(self, held_out: int) -> tuple["Survey", "Survey"]:
        """The second has one stretch in every `held_out`, of 20 frames each."""
        stretch, place = np.divmod(np.arange(len(self.actions)), 20)
        is_held = stretch % held_out == held_out - 1
        cut = (place == 0) & (is_held | (stretch % held_out == 0))
        actions = np.where(cut, START, self.actions)
        first, second = (Survey(self.frames[own], actions[own]) for own in (~is_held, is_held))
        return first, second


def packed(frames: Array) -> Array:
    """[..., colours] -> [...]: one int32 for each pixel, of its first three colours."""
    whole = frames[..., 0].astype(np.int32)
    for channel in range(1, min(frames.shape[-1], 3)):
        whole |= frames[..., channel].astype(np.int32) << 8 * channel
    return whole


def unpacked(image: Array, colours: int) -> Array:
    """The inverse of `packed`."""
    return (image[..., None] >> 8 * np.arange(colours) & 255).astype(np.uint8)


def differ(one: Array, other: Array) -> Array:
    """[..., colours] -> [...]: whether two pixels are clearly unlike."""
    return np.asarray((np.abs(one.astype(np.int16) - other) > _NEAR).any(axis=-1))
