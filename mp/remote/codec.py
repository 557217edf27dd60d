"""Messages as bytes: a version line, a line of JSON, and then the bytes of each array.

Decoding follows the annotations of the type that is expected. It builds nothing else,
whatever the bytes say.
"""

import functools
import io
import json
import math
import re
import types
import typing
from typing import Any, Literal

import numpy as np

from ...specs import Array
from . import protocol

_VERSION_LINE = re.compile(rb"dyna-dqn protocol (\d{1,9})\n")
_DTYPES = {np.dtype(code).name: np.dtype(code) for code in ("?", "u1", "<i2", "<i4", "<f4", "<f8")}
_fields = functools.cache(typing.get_type_hints)


class BadMessageError(ValueError):
    """A message that must be dropped. The text says what is wrong with it."""


class VersionError(BadMessageError):
    def __init__(self, theirs: int) -> None:
        super().__init__(f"it speaks protocol version {theirs}, and this end {protocol.VERSION}")


def encode(message: tuple[Any, ...]) -> bytes:
    arrays: list[bytes] = []
    header = json.dumps(_flatten(message, arrays))
    return b"".join([f"dyna-dqn protocol {protocol.VERSION}\n{header}\n".encode(), *arrays])


def decode(data: bytes, expected: Any) -> Any:
    """Returns a value of the type `expected`, or raises `BadMessageError`."""
    stream = io.BytesIO(data)
    if not (version := _VERSION_LINE.fullmatch(stream.readline(64))):
        raise BadMessageError("it is not a dyna-dqn message")
    if int(version[1]) != protocol.VERSION:
        raise VersionError(int(version[1]))
    try:
        message = _build(json.loads(stream.readline()), expected, stream)
    except (ValueError, OverflowError, RecursionError) as error:
        raise BadMessageError(f"it is malformed ({error})") from None
    if stream.read(1):
        raise BadMessageError("it is malformed (bytes are left over)")
    return message


def _flatten(value: Any, arrays: list[bytes]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append(value.astype(_DTYPES[value.dtype.name], copy=False).tobytes())
        return {value.dtype.name: value.shape}
    if isinstance(value, tuple):
        return {type(value).__name__: [_flatten(field, arrays) for field in value]}
    if isinstance(value, list):
        return [_flatten(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _build(raw: Any, expected: Any, stream: io.BytesIO) -> Any:
    is_union = typing.get_origin(expected) in (types.UnionType, typing.Union)
    kinds = typing.get_args(expected) if is_union else (expected,)
    tag, body = next(iter(raw.items())) if isinstance(raw, dict) and len(raw) == 1 else (None, None)
    for kind in kinds:
        origin, arguments = typing.get_origin(kind), typing.get_args(kind)
        if kind == Array:
            if tag in _DTYPES:
                return _read_array(_DTYPES[tag], _build(body, list[int], stream), stream)
        elif origin is list:
            if isinstance(raw, list):
                return [_build(item, arguments[0], stream) for item in raw]
        elif origin is Literal:
            if raw in arguments:
                return raw
        elif hasattr(kind, "_fields"):
            if tag == kind.__name__ and isinstance(body, list) and len(body) == len(kind._fields):
                pairs = zip(body, _fields(kind).values(), strict=True)
                return kind(*(_build(item, field, stream) for item, field in pairs))
        elif kind is float and type(raw) is int:
            return float(raw)
        elif type(raw) is kind and (kind is not int or abs(raw) < 2**63):
            return raw
    wanted = " or ".join(getattr(kind, "__name__", str(kind)) for kind in kinds)
    raise ValueError(f"expected {wanted}, not {ascii(raw)[:40]}")


def _read_array(dtype: np.dtype[Any], shape: list[int], stream: io.BytesIO) -> Array:
    if len(shape) > 8 or min(shape, default=0) < 0:
        raise ValueError("an array has an impossible shape")
    size = math.prod(shape) * dtype.itemsize
    if len(data := stream.read(size)) != size:
        raise ValueError("an array is cut short")
    if dtype.kind == "b" and data.strip(b"\0\1"):
        raise ValueError("a boolean is neither 0 nor 1")
    return np.frombuffer(data, dtype).reshape(shape).copy()
