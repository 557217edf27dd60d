"""Tries a game out before a run, and says how it will be read."""

from contextlib import closing
from typing import Any

from ..config import Config
from ..envs import Game
from ..envs.wrappers import FALLBACK_EPISODE_STEPS
from ..errors import UsageError
from ..runtime import log

_STEPS_AN_EPISODE = 10  # a guess, for how many levels a run will see


def fit_to_game(config: Config, game: Game, *, resumed: bool = False) -> Config:
    """Warns of what the game does wrong. Returns settings that allow for it, where any can."""
    if config.action_mask != "none" and game.offered_mask(config.action_mask) == "none":
        raise UsageError(f"action_mask: {config.game} has no usable mask in {config.action_mask}")
    if config.action_mask.endswith(".mask") and "action_mask" not in config.given:
        log.warning(
            "%s is taken for the legal actions; if it is not, use --action_mask none",
            config.action_mask,
        )
    for name in game.encoding.erased(game.samples) if game.samples else ():
        log.warning(
            "some of what varies in %s is lost in the way that it is read: rescale it, give it "
            "another space, or see --read_as",
            name,
        )
    for caveat in game.caveats(config.step_limit // _STEPS_AN_EPISODE):
        log.warning("%s", caveat)
    if config.max_episode_steps and "max_episode_steps" not in config.given and not resumed:
        log.warning(
            "the game registers no limit, so its episodes would be cut at %s steps: "
            "max_episode_steps is %s instead",
            *(f"{steps:,}" for steps in (FALLBACK_EPISODE_STEPS, config.max_episode_steps)),
        )
    with game.trial() as (env, prober):
        if not (seeded := prober.seeds_fix_episodes(env)):
            log.warning(
                "reset(seed=...) does not fix the level: one seed and the same actions gave two "
                "different episodes. So evaluation levels are neither fixed nor held out. Pass "
                "the seed through every wrapper to super().reset, and draw from self.np_random"
            )
        if config.envs_per_explorer == 1 and not config.in_process:
            return config
        try:
            other = game.make()
        except UsageError as error:
            return _with_one_copy(config, f"a second copy cannot be made ({error})", certain=True)
        with closing(other):
            if seeded and prober.copies_interfere(env, other):
                return _with_one_copy(config, "its copies disturb each other", certain=False)
    return config


def describe(config: Config, game: Game) -> str:
    lines = [f"Reading {game.encoding} (--read_as changes this)."]
    if config.read_as == "single" and "read_as" not in config.given and config.schema.plugins:
        lines.append("It is one part, for your own network's sake; --read_as auto splits it.")
    if game.spec.masked:
        lines.append(f"Masking actions by {config.action_mask} (--action_mask changes this).")
    return "\n".join(lines)


def _with_one_copy(config: Config, cause: str, *, certain: bool) -> Config:
    """Returns settings under which no process has two environments open at once."""
    needed: dict[str, Any] = {"envs_per_explorer": 1}
    if config.in_process:
        needed |= {"num_explorers": 1 + config.imagines} if config.real_explorers > 1 else {}
        needed |= {"dyna_source": "replay"} if config.imagines else {}
    changes = {name: value for name, value in needed.items() if getattr(config, name) != value}
    if not changes:
        return config
    flags = " ".join(f"--{name} {value}" for name, value in changes.items())
    problem = f"{config.game} allows one copy in a process: {cause}"
    if not changes.keys() & config.given:
        alone = "" if config.in_process else ". If it allows one copy in all, add --inline 1"
        log.warning("%s. Going on with %s%s", problem, flags, alone)
        return config.replace(**changes)
    if certain:
        raise UsageError(f"{problem}. Use {flags}")
    log.warning("%s. Results will be wrong without %s", problem, flags)
    return config
