"""Checks that can fail before any work starts, and before the run folder is touched."""

import itertools

from ..config import Config
from ..envs import Game, open_game
from ..envs.logged import steps as logged
from ..errors import UsageError
from ..models import registry
from ..settings import phases, relevance
from ..store.run_folder import RunFolder, open_checkpoint
from .supervision import memory


def check_settings(config: Config) -> Game:
    """Returns the game, or raises `UsageError`. Does not import TensorFlow."""
    game = check_game(config)
    memory.check(config, game)
    if config.listen:
        from . import remote

        remote.check(config)
    return game


def check_game(config: Config) -> Game:
    """The part of `check_settings` that is the same on any machine."""
    for plugin in config.schema.plugins.values():
        for name, hook in plugin.misspelt.items():
            raise UsageError(
                f"{plugin.reference}.{name} is no hook, and nothing calls it. Did you mean {hook}? "
                "If not, begin its name with an underscore."
            )
    game = open_game(config)
    for place, (name, arguments) in itertools.product(
        range(len(config.phases) or 1), game.splits.items()
    ):
        called = f"phase {place + 1}, " * bool(place) + f"split {name}"
        game.check_split(called, phases.arguments(config.phases, place) | arguments)
    registry.check_networks(config, game.spec)
    if config.imagines and not config.learns_model and game.true_dynamics() is None:
        if config.dyna_source != "env":
            raise UsageError(
                f"Dyna* (--learn_dyna_model 0) needs true dynamics, and {config.game} has none. "
                "With --dyna_source env, Dyna explorers take the outcomes from environments of "
                "their own, and those steps count as real ones."
            )
        if config.plan_budget:
            raise UsageError(f"plan_budget: {config.game} has no true dynamics to search")
    return game


def check_logged(config: Config, game: Game, folder: RunFolder, *, resumed: bool) -> int | None:
    """Reads all the logged steps. Returns the dataset's checksum, if there is one."""
    in_order = config.remembers or config.last_action
    facts = logged.check(game, in_order=in_order) if config.dataset else None
    steps = facts.steps if facts else 0
    if config.takes_replay and not resumed:
        (source := open_checkpoint(config.init_path)).check_game(game.spec)
        steps += len(source["replay/action"])
    if steps > config.size_buffer:
        raise UsageError(
            f"size_buffer ({config.size_buffer:,}) cannot hold the {steps:,} logged steps"
        )
    if not facts:
        return None
    earlier = {launch.get("dataset_checksum") for launch in folder.launches()} - {None}
    if resumed and earlier - {facts.checksum}:
        raise UsageError(
            f"dataset: {config.dataset} has changed since {folder.path} began. Restore it, give "
            "this run its own --comments, or replace that one with --overwrite 1."
        )
    return facts.checksum


def ignored_settings(config: Config, game: Game) -> list[str]:
    """Returns a warning for each given setting, plugin or hook that this run would not use."""
    usual = {name: field.default for name, field in config.schema.fields.items()}
    given = {name: getattr(config, name) for name in config.given}
    usual |= game.preset_for(given, imagines=config.imagines)
    return relevance.warnings(config, usual, game.ignored_settings(config))
