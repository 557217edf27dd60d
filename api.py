"""The public Python surface."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import runtime
from .config import Config
from .envs import open_game
from .errors import RunError, UsageError
from .mp import run
from .mp.run import Result
from .settings.files import read_settings
from .store.checkpoints import Checkpoint
from .store.run_folder import open_checkpoint

if TYPE_CHECKING:
    from .agents.policy import Policy

__all__ = ["Config", "Result", "RunError", "UsageError", "load_policy", "train"]


def train(config: Config | Mapping[str, Any] | str | os.PathLike[str]) -> Result:
    """Starts, resumes or extends a run, as the command line does.

    `config` is a `Config`, a mapping of settings, or the path of a YAML file. Raises
    `UsageError` for bad settings, and `RunError` if the run fails.
    """
    if isinstance(config, str | os.PathLike):
        config = read_settings(Path(config))
    return run.train(config if isinstance(config, Config) else Config(**config))


def load_policy(run_folder: str | os.PathLike[str], checkpoint: str | int = "last") -> "Policy":
    """Returns a run's policy, whose `.act(observations)` gives greedy actions for a batch.

    `checkpoint` is `last`, `best`, a step, or a file.
    """
    return policy_from(open_checkpoint(run_folder, str(checkpoint)))


def policy_from(checkpoint: Checkpoint) -> "Policy":
    game = open_game(Config(**checkpoint.meta["config"]))
    weights = checkpoint.weights()  # at once, since a live run may replace the file
    runtime.import_tensorflow()
    from .agents.policy import Policy

    policy = Policy(game)
    policy.load(weights)
    return policy
