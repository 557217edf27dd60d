"""Lists of seeds, as people write them: `0-9`, `0,2,5-7` or `3 4`."""

import itertools
import re
from collections.abc import Iterable
from typing import Any

from ..errors import UsageError

MAX_RUNS = 10_000
_RANGE = re.compile(r"(\d{1,18})(?:-(\d{1,18}))?", re.ASCII)


def parse(raw: Any) -> list[int]:
    """Returns the seeds in order, each once. `raw` is text, a number, or a list of either."""
    text = " ".join(map(str, raw)) if isinstance(raw, list) else "" if raw is None else str(raw)
    words = re.sub(r"\s*[-\N{EN DASH}]\s*", "-", text).replace(",", " ").split()
    if not words:
        raise UsageError("seeds: needs a value, such as 0-9 or 0,2,5")
    ranges = [_range(word) for word in words]
    if (count := sum(map(len, ranges))) > MAX_RUNS:
        raise UsageError(f"seeds: {count:,} seeds are too many: the limit is {MAX_RUNS:,} runs")
    return sorted(set().union(*ranges))


def spell(seeds: Iterable[int]) -> str:
    """The inverse of `parse`."""
    words = []
    for _, pairs in itertools.groupby(enumerate(sorted(seeds)), lambda pair: pair[1] - pair[0]):
        first, *rest = (seed for _, seed in pairs)
        words.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(words)


def _range(word: str) -> range:
    if not (match := _RANGE.fullmatch(word)):
        raise UsageError(f"seeds: {word[:40]!r} is neither a seed (0 or more) nor a range like 0-9")
    first, last = int(match[1]), int(match[2] or match[1])
    if last < first:
        raise UsageError(f"seeds: the range {word} is reversed: write {last}-{first}")
    return range(first, last + 1)
