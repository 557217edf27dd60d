"""Config files: one `name: value` line a setting."""

import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from ..errors import UsageError
from . import yaml_text
from .schema import Schema


def read_settings(path: Path, schema: Schema | None = None) -> dict[str, Any]:
    """Returns the checked settings in a file. Errors name the file and the line.

    Without a `schema`, the file may set those of the plugins that it names itself.
    """
    schema = schema or Schema.named_in(scalars(path))
    root = yaml_text.read(path)
    settings: dict[str, Any] = {}
    entries = list(yaml_text.entries(root, path)) if root else []
    kept = schema.current({key: None for key, *_ in entries})
    for key, node, where in entries:
        if key not in kept or yaml_text.is_template(key, node, schema.fields):
            continue
        try:
            name, value = schema.parse(key, yaml_text.raw_value(node))
        except ValueError as error:
            raise UsageError(f"{where}: {error}") from None
        if name in settings:
            raise UsageError(f"{where}: duplicate key {key!r}: {name} is already set")
        settings[name] = value
    return settings


def scalars(path: Path) -> Iterator[tuple[str, str]]:
    """Yields a config file's plain values by name, unchecked."""
    root = yaml_text.read(path)
    for key, node, _ in yaml_text.entries(root, path) if root else ():
        if isinstance(node, yaml.ScalarNode):
            yield key, node.value


def brief(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns them for people to read, with a checksum in place of a packed reading."""
    packed = str(settings.get("reading") or "")
    return {**settings, **({"reading": f"{zlib.crc32(packed.encode()):08x}"} if packed else {})}


def as_yaml(config: Any) -> str:
    """Returns every setting of a `Config`, as a file that `read_settings` reads back unchanged."""
    return yaml_text.dump(config.as_dict())
