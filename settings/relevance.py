"""Which settings a run would ignore, so that no ablation silently does nothing."""

from collections.abc import Iterator, Mapping
from typing import Any

from . import values
from .groups import DynaSettings
from .schema import PLUGGABLE

_OF_DYNA = (
    *values.declarations(DynaSettings),
    *("size_buffer_imagined", "prioritized_imagined", "num_dyna_explorers"),
)
_OF_THE_LEARNED_MODEL = (
    *("world_model", "size_ensemble", "uncertainty_limit", "size_model", "size_bottleneck"),
    *("lr_model", "size_batch_model", "model_updates_per_step", "model_warmup", "max_model_error"),
    *("model_settles", "prioritized_model", "rearranged_starts", "gaussians"),
)
_OF_PROCESSES = ("gpu_explorer", "gpu_evaluator", "env_pipeline", "max_restarts")
_DYNA_HOOKS = {"rollout_starts", "rollout_actions", "stop_rollouts", "imagine", "observe_imagined"}


def warnings(config: Any, usual: Mapping[str, Any], of_game: Mapping[str, str]) -> list[str]:
    """Says what a `Config` sets away from its `usual` value in vain, and why.

    `of_game` has the settings that the game ignores, each with the reason.
    """
    reasons = ignored(config, of_game)
    found = [
        f"{name} has no effect: {reasons[name]}"
        for name in config.schema.fields
        if name in reasons and name in config.given and getattr(config, name) != usual[name]
    ]
    return [*found, *_idle_hooks(config)]


def ignored(config: Any, of_game: Mapping[str, str]) -> dict[str, str]:
    """Returns every setting that the run would not read, with the reason."""
    reasons: dict[str, str] = dict(of_game)
    for names, reason in _ignored(config):
        reasons = dict.fromkeys(names, reason) | reasons
    for setting in PLUGGABLE:
        if setting in reasons and (plugin := config.schema.plugins.get(getattr(config, setting))):
            reasons = dict.fromkeys(plugin.settings, reasons[setting]) | reasons
    return reasons


def _ignored(config: Any) -> Iterator[tuple[tuple[str, ...], str]]:
    if not config.imagines:
        yield _OF_DYNA, f"method {config.method} uses no model"
    elif not config.learn_dyna_model:
        yield _OF_THE_LEARNED_MODEL, "Dyna* (learn_dyna_model 0) learns no model"
    if config.world_model != "bottleneck" and ":" not in config.world_model:
        yield ("size_bottleneck",), f"the world model is {config.world_model}"
    if not (config.prioritized_replay or (config.imagines and config.prioritized_imagined)):
        yield ("priority_alpha", "priority_beta"), "replay is not prioritized"
    if not config.imagined_share:
        unused = ("horizon", "epsilon_imagined", "uncertainty_limit", "prioritized_imagined")
        amounts = ("imagined_per_step", "rollouts_per_order", "size_buffer_imagined")
        yield (*unused, *amounts, "max_model_error", "rearranged_starts"), "imagined_share is 0"
    if config.dyna_source == "env":
        yield ("rearranged_starts",), "dyna_source is env"
    if config.value_bins:
        yield ("huber_delta", "huber_final"), "value_bins are learned by cross-entropy"
        yield ("action_gap",), "value_bins have no room for it"
    if config.n_step == 1:
        yield ("cut_tolerance",), "n_step is 1"
    if not config.huber_delta:
        yield ("huber_final",), "huber_delta is None"
    if config.freq_eval:
        yield ("eval_every_steps",), "freq_eval replaces it"
    if not config.listen:
        yield ("key_file",), "the run does not listen"
    if config.in_process:
        yield _OF_PROCESSES, "the run is inline"
    if method := config.schema.plugins.get(config.method):
        for name, hook in method.bypassed.items():
            yield (name,), f"{config.method} replaces {hook}, which reads it"


def _idle_hooks(config: Any) -> Iterator[str]:
    if not (method := config.schema.plugins.get(config.method)):
        return
    if not config.imagines:
        for hook in sorted(method.overrides & _DYNA_HOOKS):
            yield f"{config.method}.{hook} is never called: subclass Dyna, not DQN"
    elif not config.imagined_share:
        for hook in sorted(method.overrides & _DYNA_HOOKS):
            yield f"{config.method}.{hook} has no effect: imagined_share is 0"
    elif config.dyna_source == "env" and "rollout_starts" in method.overrides:
        yield f"{config.method}.rollout_starts is never called: dyna_source is env"
