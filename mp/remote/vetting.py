"""Checks that a remote reply is one that an explorer could have made for its order."""

import numpy as np

from ... import logger
from ...config import Config
from ...specs import Spec, Transitions
from ..messages import Chunk, Collect, Imagine, Reply
from .codec import BadMessageError

_MAX_METRICS = 64
_HEADER_BYTES = 4096 + _MAX_METRICS * (logger.MAX_TAG_LENGTH + 80)
_EPISODE_BYTES = 128
_FLOAT32_MAX = float(np.finfo(np.float32).max)  # metrics are written in float32


def size_limit(config: Config, spec: Spec) -> int:
    """Returns a bound on the bytes in any reply that this run can ask for."""
    rollouts = config.rollouts_per_order * config.imagines
    rows, episodes = (max(config.size_chunk, n) for n in (rollouts * config.horizon, rollouts))
    row_bytes = sum(column.nbytes for column in Transitions.empty(spec, 1))
    return _HEADER_BYTES + rows * row_bytes + episodes * _EPISODE_BYTES


def check_reply(reply: Reply, task: Collect | Imagine, spec: Spec, lives: bool = False) -> None:
    """Raises `BadMessageError` unless the learner can safely take `reply` in.

    With `lives`, a transition may be an ending though its episode goes on.
    """
    chunk = reply.result
    if not isinstance(chunk, Chunk):
        raise BadMessageError("it holds no chunk")
    _require(0 <= reply.seconds < _FLOAT32_MAX, "its duration is impossible")
    _check_rows(chunk.transitions, spec)
    _require(len(chunk.metrics) <= _MAX_METRICS, f"it has over {_MAX_METRICS} metrics")
    for tag, mean, weight in chunk.metrics:
        sound = abs(mean) < _FLOAT32_MAX and 0 < weight < _FLOAT32_MAX
        _require(logger.is_tag(tag) and sound, "a metric has an impossible name or value")
    if isinstance(task, Collect):
        _check_walk(chunk, task)
        ended = np.count_nonzero(chunk.transitions.terminated | chunk.transitions.truncated)
        _require(chunk.transitions.size == chunk.real_steps, "its rows and steps differ in number")
        _require(
            len(chunk.episodes) in (range(ended + 1) if lives else [ended]),
            "its episodes do not match its rows",
        )
        _require(not chunk.dropped, "it has dropped real rows")
    else:
        _check_walk(chunk, task.walk or Collect(steps=0, episodes=0, epsilon=0))
        starts = chunk.real_steps if task.starts is None else len(task.starts)
        fits = starts <= chunk.transitions.size + chunk.dropped <= starts * task.horizon
        _require(fits and chunk.dropped >= 0, "its rows do not fit the rollouts ordered")


def _check_walk(chunk: Chunk, walk: Collect) -> None:
    steps, episodes = chunk.real_steps, len(chunk.episodes)
    within = episodes <= steps <= walk.steps and episodes <= walk.episodes
    complete = steps == walk.steps or episodes == walk.episodes
    _require(within and complete, f"{steps} steps and {episodes} episodes do not fit its order")
    for episode in chunk.episodes:
        possible = episode.length > 0 and abs(episode.total_reward) < _FLOAT32_MAX
        _require(possible, "an episode has an impossible length or return")


def _check_rows(rows: Transitions, spec: Spec) -> None:
    size = rows.action.size
    for name, column, blank in zip(rows._fields, rows, Transitions.empty(spec), strict=True):
        shape = (size, *blank.shape[1:])
        _require(
            (column.dtype, column.shape) == (blank.dtype, shape),
            f"{name} is {column.dtype} {column.shape}, not {blank.dtype} {shape}",
        )
        _require(column.dtype.kind != "f" or np.isfinite(column).all(), f"{name} is not finite")
    valid = spec.valid(rows.obs) & spec.valid(rows.next_obs)
    _require(valid.all(), "an observation is not one of this game's")
    known = (rows.action >= 0) & (rows.action < spec.num_actions)
    _require(known.all(), "an action is out of range")

    linked = np.flatnonzero(rows.successor)
    following = linked + rows.successor[linked]
    _require(((linked < following) & (following < size)).all(), "a successor is outside the chunk")
    ended = (rows.terminated | rows.truncated)[linked]
    continues = np.array_equal(rows.next_obs[linked], rows.obs[following])
    _require(continues and not ended.any(), "a successor is not its episode's next step")


def _require(condition: bool | np.bool_, problem: str) -> None:
    if not condition:
        raise BadMessageError(problem)
