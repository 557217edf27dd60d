"""How runs that a report averages, or sets side by side, are unlike each other."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...settings.groups import GameSettings
from ...settings.schema import FIELDS
from .. import seed_lists
from .records import Record

INCIDENTAL = ("seed", "logdir", "overwrite", "accept_edits", "listen", "key_file")
_OF_THE_AGENT = (
    "frame_stack",
    "read_as",
    "reading",
    "reading_steps",
    "action_mask",
    "clip_rewards",
)
_CONDITIONS = (
    *(each.name for each in dataclasses.fields(GameSettings) if each.name not in _OF_THE_AGENT),
    *("eval_seed", "eval_epsilon", "final_episodes"),
)


def within_arm(runs: Sequence[Record]) -> Iterator[str]:
    """Yields a warning for each thing but the seed in which an arm's runs differ."""
    for name, values in _comparable(runs):
        if len(sides := _sides(values)) > 1:
            told = (f"{value} in seed {seed_lists.spell(seeds)}" for value, seeds in sides)
            yield f"runs differ in {name}: {'; '.join(told)}"
    for run in runs:
        for part, versions in run.code.items():
            if len(versions) > 1:
                yield f"seed {run.seed} was resumed with other code: {part} {_listed(versions)}"


def in_the_agent(runs: Sequence[Record]) -> list[str]:
    """Returns what bears on learning, is no condition, and differs among an arm's runs."""
    aside = {*_CONDITIONS, "real steps", *(name for name, each in FIELDS.items() if each.free)}
    return [name for name, x in _comparable(runs) if name not in aside and len(_sides(x)) > 1]


def in_conditions(runs: Sequence[Record]) -> list[str]:
    """Returns the names of the conditions that are not the same for all these runs."""
    found = _by_name({run.path: _conditions(run) for run in runs})
    return [name for name, values in found.items() if len(_sides(values)) > 1]


def between_arms(arms: Mapping[str, Sequence[Record]]) -> Iterator[str]:
    """Yields a warning for each condition in which one game's arms differ."""
    own = {arm: _by_name({r.seed: _conditions(r) for r in runs}) for arm, runs in arms.items()}
    for name, by_arm in _by_name(own).items():
        values = {arm: [value for value, _ in _sides(each)] for arm, each in by_arm.items()}
        if len(sides := _sides(values)) > 1:
            told = (f"{' or '.join(map(str, each))} in {' and '.join(who)}" for each, who in sides)
            yield f"arms differ in {name}: {'; '.join(told)}"


def _conditions(run: Record) -> dict[str, Any]:
    """Returns what a score depends on besides the agent: the game, the levels and the length."""
    found = {name: run.settings[name] for name in _CONDITIONS if name in run.settings}
    splits = found.pop("eval_splits", {})  # one more split changes no other's score
    found |= {f"split {name}": arguments for name, arguments in splits.items()}
    return found | {"real steps": f"{run.summary['real_steps']:,}"}


def _comparable(runs: Sequence[Record]) -> Iterator[tuple[str, dict[int, Any]]]:
    """Yields what an arm's runs should have in common, with its value in each seed."""
    for name in sorted({name for run in runs for name in run.settings} - {*INCIDENTAL}):
        yield name, {run.seed: run.settings.get(name, "unset") for run in runs}
    yield "real steps", {run.seed: f"{run.summary['real_steps']:,}" for run in runs}
    for part in sorted({part for run in runs for part in run.code}):
        yield f"code ({part})", {r.seed: _listed(r.code[part]) for r in runs if part in r.code}


def _by_name(owners: Mapping[Any, Mapping[str, Any]]) -> dict[str, dict[Any, Any]]:
    """{owner: {name: value}} -> {name: {owner: value}}."""
    found: dict[str, dict[Any, Any]] = {}
    for owner, values in owners.items():
        for name, value in values.items():
            found.setdefault(name, {})[owner] = value
    return found


def _sides(values: Mapping[Any, Any]) -> list[tuple[Any, list[Any]]]:
    """Returns each distinct value, with the keys that have it. Values need not be hashable."""
    every = list(values.values())
    distinct = [value for i, value in enumerate(every) if value not in every[:i]]
    return [(value, [key for key, own in values.items() if own == value]) for value in distinct]


def _listed(versions: Sequence[str]) -> str:
    return " then ".join(versions)
