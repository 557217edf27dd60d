"""Settings that cannot go together."""

from collections.abc import Callable, Mapping
from typing import Any

from ..errors import UsageError
from . import phases
from .groups import NO_GAME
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
        (
            "last_action learn_dyna_model",
            lambda shown, learned: shown and imagines and not learned,
            "Dyna* (learn_dyna_model 0) steps from an observation alone: give --last_action 0",
        ),
        (
            "memory local_forgetting",
            lambda memory, forgets: memory != "none" and forgets,
            "local_forgetting knows a place by its observation alone: give --memory none",
        ),
        (
            "phases steps_stop",
            lambda each, steps: each and phases.ends(each)[-1] != steps,
            "the run's length is the sum of its phases' steps: leave out steps_stop ({steps_stop})",
        ),
        (
            "phases learn_dyna_model dyna_source",
            lambda each, learned, source: each and imagines and not learned and source != "env",
            "the true dynamics do not follow phases: give Dyna* --dyna_source env",
        ),
        (
            "reading_steps dataset",
            lambda steps, data: steps and data,
            "a reading is learned from the dataset, in no real steps: leave reading_steps out",
        ),
        (
            "reading_steps steps_stop steps_max phases",
            lambda steps, stop, most, each: (
                steps and steps >= min(stop, most or stop, *phases.ends(each)[:1])
            ),
            "reading_steps ({reading_steps}) would leave none of the run's first steps to learn in",
        ),
        (
            "steps_stop offline_updates",
            lambda steps, updates: not (steps or updates),
            "steps_stop must be at least 1, unless --offline_updates learn from a --dataset",
        ),
        (
            "offline_updates dataset init_from init_parts",
            lambda updates, data, run, parts: updates and not (data or (run and "replay" in parts)),
            "offline_updates need a --dataset, or replay among the --init_parts of another run",
        ),
        (
            "offline_updates dyna_source",
            lambda updates, source: updates and imagines and source == "env",
            "offline_updates take no real steps, so dyna_source must be replay",
        ),
        (
            "game steps_stop offline_updates",
            lambda game, steps, updates: game == NO_GAME and (steps or not updates),
            "with a dataset and no --game, give --offline_updates N and leave steps_stop at 0",
        ),
        (
            "game wrappers frame_stack eval_splits phases",
            lambda game, *others: game == NO_GAME and any(others),
            "wrappers, frame_stack, eval_splits and phases need a --game",
        ),
        ("init_parts", lambda parts: not parts, "init_parts needs one of q, model and replay"),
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
        (
            "plan_explore optimism",
            lambda explore, optimism: explore and optimism,
            "plan_explore and optimism would both replace the greedy action: give one",
        ),
    )
    for names, is_broken, message in rules:
        if known.keys() >= {*names.split()} and is_broken(*map(known.get, names.split())):
            raise UsageError(message.format_map(known))
