"""What `play` draws: a game's own frames, and observations with their labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from PIL import Image, ImageDraw, ImageFont

from ...envs.game import Game
from ...envs.observations import leaves
from ...envs.observations.pictures import picture, side_by_side
from ...envs.observations.readers import Categories, Grid, Reader, Vector
from ...errors import UsageError
from ...specs import Array

_WIDTH, _ROW, _MOST_ROWS = 280, 18, 32
_TRACK = 176, 274  # the left and right of a bar
_BLUE, _GREY = (31, 119, 180), (225, 225, 225)
_LEAST_LABELLED_CELL = 14
_ALIKE_LEVELS = 8  # of 255, which allows for lines that are drawn thinner


def as_rgb(frame: Any) -> Array:
    """Takes grey, RGB or RGBA, as integers or as floats that go up to 1 or to 255."""
    array = np.asarray(frame)
    array = array[..., None] if array.ndim == 2 else array
    if array.dtype.kind not in "biuf" or array.ndim != 3 or array.shape[2] not in (1, 3, 4):
        raise UsageError(
            "the game's render() must return an array of [height, width, 3], "
            f"not {type(frame).__name__} of shape {array.shape}"
        )
    array = np.nan_to_num(np.broadcast_to(array[..., :3], (*array.shape[:2], 3)))
    if array.dtype.kind in "bf":
        array = np.rint(array * (255.0 if array.max() < 1.5 else 1.0))
    return np.asarray(np.clip(array, 0, 255), np.uint8)


def observation(game: Game, obs: Array) -> Array:
    """Draws one encoded observation, real or imagined."""
    drawn = []
    for reader, frame in game.encoding.newest(obs):
        if isinstance(reader, Grid):
            drawn.append(_cells(reader, frame))
        elif (
            not isinstance(reader, Vector | Categories)
            and (own := reader.picture(frame)) is not None
        ):
            drawn.append(as_rgb(own))
    rows = entries(game, obs)
    return side_by_side([*drawn, _bars(rows)] if rows or not drawn else drawn)


def alike(frame: Array, drawn: Array) -> bool:
    """Says whether a rendering is the drawn observation again, perhaps larger."""
    (height, width, _), scale = drawn.shape, len(frame) // len(drawn)
    if frame.shape[:2] != (scale * height, scale * width):
        return False
    shrunk = frame.reshape(height, scale, width, scale, 3).mean(axis=(1, 3))
    return bool(np.abs(shrunk - drawn).mean() < _ALIKE_LEVELS)


def entries(game: Game, obs: Array) -> list[tuple[str, str, float, float]]:
    """Returns each entry's name, its value as text, and the ends of its bar, from 0 to 1."""
    flat = [pair for pair in game.encoding.newest(obs) if isinstance(pair[0], Vector | Categories)]
    return [row for reader, frame in flat for row in _entries(reader, frame)]


def _entries(reader: Reader, obs: Array) -> list[tuple[str, str, float, float]]:
    spec, named = reader.spec, _names(reader)
    rows = []
    for i, ((name, first), value) in enumerate(zip(named, obs.tolist(), strict=True)):
        if spec.kind == "discrete":
            count = spec.classes[i]
            text = f"{value + first} of {first}..{first + count - 1}"
            rows.append((name, text, value / count, (value + 1) / count))
            continue
        low, high = spec.low[i], spec.high[i]
        bounded = 0 < high - low < 1e6
        ends = np.array([0, value])
        ends = (ends - low) / (high - low) if bounded else (np.tanh(ends) + 1) / 2
        start, end = sorted(np.clip(ends, 0, 1).tolist())
        rows.append((name, f"{value:z.4g}", start, end))
    return rows


def _names(reader: Reader) -> Iterator[tuple[str, int]]:
    """Yields each entry's name, and the game's own number for its class 0."""
    one_hot = isinstance(reader, Vector)
    for keys, leaf in reader.leaves.items():
        path = "".join(f"[{k}]" if isinstance(k, int) else f".{k}" for k in keys).lstrip(".")
        count = spaces.flatdim(leaf) if one_hot else int(np.prod(leaf.shape))
        firsts = np.zeros(count) if one_hot else leaves.bounds(leaf)[0].ravel()
        for i, first in enumerate(firsts):
            yield (path or "state") if count == 1 else f"{path}[{i}]", int(first)


def _bars(rows: list[tuple[str, str, float, float]]) -> Array:
    shown, (left, right) = rows[:_MOST_ROWS], _TRACK
    image = Image.new("RGB", (_WIDTH, _ROW * (len(shown) + (rows != shown))), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(12)
    for row, (name, text, start, end) in enumerate(shown):
        top = row * _ROW
        draw.text((0, top + 1), name if len(name) <= 15 else f"..{name[-13:]}", "black", font)
        draw.text((left - 6, top + 1), text, "black", font, anchor="ra")
        draw.rectangle((left, top + 3, right, top + _ROW - 3), _GREY)
        start, end = (left + (right - left) * share for share in (start, end))
        draw.rectangle((start, top + 3, end, top + _ROW - 3), _BLUE)
    if rows != shown:
        draw.text((0, len(shown) * _ROW), f"and {len(rows) - len(shown)} more", "black", font)
    return np.asarray(image)


def _cells(reader: Grid, obs: Array) -> Array:
    """Writes in each cell what its colour stands for."""
    height, width, channels = obs.shape
    side = max(2, _WIDTH // max(height, width))
    flags = channels > 1 and max(reader.spec.classes) == 2
    colours = Image.fromarray(picture(reader.spec, obs))
    image = Image.new("RGB", (max(_WIDTH, side * width), side * height + _ROW), "white")
    image.paste(colours.resize((side * width, side * height), Image.Resampling.NEAREST))
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(11)
    for y, x in np.argwhere(obs.any(axis=2)).tolist() if side >= _LEAST_LABELLED_CELL else ():
        text = ",".join(map(str, np.flatnonzero(obs[y, x]) if flags else obs[y, x]))
        centre = (x + 0.5) * side, (y + 0.5) * side
        draw.text(centre, text, "white", font, "mm", stroke_width=1, stroke_fill="black")
    key = "the channels that are on" if flags else "the class in each channel; black is 0"
    draw.text((0, side * height + 3), f"A cell shows {key}", "black", font)
    return np.asarray(image)
