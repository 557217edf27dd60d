"""The border between NumPy and TensorFlow: compiled calls, and weights as arrays."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..errors import UsageError
from ..specs import Array
from ..xla import uses_xla

_PADDED_SIZES = (16, 64, 256)
_FEW_CELLS = 16


class Compiled:
    """A TensorFlow function of NumPy arrays, traced once for each set of shapes."""

    def __init__(self, function: Callable[..., Any], *, xla: bool, any_rows: bool = False) -> None:
        """With `any_rows`, one trace serves every length of the first axis."""
        self._function, self._xla, self._any_rows = function, xla and uses_xla(), any_rows
        self._eager = tf.config.functions_run_eagerly()
        self._traces: dict[Any, Any] = {}
        self._loan: tuple[Compiled, Mapping[int, tf.Tensor]] | None = None
        if not uses_xla():  # a run too short to repay XLA does not repay Grappler either
            tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})

    def __call__(self, *arrays: Array) -> Any:
        tensors = [tf.constant(array) for array in arrays]
        if self._eager:
            return self._function(*tensors)
        if not self._loan:
            return self.trace(*arrays)(*tensors)
        lender, handles = self._loan
        trace = lender.trace(*arrays)
        theirs = trace.captured_inputs
        trace.set_external_captures([handles.get(id(each), each) for each in theirs])
        try:
            return trace(*tensors)
        finally:
            trace.set_external_captures(theirs)

    def borrow(self, lender: "Compiled", twins: Iterable[tuple[Any, Any]]) -> None:
        """Runs the code of `lender`, the same function of other variables, and so compiles none.

        `twins` pairs each of its variables with ours. Both must be called from one thread.
        """
        self._loan = lender, {id(plain(a).handle): plain(b).handle for a, b in twins}

    def trace(self, *arrays: Array) -> Any:
        """AutoGraph stays off: it rereads source files, so editing one would break a live run."""
        if (key := self._key(arrays)) not in self._traces:
            graph = tf.function(self._function, jit_compile=self._xla, autograph=False)
            self._traces[key] = graph.get_concrete_function(*(tf.TensorSpec(*x) for x in key))
        return self._traces[key]

    def _key(self, arrays: Sequence[Array]) -> tuple[Any, ...]:
        return tuple(((None, *x.shape[1:]) if self._any_rows else x.shape, x.dtype) for x in arrays)


def each_in_turn(
    step: Callable[[Any], Sequence[tf.Tensor]], batches: Any, results: int
) -> list[tf.Tensor]:
    """Calls `step` on each place of the batches' first axis, and stacks each of its results.

    One compiled call can so make several updates, since a call costs as much as a small update.
    """
    count = batches[0].shape[0]

    def body(i: tf.Tensor, *kept: tf.TensorArray) -> tuple[Any, ...]:
        made = step(tf.nest.map_structure(lambda column: column[i], batches))
        return i + 1, *(array.write(i, x) for array, x in zip(kept, made, strict=True))

    start = 0, *(tf.TensorArray(tf.float32, count) for _ in range(results))
    _, *kept = tf.while_loop(lambda i, *_: i < count, body, start, parallel_iterations=1)
    return [array.stack() for array in kept]


class Batched:
    """Calls a TensorFlow function on NumPy batches of any size.

    XLA compiles once for each shape, so its batches are padded to one of a few sizes.
    Large batches go in pieces, which bounds memory and stays in the cache.
    """

    def __init__(
        self, function: Callable[..., Sequence[tf.Tensor]], *, xla: bool, cells: int = 1
    ) -> None:
        """`cells` is the number of places at which the function works in each row."""
        xla = xla and uses_xla()
        self._pads = xla and not tf.config.functions_run_eagerly()
        self.compiled = Compiled(function, xla=xla, any_rows=not xla)
        self._sizes = _PADDED_SIZES[: 2 if xla and cells > _FEW_CELLS else None]

    def __call__(self, *batches: Array) -> list[Array]:
        most = self._sizes[-1]
        if not len(batches[0]):
            blank = [np.zeros((1, *batch.shape[1:]), batch.dtype) for batch in batches]
            return [output[:0] for output in self._call(blank)]
        pieces = [
            self._call([batch[start : start + most] for batch in batches])
            for start in range(0, len(batches[0]), most)
        ]
        return [*map(np.concatenate, zip(*pieces, strict=True))] if pieces[1:] else pieces[0]

    def _call(self, batches: list[Array]) -> list[Array]:
        rows = len(batches[0])
        if self._pads and (size := next(size for size in self._sizes if size >= rows)) > rows:
            batches = [batch.take(np.arange(size), axis=0, mode="clip") for batch in batches]
        return [np.array(output)[:rows] for output in self.compiled(*batches)]


def means(gathered: Mapping[str, Sequence[Any]]) -> tf.Tensor:
    """Returns one mean for each tag that `logger.gathering` met, in its order."""
    each = [[tf.reduce_mean(tf.cast(x, tf.float32)) for x in xs] for xs in gathered.values()]
    return tf.stack([tf.add_n(values) / len(values) for values in each])


def flatten(variables: Sequence[Any]) -> Array:
    """Returns the variables as one vector: float32, or float64 if a counter is among them."""
    return np.concatenate([np.ravel(plain(variable).numpy()) for variable in variables])


def unflatten(variables: Sequence[Any], vector: Array) -> None:
    """The inverse of `flatten`."""
    ends = np.cumsum([math.prod(variable.shape) for variable in variables])
    if ends[-1] != len(vector):
        raise UsageError(f"{len(vector)} weights do not fit a network that has {ends[-1]}")
    for variable, part in zip(variables, np.split(vector, ends[:-1]), strict=True):
        values = part.reshape(variable.shape).astype(tf.as_dtype(variable.dtype).as_numpy_dtype)
        if isinstance(raw := plain(variable), tf.Variable):
            tf.raw_ops.AssignVariableOp(resource=raw.handle, value=values)
        else:
            raw.assign(values)


def plain(variable: Any) -> Any:
    """Keras's checks around a variable take several times as long as reading or setting it."""
    return variable.value if isinstance(variable, keras.Variable) else variable
