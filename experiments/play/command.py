"""The `play` command: shows a policy in a window, or saves a GIF and the actions taken."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ... import seeds
from ...errors import UsageError
from ...settings.flags import Parser
from ...settings.values import setting
from ...store import atomic
from ..saved_run import SavedRun, SavedRunSettings
from ..scoring import headline_first

if TYPE_CHECKING:
    from .episodes import Moment

DESCRIPTION = """\
Shows a policy on evaluation levels, in a window or as a GIF. With --imagine 1, the model's
open-loop rollout runs beside the real episode: it sees the first observation and the actions."""


@dataclass(frozen=True)
class PlaySettings(SavedRunSettings):
    """The episodes."""

    split: str | None = setting(None, "the split to draw levels from; None is test, or else train")
    episodes: int = setting(3, "how many to play", least=1, most=1000)
    level: int = setting(
        0, "the first level, by its place in the set", least=0, most=seeds.LEVELS_PER_SET - 1000
    )
    max_steps: int = setting(500, "cut an episode short here", least=1)
    imagine: bool = setting(False, "show the model's rollout beside the real episode")
    gif: str | None = setting(None, "save to this file, with the actions beside it, not a window")
    fps: float | None = setting(
        None, "steps a second; None is 4 for grids and 25 otherwise", least=0.1, most=50
    )


def main(arguments: Sequence[str]) -> int:
    parser = Parser("dyna-dqn play", DESCRIPTION)
    parser.add_operand("run", "a run's folder, or a checkpoint file")
    parser.add_settings(PlaySettings)
    given = parser.read(arguments)
    run = given.pop("run")
    settings = PlaySettings(**given)
    play(SavedRun(run, settings), settings)
    return 0


def play(saved: SavedRun, settings: PlaySettings) -> None:
    from . import screen
    from .episodes import Stage

    saved.require_game()
    split = settings.split or headline_first(saved.game.splits)[0]
    game, arguments = saved.game, saved.arguments(split)
    if settings.imagine:
        saved.require_model("imagine")
    if not (gif := _gif_path(settings.gif) if settings.gif else None):
        screen.check_display()
    policy = saved.load()
    act, model = policy.scored(settings.plan_budget), policy.dynamics if settings.imagine else None
    levels = saved.levels(settings.level + settings.episodes)[settings.level :]
    fps = settings.fps or (4 if game.spec.main.kind in ("grid", "discrete") else 25)
    model_name = "Imagined" if saved.config.learns_model else "Imagined, by the true dynamics"

    episodes: list[dict[str, Any]] = []
    with closing(Stage(game, arguments, policy.agent.to_states)) as stage:
        moments = (m for level in levels for m in stage.play(act, model, level, settings.max_steps))
        frames = screen.frames(_noted(moments, episodes), fps, model_name)
        if not gif:
            screen.show(frames, f"{saved.config.game}, {split}")
            return
        screen.save_gif(frames, gif)
    record = {
        "game": saved.config.game,
        "env_kwargs": saved.config.env_kwargs | arguments,
        "checkpoint": str(saved.checkpoint.path),
        "plan_budget": settings.plan_budget,
        "episodes": episodes,
    }
    atomic.write_text(actions := gif.with_suffix(".actions.json"), json.dumps(record) + "\n")
    print(f"Saved {gif} and {actions}.")


def _gif_path(name: str) -> Path:
    path = Path(name).expanduser()
    if path.suffix.lower() != ".gif" or path.is_dir():
        raise UsageError(f"gif: {path} must be the name of a file that ends in .gif")
    if not path.parent.is_dir():
        raise UsageError(f"gif: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK):
        raise UsageError(f"gif: cannot write to {path.parent}")
    return path


def _noted(moments: Iterable["Moment"], episodes: list[dict[str, Any]]) -> Iterator["Moment"]:
    """Passes the moments on, adding each episode to `episodes` and printing how it ended."""
    for moment in moments:
        if moment.action is None:
            episodes.append({"seed": moment.level, "actions": [], "rewards": []})
        else:
            episodes[-1]["actions"].append(moment.action)
            episodes[-1]["rewards"].append(moment.reward)
        if ending := moment.real.ending:
            total = moment.real.total_reward
            episodes[-1] |= {"return": total, "ending": ending}
            print(f"episode {len(episodes)}: {ending} at step {moment.step}, return {total:g}")
        yield moment
