"""The border between NumPy and TensorFlow: compiled calls, and weights as arrays."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ..errors import UsageError
from ..specs import Array

_PADDED_SIZES = (16, 64, 256)


def compile_graph(function: Callable[..., Any], *, xla: bool) -> Any:
    """AutoGraph stays off: it rereads source files, so editing one would break a running job."""
    if tf.config.functions_run_eagerly():
        return lambda *arguments: function(*tf.nest.map_structure(tf.convert_to_tensor, arguments))
    return tf.function(function, jit_compile=xla, autograph=False)


class Batched:
    """Calls a TensorFlow function on NumPy batches of any size.

    XLA compiles once for each shape, so its batches are padded to one of a few sizes.
    Large batches go in pieces, which bounds memory and stays in the cache.
    """

    def __init__(self, function: Callable[..., Sequence[tf.Tensor]], *, xla: bool) -> None:
        self._function = compile_graph(function, xla=xla)
        self._xla = xla
        self._traces: dict[int | None, Any] = {}

    def __call__(self, *batches: Array) -> list[Array]:
        most = _PADDED_SIZES[-1]
        if not len(batches[0]):
            blank = [np.zeros((1, *batch.shape[1:]), batch.dtype) for batch in batches]
            return [output[:0] for output in self._call(blank)]
        pieces = [
            self._call([batch[start : start + most] for batch in batches])
            for start in range(0, len(batches[0]), most)
        ]
        return [np.concatenate(column) for column in zip(*pieces, strict=True)]

    def _call(self, batches: list[Array]) -> list[Array]:
        if not hasattr(self._function, "get_concrete_function"):  # --eager 1
            return [np.asarray(output) for output in self._function(*batches)]
        rows, size = len(batches[0]), None
        if self._xla:
            size = next(size for size in _PADDED_SIZES if size >= rows)
            batches = [batch.take(range(size), axis=0, mode="clip") for batch in batches]
        if size not in self._traces:
            shapes = [tf.TensorSpec((size, *batch.shape[1:]), batch.dtype) for batch in batches]
            self._traces[size] = self._function.get_concrete_function(*shapes)
        outputs = self._traces[size](*map(tf.constant, batches))
        return [output.numpy()[:rows] for output in outputs]


def means(gathered: Mapping[str, Sequence[Any]]) -> tf.Tensor:
    """Returns one mean for each tag that `logger.gathering` met, in its order."""
    each = [[tf.reduce_mean(tf.cast(x, tf.float32)) for x in xs] for xs in gathered.values()]
    return tf.stack([tf.add_n(values) / len(values) for values in each])


def flatten(variables: Sequence[Any]) -> Array:
    """Returns the variables as one vector: float32, or float64 if a counter is among them."""
    return np.concatenate([np.ravel(variable.numpy()) for variable in variables])


def unflatten(variables: Sequence[Any], vector: Array) -> None:
    """The inverse of `flatten`."""
    ends = np.cumsum([math.prod(variable.shape) for variable in variables])
    if ends[-1] != len(vector):
        raise UsageError(f"{len(vector)} weights do not fit a network that has {ends[-1]}")
    for variable, part in zip(variables, np.split(vector, ends[:-1]), strict=True):
        variable.assign(
            part.reshape(variable.shape).astype(tf.as_dtype(variable.dtype).as_numpy_dtype)
        )
