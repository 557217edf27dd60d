"""Settings that replace the defaults, by kind of observation and for particular games."""

import math
from collections.abc import Mapping
from typing import Any

from ..settings.groups import GameSettings, LearningSettings
from ..specs import Kind, Spec

# Assumes nothing about the rewards or the symmetries of a game.
GENERAL: dict[str, Any] = {
    "type_extractor": "mlp",
    "world_model": "mlp",
    "normalize": True,
    "size_model": 128,
    "return_min": None,
    "return_max": None,
    "size_hidden": 128,
    "size_batch": 128,
    "size_batch_model": 64,
    "steps_stop": 100_000,
    "curiosity": 0.0,
    "action_gap": 0.0,
    "layer_norm": True,
    "gamma": 0.99,
    "lr": 1e-3,
    "n_step": 3,
    "updates_per_step": 0.5,
    "epsilon_share": 0.2,
    "envs_per_explorer": 4,
    "size_chunk": 64,
    "lr_model": 1e-3,
    "rewarded_share": 0.0,
    "horizon": 10,
    "rollouts_per_order": 64,
    "imagined_per_step": 8.0,
    "imagined_share": 0.5,
    "epsilon_imagined": 0.2,
    "size_buffer_imagined": 50_000,
    "eval_episodes": 10,
    "final_episodes": 100,
}

GRID: dict[str, Any] = GENERAL | {
    "type_extractor": "centred",
    "world_model": "mixture",
    "size_model": 32,
    "lr_model": 4e-3,
    "size_batch_model": 32,
    "model_updates_per_step": 0.4,
    "model_settles": 10_000,
    "model_warmup": 200,
    "dueling": True,
    "size_batch": 64,
    "gamma": 0.95,
    "action_gap": 0.5,
    "n_step": 5,
    "lr": 1.5e-3,
    "lr_final_share": 0.02,
    "epsilon_final": 0.1,
    "envs_per_explorer": 8,
    "size_chunk": 128,
    "rollouts_per_order": 256,
    "imagined_share": 0.75,
    "rearranged_starts": 0.75,
    "novelty": 0.95,
    "prioritized_model": True,
}

# Its networks are small, so it can afford more updates and more imagination.
DISCRETE: dict[str, Any] = GRID | {
    "type_extractor": "mlp",
    "gamma": 0.99,
    "lr": 1e-3,
    "priority_beta": 1.0,
    "epsilon_imagined": 0.5,
    "size_batch": 128,
    "updates_per_step": 1.0,
    "size_batch_model": 64,
    "imagined_per_step": 48.0,
    "imagined_share": 0.9,
    "rearranged_starts": 0.0,
}

VECTOR: dict[str, Any] = GENERAL | {
    "prioritized_model": True,
    "persistence": 100,
    "epsilon_unrewarded": 0.25,  # the greedy policy explores too, where Q starts too high
    "lr": 1.5e-3,
    "lr_final_share": 0.02,
    "lr_model": 3e-3,
    "n_step": 5,
    "action_gap": 0.25,
}

PIXELS: dict[str, Any] = GENERAL | {
    "type_extractor": "tracking",
    "world_model": "pixels",
    "size_model": 32,
    "learning_starts": 4096,  # until then, the encoder looks for the sprite
    "lr_final_share": 0.1,
    "gamma": 0.97,
    "n_step": 8,
    "action_gap": 0.5,
    "priority_alpha": 0.4,
    "epsilon_share": 0.15,
    "persistence": 20,
    "target_every": 96,
    "size_chunk": 256,
    "dueling": True,
    "size_batch": 32,
    "size_batch_model": 16,
    "updates_per_step": 0.125,
    "updates_per_call": 8,
    "model_updates_per_step": 0.0625,
    "model_settles": 10_000,
    "model_warmup": 500,
    "average_over": 100,
    "horizon": 3,
    "rollouts_per_order": 32,
    "imagined_per_step": 0.25,
    "imagined_share": 0.25,
    "size_buffer_imagined": 2000,
    "envs_per_explorer": 16,
    "eval_every_steps": 20_000,
    "eval_episodes": 5,
    "final_episodes": 30,
    "checkpoint_seconds": 300.0,
    "keep_checkpoints": 2,
}

