"""Turns a setting, spelt as people spell it, into a checked value.

Flags, files and Python callers all come through `Declaration.parse`, so they accept the same forms.
"""

import dataclasses
import math
import numbers
import os
import re
import types
import typing
import unicodedata
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, Literal

from .. import plugins
from ..errors import UsageError, suggestion
from . import yaml_text

_NUMBER = re.compile(r"[+-]?(\d+(_\d+)*\.?(\d+(_\d+)*)?|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_TRUE = ("1", "true", "yes", "on")
_FALSE = ("0", "false", "no", "off")
_NONE = ("", "none", "null", "~")
AS_DEFAULT = NO_SWITCH = ...


@dataclasses.dataclass(frozen=True)
class Declaration:
    """One setting: what `setting` was told, with the field's name and type."""

    name: str
    type: Any
    default: Any
    help: str = ""
    least: float | None = None
    above: float | None = None
    most: float | None = None
    free: bool = False
    local: bool = False
    before: Any = AS_DEFAULT
    reader: Callable[[Any], Any] | None = None
    off: Any = NO_SWITCH
    of: tuple[str, ...] = ()
    may_be_blank: bool = False

    @property
    def in_older_runs(self) -> Any:
        """The value of a run that was stored before this setting existed."""
        return self.default if self.before is AS_DEFAULT else self.before

    @property
    def is_list(self) -> bool:
        return typing.get_origin(_unless_none(self.type)) in (list, tuple)

    def parse(self, raw: Any) -> Any:
        """Returns `raw` as a value of this setting, or raises a `UsageError` that names it."""
        try:
            value = self.reader(raw) if self.reader else _convert(self.type, raw, self.may_be_blank)
            for number in value if self.is_list and value else [value]:
                self._check_range(number)
        except ValueError as error:
            raise UsageError(f"{self.name}: {error}") from None
        return value

    def _check_range(self, value: Any) -> None:
        if not isinstance(value, int | float):
            return
        if self.least is not None and value < self.least:
            raise ValueError(f"must be at least {self.least}, not {value}")
        if self.above is not None and value <= self.above:
            raise ValueError(f"must be above {self.above}, not {value}")
        if self.most is not None and value > self.most:
            raise ValueError(f"must be at most {self.most}, not {value}")


def setting(
    default: Any,
    help: str,
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    free: bool = False,
    local: bool = False,
    before: Any = AS_DEFAULT,
    reader: Callable[[Any], Any] | None = None,
    off: Any = NO_SWITCH,
    of: str | tuple[str, ...] = (),
) -> Any:
    """Declares a dataclass field with its help and range.

    A `free` setting does not alter the experiment, so it may change when a run resumes. A
    `local` one also belongs to one launch, and is never taken over from the stored run. Runs
    stored before the setting existed take the value `before`. `reader` replaces the type's own.

    A setting with an `off` value is the switch of a part. One that is `of` some switches has no
    effect while they are all off.
    """
    metadata = {"help": help, "least": least, "above": above, "most": most, "before": before}
    metadata |= {"free": free or local, "local": local, "reader": reader}
    metadata |= {"off": off, "of": (of,) if isinstance(of, str) else of}
    if isinstance(default, dict | list):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def declarations(group: type) -> dict[str, Declaration]:
    """Returns the settings of a dataclass, by name."""
    hints, known = typing.get_type_hints(group), Declaration.__dataclass_fields__.keys()
    found = {}
    for field in dataclasses.fields(group):
        default = field.default_factory() if callable(field.default_factory) else field.default
        if default is dataclasses.MISSING:
            raise ValueError(f"{field.name} needs a default")
        if not _is_supported(hints[field.name]):
            raise ValueError(
                f"{field.name} has the type {field.type}; use bool, int, float, str, Literal, "
                "dict[str, Any], a list or tuple of one of them, or any of these | None"
            )
        more = {key: field.metadata[key] for key in known & field.metadata.keys()}
        found[field.name] = Declaration(field.name, hints[field.name], default, **more)
    return found


def canonical(key: str) -> str:
    """Returns a setting's own name, given one written with dashes or capitals."""
    return key.strip().lstrip("-").replace("-", "_").lower()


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


def code(raw: Any) -> str:
    """Reads a name or a `module:Name`. From Python, a class or function stands for its own."""
    return plugins.reference(raw) if callable(raw) else _text(raw)


def choice(raw: Any, choices: tuple[Any, ...], otherwise: str = "") -> Any:
    """Reads one of `choices`, in any case."""
    names = [str(each) for each in choices]
    for spelling in (str, lambda word: canonical(str(word))):
        for name, each in zip(names, choices, strict=True):
            if spelling(name) == spelling(raw):
                return each
    hint = suggestion(str(raw), names)
    raise ValueError(f"{_shown(raw)} is not one of {', '.join(names)}{otherwise}.{hint}")


def _unless_none(kind: Any) -> Any:
    """X | None -> X."""
    others = [each for each in typing.get_args(kind) if each is not types.NoneType]
    optional = typing.get_origin(kind) in (types.UnionType, typing.Union) and len(others) == 1
    return others[0] if optional else kind


def _is_supported(kind: Any) -> bool:
    kind = _unless_none(kind)
    origin, items = typing.get_origin(kind), set(typing.get_args(kind)) - {...}
    if origin in (list, tuple):
        return len(items) == 1 and all(item is Any or _is_supported(item) for item in items)
    return origin in (dict, Literal) or kind in (bool, int, float, str, dict)


def _convert(kind: Any, raw: Any, may_be_blank: bool) -> Any:
    if (inner := _unless_none(kind)) is not kind:
        absent = raw is None or (isinstance(raw, str) and raw.strip().lower() in _NONE)
        return None if absent else _convert(inner, raw, may_be_blank)
    origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin is dict:
        return mapping(raw)
    if origin in (list, tuple):
        items = [_convert(arguments[0], item, may_be_blank) for item in listed(raw)]
        if origin is tuple and ... not in arguments and len(items) != len(arguments):
            raise ValueError(f"must have {len(arguments)} values, not {len(items)}")
        return origin(items)
    if raw is None:
        raise ValueError("needs a value")
    if kind is str and may_be_blank and isinstance(raw, str) and not raw.strip(" "):
        return raw
    if origin is Literal:
        return choice(raw, arguments)
    readers: dict[Any, Callable[[Any], Any]] = {bool: switch, int: whole_number, Any: _plain}
    return (readers | {float: _real_number, str: _text})[kind](raw)


def listed(raw: Any) -> list[Any]:
    """Reads a list, `[a, b]` as text, or a single item."""
    if isinstance(raw, str) and raw.lstrip().startswith("["):
        raw = yaml_text.load_value(raw)
    return [] if raw is None else list(raw) if isinstance(raw, list | tuple) else [raw]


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


def mapping(raw: Any) -> dict[str, Any]:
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
        return mapping(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise ValueError(f"can hold only numbers, text, lists and mappings, not {_shown(value)}")


def _shown(raw: Any) -> str:
    return ascii(raw)[:80]
