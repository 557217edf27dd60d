"""Numbers as a report's tables and captions give them."""

import math
from collections.abc import Collection, Sequence

from .. import markup
from ..statistics import Estimate


def estimates(column: Sequence[Estimate]) -> list[str]:
    """Returns each as `value [low, high]`, all in one number format."""
    shown = markup.number_format(estimate.value for estimate in column)
    return [
        shown(value) + ("" if math.isnan(low) else f" [{shown(low)}, {shown(high)}]")
        for value, low, high in column
    ]


def whole_number(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:,.0f}"


def span(counts: Collection[int]) -> str:
    return " to ".join(map(str, sorted({min(counts), max(counts)})))


def seeds(counts: Collection[int]) -> str:
    return f"{span(counts)} seed{'s' * (max(counts) > 1)}"
