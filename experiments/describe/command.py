"""The `describe` command: the algorithm as a run uses it, for a paper's methods."""

import dataclasses
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ... import runtime
from ...config import Config, defaults
from ...errors import UsageError
from ...settings.flags import Parser
from ...settings.values import setting

DESCRIPTION = """\
Prints the algorithm as a run uses it: pseudocode, active parts, values and references. Give a
run's folder, or the flags that would train one.

  dyna-dqn describe runs/RandDistShift-v0/DQN_Dyna/default/0
  dyna-dqn describe --game CartPole-v1 --preset textbook --n_step 3 --format latex"""
_EARLIER = (
    "An earlier release trained this run, by other rules: see CHANGELOG.md. This is how it would "
    "learn on if it were resumed."
)


@dataclass(frozen=True)
class DescribeSettings:
    """The description."""

    format: Literal["markdown", "latex"] = setting("markdown", "markdown or latex")


def main(arguments: Sequence[str]) -> int:
    parser = Parser("dyna-dqn describe", DESCRIPTION)
    parser.usage = "%(prog)s [RUN] [--flag value ...]"
    parser.add_argument("run", nargs="?", metavar="RUN", help="a run's folder (default: none)")
    parser.add_settings(DescribeSettings)
    parser.add_training_settings(defaults=defaults)
    given = parser.read(arguments)
    run, form = given.pop("run"), given.pop("format", DescribeSettings.format)

    from ...mp import preflight  # late, to keep Gymnasium out of --help

    config, notes = _stored(run, given) if run else (Config(**given).settled(), [])
    game = preflight.check_game(config)
    for warning in () if run else preflight.ignored_settings(config, game):
        print(f"warning: {warning}", file=sys.stderr)
    runtime.import_tensorflow()
    from ...agents.description import describe
    from ...agents.markdown import markdown
    from .latex import latex

    described = describe(config, game)
    described = dataclasses.replace(described, notes=notes + described.notes)
    print((latex if form == "latex" else markdown)(described), end="")
    return 0


def _stored(run: str, given: dict[str, Any]) -> tuple[Config, list[str]]:
    from ...store.checkpoints import FORMAT_VERSION
    from ...store.run_folder import open_checkpoint

    if given:
        raise UsageError(
            f"give RUN or training flags, not both. To change a run's --{next(iter(given))}, give "
            "--config RUN/config.yaml in place of RUN."
        )
    checkpoint = open_checkpoint(run)
    earlier = checkpoint.format_version < FORMAT_VERSION
    return Config.from_stored(checkpoint.meta["config"]), [_EARLIER] * earlier
