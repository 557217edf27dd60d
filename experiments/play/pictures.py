"""What `play` draws: a game's own frames, and observations with their labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from PIL import Image, ImageDraw, ImageFont

from ...envs.game import Game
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
    if game.spec.kind in ("vector", "discrete"):
        return _bars(entries(game, obs))
    if game.spec.kind == "grid" and type(game).picture is Game.picture:
        return _cells(game, obs)
    return as_rgb(game.picture(obs))


def alike(frame: Array, drawn: Array) -> bool:
    """Says whether a rendering is the drawn observation again, perhaps larger."""
    (height, width, _), scale = drawn.shape, len(frame) // len(drawn)
    if frame.shape[:2] != (scale * height, scale * width):
        return False
    shrunk = frame.reshape(height, scale, width, scale, 3).mean(axis=(1, 3))
    return bool(np.abs(shrunk - drawn).mean() < _ALIKE_LEVELS)


def entries(game: Game, obs: Array) -> list[tuple[str, str, float, float]]:
    """Returns each entry's name, its value as text, and the ends of its bar, from 0 to 1."""
    spec = game.spec
    named = list(_names(game.observation_space, "", one_hot=spec.kind == "vector"))
    if len(named) != len(obs):
        named = [(f"[{i}]", 0) for i in range(len(obs))]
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


def _names(space: spaces.Space[Any], path: str, *, one_hot: bool) -> Iterator[tuple[str, int]]:
    """Yields each entry's name, and the game's own number for its class 0."""
    if isinstance(space, spaces.Dict):
        for key, child in space.items():
            yield from _names(child, f"{path}.{key}".lstrip("."), one_hot=one_hot)
    elif isinstance(space, spaces.Tuple):
        for i, child in enumerate(space):
            yield from _names(child, f"{path}[{i}]", one_hot=one_hot)
    else:
        count = spaces.flatdim(space) if one_hot else int(np.prod(space.shape or ()))
        firsts = np.resize(getattr(space, "start", 0), count).tolist()
        for i, first in enumerate(firsts):
            yield (path or "state") if count == 1 else f"{path}[{i}]", first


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


def _cells(game: Game, obs: Array) -> Array:
    """Writes in each cell what its colour stands for."""
    height, width, channels = obs.shape
    side = max(2, _WIDTH // max(height, width))
    flags = channels > 1 and max(game.spec.classes) == 2
    colours = Image.fromarray(game.picture(obs))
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
