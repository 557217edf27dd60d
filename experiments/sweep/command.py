"""The `sweep` command: many seeds of many arms, on this machine or on Slurm."""

import dataclasses
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ...config import defaults
from ...errors import UsageError
from ...settings.flags import Parser
from ...settings.schema import Schema
from ...settings.values import setting
from .. import seed_lists
from . import arms, sweep_file
from .slurm_settings import SlurmSettings

if TYPE_CHECKING:
    from .jobs import Job

DESCRIPTION = """\
Trains every seed of every arm. Run it again to skip finished runs and resume the rest.

  dyna-dqn sweep --seeds 0-9 --method DQN_Dyna DQN
  dyna-dqn sweep --seeds 0-4 --game CartPole-v1 --ablate
  dyna-dqn sweep sweeps/paper.yaml --executor slurm

Any training flag can take several values, and each combination is an arm. FILE is YAML with
`seeds`, shared `settings`, `games` and named `arms`; flags override it."""


@dataclass(frozen=True)
class SweepSettings:
    """Carrying out the runs."""

    dry_run: bool = setting(False, "check every arm and list the runs, but start none")
    parallel: int | None = setting(
        None, "runs at once; None is as many as cores, memory and GPUs, or Slurm, allow", least=1
    )
    executor: Literal["local", "slurm"] = setting("local", "local or slurm")


def main(arguments: Sequence[str]) -> int:
    parser = _parser()
    given = parser.read(arguments)
    settings, cluster = take_executor(given)
    ablated = given.pop("ablate")
    chosen, seeds = _arms_and_seeds(given, parser.schema)

    from . import ablation, executors, jobs  # late, to keep Gymnasium out of --help

    if ablated is not None:
        chosen = ablation.with_ablations(chosen, ablated, len(seeds))
    planned = jobs.plan(chosen, seeds, here=settings.executor == "local")
    print(_listing(planned), flush=True)
    if settings.executor == "slurm":
        status = executors.on_slurm(planned, cluster, settings.parallel, dry_run=settings.dry_run)
    else:
        status = executors.here(planned, settings.parallel, dry_run=settings.dry_run)
    if status == 0 and not settings.dry_run:
        print(f"For curves and tables: dyna-dqn report {shlex.quote(planned[0].config.logdir)}")
    return status


def take_executor(given: dict[str, Any]) -> tuple[SweepSettings, SlurmSettings]:
    """Removes from `given` the flags that say where and how runs are carried out."""
    if given.get("executor") != "slurm" and (stray := [n for n in given if n.startswith("slurm_")]):
        raise UsageError(f"--{stray[0]} needs --executor slurm")
    return SweepSettings(**_take(SweepSettings, given)), SlurmSettings(
        **_take(SlurmSettings, given)
    )


def _parser() -> Parser:
    parser = Parser("dyna-dqn sweep", DESCRIPTION)
    parser.usage = "%(prog)s [FILE] [--flag value ...]"
    parser.add_argument("file", nargs="?", metavar="FILE", help="a sweep file (default: none)")
    parser.add_argument(
        "--seeds", nargs="+", action="extend", metavar="N", help="as 0-9 or 0,2,5 (default: 0)"
    )
    parser.add_argument(
        "--ablate",
        nargs="*",
        action="extend",
        metavar="SWITCH",
        help="add an arm without each active part, or each of these (default: none)",
    )
    parser.add_settings(SweepSettings)
    parser.add_settings(SlurmSettings)
    parser.add_training_settings(
        several=True, more_names=lambda given: sweep_file.scalars(given["file"]), defaults=_defaults
    )
    return parser


def _defaults(given: Mapping[str, Any]) -> Mapping[str, Any]:
    try:
        return defaults(given)
    except UsageError:  # `--game` may be a name in the sweep file
        return {}


def _take(group: type, given: dict[str, Any]) -> dict[str, Any]:
    return {f.name: given.pop(f.name) for f in dataclasses.fields(group) if f.name in given}


def _arms_and_seeds(given: dict[str, Any], schema: Schema) -> tuple[list[arms.Arm], list[int]]:
    path, typed = given.pop("file"), given.pop("seeds")
    file = sweep_file.read(sweep_file.locate(path), schema) if path else sweep_file.SweepFile()
    base, seed = given.pop("config"), given.pop("seed", None)
    if seed:
        if typed:
            raise UsageError("give --seeds or --seed, not both")
        typed = seed
    first = base.pop("seed", 0)
    seeds = seed_lists.parse(typed) if typed else file.seeds or [first]
    flags = dict(sweep_file.parse_choices(name, raws, schema) for name, raws in given.items())
    base = {name: [value] for name, value in base.items()}
    return arms.expand(base, file, flags, len(seeds), schema), seeds


def _listing(planned: Sequence["Job"]) -> str:
    by_arm: dict[Path, list[Job]] = {}
    for job in planned:
        by_arm.setdefault(job.folder.path.parent, []).append(job)
    lines = []
    for folder, own in by_arm.items():
        settings = dict(own[0].arm.settings)
        name = settings.pop("comments")
        states = [
            f"{state} {seed_lists.spell(seeds)}"
            for state in ("finished", "unfinished", "new")
            if (seeds := [job.config.seed for job in own if job.state == state])
        ]
        flags = [f"--{key} {shlex.quote(arms.spell(settings[key]))}" for key in sorted(settings)]
        lines += [f"{name}: seeds {'; '.join(states)}", f"  in {folder}"]
        lines += [f"  with {' '.join(flags)}"] if flags else []
    return "\n".join(lines)
