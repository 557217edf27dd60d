"""Config files: one `name: value` line a setting."""

from pathlib import Path
from typing import Any

from ..config import Config, parse_setting
from ..errors import UsageError
from . import yaml_text


def read_settings(path: Path) -> dict[str, Any]:
    """Returns the checked settings in a file. Errors name the file and the line."""
    root = yaml_text.read(path)
    settings: dict[str, Any] = {}
    for key, node, where in yaml_text.entries(root, path) if root else ():
        try:
            name, value = parse_setting(key, yaml_text.raw_value(node))
        except ValueError as error:
            raise UsageError(f"{where}: {error}") from None
        if name in settings:
            raise UsageError(f"{where}: duplicate key {key!r}: {name} is already set")
        settings[name] = value
    return settings


def as_yaml(config: Config) -> str:
    """Returns every setting, as a file that `read_settings` reads back unchanged."""
    return yaml_text.dump(config.as_dict())
