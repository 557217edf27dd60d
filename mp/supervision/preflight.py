"""Checks that can fail before any work starts, and before the run folder is touched."""

from ...config import Config, experiment_changes
from ...envs import Game, open_game
from ...errors import RunError, UsageError
from ...models import registry
from ...store.checkpoints import Checkpoint
from ...store.run_folder import RunFolder, open_checkpoint
from . import memory
from .heartbeat import PATIENCE_SECONDS
from .launcher import Launcher


def check_settings(config: Config) -> Game:
    """Returns the game, or raises `UsageError`. Does not import TensorFlow."""
    game = open_game(config)
    for name, arguments in game.splits.items():
        game.check_split(name, arguments)
    registry.check_networks(config, game.spec)
    if config.imagines and not game.has_dynamics:
        if config.dyna_source != "env":
            raise UsageError(
                f"Dyna* (--learn_dyna_model 0) needs true dynamics, and {config.game} has none. "
                "With --dyna_source env, Dyna explorers take the outcomes from environments of "
                "their own, and those steps count as real ones."
            )
        if config.plan_budget:
            raise UsageError(f"plan_budget: {config.game} has no true dynamics to search")
    if config.imagines and config.curiosity and not game.spec.classes:
        raise UsageError(f"curiosity compares categories, and {config.game} has none: set it to 0")
    memory.check(config, game)
    if config.listen:
        from .. import remote

        remote.check(config)
    return game


def find_resume(config: Config, folder: RunFolder) -> Checkpoint | None:
    """Returns the checkpoint to go on from, if the folder holds this same experiment."""
    checkpoint = None if config.overwrite else folder.checkpoints.newest()
    if checkpoint:
        old, new = checkpoint.meta["config"], config.as_dict()
        if changed := experiment_changes(old, new):
            changes = "; ".join(
                f"{name} was {old[name]} and is now {new[name]}" for name in changed
            )
            raise UsageError(
                f"{folder.path} holds a run with other settings: {changes}. To resume it, restore "
                "them. To keep it, give this run its own --comments. "
                "To replace it, add --overwrite 1."
            )
    elif not config.overwrite and (folder.summary() or {}).get("status") == "finished":
        raise UsageError(
            f"{folder.path} holds a finished run whose checkpoints are gone. To keep it, give this "
            "run its own --comments. To replace it, add --overwrite 1."
        )
    elif config.init_from:
        source = open_checkpoint(config.init_from)
        if source.path.resolve().is_relative_to(folder.path.resolve()):
            raise UsageError("init_from names the run that would be replaced: use other --comments")
        if (theirs := source.meta["config"]["type_extractor"]) != config.type_extractor:
            raise UsageError(f"init_from: that run's type_extractor is {theirs}")
    return checkpoint


def is_finished(config: Config, folder: RunFolder, checkpoint: Checkpoint | None) -> bool:
    """Says whether the run has ended well and these settings ask for nothing more."""
    if not checkpoint or (folder.summary() or {}).get("status") != "finished":
        return False
    return reached_limit(config, checkpoint)


def reached_limit(config: Config, checkpoint: Checkpoint) -> bool:
    return config.progress(checkpoint.counters["real_steps"], checkpoint.counters["episodes"]) >= 1


def needs_trial(config: Config, checkpoint: Checkpoint | None) -> bool:
    """Says whether only building the networks can show that the settings work."""
    plugins = ":" in config.type_extractor or (config.learns_model and ":" in config.world_model)
    return plugins or bool(config.init_from and not checkpoint)


def try_networks(launcher: Launcher, config: Config, *, resuming: bool) -> None:
    child = launcher.start(
        "trial", "mp.supervision.preflight:build_networks", (config, resuming), tensorflow=True
    )
    if not child.wait(max(config.stall_timeout, PATIENCE_SECONDS)):
        raise RunError("building the networks stalled")
    if words := child.failure():
        detail = "" if words.kind is UsageError else f"\n{words.traceback}"
        raise UsageError(f"building the networks {words.summary}{detail}")


def build_networks(request: tuple[Config, bool]) -> None:
    """Builds and runs the networks once, and loads `init_from`. Runs in a process of its own."""
    import numpy as np

    from ...agents.policy import Policy

    config, resuming = request
    policy = Policy(open_game(config))
    spec = policy.game.spec
    obs = np.zeros((2, *spec.shape), spec.dtype)
    action = policy.greedy(obs)
    if config.learns_model:
        policy.dynamics.step(obs, action, np.random.default_rng(0))
    if config.init_from and not resuming:
        weights = open_checkpoint(config.init_from).weights()
        try:
            policy.load(weights if config.learns_model else weights._replace(model=None))
        except UsageError as error:
            raise UsageError(f"init_from: {error}; the game or the sizes differ") from None
