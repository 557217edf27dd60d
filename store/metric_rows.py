"""Reads metrics.jsonl: one JSON object a step, with `step` and a number for each tag."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_TAIL_BYTES = 2**18


def read_rows(path: Path) -> list[dict[str, Any]]:
    """Returns the whole rows. A line that was cut short, or a missing file, is no error."""
    return [row for row in whole_rows(path) if _has_step(row)]


def last_row(path: Path) -> dict[str, Any]:
    """Returns the last whole row, or {}, without reading the whole of a long file."""
    rows = (parse(line) for line in reversed(list(lines(path, _TAIL_BYTES))))
    return next((row for row in rows if row and _has_step(row)), {})


def whole_rows(path: Path) -> Iterator[dict[str, Any]]:
    """Yields the objects in any file of JSON lines."""
    return filter(None, map(parse, lines(path)))


def lines(path: Path, last_bytes: int | None = None) -> Iterator[bytes]:
    """Yields a file's lines one at a time, or none if it is missing."""
    if path.is_file():
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - last_bytes) if last_bytes else 0)
            yield from file


def parse(line: bytes) -> dict[str, Any] | None:
    """Returns None for a line that is damaged."""
    try:
        row = json.loads(line)
    except ValueError:
        return None
    return row if isinstance(row, dict) else None


def _has_step(row: dict[str, Any]) -> bool:
    return isinstance(row.get("step"), int)
