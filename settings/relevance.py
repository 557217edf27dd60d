"""Which settings a run would ignore, so that no ablation silently does nothing."""

from collections.abc import Iterator, Mapping
from typing import Any

from . import values
from .groups import DynaSettings
from .schema import PLUGGABLE, TEXTBOOK

_OF_DYNA = (
    *values.declarations(DynaSettings),
    *("size_buffer_imagined", "prioritized_imagined", "num_dyna_explorers"),
)
_OF_THE_LEARNED_MODEL = (
    *("world_model", "size_ensemble", "uncertainty_limit", "size_model", "size_bottleneck"),
    *("lr_model", "size_batch_model", "model_updates_per_step", "model_warmup", "max_model_error"),
    *("model_settles", "prioritized_model", "rearranged_starts", "gaussians"),
    "uncertainty_cut",
)
_OF_PROCESSES = ("gpu_explorer", "gpu_evaluator", "env_pipeline", "max_restarts")
HOOKS = {
    "choose_actions": ("novelty", "optimism", "persistence", "plan_explore"),
    "td_target": ("double_q", "return_min", "return_max"),
    "loss": ("huber_delta", "huber_final", "conservative", "conservative_least"),
    "rollout_starts": ("rearranged_starts",),
    "stop_rollouts": ("uncertainty_cut", "uncertainty_limit"),
}
"""Each hook, with the built-in settings that nothing else reads."""
_DYNA_HOOKS = {"rollout_starts", "rollout_actions", "stop_rollouts", "imagine", "observe_imagined"}


def warnings(config: Any, usual: Mapping[str, Any], of_game: Mapping[str, str]) -> list[str]:
    """Says what a `Config` sets away from its `usual` value in vain, and why.

    `of_game` has the settings that the game ignores, each with the reason.
    """
    reasons = ignored(config, of_game)
    moved = [
        n for n in config.schema.fields if n in config.given and getattr(config, n) != usual[n]
    ]
    found = [f"{name} has no effect: {reasons[name]}" for name in moved if name in reasons]
    found += [
        f"{name} has an effect only if {config.method}.{hook} calls the built-in one"
        for name in moved
        if name not in reasons and (hook := replaced_hook(config, name))
    ]
    if config.preset == "textbook" and config.given >= TEXTBOOK.keys() and parts(config, of_game):
        found.append("preset has no effect: every part's switch is given, as in a config.yaml")
    return [*found, *_idle_hooks(config)]


def parts(config: Any, of_game: Mapping[str, str]) -> dict[str, Any]:
    """Returns the switch of each part that the run uses, with the value that turns it off."""
    reasons = ignored(config, of_game)
    return {
        name: field.off
        for name, field in config.schema.fields.items()
        if field.off not in (values.NO_SWITCH, getattr(config, name)) and name not in reasons
    }


def replaced_hook(config: Any, setting: str) -> str | None:
    """Returns the hook that reads a setting, if the run's method has its own."""
    method = config.schema.plugins.get(config.method)
    overrides = method.overrides if method else ()
    return next((hook for hook in overrides if setting in HOOKS.get(hook, ())), None)


def ignored(config: Any, of_game: Mapping[str, str]) -> dict[str, str]:
    """Returns every setting that the run would not read, with the reason."""
    reasons: dict[str, str] = dict(of_game)
    for names, reason in _ignored(config):
        reasons = dict.fromkeys(names, reason) | reasons
    for setting in PLUGGABLE:
        if setting in reasons and (plugin := config.schema.plugins.get(getattr(config, setting))):
            reasons = dict.fromkeys(plugin.settings, reasons[setting]) | reasons
    for name, field in (fields := config.schema.fields).items():
        idle = (x in reasons or getattr(config, x) == fields[x].off for x in field.of)
        if field.of and all(idle):
            reasons.setdefault(name, f"it is for {' or '.join(field.of)}, which is off")
    return reasons


def _ignored(config: Any) -> Iterator[tuple[tuple[str, ...], str]]:
    if not config.imagines:
        yield _OF_DYNA, f"method {config.method} uses no model"
    elif not config.learn_dyna_model:
        yield _OF_THE_LEARNED_MODEL, "Dyna* (learn_dyna_model 0) learns no model"
    if config.world_model != "bottleneck" and ":" not in config.world_model:
        yield ("size_bottleneck",), f"the world model is {config.world_model}"
    if config.type_extractor != "centred":
        yield ("routes",), f"the encoder is {config.type_extractor}"
    if not config.imagined_share:
        unused = ("horizon", "epsilon_imagined", "uncertainty_limit", "prioritized_imagined")
        amounts = ("imagined_per_step", "rollouts_per_order", "size_buffer_imagined")
        yield (
            (*unused, *amounts, "max_model_error", "rearranged_starts", "uncertainty_cut"),
            "imagined_share is 0",
        )
    if config.dyna_source == "env":
        yield ("rearranged_starts",), "dyna_source is env"
    if not config.offline_updates:
        yield ("conservative", "conservative_least", "pessimism"), "offline_updates is 0"
    if not config.conservative:
        yield ("conservative_least",), "conservative is 0"
    if not (config.uncertainty_cut and config.imagined_share and config.learn_dyna_model):
        yield ("pessimism",), "no rollout is cut for its uncertainty"
    if not config.steps_stop:
        acting = HOOKS["choose_actions"]
        yield (*acting, "epsilon_unrewarded", "learning_starts"), "the run takes no real step"
    if not config.init_from:
        yield ("init_parts",), "there is no init_from"
    if config.remembers:
        yield ("last_action",), "a memory takes in every action"
    if config.remembers or config.last_action:
        yield ("rearranged_starts",), "a state that is more than a grid is never rearranged"
    if config.value_bins:
        yield ("huber_delta", "huber_final"), "value_bins are learned by cross-entropy"
        yield ("action_gap",), "value_bins have no room for it"
    if config.freq_eval:
        yield ("eval_every_steps",), "freq_eval replaces it"
    if not config.listen:
        yield ("key_file",), "the run does not listen"
    if config.in_process:
        yield _OF_PROCESSES, "the run is inline"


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
