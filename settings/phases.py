"""The setting `phases`: a game whose arguments change as one run goes on."""

import bisect
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from . import values

Phases = Sequence[Mapping[str, Any]]


def read(raw: Any) -> list[dict[str, Any]]:
    found = []
    for number, item in enumerate(values.listed(raw), 1):
        try:
            phase = values.mapping(item)
            if "steps" not in phase or phase.keys() - {"steps", "env_kwargs"}:
                raise ValueError(f"it must have steps, and may have env_kwargs, not {[*phase]}")
            if (steps := values.whole_number(phase["steps"])) < 1:
                raise ValueError(f"steps must be at least 1, not {steps}")
            found.append({"steps": steps, "env_kwargs": values.mapping(phase.get("env_kwargs"))})
        except ValueError as error:
            raise ValueError(f"phase {number}: {error}") from None
    return found


def ends(phases: Phases) -> list[int]:
    """Returns each one's last real step."""
    return list(itertools.accumulate(phase["steps"] for phase in phases))


def of_step(phases: Phases, step: int) -> int:
    """Returns the place of the phase that a real step belongs to. The first step is 1."""
    return bisect.bisect_left(ends(phases)[:-1], step)


def arguments(phases: Phases, place: int) -> dict[str, Any]:
    """A phase keeps whatever it does not change."""
    return {k: x for phase in phases[: place + 1] for k, x in phase["env_kwargs"].items()}