_FEWEST_EXPLORING_STEPS = 5000  # over which epsilon falls, unless that is over half of the run
_MOST_FOR_A_MIXTURE = 10_000  # cells times classes
_PLAIN_MODELS = {"vector": "mlp", "discrete": "mlp", "grid": "grid", "pixels": "pixels"}
BY_KIND: dict[Kind, dict[str, Any]] = {
    "vector": VECTOR,
    "discrete": DISCRETE,
    "grid": GRID,
    "pixels": PIXELS,
}
# Where the best trial of a method without a model differed; see sweeps/tune_*.yaml.
_WITHOUT_A_MODEL: dict[Kind, dict[str, Any]] = {
    "grid": {"lr": 2.7e-3, "action_gap": 0.25, "novelty": 0.5},
    "vector": {"lr": 1.7e-3, "action_gap": 0.5},
}
_DEFAULTS_WITHOUT_A_MODEL = {"epsilon_share": 0.03}
_OF_THE_MAZE = {"steps_stop": 30_000, "gamma": 0.9, "eval_episodes": 50, "final_episodes": 1000}


def for_spec(spec: Spec) -> dict[str, Any]:
    return BY_KIND[spec.main.kind] | plain_model(spec)


def plain_model(spec: Spec) -> dict[str, Any]:
    """A large grid, or several parts that are not all categories, get a plain model."""
    main = spec.main
    size = math.prod(main.shape[:2]) * sum(main.classes) * (main.kind == "grid")
    several = bool((spec.parts[0] if spec.masked else spec).parts)
    if size > _MOST_FOR_A_MIXTURE or (several and not spec.categorical):
        return {"world_model": _PLAIN_MODELS[main.kind]} | _other_width(spec)
    return {}


def _other_width(spec: Spec) -> dict[str, Any]:
    """Returns the width that suits any world model but the mixture."""
    return {"size_model": (GRID if spec.main.kind in ("grid", "pixels") else GENERAL)["size_model"]}


def for_run(
    of_game: Mapping[str, Any],
    game: GameSettings,
    spec: Spec,
    given: Mapping[str, Any],
    *,
    imagines: bool,
) -> dict[str, Any]:
    """Returns a game's preset, fitted to the method and the networks that were `given`."""
    found = dict(of_game)
    # RandDistShift has no preset, since the defaults are its own.
    if "type_extractor" not in found and given.get("type_extractor") == "centred":
        found = for_spec(spec) | _OF_THE_MAZE | found
    if "learning_starts" in found and "steps_stop" in given:  # a short run must still learn
        third = max(given["steps_stop"] // 3, LearningSettings.learning_starts)
        found["learning_starts"] = min(found["learning_starts"], third)
    if not imagines:
        general = "type_extractor" in found
        found |= _WITHOUT_A_MODEL.get(spec.main.kind, {}) if general else _DEFAULTS_WITHOUT_A_MODEL
    if "type_extractor" in found and "steps_stop" in given:  # and must still explore
        least = min(_FEWEST_EXPLORING_STEPS / given["steps_stop"], 0.5)
        found["epsilon_share"] = max(found["epsilon_share"], least)
    if given.get("world_model", "mixture") != "mixture":
        found |= _other_width(spec)
    if game.game == "CartPole-v1":
        found["steps_stop"] = 30_000
    return found | (_bounds(game, given) if given.get("value_bins") else {})


def _bounds(config: GameSettings, given: Mapping[str, Any]) -> dict[str, float]:
    """Returns the range of returns that bins must cover, where it is known."""
    if config.wrappers:
        return {}
    if config.game.startswith(("MiniGrid-", "BabyAI-")):
        return {"return_min": -1.0, "return_max": 1.0}
    plain = not config.env_kwargs and given.get("gamma", 0) <= GENERAL["gamma"]
    return (
        {"return_min": 0.0, "return_max": 100.0} if config.game == "CartPole-v1" and plain else {}
    )
