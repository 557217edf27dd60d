"""The order of the variables in a checkpoint of format 1, which has no names."""

from typing import Any

import keras

_HEADS = ("codec", "outcome")
# The order in which the built-in layers made their parts when that format was written.
_ORDER = {
    "QNetwork": ("encoder", "hidden", "norms", "head", "state_head"),
    "Convolutional": ("embed", "spread"),
    "SetEncoder": ("cells", "blocks"),
    "Transformer": ("norm", "attend", "feed"),
    "Deltas": ("mean", "variance", "count"),
    "FlatModel": (*_HEADS, "body", "head"),
    "GridModel": (*_HEADS, "neighbourhood", "context", "mix", "classes"),
    "PixelModel": (*_HEADS, "fine", "coarse", "mix", "gains", "scene", "merge", "patches"),
    "BottleneckModel": (
        *("queries", *_HEADS, "cells", "context", "action", "prepare", "keys"),
        *("dynamics", "write_back", "classes"),
    ),
}


def weights_in_order(network: Any) -> list[Any]:
    """Returns a network's variables. A user's own layers are taken to have kept their order."""
    weights = list(network.weights)
    for layer in _layers(network, {}).values():
        is_ours = type(layer).__module__.startswith(f"{__package__}.")
        ranks = {
            id(variable): rank
            for rank, name in enumerate(_ORDER.get(type(layer).__name__, ()) if is_ours else ())
            for part in keras.tree.flatten(getattr(layer, name, None))
            for variable in getattr(part, "weights", [part])
        }
        places = [place for place, variable in enumerate(weights) if id(variable) in ranks]
        ranked = sorted((weights[place] for place in places), key=lambda each: ranks[id(each)])
        for place, variable in zip(places, ranked, strict=True):
            weights[place] = variable
    return weights


def _layers(layer: Any, found: dict[int, Any]) -> dict[int, Any]:
    """Adds a layer, and all those inside it, by their ids."""
    found[id(layer)] = layer
    for value in vars(layer).values():
        for part in value if isinstance(value, list | tuple) else [value]:
            if isinstance(part, keras.Layer) and id(part) not in found:
                _layers(part, found)
    return found
