"""The public Python surface."""

import os
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import plugins
from .config import Config
from .errors import RunError, UsageError, no_stray_exit
from .experiments.report.frame import load_results
from .experiments.saved_run import policy_from, warn_of_edits
from .mp import run
from .mp.progress import say
from .mp.reporter import Callback
from .mp.run import Result
from .settings.files import read_settings
from .settings.values import setting
from .store.run_folder import open_checkpoint

if TYPE_CHECKING:
    from .agents.policy import Policy
    from .agents.trained_model import Model

__all__ = [
    "Config",
    "Result",
    "RunError",
    "UsageError",
    "load_model",
    "load_policy",
    "load_results",
    "policy_from",
    "setting",
    "train",
]
Folder = str | os.PathLike[str]
# A run uses what all threads share: the fork server, the log, the streams and NumPy's generator.
_turn = threading.RLock()


def train(config: Config | Mapping[str, Any] | Folder, callback: Callback | None = None) -> Result:
    """Starts, resumes or extends a run, as the command line does.

    `config` is a `Config`, a mapping of settings, or the path of a YAML file. In the first two,
    `game` may be an environment's class or factory, and a plugin may be its class.
    `callback(step, metrics)` gets each line of metrics, and stops the run, saved, by returning
    False. Raises `UsageError` for bad settings, and `RunError` if the run fails.
    Calls from several threads take turns.
    """
    if callback is not None and not callable(callback):
        raise UsageError("callback must be a function of (step, metrics)")
    if not _turn.acquire(blocking=False):
        say("Waiting for the run in another thread. `sweep` trains several at once.")
        _turn.acquire()
    try:
        if isinstance(config, str | os.PathLike):
            config = read_settings(Path(config))
        with no_stray_exit():  # a preset tries the game out
            settled = (config if isinstance(config, Config) else Config(**config)).settled()
        return run.train(settled, callback)
    finally:
        _turn.release()


def load_policy(
    run_folder: Folder, checkpoint: str | int = "last", *, game: Callable[..., Any] | None = None
) -> "Policy":
    """Returns a run's policy, with `.act(observations)` and `.q_values(observations)`.

    `checkpoint` is `last`, `best`, a step, or a file. `game` is needed only for a run whose
    game was a lambda or the like, in a process that did not train it.
    """
    opened = open_checkpoint(run_folder, str(checkpoint))
    if game is not None:
        if not plugins.is_live(name := opened.meta["config"]["game"]):
            raise UsageError(f"game: this run's game, {name}, can be imported, so give none")
        plugins.provide(name, game)
    warn_of_edits(opened)
    return policy_from(opened)


def load_model(
    run_folder: Folder,
    checkpoint: str | int = "last",
    *,
    seed: int | None = None,
    game: Callable[..., Any] | None = None,
) -> "Model":
    """Returns a run's world model, with `.step`, `.predict`, `.log_prob` and `.as_env`.

    Observations and actions are the game's own. `seed` fixes the samples.
    """
    policy = load_policy(run_folder, checkpoint, game=game)
    from .agents.trained_model import Model

    return Model(policy, seed)
