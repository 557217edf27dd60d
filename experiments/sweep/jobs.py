"""The runs of a sweep: checked before any starts, and each with the command that trains it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...config import Config
from ...errors import UsageError
from ...mp import preflight
from ...mp.progress import warn
from ...mp.supervision import memory, supervisor
from ...mp.supervision.launcher import Launcher
from ...store.checkpoints import DamagedError
from ...store.metric_rows import read_rows
from ...store.run_folder import RunFolder
from .. import manifest
from .arms import Arm, spell

State = Literal["new", "unfinished", "finished"]
TRAIN = (sys.executable, "-P", "-m", "dyna_dqn.main")


@dataclass(frozen=True)
class Job:
    arm: Arm
    config: Config
    state: State
    memory: float
    """An estimate, in bytes."""

    def __str__(self) -> str:
        return f"{self.config.comments}, seed {self.config.seed}"

    @property
    def folder(self) -> RunFolder:
        return RunFolder.of(self.config)

    @property
    def console_file(self) -> Path:
        """Holds what the run prints."""
        return self.folder.path / "console.log"

    def command(self) -> list[str]:
        settings = self.arm.settings | {"seed": self.config.seed}
        return [*TRAIN, *(f"--{name}={spell(value)}" for name, value in settings.items())]

    def progress(self) -> float:
        """Returns how far the run's metrics have come, from 0 to 1."""
        last = (read_rows(self.folder.metrics_file) or [{"step": 0}])[-1]
        return self.config.progress(last["step"], last.get("Other/episodes", 0))

    def last_error(self, since: int = 0) -> str | None:
        """Returns the last error that the run printed after byte `since`."""
        text = self.console_file.read_bytes()[since:] if self.console_file.is_file() else b""
        lines = text.decode(errors="replace").splitlines()
        errors = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
        return errors[-1] if errors else None


def plan(arms: Sequence[Arm], seeds: Sequence[int], *, here: bool) -> list[Job]:
    """Checks every run, and writes nothing. With `here`, each must fit this machine's memory.

    Jobs come a seed at a time, so that a sweep which is cut short has some of every arm.
    """
    jobs = []
    for arm in arms:
        try:
            jobs += _check(arm, seeds, here)
        except UsageError as error:
            raise UsageError(f"arm {arm.name}: {error}" if arm.name else str(error)) from None
    owners: dict[Path, Job] = {}
    for job in jobs:
        if (other := owners.setdefault(job.folder.path, job)) is not job:
            raise UsageError(
                f"arms {other.arm.name} and {job.arm.name} would share {job.folder.path.parent}"
            )
    return sorted(jobs, key=lambda job: job.config.seed)


def write_manifests(jobs: Sequence[Job]) -> None:
    by_folder: dict[Path, list[Job]] = {}
    for job in jobs:
        by_folder.setdefault(job.folder.path.parent, []).append(job)
    for position, (folder, own) in enumerate(by_folder.items()):
        config, seeds = own[0].config, [job.config.seed for job in own]
        identity = config.game, config.method, config.comments
        manifest.write(folder, manifest.Manifest(own[0].arm.name, position, *identity, seeds))


def _check(arm: Arm, seeds: Sequence[int], here: bool) -> list[Job]:
    config = Config(**arm.settings)
    # A cluster's login node need not have room for the buffers.
    small = {} if here else {"size_buffer": config.size_batch, "size_buffer_imagined": 1}
    game = preflight.check_settings(config.replace(**small))
    for warning in preflight.ignored_settings(config, game):
        warn(f"arm {arm.name}: {warning}" if arm.name else warning)
    needed = sum(memory.estimate(config, game).values())
    states = [_state(config.replace(seed=seed)) for seed in seeds]
    jobs = [Job(arm, each, state, needed) for each, state in states]
    if supervisor.needs_trial(config, resuming=False) and any(job.state == "new" for job in jobs):
        with Launcher(config) as launcher:
            supervisor.try_agent(launcher, config)
    return jobs


def _state(config: Config) -> tuple[Config, State]:
    """Returns the settings with which the run would go on, and how far it has come."""
    folder = RunFolder.of(config)
    try:
        config, checkpoint = preflight.find_resume(config, folder)
    except DamagedError:
        return config, "unfinished"  # this run will fail and say why, and the others go on
    if preflight.is_finished(config, folder, checkpoint):
        return config, "finished"
    return config, "unfinished" if checkpoint else "new"
