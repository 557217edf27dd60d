"""Decides whether this machine will run what the learner's settings ask for."""

import json
import shlex
from collections.abc import Collection
from typing import Any

from ...config import FIELDS, Config
from ...envs import open_game
from ...errors import UsageError
from ...models import registry
from ...settings import values
from ...settings.groups import GameSettings
from ...settings.schema import PLUGGABLE
from .protocol import Welcome


def accept(welcome: Welcome, modules: Collection[str], *, any_env_kwargs: bool) -> Config:
    """Returns the run's settings, or raises `UsageError`. Imports only what is in `modules`."""
    settings = _read(welcome.settings)
    named = {str(settings["game"]).rpartition(":")[0]}
    named |= {name.partition(":")[0] for key in PLUGGABLE if ":" in (name := str(settings[key]))}
    wrappers = GameSettings(wrappers=FIELDS["wrappers"].parse(settings["wrappers"])).wrapper_calls
    named |= {name.partition(":")[0] for name, _ in wrappers}
    if "__main__" in named:
        raise UsageError("the run uses a class from a script or notebook: move it to a module")
    if missing := sorted(named - {"", *modules}):
        raise UsageError(
            f"the run asks this machine to import {', '.join(missing)}, which runs its code. "
            f"If you trust it, add: --allow {shlex.join([*modules, *missing])}"
        )
    config = Config(**settings)  # this imports the plugins, for the settings that they declare
    arguments = [config.env_kwargs, *(keywords for _, keywords in wrappers)]
    arguments += [phase["env_kwargs"] for phase in config.phases]
    if not any_env_kwargs and (text := [a for a in arguments if not _is_numeric([*a.values()])]):
        raise UsageError(
            f"the run's env_kwargs or wrappers hold text, which can name code, files or "
            f"environment variables: {text[0]}. If you trust them, add: --allow_env_kwargs 1"
        )
    spec = open_game(config).spec
    if repr(spec) != welcome.spec:
        raise UsageError(
            f"{config.game} differs between the machines. "
            f"Here it is {spec!r:.300}, and in the run {welcome.spec:.300}"
        )
    registry.check_networks(config, spec)
    return config


def _read(text: str) -> dict[str, Any]:
    try:
        settings = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        raise UsageError("the run sent settings that cannot be read") from None
    # Given fewer than all, `Config` would import the game to ask for its preset.
    plugin_names = {*PLUGGABLE, "game", "wrappers"}
    if any(values.canonical(str(key)) in plugin_names for key in settings.keys() - plugin_names):
        raise UsageError("the run sent settings that cannot be read")  # a second spelling of one
    if odd := sorted(FIELDS.keys() - settings.keys()):
        raise UsageError(
            f"only one of the two machines knows the settings {', '.join(odd):.200}. "
            "Install the same version of dyna-dqn on both."
        )
    return settings


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_numeric, value))
    return value is None or isinstance(value, int | float)
