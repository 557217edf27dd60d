"""`Config`: all the settings of a run, resolved, frozen and checked."""

import copy
import functools
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import InitVar, dataclass, replace
from typing import Any, Self

from .errors import UsageError
from .settings import contradictions, groups, phases, presets, values
from .settings.groups import GROUPS
from .settings.schema import ADDED, FIELDS, PLUGGABLE, TEXTBOOK, Schema, is_whole
from .settings.values import Declaration
from .specs import Spec

__all__ = ["FIELDS", "GROUPS", "Config", "experiment_changes", "parse_setting", "preset"]

_GAME_NAMES = values.declarations(groups.GameSettings).keys()
_MAY_BE_AUTO = ("read_as", "action_mask")  # config.yaml gets what was found, never `auto`
_SHAPE_THE_PRESET = {
    *_GAME_NAMES,
    "preset",
    "value_bins",
    "size_ensemble",
    "uncertainty_limit",
    "offline_updates",
    "learn_dyna_model",
    *PLUGGABLE,
}
_OF_THE_GAME = {*presets.DECIDED, *_MAY_BE_AUTO, "max_episode_steps", "reading", "reading_steps"}


@dataclass(frozen=True, init=False, eq=False)
class Config(
    groups.CheckpointSettings,
    groups.ProcessSettings,
    groups.EvaluationSettings,
    groups.DynaSettings,
    groups.ReplaySettings,
    groups.LearningSettings,
    groups.NetworkSettings,
    groups.GameSettings,
    groups.RunSettings,
):
    """All settings. `Config(game="CartPole-v1", lr="1e-4")` fills in the game's preset.

    The game is opened only when a setting that depends on it is first read, or by `settled`.
    The settings that plugins declare are attributes like the rest. Raises `UsageError` for an
    unknown name, an impossible value or a contradiction.
    """

    # `dataclasses.replace` hands every field on, and this one tells where they came from.
    _source: InitVar[Any] = property(lambda self: self)

    _asked = None  # what was given, until the game's preset has filled in the rest

    def __init__(self, _source: "Config | None" = None, **settings: Any) -> None:
        self.schema: Schema
        self.given: frozenset[str]
        """The names that the user set, as against those that a default or preset filled in."""
        schema = Schema.named_in(settings.items())
        given = dict(schema.parse(*pair) for pair in schema.current(_unbind(settings)).items())
        names, given = frozenset(given), _implied(given) | given
        resolved = {name: copy.deepcopy(each.default) for name, each in schema.fields.items()}
        if _source:
            resolved |= {
                name: getattr(_source, name) for name in schema.own.keys() & _source.schema.own
            }
        elif is_whole(given):
            resolved |= _as_it_was(given, {name: FIELDS[name] for name in ADDED})
        else:
            if not schema.imagines(given.get("method", resolved["method"])):
                resolved["num_explorers"] = 1  # as many as Dyna has for real steps
            resolved |= TEXTBOOK if given.get("preset") == "textbook" else {}
            resolved = {name: x for name, x in resolved.items() if name not in _OF_THE_GAME}
            vars(self)["_asked"] = given
        known = {n: x for n, x in given.items() if self._asked is None or n not in _MAY_BE_AUTO}
        self._fill(schema, resolved | known, names)
        if _source:
            self._follow(_source)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """Returns the settings of a saved run. Those added since keep the run's behaviour."""
        fields = Schema.named_in(stored.items()).fields
        return cls(**_as_it_was(stored, fields))

    def settled(self) -> Self:
        """Opens the game for its preset, unless that has been done. Raises `UsageError`."""
        if (given := self._asked) is not None:
            found = preset(given)
            usual = {name: copy.deepcopy(FIELDS[name].default) for name in _OF_THE_GAME}
            meant = given | {
                name: found[name] for name in (*_MAY_BE_AUTO, "env_kwargs", "reading_steps")
            }
            whole = copy.copy(self)  # so that a contradiction is refused at every reading
            whole._fill(self.schema, usual | found | meant | {"_asked": None}, self.given)
            vars(self).update(vars(whole))
        return self

    def replace(self, **changes: Any) -> Self:
        """Returns these settings with `changes`. Another game brings its own preset."""
        names = {*map(values.canonical, changes)}
        anew = names & _SHAPE_THE_PRESET or ("gamma" in names and self.value_bins)
        if not anew and names & {"steps_stop", "gamma"}:  # which a preset reads
            self.settled()
        if anew or self._asked is not None:
            asked: dict[str, Any] = self._asked or {}
            kept = {name: asked[name] if asked else getattr(self, name) for name in self.given}
            fields = Schema.named_in((kept | changes).items()).fields
            return type(self)(**{name: kept[name] for name in kept.keys() & fields} | changes)
        parsed, other = dict(self.schema.parse(*pair) for pair in changes.items()), copy.copy(self)
        other._fill(self.schema, self.as_dict() | parsed, self.given | parsed.keys())
        return other

    def over(self, stored: Mapping[str, Any]) -> Self:
        """Returns the settings with which to go on from a saved run: its own, unless given."""
        mine = {n for n, field in self.schema.fields.items() if field.local or n in self.given}
        merged = self.from_stored({**stored, **{name: getattr(self, name) for name in mine}})
        object.__setattr__(merged, "given", self.given)
        return merged

    def as_dict(self) -> dict[str, Any]:
        return copy.deepcopy({name: getattr(self, name) for name in self.schema.fields})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Config) and self.as_dict() == other.as_dict()

    @property
    def step_limit(self) -> int:
        return min(self.steps_stop, self.steps_max or self.steps_stop)

    @property
    def imagines(self) -> bool:
        return self.schema.imagines(self.method)

    @property
    def learns_model(self) -> bool:
        return self.imagines and self.learn_dyna_model

    @property
    def remembers(self) -> bool:
        return self.memory != "none"

    def state_spec(self, observation: Spec) -> Spec:
        """Returns the form of what the agent reads."""
        last_action = self.last_action * observation.num_actions
        return observation.with_memory(self.size_memory if self.remembers else last_action)

    @property
    def references(self) -> list[str]:
        """The `module:Name` of each piece of the user's own code."""
        wrappers = [name for name, _ in self.wrapper_calls]
        return [name for name in (self.game, *wrappers, *self.schema.plugins) if ":" in name]

    @property
    def in_process(self) -> bool:
        return self.inline or self.eager

    @property
    def lock_step(self) -> bool:
        return self.deterministic or self.in_process

    @property
    def dyna_explorers(self) -> int:
        if not self.imagines:
            return 0
        return self.num_dyna_explorers or max(1, self.num_explorers // 2)

    @property
    def real_explorers(self) -> int:
        """With `num_explorers` 0, every real step is left to remote explorers."""
        return max(1, self.num_explorers - self.dyna_explorers) if self.num_explorers else 0

    @property
    def init_path(self) -> str:
        return (self.init_from or "").replace("{seed}", str(self.seed))

    @property
    def takes_replay(self) -> bool:
        return bool(self.init_from) and "replay" in self.init_parts

    def progress(self, real_steps: int, episodes: int, updates: float = math.inf) -> float:
        """Returns how far the run is towards its nearest limit, from 0 to 1.

        Offline updates count as the real steps that would earn so many.
        """
        by_episodes = episodes / self.episodes_max if self.episodes_max else 0.0
        online = (
            min(1.0, max(real_steps / self.step_limit, by_episodes)) if self.step_limit else 1.0
        )
        if not (offline := self.offline_updates):
            return online
        share = offline / (offline + self.updates_per_step * self.step_limit)
        return 1 - share * max(1 - updates / offline, 0) - (1 - share) * (1 - online)

    def _fill(self, schema: Schema, settings: Mapping[str, Any], given: frozenset[str]) -> None:
        vars(self).update(settings, schema=schema, given=given)
        schema.check_names_are_distinct()
        contradictions.refuse(vars(self), schema)

    def _follow(self, source: "Config") -> None:
        """Finishes a `dataclasses.replace`, which cannot say which values were meant."""
        changed = {name for name in FIELDS if getattr(self, name) != getattr(source, name)}
        given = frozenset((source.given | changed) & self.schema.fields.keys())
        object.__setattr__(self, "given", given)
        if changed & _SHAPE_THE_PRESET:
            vars(self).update(vars(self.replace(game=self.game).settled()))


class _OfTheGame:
    """Stands in for a setting until a `Config` has its own value, as `cached_property` does."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, config: Config | None, owner: type) -> Any:
        return FIELDS[self._name].default if config is None else vars(config.settled())[self._name]


for _name in _OF_THE_GAME:
    setattr(Config, _name, _OfTheGame(_name))


@dataclass(frozen=True)
class _TrialSettings(groups.GameSettings):
    stall_timeout: float = groups.ProcessSettings.stall_timeout


def preset(given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings with which a game's preset replaces the defaults."""
    from .envs import open_game, surveys  # late, to keep Gymnasium out of --help

    names = given.keys() & {*_GAME_NAMES, "stall_timeout"}
    asked = _TrialSettings(**{name: given[name] for name in names})
    game = open_game(asked)
    if "read_as" in (surveyed := surveys.settle(game, given, open_game)):
        game = open_game(replace(asked, **surveyed))
    imagines = Schema.named_in(given.items()).imagines(given.get("method", "DQN_Dyna"))
    found = game.preset_for(given, imagines=imagines) | {"env_kwargs": asked.env_kwargs}
    if asked.dataset:
        from .envs.logged.sources import open_source

        found["size_buffer"] = open_source(asked.dataset).steps + FIELDS["size_buffer"].default
    return found | surveyed | game.settle()


def _implied(given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings that follow from others, whatever the game."""
    if given.get("phases"):
        return {"steps_stop": phases.ends(given["phases"])[-1]}
    if given.get("dataset") and given.get("game", groups.NO_GAME) == groups.NO_GAME:
        return {"game": groups.NO_GAME, "steps_stop": 0}
    return {}


def defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the preset that a run with these settings would have, for `--help`."""
    if not given:
        return presets.MAZE
    return {
        name: x
        for name, x in preset(_implied(given) | dict(given)).items()
        if name not in _MAY_BE_AUTO
    }


def parse_setting(key: str, raw: Any) -> tuple[str, Any]:
    """Returns one built-in setting's own name and checked value."""
    return Schema().parse(key, raw)


def experiment_changes(
    stored: Mapping[str, Any], new: Config | Mapping[str, Any]
) -> dict[str, Any]:
    """Returns the stored value of each setting that alters the experiment, and that `new` moves.

    Of a `Config`, only the settings that were given count.
    """
    fields = new.schema.fields if isinstance(new, Config) else FIELDS
    asked = {name: getattr(new, name) for name in new.given} if isinstance(new, Config) else new
    changes = {}
    for name, was in _as_it_was(stored, fields).items():
        field = fields[name]
        matters = not field.free or (name == "plan_budget" and stored.get("plan_explore"))
        if matters and name in asked and field.parse(was) != field.parse(asked[name]):
            changes[name] = was
    return changes


def _as_it_was(stored: Mapping[str, Any], fields: Mapping[str, Declaration]) -> dict[str, Any]:
    """Returns a saved run's value of each field. One added since has the value that it implied."""
    return {name: stored.get(name, copy.deepcopy(x.in_older_runs)) for name, x in fields.items()}


def _unbind(settings: dict[str, Any]) -> dict[str, Any]:
    """Turns a game given as `partial(Class, size=5)` into settings that a file can hold."""
    game = settings.get("game")
    if isinstance(game, functools.partial) and not game.args:
        with suppress(UsageError):  # its arguments are objects, so it stays a factory
            bound, more = (
                FIELDS["env_kwargs"].parse(each)
                for each in (game.keywords, settings.get("env_kwargs"))
            )
            if bound == game.keywords:
                return settings | {"game": game.func, "env_kwargs": bound | more}
    return settings
