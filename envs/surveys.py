"""Plays a game's first steps at random, to learn how to read its frames."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from .. import seeds
from ..errors import UsageError
from ..settings import phases
from ..settings.groups import GameSettings, RunSettings
from ..specs import START, Array
from .game import Game
from .logged.sources import open_source
from .observations.encoding import Encoding
from .observations.learned import choosing, reader
from .observations.learned.survey import Survey

_FEWEST_STEPS, _MOST_OF_A_RUN = 250, 4  # one step in so many
_KEEPS = 0.75  # the chance of repeating an action, so that things get far from their starts
_LONGEST_EPISODE = 1000
_MOST_PIXELS = 2**16  # of a frame, since all of a survey's are held at once
_remembered: dict[str, dict[str, Any]] = {}


def settle(
    game: Game, given: Mapping[str, Any], open_game: Callable[[GameSettings], Game]
) -> dict[str, Any]:
    """Returns `reading_steps`, and the `read_as` and `reading` that those steps led to."""
    asked, names = game.config.read_as, _candidates(game, given)
    if game.config.reading or not names:
        if given.get("reading_steps") and not game.config.reading:
            raise UsageError(
                f"reading_steps: this run reads {game.encoding}, and learns no reading"
            )
        return {"reading_steps": given.get("reading_steps", 0)}
    own = dataclasses.replace(game.config, read_as=names[0])
    if not (surveyed := open_game(own)).shows_one_image:
        raise UsageError(
            f"read_as: {asked} needs a game whose observation is one image of bytes, not "
            f"{surveyed.observation_space}"
        )
    if own.dataset:
        survey = None
        with suppress(UsageError):  # the dataset's own check says where the fault is
            survey = _logged(surveyed, GameSettings.reading_steps)
        if _suffice(survey.steps if survey else 0, names, given) and survey:
            return _chosen(survey, names, own.game) | {"reading_steps": 0}
    elif _suffice(steps := _steps(given), names, given):
        episodes = None if "reading_steps" in given else given.get("episodes_max")
        key = repr((own, names, steps, episodes))
        if key not in _remembered or surveyed.may_keep_state:
            survey = _played(surveyed, steps, episodes and max(episodes // _MOST_OF_A_RUN, 1))
            found = _chosen(survey, names, own.game) if _suffice(survey.steps, names, given) else {}
            _remembered[key] = found | {"reading_steps": survey.steps}
        return _remembered[key]
    return {"reading_steps": 0}


def _suffice(steps: int, names: tuple[str, ...], given: Mapping[str, Any]) -> bool:
    """Raises `UsageError` if they are too few for a reading that was asked for."""
    if steps < _FEWEST_STEPS and (len(names) == 1 or "reading_steps" in given):
        raise UsageError(
            f"reading_steps: a reading needs {_FEWEST_STEPS} steps, and there are {steps}. They "
            f"are a dataset's first, if it has the game's frames, or at most 1/{_MOST_OF_A_RUN} of "
            "the run's by default"
        )
    return steps >= _FEWEST_STEPS


def _chosen(survey: Survey, names: tuple[str, ...], game: str) -> dict[str, Any]:
    learned = choosing.learn(survey, names)
    shares = {name: share for name, (_, share) in learned.items()}
    if (name := choosing.best(shares) if len(names) > 1 else names[0]) == "pixels":
        return {"read_as": name}
    if name not in learned:
        raise UsageError(f"read_as: no {name} were found in the frames of {game}")
    packed = reader.pack(learned[name][0], game=game, steps=survey.steps, share=shares[name])
    return {"read_as": name, "reading": packed}


def _candidates(game: Game, given: Mapping[str, Any]) -> tuple[str, ...]:
    """A network that is named gets the pixels that it was named for."""
    if (asked := game.config.read_as) in [*reader.READINGS]:
        return (asked,)
    networks = {given[name] for name in ("type_extractor", "world_model") if name in given}
    if asked == "auto" and (named := networks & reader.READINGS.keys()) and game.shows_one_image:
        return (min(named),)
    is_wanted = given.get("reading_steps", given.get("preset") != "textbook")
    is_free = asked == "auto" and is_wanted and not (networks or given.get("init_from"))
    if not (is_free and game.shows_one_image):
        return ()
    is_small = math.prod(game.spec.main.shape[1:3]) <= _MOST_PIXELS
    return tuple(reader.READINGS) if is_small or "reading_steps" in given else ()


def _steps(given: Mapping[str, Any]) -> int:
    limits = [given.get("steps_stop", RunSettings.steps_stop), given.get("steps_max")]
    length = min(x for x in (*limits, *phases.ends(given.get("phases", []))[:1]) if x is not None)
    return int(
        given.get("reading_steps", min(GameSettings.reading_steps, length // _MOST_OF_A_RUN))
    )


def _played(game: Game, steps: int, episodes: int | None) -> Survey:
    """The levels and actions are the same for every seed and method."""
    frames, actions, taken = list[Array](), list[int](), 0
    with game.trial() as (env, prober):
        for level in (
            seeds.training_level(0, n) for n in itertools.islice(itertools.count(), episodes)
        ):
            episode = prober.episode(env, level, keeps=_KEEPS)
            for step in itertools.islice(episode, min(steps - taken, _LONGEST_EPISODE) + 1):
                frames.append(np.array(step.obs[-1] if game.declared.frames else step.obs))
                actions.append(step.action)
                taken += step.action != START
            if taken == steps:
                break
    return _survey(game, frames, actions)


def _logged(game: Game, steps: int) -> Survey | None:
    """Takes a dataset's first steps. Returns None if its frames are not this game's."""
    frames, actions, taken, last = list[Array](), list[int](), 0, np.zeros(0)
    for block in open_source(str(game.config.dataset)).blocks():
        if np.shape(block.observations)[1:] != game.observation_space.shape:
            return None
        numbers = game.actions.numbers(block.actions).tolist()
        for obs, action, after in zip(
            block.observations, numbers, block.next_observations, strict=True
        ):
            for each, cause in [(obs, START)] * (not np.array_equal(obs, last)) + [(after, action)]:
                frames.append(np.array(each[-1] if game.declared.frames else each))
                actions.append(cause)
            last, taken = after, taken + 1
            if taken == steps:
                return _survey(game, frames, actions)
    return _survey(game, frames, actions) if frames else None


def _survey(game: Game, frames: list[Array], actions: list[int]) -> Survey:
    images = Encoding(game.declared.frame, {(): "pixels"}, game.actions.count).encode(frames)
    return Survey(images[:, 0], np.array(actions))
