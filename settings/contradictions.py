"""Settings that cannot go together."""

from collections.abc import Callable, Mapping
from typing import Any

from ..errors import UsageError
from .schema import Schema


def refuse(known: Mapping[str, Any], schema: Schema) -> None:
    """Raises `UsageError` for a contradiction among the settings that are known so far."""
    imagines, plugin = schema.imagines(known["method"]), schema.plugins.get(known["method"])
    rules: tuple[tuple[str, Callable[..., Any], str], ...] = (
        (
            "size_batch size_buffer",
            lambda batch, buffer: batch > buffer,
            "size_batch ({size_batch}) exceeds size_buffer ({size_buffer})",
        ),
        (
            "num_dyna_explorers num_explorers",
            lambda dyna, every: imagines and dyna is not None and not 0 < dyna < every,
            "num_dyna_explorers ({num_dyna_explorers}) must be at least 1, and below num_explorers "
            "({num_explorers}), which counts the real explorers too",
        ),
        (
            "return_min return_max",
            lambda low, high: None not in (low, high) and low >= high,
            "return_min ({return_min}) must be below return_max ({return_max})",
        ),
        (
            "num_explorers listen",
            lambda explorers, listen: not (explorers or listen),
            "num_explorers must be at least 1, unless --listen lets remote ones in",
        ),
        (
            "listen deterministic inline eager",
            lambda listen, *lock_step: listen and any(lock_step),
            "listen cannot be deterministic or inline: remote explorers come and go",
        ),
        (
            "method",
            lambda _: plugin and plugin.imagines is None,
            "method: {method} must subclass dyna_dqn.agents.dyna.Dyna or dyna_dqn.agents.dqn.DQN",
        ),
        ("size_memory", lambda size: size % 2, "size_memory must be even, not {size_memory}"),
        (
            "memory learn_dyna_model",
            lambda memory, learned: memory != "none" and imagines and not learned,
            "Dyna* (learn_dyna_model 0) steps from an observation alone: give --memory none",
        ),
        ("value_bins", lambda bins: bins == 1, "value_bins must be 0 or at least 2"),
        (
            "value_bins return_min return_max",
            lambda bins, *ends: bins and None in ends,
            "value_bins needs return_min and return_max, the range that the bins cover",
        ),
        (
            "plan_budget",
            lambda budget: budget and not imagines,
            "plan_budget needs a model, and method {method} has none",
        ),
        (
            "plan_explore plan_budget",
            lambda explore, budget: explore and not budget,
            "plan_explore needs a plan_budget",
        ),
    )
    for names, is_broken, message in rules:
        if known.keys() >= {*names.split()} and is_broken(*map(known.get, names.split())):
            raise UsageError(message.format_map(known))
