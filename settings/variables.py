"""`${env:NAME}` in an environment's arguments, so that a run's files need hold no secret."""

import os
import re
from typing import Any

from ..errors import UsageError

_REFERENCE = re.compile(r"\$\{env:(?:([A-Za-z_][A-Za-z0-9_]*)\})?")
_SHORTEST_SECRET = 6  # concealing a shorter value would only garble messages
_used: set[str] = set()


def expand(value: Any) -> Any:
    """Returns a copy with each reference replaced. Raises `UsageError` for one that has no value.

    The copy is for the constructor alone: whatever is stored or shown keeps the references.
    """
    if isinstance(value, dict):
        return {key: expand(each) for key, each in value.items()}
    if isinstance(value, list):
        return [expand(each) for each in value]
    return _REFERENCE.sub(_look_up, value) if isinstance(value, str) else value


def conceal(message: str) -> str:
    """Puts the references back into a message, since an exception may quote its arguments."""
    values = {os.environ.get(name, ""): name for name in _used}
    for value in sorted(values, key=len, reverse=True):
        for form in (value, repr(value)[1:-1]) if len(value) >= _SHORTEST_SECRET else ():
            message = message.replace(form, f"${{env:{values[value]}}}")
    return message


def _look_up(found: re.Match[str]) -> str:
    if not (name := found[1]):
        raise UsageError(
            f"{found.string[found.start() :][:40]!r} names no environment variable: "
            "write ${env:NAME}, with letters, digits and underscores"
        )
    if not os.environ.get(name):
        raise UsageError(f"the settings use {found[0]}, and {name} is unset or empty here")
    _used.add(name)
    return os.environ[name]
