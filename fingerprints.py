"""Tells apart objects that cannot be imported, such as lambdas, by all that they are made of."""

import functools
import hashlib
import sys
import types
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import cloudpickle

from . import sources

_SCALARS = (types.NoneType, types.EllipsisType, bool, int, float, str, bytes)


class Fingerprint:
    """A hash that is the same in every process, so it holds no address or line number.

    Raises `ValueError` for an object with a part that pickle could not describe either.
    """

    def __init__(self, thing: Any) -> None:
        self.modules: set[str] = set()
        """The modules that it takes something from. Their code is no part of the hash."""
        self._seen: dict[int, tuple[int, Any]] = {}  # held, so that no id is used again
        try:
            self.hash = hashlib.sha256("\n".join(self._words([thing])).encode()).hexdigest()
        except Exception as error:  # an object's own `__reduce__` may raise anything
            raise ValueError(str(error)) from error

    def _words(self, things: Iterable[Any]) -> Iterator[str]:
        for thing in things:
            if type(thing) in _SCALARS:
                yield repr(thing)
            elif isinstance(thing, types.ModuleType):
                self.modules.add(thing.__name__)
                yield thing.__name__
            elif isinstance(thing, type | types.FunctionType) and is_importable(thing):
                self.modules.add(thing.__module__)
                yield from self._words((thing.__module__, thing.__qualname__))
            elif isinstance(thing, types.CodeType):
                yield from self._words(_of_code(thing))
            elif type(thing) is tuple:
                yield from ("(", *self._words(thing), ")")
            elif id(thing) in self._seen:
                yield f"#{self._seen[id(thing)][0]}"
            else:
                self._seen[id(thing)] = len(self._seen), thing
                yield from self._of_object(thing)

    def _of_object(self, thing: Any) -> Iterable[str]:
        if isinstance(thing, types.FunctionType):
            return self._words(_of_function(thing))
        if isinstance(thing, functools.partial):
            return self._words([thing.func, *thing.args, *_flat(thing.keywords)])
        if type(thing) in (set, frozenset):
            return "{", *sorted(map(self._of_member, thing)), "}"
        return "[", *self._words(_of_class(thing) if isinstance(thing, type) else _of(thing)), "]"

    def _of_member(self, member: Any) -> str:
        """A set's order differs between processes, so no member may affect another's words."""
        seen, words = dict(self._seen), "\n".join(self._words([member]))
        self._seen = seen
        return words


def is_importable(thing: Any) -> bool:
    """Says whether another process would find this class or function under its own name."""
    module = sys.modules.get(getattr(thing, "__module__", None) or "")
    if module is None or module.__name__ == "__main__" or not module.__spec__:
        return False
    if module.__name__ == "builtins":  # which has no name for the type of None, among others
        return isinstance(thing, type)
    return attribute(module, getattr(thing, "__qualname__", "")) is thing


def attribute(module: types.ModuleType | None, path: str) -> Any:
    return functools.reduce(lambda found, name: getattr(found, name, None), path.split("."), module)


def _of_code(code: types.CodeType) -> Iterator[Any]:
    yield from (code.co_code, *code.co_names)
    for constant in code.co_consts:
        are_keywords = type(constant) is tuple and all(type(each) is str for each in constant)
        yield from constant if are_keywords else [constant]


def _of_function(function: types.FunctionType) -> Iterator[Any]:
    names, space = dict.fromkeys(_names(function.__code__)), function.__globals__
    used = [space[name] for name in names if name in space]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # an empty cell
            used.append(cell.cell_contents)
    yield function.__code__
    yield from function.__defaults__ or [None]
    yield from _flat(function.__kwdefaults__ or {}) or [None]
    yield from used
    for module in used:  # a script may set `options.size = 7`
        if isinstance(module, types.ModuleType) and sources.is_own(module.__spec__):
            values = (vars(module)[name] for name in names if name in vars(module))
            yield from (x for x in values if not (callable(x) or isinstance(x, types.ModuleType)))


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _of_class(cls: type) -> list[Any]:
    own = {
        name: value
        for name, value in sorted(vars(cls).items())
        if isinstance(value, types.FunctionType) or not name.startswith(("__", "_abc_"))
    }
    return [cls.__qualname__, cls.__bases__, *_flat(own)]


def _of(thing: Any) -> list[Any]:
    """Returns what pickle would rebuild an object from."""
    if type(thing) is list:
        return thing
    if type(thing) is dict:
        return [dict, *_flat(thing)]
    if isinstance(thing, functools.cached_property):  # it holds a lock
        return [thing.func]
    reduce = cloudpickle.Pickler.dispatch_table.get(type(thing))
    parts = reduce(thing) if reduce else thing.__reduce_ex__(4)
    if isinstance(parts, str):  # a name, as of a built-in function or a `functools.cache`
        return [getattr(thing, "__module__", None), parts, getattr(thing, "__wrapped__", None)]
    return [tuple(part) if isinstance(part, Iterator) else part for part in parts]


def _flat(mapping: dict[Any, Any]) -> list[Any]:
    return [part for item in mapping.items() for part in item]
