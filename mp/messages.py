"""Everything that crosses a queue."""

from typing import Any, Literal, NamedTuple

from ..logger import Metric
from ..specs import Array, Episode, Stream, Transitions, Weights

Role = Literal["explorer", "dyna", "evaluator"]


# From the learner to a worker.


class Collect(NamedTuple):
    """Take real steps."""

    steps: int
    episodes: int  # stop early once this many have ended
    epsilon: float
    progress: float = 0.0
    model_ready: bool = False
    visits: Array | None = None  # for an explorer that starts late: the counts of earlier steps
    phase: int = 0


class Imagine(NamedTuple):
    """Roll the model forward from `starts`, or from the observations that `walk` meets."""

    starts: Array | None
    walk: Collect | None
    horizon: int
    epsilon: float
    uncertainty_limit: float
    progress: float = 0.0
    halting_reward: float | None = None


class Score(NamedTuple):
    """Evaluate a snapshot."""

    step: int
    final: bool
    model_ready: bool = True
    offline_updates: int | None = None  # so far, while there are more to come


Task = Collect | Imagine | Score


class Order(NamedTuple):
    worker: str
    epoch: int  # of the `Hello` that it answers; a restarted worker ignores older orders
    number: int
    task: Task
    weights: Weights | None  # None if the worker already has this version


# From a worker to the learner.


class Hello(NamedTuple):
    """The worker is ready. Whatever an earlier worker of its name still owed is lost."""

    worker: str  # a remote one is named host/name
    role: Role
    epoch: int


class Goodbye(NamedTuple):
    """The worker has left. Its open orders go to others."""

    worker: str


class Chunk(NamedTuple):
    """The answer to `Collect` or `Imagine`."""

    transitions: Transitions
    real_steps: int  # of an environment, whatever `transitions` are
    episodes: list[Episode]
    dropped: int = 0
    metrics: list[Metric] = []  # noqa: RUF012  (what the agent logged meanwhile)
    stream: Stream | None = None


class Scores(NamedTuple):
    """The answer to `Score`. Each mapping is by split."""

    greedy: dict[str, dict[str, Any]]
    planning: dict[str, dict[str, Any]]
    model: dict[str, dict[str, float]]
    validation: float  # the mean return on levels that are never reported
    validation_success: float | None = None
    start_estimate: float = 0.0  # Q's mean value of the first observations of the split `train`
    start_return: float = 0.0  # the mean discounted return that those episodes earned
    levels_left_out: int = 0  # of every split, because their reset hung
    validation_levels_left_out: int = 0
    estimate: dict[str, Any] | None = None  # of the return, in a run that has no game
    firsts: dict[str, list[int | None]] = {}  # noqa: RUF012  (of each episode in `greedy`)


class Reply(NamedTuple):
    worker: str
    number: int  # of the order
    result: Chunk | Scores
    seconds: float  # spent working on it


# Between a worker and the env generator.


class LevelRequest(NamedTuple):
    worker: str
    arguments: dict[str, Any]
    seeds: list[int]


class Layouts(NamedTuple):
    request: LevelRequest
    layouts: Array


# From the main process to the gateway.


class RunOver(NamedTuple):
    """The run has finished, so remote explorers may go home."""


# From the learner or the gateway to the main process.


class Notice(NamedTuple):
    """Something that the user should hear of."""

    text: str


class Scalars(NamedTuple):
    step: int
    values: dict[str, float]
    unsettled: int | None  # the earliest step whose evaluation is still to come
    offline: bool = False  # whether `step` counts offline updates


class Picture(NamedTuple):
    step: int
    tag: str
    image: Array


class Ended(NamedTuple):
    """The learner's last message. `scores` is None if it was stopped."""

    counters: dict[str, Any]
    scores: Scores | None
