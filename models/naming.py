"""Names for variables that are the same in every process, whatever order they were made in.

A name is the path of attributes that leads to the variable, such as `hidden/0/kernel`. Keras's
own names, such as `dense_3`, count the layers that the process happened to make before.
"""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras

SLOTS = ("momentum", "velocity")
_MOST_ITEMS = 1000  # a longer list or dictionary holds data, not layers
_MOST_DEPTH = 16
_NOT_HOLDERS = ("builtins", "dyna_dqn", "keras", "numpy", "tensorflow")


def names(owner: Any, variables: Sequence[Any], *, skip: Sequence[str] = ()) -> list[str]:
    """Returns the shortest path to each variable that avoids the owner's attributes `skip`.

    A variable that no attribute leads to is named by its place among such variables.
    """
    wanted, found, seen = {id(each) for each in variables}, dict[int, str](), {id(owner)}
    paths = deque[tuple[tuple[str, ...], Any]]()
    paths.extend(((key,), part) for key, part in _attributes(owner) if key not in skip)
    while paths and len(found) < len(wanted):
        path, thing = paths.popleft()
        if id(thing) in seen:
            continue
        seen.add(id(thing))
        if id(thing) in wanted:
            found[id(thing)] = "/".join(path)
        elif len(path) < _MOST_DEPTH:
            paths.extend(((*path, key), part) for key, part in _parts(thing))
    return _distinct([found.get(id(each), "unnamed") for each in variables])


def optimizer_names(variables: Sequence[Any], trained: Sequence[str]) -> list[str]:
    """Names each of Adam's slots after the variable, among `trained`, that it belongs to."""
    owners = {slot: iter(trained) for slot in SLOTS}
    found = []
    for variable in variables:
        slot = variable.name.rpartition("_")[2]
        found.append(f"{next(owners[slot], 'unnamed')}/{slot}" if slot in owners else variable.name)
    return _distinct(found)


def _parts(thing: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(thing, list | tuple | Mapping):
        if len(thing) <= _MOST_ITEMS:
            pairs = thing.items() if isinstance(thing, Mapping) else enumerate(thing)
            yield from _sorted({str(key): x for key, x in pairs if isinstance(key, str | int)})
    elif isinstance(thing, keras.Sequential | keras.Function):  # its order is its meaning
        weighted = [layer for layer in getattr(thing, "layers", ()) if layer.weights]
        yield from ((str(place), layer) for place, layer in enumerate(weighted))
    elif isinstance(thing, keras.Layer) or type(thing).__module__.split(".")[0] not in _NOT_HOLDERS:
        yield from _attributes(thing)


def _attributes(thing: Any) -> Iterator[tuple[str, Any]]:
    """Leaves out the lists in which Keras tracks a layer's parts by their order."""
    tracking = ("_layers", "_trainable_variables", "_non_trainable_variables")
    own = {key: x for key, x in getattr(thing, "__dict__", {}).items() if key not in tracking}
    is_builtin = type(thing).__module__.startswith("keras.")  # whose `_kernel` was once `kernel`
    return ((key.lstrip("_") if is_builtin else key, part) for key, part in _sorted(own))


def _sorted(parts: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    return ((key, parts[key]) for key in sorted(parts))


def _distinct(found: Sequence[str]) -> list[str]:
    counts, distinct = Counter[str](), []
    for name in found:
        distinct.append(f"{name}#{counts[name]}" if counts[name] else name)
        counts[name] += 1
    return distinct
