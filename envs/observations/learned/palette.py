"""Tells things from scenery by their colours, where each level has a backdrop of its own.

A *palette* is [2, colours]: those of things, in order, and the one that each is a shade of.
"""

import numpy as np
from scipy import ndimage, sparse

from ....specs import START, Array
from .survey import Survey, differ, packed, unpacked

_LOOKED_AT, _LEAST_PIXELS = 600, 5  # frames; of a colour, in all of them
_LEAST_SCENES, _PASSING, _ENOUGH = 2.0, 0.6, 0.7
_SHADE = 48  # the distance, in levels of 255, within which colours are shades of one
_SCROLLING = 0.25  # of the pixels, that change at one step
_CLOSE, _ALWAYS = (1, 5, 5), 0.8  # a patch around a pixel; the share of a colour that is in one
_NONE = np.zeros((2, 0), np.int32)


def learn(survey: Survey) -> Array:
    """A thing's colour is met in unlike levels, or comes and goes more than the rest of its frame.

    The palette is empty if all the levels look alike, or if it would miss much of what happens.
    """
    places = survey.spread(_LOOKED_AT)
    frames, episode = survey.frames[places], np.cumsum(survey.actions == START)[places] - 1
    colours, counts = _counted(frames, episode)
    pixels = counts.sum(axis=0)
    is_met, spread = pixels >= _LEAST_PIXELS, np.ones(len(colours))
    spread[is_met] = scenes(counts[:, is_met].toarray())
    if spread.max() < _LEAST_SCENES:
        return _NONE
    which = np.searchsorted(colours, packed(frames))

    def mean(values: Array) -> Array:
        return np.asarray(np.bincount(which.ravel(), values.ravel()) / pixels)

    shuffled = np.lexsort((np.random.default_rng(0).random(len(frames)), episode))
    changes = differ(frames, frames[shuffled])
    passing = mean(changes - changes.mean(axis=(1, 2), keepdims=True))
    own = is_met & (np.log(spread) / np.log(spread.max()) + _PASSING * passing >= _ENOUGH)
    around = ndimage.convolve(own[which].astype(np.uint8), np.ones((1, 3, 3)), mode="constant")
    own &= mean(around > 2) > 0.5  # a speck is chance
    colours, pixels = colours[own], pixels[own]
    if _misses_much(colours, frames, survey.frames[places - 1], episode):
        return _NONE
    return np.stack([colours, colours[_shades(unpacked(colours, frames.shape[-1]), pixels)]])


def scenes(counts: Array) -> Array:
    """Takes [episodes, colours]. Returns the number of unlike episodes that each colour is in.

    It is the diversity of Leinster and Cobbold (2012). Episodes that share half are the same.
    """
    roots = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    alike = np.minimum(2 * roots @ roots.T, 1)
    return np.asarray(roots.sum(axis=0) ** 2 / (alike @ roots * roots).sum(axis=0))


def joined(palette: Array, shade: int, frames: Array) -> Array:
    """Gives a shade to the colours that are nearly always close to it."""
    (colours, shades), images = palette, packed(frames)
    marks: Array = np.isin(images, colours[shades == shade])
    shown, close = np.max(marks, axis=(1, 2)), ndimage.maximum_filter(marks, _CLOSE)
    counted = np.isin(images, colours) & shown[:, None, None]
    which = np.searchsorted(colours, images[counted])
    near, anywhere = (np.bincount(which, x, len(colours)) for x in (close[counted], None))
    return np.stack([colours, np.where(near > _ALWAYS * anywhere, shade, shades)], dtype=np.int32)


def backdrop(palette: Array, frames: Array) -> Array:
    """Returns a frame of the commonest colour that no thing has."""
    colours, counts = np.unique(packed(frames), return_counts=True)
    commonest = colours[(counts * ~np.isin(colours, palette[0])).argmax()]
    return unpacked(np.full(frames.shape[1:3], commonest), frames.shape[-1])


def _counted(frames: Array, episode: Array) -> tuple[Array, sparse.csc_array]:
    """Returns the colours in order, and the [episodes, colours] pixels that have each."""
    each = [np.unique(packed(frame), return_counts=True) for frame in frames]
    seen, pixels = map(np.concatenate, zip(*each, strict=True))
    colours, which = np.unique(seen, return_inverse=True)
    rows = episode.repeat([len(own) for own, _ in each])
    return colours, sparse.csc_array((pixels, (rows, which)))


def _misses_much(colours: Array, now: Array, before: Array, episode: Array) -> bool:
    """Says whether more changes outside the colours than in them, beyond a steady scroll."""
    is_thing = np.isin(packed(now), colours) | np.isin(packed(before), colours)
    changed = differ(now, before)
    missed = (changed & ~is_thing).sum(axis=(1, 2))
    scrolls = (now != before).any(axis=-1).mean(axis=(1, 2)) > _SCROLLING
    steady = ndimage.median(missed * scrolls, episode, episode)
    return bool(np.abs(missed - steady).sum() >= (changed & is_thing).sum())


def _shades(colours: Array, pixels: Array) -> Array:
    """From the commonest down, a colour takes in those near it that are still free."""
    leader = np.full(len(colours), -1)
    for place in np.argsort(-pixels, kind="stable"):
        if leader[place] < 0:
            near = np.linalg.norm(colours - colours[place].astype(float), axis=1) <= _SHADE
            leader[near & (leader < 0)] = place
    return leader
