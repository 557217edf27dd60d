"""Expands a sweep into arms: one for each combination of values, each with a name of its own."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...errors import UsageError
from ...settings import yaml_text
from ...settings.groups import NO_GAME
from ...settings.schema import FIELDS, PLUGGABLE, Schema
from ..manifest import Ablation
from ..seed_lists import MAX_RUNS
from .sweep_file import Choices, GameEntry, SweepFile

_SPEAK_FOR_THEMSELVES = ("comments", "method", "game")


@dataclass(frozen=True)
class Arm:
    name: str
    """What a report calls it."""
    settings: dict[str, Any]
    """Those that were given, `comments` among them. The game's preset fills in the rest."""
    game: GameEntry | None = None
    """Where the sweep file has `games`, an arm is one of these for each game."""
    ablation: Ablation | None = None

    @property
    def game_name(self) -> str:
        usual = NO_GAME if self.settings.get("dataset") else FIELDS["game"].default
        return self.game.name if self.game else self.settings.get("game", usual)

    @property
    def label(self) -> str:
        """What a message calls it."""
        return " on ".join(filter(None, (self.name, self.game.name if self.game else "")))

    def about(self, message: str) -> str:
        return f"{'arm ' * bool(self.name)}{self.label}: {message}" if self.label else message


_Layered = list[tuple[str, GameEntry | None, Choices]]


def expand(base: Choices, file: SweepFile, flags: Choices, seeds: int, schema: Schema) -> list[Arm]:
    """Returns the arms. Later layers win: `base`, the file's settings, games and arms, `flags`.

    Where the file has `games`, the flag `game` picks among them.
    """
    flags = dict(flags)
    games = file.select(flags.pop("game")) if file.games and "game" in flags else None
    layered = _layers(base, file, list(file.arms) or [""], flags, games)
    if not layered:
        raise UsageError("no arm runs on that game")
    count = sum(math.prod(map(len, choices.values())) for _, _, choices in layered)
    if count * seeds > MAX_RUNS:
        raise UsageError(
            f"this sweep has {count * seeds:,} runs ({count:,} arms of {seeds:,} seeds), "
            f"and the limit is {MAX_RUNS:,}"
        )
    arms = [arm for each in layered for arm in _combinations(*each, schema)]
    asked = {key for _, _, choices in layered for key in choices}
    if unused := sorted(asked - {key for arm in arms for key in arm.settings}):
        raise UsageError(f"{unused[0]}: no arm that sets it uses a plugin that declares it")
    return arms


def by_game(
    file: SweepFile,
    name: str,
    flags: Choices,
    schema: Schema,
    games: Sequence[str] | None,
    leaving_out: Collection[str],
) -> dict[str, Arm]:
    """Returns one named arm on each of its games. It must stand for one agent, and not several."""
    found = {}
    for _, game, choices in _layers({}, file, [name], flags, games):
        choices = {key: values for key, values in choices.items() if key not in leaving_out}
        for arm in _combinations(name, game, choices, schema):
            if lists := [key for key in arm.settings if key != "game" and choices.get(key, ())[1:]]:
                raise UsageError(
                    f"{lists[0]} has several values: search them, or give each an arm of its own"
                )
            found[arm.game_name] = arm
    return found


def without_foreign(settings: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Drops the settings of the plugins that these settings do not name."""
    used = [schema.plugins[n] for key in PLUGGABLE if (n := settings.get(key)) in schema.plugins]
    foreign = schema.own.keys() - {key for plugin in used for key in plugin.settings}
    return {key: value for key, value in settings.items() if key not in foreign}


def spell(value: Any) -> str:
    """Returns a setting's value as a flag takes it."""
    if isinstance(value, dict | list | tuple):
        return yaml_text.dump_line(value)
    return str(int(value) if isinstance(value, bool) else value)


def _layers(
    base: Choices,
    file: SweepFile,
    names: Sequence[str],
    flags: Choices,
    games: Sequence[str] | None,
) -> _Layered:
    shared = base | file.settings
    if not file.games:
        return [(name, None, shared | file.arms.get(name, {}) | flags) for name in names]
    return [
        (name, game, shared | game.settings | file.arms.get(name, {}) | flags)
        for game in file.games.values()
        for name in names
        if game.name in (games or file.games) and game.name in file.games_of.get(name, file.games)
    ]


def _combinations(
    name: str, game: GameEntry | None, choices: Choices, schema: Schema
) -> Iterator[Arm]:
    """A plugin's setting multiplies only the arms that use the plugin."""
    # Sorted, so that the order of the flags does not move an arm to another folder.
    varied = sorted(
        (key for key, values in choices.items() if len(values) > 1),
        key=lambda key: (key not in _SPEAK_FOR_THEMSELVES, key),
    )
    fixed = {key: values[0] for key, values in choices.items() if key not in varied}
    seen = set()
    for combination in itertools.product(*(choices[key] for key in varied)):
        settings = without_foreign(fixed | dict(zip(varied, combination, strict=True)), schema)
        label = joined(name, *(_describe(key, settings[key]) for key in varied if key in settings))
        if repr(settings) in seen:
            continue
        seen.add(repr(settings))
        if game and len(own := game.settings.get("env_kwargs", [])) == 1:
            # An arm's arguments must not turn the game into another under the same name.
            settings["env_kwargs"] = own[0] | settings["env_kwargs"]
        variant = game.name if game and game.name != game.id else ""
        comments = joined(fixed.get("comments", ""), variant, label) or "default"
        yield Arm(label, settings | {"comments": comments}, game)


def _describe(key: str, value: Any) -> str:
    if key in _SPEAK_FOR_THEMSELVES:
        return str(value)
    if isinstance(value, dict) and value:
        return joined(*(f"{name}={spell(each)}" for name, each in sorted(value.items())))
    return f"{key}={spell(value)}"


def joined(*parts: str) -> str:
    return ",".join(filter(None, parts))
