"""The command line: parse, dispatch, exit status."""

import importlib
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from dyna_dqn.config import Config, defaults
from dyna_dqn.errors import RunError, UsageError, no_stray_exit, require_unix, suggestion
from dyna_dqn.settings.flags import Parser
from dyna_dqn.settings.variables import conceal
from dyna_dqn.version import __version__

# Each command is a module with `main(arguments) -> exit status`, imported only when used.
COMMANDS = {
    "evaluate": ("experiments.evaluate.command", "RUN      score a checkpoint"),
    "play": ("experiments.play.command", "RUN      watch a policy, or save a GIF"),
    "collect": ("experiments.collect.command", "RUN      write a Minari dataset"),
    "describe": ("experiments.describe.command", "[RUN]    print the algorithm as a run uses it"),
    "sweep": ("experiments.sweep.command", "         train many seeds and settings"),
    "tune": ("experiments.tune.command", "FILE     search settings, equally for every arm"),
    "report": ("experiments.report.command", "DIR      draw curves and tables from runs"),
    "join": ("mp.remote.join", "ADDRESS  add this machine's explorers to a run"),
}

DESCRIPTION = """\
Trains an agent. Run the same command again to resume.

Other commands, each with its own --help:
{commands}

Flags take underscores or dashes. The defaults shown are those of the --game, --method and
--preset that you give beside --help."""
EPILOG = "Exit status: 0 finished, 1 failed, 2 bad usage or settings, 128+N stopped by signal N."


def train(arguments: Sequence[str]) -> int:
    commands = "\n".join(f"  {name:8} {text}" for name, (_, text) in COMMANDS.items())
    parser = Parser("dyna-dqn", DESCRIPTION.format(commands=commands), EPILOG)
    parser.add_argument("--version", action="version", version=f"dyna-dqn {__version__}")
    parser.add_training_settings(defaults=defaults)
    config = Config(**parser.read(arguments)).settled()
    from dyna_dqn.mp import run

    return run.train(config).exit_status


def dispatch(arguments: Sequence[str]) -> int:
    if not arguments or arguments[0].startswith("-"):
        return train(arguments)
    name = arguments[0]
    if name not in COMMANDS:
        hint = suggestion(name, COMMANDS) or f" The commands are {', '.join(COMMANDS)}."
        raise UsageError(f"unknown command {name!r}.{hint} Flags alone train.")
    return int(importlib.import_module(f"dyna_dqn.{COMMANDS[name][0]}").main(arguments[1:]))


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        require_unix()
        from dyna_dqn import runtime
        from dyna_dqn.mp.supervision import orphans, streams

        runtime.owns_process |= arguments is None
        relay = streams.relayed() if runtime.owns_process else nullcontext()
        # Any command may make an environment.
        with relay, streams.forgiving(), orphans.contained(), no_stray_exit(but_from=Parser):
            return dispatch(sys.argv[1:] if arguments is None else arguments)
    except (UsageError, RunError) as error:
        # A message may quote what the user typed, which must not steer the terminal.
        message = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", conceal(str(error)))
        with suppress(OSError):  # the status still tells
            print(f"error: {message}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except UnicodeEncodeError as error:
        letters = ascii(error.object[error.start : error.end])
        print(f"error: {error.encoding} cannot hold {letters}: set PYTHONUTF8=1", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
