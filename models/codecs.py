"""Another name for `world_models.codecs`, which plugins may import."""

from .world_models.codecs import (
    MIN_RELATIVE_PROBABILITY,
    Categories,
    Codec,
    Deltas,
    Frames,
    draw,
    likely,
)

__all__ = [
    "CODECS",
    "MIN_RELATIVE_PROBABILITY",
    "Categories",
    "Codec",
    "Deltas",
    "Frames",
    "draw",
    "likely",
]

CODECS = {"grid": Categories, "discrete": Categories, "vector": Deltas, "pixels": Frames}
