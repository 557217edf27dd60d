"""The `tune` command: searches each arm's settings, with the same number of trials for all."""

import dataclasses
import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import UsageError
from ...settings.flags import Parser
from ...settings.schema import FIELDS, Schema
from ...settings.values import setting
from ...store.run_folder import safe_name
from ..sweep import sweep_file
from ..sweep.command import SweepSettings, take_executor
from ..sweep.slurm_settings import SlurmSettings
from . import tune_file

DESCRIPTION = """\
Searches the settings of each arm of a sweep file with Optuna, and scores them on validation
levels and tuning seeds only. Run it again to resume. FILE needs a section such as:

  tune:
    trials: 20
    search:
      lr: {log: [1e-4, 1e-2]}
      horizon: {range: [1, 20]}
      n_step: [1, 3, 5]"""


@dataclass(frozen=True)
class TuneSettings:
    """The search."""

    trials: int | None = setting(None, "for each arm; None is the file's", least=1, most=1000)
    logdir: str | None = setting(None, "it goes in LOGDIR/tune/NAME; None is the file's logdir")


def main(arguments: Sequence[str]) -> int:
    parser = Parser("dyna-dqn tune", DESCRIPTION)
    parser.add_operand("file", "a sweep file with a `tune:` section")
    for group in (TuneSettings, SweepSettings, SlurmSettings):
        parser.add_settings(group)
    given = parser.read(arguments)
    name, (executor, cluster) = given.pop("file"), take_executor(given)
    settings, path = TuneSettings(**given), sweep_file.locate(name)
    schema = Schema.named_in(sweep_file.scalars(name))
    file = tune_file.read(path, schema)
    file.rules = dataclasses.replace(file.rules, trials=settings.trials or file.rules.trials)
    if not importlib.util.find_spec("optuna"):
        raise UsageError('tune needs the `tune` extra. In the checkout, run: pip install ".[tune]"')
    logdirs = (file.sweep.settings | file.settings).get("logdir", [FIELDS["logdir"].default])
    folder = Path(settings.logdir or logdirs[0]).expanduser() / "tune" / safe_name(path.stem)

    from . import study  # late, to keep Optuna and Gymnasium out of --help

    return study.carry_out(file, schema, path, folder, executor, cluster)
