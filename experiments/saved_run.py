"""The saved policy that `evaluate` and `play` put to the test, and the levels that it faces."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import devices, runtime, seeds
from ..config import Config
from ..errors import UsageError, suggestion
from ..mp.progress import warn
from ..settings import phases
from ..settings.values import setting
from ..store import code_hashes
from ..store.checkpoints import Checkpoint
from ..store.run_folder import RunFolder, open_checkpoint

if TYPE_CHECKING:
    from ..agents.policy import Policy
    from ..envs import Game


@dataclass(frozen=True)
class SavedRunSettings:
    checkpoint: str = setting("last", "last, best, a step, or a file")
    plan_budget: int = setting(0, "search with this many expansions a decision", least=0)
    env_kwargs: dict[str, Any] = setting({}, "arguments over the split's, as '{name: value}'")
    eval_seed: int | None = setting(
        None, "which set of held-out levels; None is the run's", least=0, most=seeds.LEVEL_SETS - 1
    )


class SavedRun:
    """Checks everything that it can before `load`, which imports TensorFlow."""

    def __init__(self, run: str, settings: SavedRunSettings) -> None:
        self._settings = settings
        self.checkpoint = open_checkpoint(run, settings.checkpoint)
        self.config = Config.from_stored(self.checkpoint.meta["config"])
        self.game = _game_of(self.checkpoint, self.config)
        self.edited = warn_of_edits(self.checkpoint)
        self.eval_seed = self.config.eval_seed if settings.eval_seed is None else settings.eval_seed
        if settings.plan_budget:
            self.require_model("plan_budget")

    def require_game(self) -> None:
        if not self.game.is_playable:
            raise UsageError(
                "this run has a dataset and no game to play. Its summary.json has estimates, and "
                "load_policy gives its policy"
            )

    def require_model(self, flag: str) -> None:
        if not self.config.imagines:
            raise UsageError(
                f"--{flag} needs a model, and this run's method, {self.config.method}, has none"
            )
        if not self.config.learns_model and self.game.true_dynamics() is None:
            raise UsageError(f"--{flag} needs a model, and this run has none of {self.config.game}")

    def arguments(self, split: str) -> dict[str, Any]:
        """Returns a split's checked arguments for `game.make`."""
        if split not in self.game.splits:
            raise UsageError(
                f"this run has no split {split!r}: there are {', '.join(self.game.splits)}."
                f"{suggestion(split, self.game.splits)}"
            )
        arguments = self.game.phase_arguments | self.game.splits[split] | self._settings.env_kwargs
        changed = " with these env_kwargs" if self._settings.env_kwargs else ""
        self.game.check_split(f"split {split}{changed}", arguments)
        return arguments

    def levels(self, count: int) -> range:
        """The evaluator's own levels, in its order."""
        return seeds.evaluation_levels(self.eval_seed, count)

    def load(self) -> "Policy":
        # A GPU's kernels may round differently from one launch to the next.
        os.environ.setdefault("CUDA_VISIBLE_DEVICES", "-1")
        return policy_from(self.checkpoint)


def _game_of(checkpoint: Checkpoint, config: Config) -> "Game":
    """In the phase that the checkpoint last trained in."""
    from ..envs import open_game  # late, to keep Gymnasium out of --help

    game = open_game(config)
    _ = game.spec  # the first phase settles how observations are read
    game.phase = phases.of_step(config.phases, checkpoint.counters["real_steps"])
    return game


def warn_of_edits(checkpoint: Checkpoint) -> list[str]:
    """Names, and returns, the user's files that are not those that the checkpoint trained with."""
    now = code_hashes.of_run(Config.from_stored(checkpoint.meta["config"]))
    folder = RunFolder(checkpoint.path.resolve().parent.parent)
    for file in (edited := folder.edited(now, checkpoint.counters["real_steps"])):
        warn(f"{file} has changed since this checkpoint trained, so its scores may differ")
    return edited


def policy_from(checkpoint: Checkpoint) -> "Policy":
    runtime.import_tensorflow()
    devices.share_gpu_memory()
    from ..agents import weights
    from ..agents.methods import make_actor
    from ..agents.policy import Policy

    game = _game_of(checkpoint, config := Config.from_stored(checkpoint.meta["config"]))
    with runtime.keras_defaults():
        policy = Policy(game, make_actor(game, config))
    policy.agent.progress, policy.agent.model_ready = 1.0, config.imagines
    weights.load_saved(policy.agent, checkpoint)
    return policy
