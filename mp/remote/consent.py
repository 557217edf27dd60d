"""Decides whether this machine will run what the learner's settings ask for."""

import json
import shlex
from collections.abc import Collection
from typing import Any

from ...config import FIELDS, Config
from ...envs import open_game
from ...errors import UsageError
from ...models import registry
from .protocol import Welcome


def accept(welcome: Welcome, modules: Collection[str], *, any_env_kwargs: bool) -> Config:
    """Returns the run's settings, or raises `UsageError`. Imports only what is in `modules`."""
    config = _read(welcome.settings)
    named = {
        config.game.rpartition(":")[0],
        *(
            name.split(":")[0]
            for name in (config.type_extractor, config.world_model)
            if ":" in name
        ),
    }
    if missing := sorted(named - {"", *modules}):
        raise UsageError(
            f"the run asks this machine to import {', '.join(missing)}, which runs its code. "
            f"If you trust it, add: --allow {shlex.join([*modules, *missing])}"
        )
    if not any_env_kwargs and not all(map(_is_numeric, config.env_kwargs.values())):
        raise UsageError(
            f"the run's env_kwargs hold text, which can name code or files: {config.env_kwargs}. "
            "If you trust them, add: --allow_env_kwargs 1"
        )
    spec = open_game(config).spec
    if repr(spec) != welcome.spec:
        raise UsageError(
            f"{config.game} differs between the machines. "
            f"Here it is {spec!r:.300}, and in the run {welcome.spec:.300}"
        )
    registry.check_networks(config, spec)
    return config


def _read(text: str) -> Config:
    try:
        settings = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        raise UsageError("the run sent settings that cannot be read") from None
    # Given fewer than all, `Config` would import the game to ask for its preset.
    if odd := sorted(map(str, settings.keys() ^ FIELDS.keys())):
        raise UsageError(
            f"only one of the two machines knows the settings {', '.join(odd):.200}. "
            "Install the same version of dyna-dqn on both."
        )
    return Config(**settings)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_numeric, value))
    return value is None or isinstance(value, int | float)
