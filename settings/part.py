"""A part: one departure from the textbook algorithm, as a paper would give it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Stage = Literal["network", "act", "model", "imagine", "batch", "target", "update"]


@dataclass(frozen=True, kw_only=True)
class Part:
    """It stands in the file that carries it out, and `agents/parts.py` lists them all."""

    name: str
    switch: str
    """The setting that turns it on. Its declaration says which value is `off`."""
    stage: Stage
    line: str
    """What it adds to that stage of the pseudocode. `{setting}` gives a setting's value."""
    equation: str
    """In LaTeX, with the notation of `agents/description.py`."""
    text: str
    """Says what it is for, and defines the equation's own terms."""
    source: str = ""
    """Empty if the part is this project's own."""
    symbols: Mapping[str, str] = field(default_factory=dict)
    """What the equation calls each setting."""
