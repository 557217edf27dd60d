"""The command line, generated from the settings' dataclasses."""

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from ..config import GROUPS
from ..errors import UsageError, suggestion
from . import values
from .files import read_settings


class Parser(argparse.ArgumentParser):
    """A parser that takes dashes for underscores, suggests flags and raises `UsageError`."""

    def __init__(self, prog: str, description: str, epilog: str | None = None) -> None:
        super().__init__(
            prog=prog,
            usage="%(prog)s [--flag value ...]",
            description=description,
            epilog=epilog,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        self._fields: dict[str, dataclasses.Field[Any]] = {}

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)

    def add_operand(self, name: str, help: str) -> None:
        """Adds a required positional argument."""
        self.add_argument(name, metavar=name.upper(), help=help)
        self.usage = str(self.usage).replace("[--flag", f"{name.upper()} [--flag")

    def add_settings(self, group: type, *, several: bool = False) -> None:
        """Adds a flag for each field of a dataclass, under the first line of its docstring.

        With `several`, each flag takes a list of values, which the caller parses.
        """
        section = self.add_argument_group(str(group.__doc__).splitlines()[0].rstrip("."))
        for field in dataclasses.fields(group):
            default = values.default_of(field)
            shown = int(default) if isinstance(default, bool) else default
            options: dict[str, Any] = {"nargs": "+", "action": "extend"} if several else {}
            if not several:
                self._fields[field.name] = field
                if field.type is bool:
                    options = {"nargs": "?", "const": "1"}
            section.add_argument(
                f"--{field.name}",
                default=argparse.SUPPRESS,
                metavar={bool: "0|1", int: "N"}.get(field.type, "X"),  # type: ignore[arg-type]
                help=f"{field.metadata['help']} (default: {shown})".replace("%", "%%"),
                **options,
            )

    def add_training_settings(self, *, several: bool = False) -> None:
        self.add_argument(
            "--config",
            metavar="FILE",
            default=argparse.SUPPRESS,
            help="YAML settings; defaults < the game's preset < this file < flags (default: none)",
        )
        for group in GROUPS:
            self.add_settings(group, several=several)

    def read(self, arguments: Sequence[str]) -> dict[str, Any]:
        """Returns the settings that were given, parsed, with those of `--config` beneath."""
        given = vars(self.parse_args(self._respell(arguments)))
        for name in given.keys() & self._fields.keys():
            given[name] = values.parse(self._fields[name], given[name])
        from_file = read_settings(Path(given.pop("config"))) if "config" in given else {}
        return from_file | given

    def _respell(self, arguments: Sequence[str]) -> list[str]:
        known = self._option_string_actions
        respelt: list[str] = []
        for word in arguments:
            if word.startswith("--"):
                typed, equals, value = word.partition("=")
                flag = "--" + values.canonical(typed)
                if flag not in known:
                    raise UsageError(f"unknown flag {typed}.{suggestion(flag, known)}")
                word = flag + equals + value
            elif word[:1] == "-" and word[1:2].isdigit() and respelt and respelt[-1] in known:
                word = f"{respelt.pop()}={word}"  # argparse would take -1e-4 for a flag
            respelt.append(word)
        return respelt
