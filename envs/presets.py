"""Settings that replace the defaults, by kind of observation and for particular games."""

import math
from typing import Any

from ..settings.groups import GameSettings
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
    "model_updates_per_step": 0.25,
    "model_warmup": 400,
    "dueling": True,
    "size_batch": 64,
    "gamma": 0.95,
    "n_step": 1,
    "action_gap": 0.5,
    "lr_final_share": 0.1,
    "epsilon_final": 0.1,
    "envs_per_explorer": 8,
    "size_chunk": 128,
    "rollouts_per_order": 256,
    "imagined_share": 0.75,
}

PIXELS: dict[str, Any] = GENERAL | {
    "type_extractor": "nature",
    "world_model": "pixels",
    "size_hidden": 256,
    "size_model": 32,
    "lr": 3e-4,
    "dueling": True,
    "size_batch": 32,
    "size_batch_model": 16,
    "updates_per_step": 0.25,
    "updates_per_call": 4,
    "model_updates_per_step": 0.0625,
    "model_warmup": 100,
    "average_over": 100,
    "horizon": 3,
    "rollouts_per_order": 32,
    "imagined_per_step": 0.5,
    "imagined_share": 0.25,
    "size_buffer_imagined": 2000,
    "envs_per_explorer": 8,
    "eval_every_steps": 20_000,
    "eval_episodes": 5,
    "final_episodes": 30,
    "checkpoint_seconds": 300.0,
    "keep_checkpoints": 2,
}

_MOST_FOR_A_MIXTURE = 10_000  # cells times classes
_PLAIN_MODELS = {"vector": "mlp", "discrete": "mlp", "grid": "grid", "pixels": "pixels"}
BY_KIND: dict[Kind, dict[str, Any]] = {
    "vector": GENERAL | {"world_model": "chained", "action_gap": 0.75},
    "discrete": GENERAL | {"n_step": 1, "gamma": 0.95},
    "grid": GRID,
    "pixels": PIXELS,
}


def for_spec(spec: Spec) -> dict[str, Any]:
    """The main part of several, and a large grid, get the plain model of their kind."""
    seen, kind = spec.parts[0] if spec.masked else spec, spec.main.kind
    large = (
        kind == "grid"
        and math.prod(spec.main.shape[:2]) * sum(spec.main.classes) > _MOST_FOR_A_MIXTURE
    )
    return BY_KIND[kind] | ({"world_model": _PLAIN_MODELS[kind]} if seen.parts or large else {})


def for_game(config: GameSettings, gamma: float | None) -> dict[str, Any]:
    """Returns what is known of a particular game that belongs to no family."""
    if config.game != "CartPole-v1":
        return {}
    if (
        config.env_kwargs or config.wrappers or (gamma or 0) > GENERAL["gamma"]
    ):  # each may move the bounds
        return {"steps_stop": 30_000}
    return {"steps_stop": 30_000, "return_min": 0.0, "return_max": 100.0}
