"""`sweep --ablate`: beside each arm, one for each of its parts, with that part alone turned off."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from ...config import Config
from ...envs import open_game
from ...errors import UsageError, suggestion
from ...mp.progress import warn
from ...settings import relevance, values
from ..manifest import Ablation
from ..seed_lists import MAX_RUNS
from .arms import Arm, joined


def with_ablations(arms: Sequence[Arm], only: Sequence[str], seeds: int) -> list[Arm]:
    """`only` names the switches of the parts to turn off. If it is empty, all are, in turn."""
    wanted, used, added = {*map(values.canonical, only)}, set[str](), list[Arm]()
    for arm in arms:
        try:
            config = Config(**arm.settings).settled()
        except UsageError as error:
            raise UsageError(arm.about(str(error))) from None
        parts = _parts(config)
        used |= parts.keys()
        added += _without_each(arm, config, [p for p in parts if p in wanted or not wanted])
    if unused := sorted(wanted - used):
        hint = suggestion(unused[0], used)
        raise UsageError(f"--ablate {unused[0]}: no arm uses a part with that switch.{hint}")
    if not added:
        raise UsageError("--ablate: no arm has a part that can be turned off")
    if (runs := (len(arms) + len(added)) * seeds) > MAX_RUNS:
        raise UsageError(f"with --ablate this sweep has {runs:,} runs; the limit is {MAX_RUNS:,}")
    return [*arms, *added]


def _parts(config: Config) -> dict[str, Any]:
    return relevance.parts(config, open_game(config).ignored_settings(config))


def _without_each(arm: Arm, config: Config, switches: Sequence[str]) -> Iterator[Arm]:
    whole, comments, active = config.as_dict(), arm.settings["comments"], _parts(config)
    for switch in switches:
        off, name = {switch: config.schema.fields[switch].off}, f"without_{switch}"
        try:
            other = config.replace(**off).settled()
        except UsageError as error:
            warn(arm.about(f"{switch} cannot be turned off alone: {error}"))
            continue
        held = {key: x for key, x in whole.items() if getattr(other, key) != x}  # by a preset
        held |= {key: x for key, x in _parts(other).items() if key not in active}  # idle till now
        named = {"comments": name if comments == "default" else joined(comments, name)}
        yield dataclasses.replace(
            arm,
            name=joined(arm.name, name),
            settings=arm.settings | held | off | named,
            ablation=Ablation(switch, of=comments),
        )
