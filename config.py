"""`Config`: all the settings of a run, resolved, frozen and checked."""

import copy
import functools
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import InitVar, dataclass
from typing import Any, Self

from .errors import UsageError
from .runtime import log
from .settings import groups, values
from .settings.groups import GROUPS
from .settings.schema import ADDED, FIELDS, PLUGGABLE, Schema

__all__ = ["FIELDS", "GROUPS", "Config", "experiment_changes", "parse_setting", "preset"]

_GAME_NAMES = values.declarations(groups.GameSettings).keys()
_MAY_BE_AUTO = ("read_as", "action_mask")  # config.yaml gets what was found, never `auto`
_SHAPE_THE_PRESET = {*_GAME_NAMES, "gamma", "value_bins", *PLUGGABLE}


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

    The settings that plugins declare are attributes like the rest. Raises `UsageError` for an
    unknown name, an impossible value or a contradiction.
    """

    # `dataclasses.replace` hands every field on, and this one tells where they came from.
    _source: InitVar[Any] = property(lambda self: self)

    def __init__(self, _source: "Config | None" = None, **settings: Any) -> None:
        self.schema: Schema
        self.given: frozenset[str]
        """The names that the user set, as against those that a default or preset filled in."""
        schema = Schema.named_in(settings.items())
        given = dict(schema.parse(*pair) for pair in _unbind(settings).items())
        resolved = {name: copy.deepcopy(each.default) for name, each in schema.fields.items()}
        if _source:
            resolved |= {
                name: getattr(_source, name) for name in schema.own.keys() & _source.schema.own
            }
        elif given.keys() >= FIELDS.keys() - ADDED:  # a run's config.yaml, of any release
            resolved |= {name: copy.deepcopy(FIELDS[name].in_older_runs) for name in ADDED}
        else:
            resolved |= preset(given)
            given |= {name: resolved[name] for name in _MAY_BE_AUTO if name in given}
        self._fill(schema, resolved | given, frozenset(given))
        if _source:
            self._follow(_source)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """Returns the settings of a saved run. Those added since keep the run's behaviour."""
        fields = Schema.named_in(stored.items()).fields
        added = {name: field.in_older_runs for name, field in fields.items()}
        return cls(**added | {name: stored[name] for name in stored.keys() & fields.keys()})

    def replace(self, **changes: Any) -> Self:
        """Returns these settings with `changes`. Another game brings its own preset."""
        if {*map(values.canonical, changes)} & _SHAPE_THE_PRESET:
            kept = {name: getattr(self, name) for name in self.given}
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

    def progress(self, real_steps: int, episodes: int) -> float:
        """Returns how far the run is towards its nearest limit, from 0 to 1."""
        by_episodes = episodes / self.episodes_max if self.episodes_max else 0.0
        return min(1.0, max(real_steps / self.step_limit, by_episodes))

    def _fill(self, schema: Schema, settings: Mapping[str, Any], given: frozenset[str]) -> None:
        vars(self).update(settings, schema=schema, given=given)
        schema.check_names_are_distinct()
        self._check_combinations()

    def _follow(self, source: "Config") -> None:
        """Finishes a `dataclasses.replace`, which cannot say which values were meant."""
        changed = {name for name in FIELDS if getattr(self, name) != getattr(source, name)}
        given = frozenset((source.given | changed) & self.schema.fields.keys())
        object.__setattr__(self, "given", given)
        if changed & _SHAPE_THE_PRESET:
            right = self.replace(game=self.game)
            if stale := [name for name in FIELDS if getattr(self, name) != getattr(right, name)]:
                log.warning(
                    "dataclasses.replace kept %s from the old preset. Use config.replace(...), "
                    "which applies the new one.",
                    ", ".join(stale),
                )

    def _check_combinations(self) -> None:
        low, high, dyna = self.return_min, self.return_max, self.num_dyna_explorers
        contradictions = (
            (
                self.size_batch > self.size_buffer,
                f"size_batch ({self.size_batch}) exceeds size_buffer ({self.size_buffer})",
            ),
            (
                self.imagines and dyna is not None and not 0 < dyna < self.num_explorers,
                f"num_dyna_explorers ({dyna}) must be at least 1, and below num_explorers "
                f"({self.num_explorers}), which counts the real explorers too",
            ),
            (
                low is not None and high is not None and low >= high,
                f"return_min ({low}) must be below return_max ({high})",
            ),
            (
                not self.num_explorers and not self.listen,
                "num_explorers must be at least 1, unless --listen lets remote ones in",
            ),
            (
                self.listen and self.lock_step,
                "listen cannot be deterministic or inline: remote explorers come and go",
            ),
            (
                self.method in self.schema.plugins
                and self.schema.plugins[self.method].imagines is None,
                f"method: {self.method} must subclass dyna_dqn.agents.dyna.Dyna or "
                "dyna_dqn.agents.dqn.DQN",
            ),
            (self.value_bins == 1, "value_bins must be 0 or at least 2"),
            (
                self.value_bins and (low is None or high is None),
                "value_bins needs return_min and return_max, the range that the bins cover",
            ),
            (
                self.plan_budget and not self.imagines,
                f"plan_budget needs a model, and method {self.method} has none",
            ),
            (self.plan_explore and not self.plan_budget, "plan_explore needs a plan_budget"),
        )
        for broken, message in contradictions:
            if broken:
                raise UsageError(message)


@dataclass(frozen=True)
class _TrialSettings(groups.GameSettings):
    stall_timeout: float = groups.ProcessSettings.stall_timeout


def preset(given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings with which a game's preset replaces the defaults."""
    from .envs import open_game  # late, to keep Gymnasium out of --help

    names = given.keys() & {*_GAME_NAMES, "stall_timeout"}
    asked = _TrialSettings(**{name: given[name] for name in names})
    own_networks = any(":" in given.get(name, "") for name in ("type_extractor", "world_model"))
    game = open_game(asked)
    found = game.settle(prefer_single=own_networks and "read_as" not in given)
    imagines = Schema.named_in(given.items()).imagines(given.get("method", "DQN_Dyna"))
    return game.preset_for(given, imagines=imagines) | found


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
    for name, field in fields.items():
        matters = not field.free or (name == "plan_budget" and stored.get("plan_explore"))
        was = stored.get(name, field.in_older_runs)
        if matters and name in asked and field.parse(was) != field.parse(asked[name]):
            changes[name] = was
    return changes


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
