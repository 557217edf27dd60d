"""Turns a setting, spelt as people spell it, into a checked value.

Flags, files and Python callers all come through `parse`, so they accept the same forms.
"""

import dataclasses
import math
import numbers
import os
import re
import types
import typing
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Literal

from ..errors import UsageError, suggestion
from . import yaml_text

_NUMBER = re.compile(r"[+-]?(\d+(_\d+)*\.?(\d+(_\d+)*)?|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_TRUE = ("1", "true", "yes", "on")
_FALSE = ("0", "false", "no", "off")
_NONE = ("", "none", "null", "~")


def setting(
    default: Any,
    help: str,
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    free: bool = False,
) -> Any:
    """Declares a dataclass field with its help and range.

    A `free` setting does not alter the experiment, so it may change when a run resumes.
    """
    metadata = {"help": help, "least": least, "above": above, "most": most, "free": free}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def default_of(field: dataclasses.Field[Any]) -> Any:
    return field.default_factory() if callable(field.default_factory) else field.default


def canonical(key: str) -> str:
    """Returns a setting's own name, given one written with dashes or capitals."""
    return key.strip().lstrip("-").replace("-", "_").lower()


def parse(field: dataclasses.Field[Any], raw: Any) -> Any:
    """Returns `raw` as a value of `field`, or raises a `UsageError` that names the field."""
    try:
        value = _convert(field.type, raw)
        _check_range(value, field.metadata)
    except ValueError as error:
        raise UsageError(f"{field.name}: {error}") from None
    return value


def whole_number(raw: Any) -> int:
    """Reads 100000, 100_000 or 1e5."""
    number = _number(raw)
    if number != number.to_integral_value():
        raise ValueError(f"must be a whole number, not {raw}")
    if abs(number) >= 2**63:
        raise ValueError(f"{raw} is too large")
    return int(number)


def switch(raw: Any) -> bool:
    """Reads 0/1, true/false, yes/no or on/off, in any case."""
    word = str(raw).strip().lower()
    if word not in _TRUE + _FALSE:
        raise ValueError(f"must be 0/1, true/false or yes/no, not {_shown(raw)}")
    return word in _TRUE


def _convert(kind: Any, raw: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        absent = raw is None or (isinstance(raw, str) and raw.strip().lower() in _NONE)
        return None if absent else _convert(arguments[0], raw)
    if origin is dict:
        return _mapping(raw)
    if raw is None:
        raise ValueError("needs a value")
    if origin is Literal:
        return _choice(raw, arguments)
    readers = {bool: switch, int: whole_number, float: _real_number, str: _text}
    return readers[kind](raw)


def _number(raw: Any) -> Decimal:
    text = str(raw).strip()
    if re.fullmatch(r"[+-]?[\d.]*(,[\d.]+)+", text):
        raise ValueError(
            f"{text!r} is ambiguous: write decimals with a point (0.99), "
            "and thousands with nothing or an underscore (100_000)"
        )
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"must be a finite number, not {_shown(raw)}")
    return Decimal(text)


def _real_number(raw: Any) -> float:
    value = float(_number(raw))
    if not math.isfinite(value):
        raise ValueError(f"{raw} is too large")
    return value


def _text(raw: Any) -> str:
    if not isinstance(raw, str | os.PathLike | numbers.Number):
        raise ValueError(f"must be text, not {_shown(raw)}")
    text = str(raw)
    if not text.strip():
        raise ValueError("must not be empty")
    if any(unicodedata.category(letter) in ("Cc", "Cf", "Cs", "Zl", "Zp") for letter in text):
        raise ValueError(f"must not hold control characters: {_shown(text)}")
    return text


def _choice(raw: Any, choices: tuple[str, ...]) -> str:
    for choice in choices:
        if canonical(choice) == canonical(str(raw)):
            return choice
    hint = suggestion(str(raw), choices)
    raise ValueError(f"{_shown(raw)} is not one of {', '.join(choices)}.{hint}")


def _mapping(raw: Any) -> dict[str, Any]:
    if isinstance(raw, str):
        raw = yaml_text.load_value(raw)
    if raw is None:
        return {}
    if not isinstance(raw, Mapping):
        raise ValueError(f"must be a mapping such as '{{name: value}}', not {_shown(raw)}")
    for key in raw:
        if not isinstance(key, str):  # a checkpoint's JSON would silently turn it into text
            raise ValueError(f"a mapping's keys must be text, not {_shown(key)}")
    return {key: _plain(value) for key, value in raw.items()}


def _plain(value: Any) -> Any:
    """Returns `value` as it would come back from config.yaml, so that a resume sees no change."""
    if isinstance(value, Mapping):
        return _mapping(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise ValueError(f"can hold only numbers, text, lists and mappings, not {_shown(value)}")


def _check_range(value: Any, limits: Mapping[str, Any]) -> None:
    if value is None:
        return
    if limits["least"] is not None and value < limits["least"]:
        raise ValueError(f"must be at least {limits['least']}, not {value}")
    if limits["above"] is not None and value <= limits["above"]:
        raise ValueError(f"must be above {limits['above']}, not {value}")
    if limits["most"] is not None and value > limits["most"]:
        raise ValueError(f"must be at most {limits['most']}, not {value}")


def _shown(raw: Any) -> str:
    return ascii(raw)[:80]
