"""Every built-in setting, in the groups that `--help all` shows.

The defaults assume nothing about a game. `presets.py` replaces some of them.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from .. import seeds
from . import values
from .phases import read as read_phases
from .values import setting

METHODS = ("DQN_Dyna", "DQN")
NO_GAME = "none"
_PRIORITIZED = ("prioritized_replay", "prioritized_imagined")


def _method(raw: Any) -> str:
    text = values.code(raw)
    return text if ":" in text else values.choice(text, METHODS, " or module:Class")


def _wrappers(raw: Any) -> list[Any]:
    """Returns each wrapper as `module:Class`, or as a mapping from that to its arguments."""
    wrappers: list[Any] = []
    for item in values.listed(raw):
        if isinstance(item, functools.partial) and not item.args:
            item = {item.func: item.keywords}
        elif isinstance(item, str) and item.lstrip().startswith("{"):
            item = values.mapping(item)
        for wrapper, arguments in item.items() if isinstance(item, Mapping) else [(item, None)]:
            if ":" not in (name := values.code(wrapper)):
                example = "gymnasium.wrappers:TimeAwareObservation"
                raise ValueError(f"{name!r} is not a module:Class, such as {example}")
            wrappers.append({name: values.mapping(arguments)} if arguments else name)
    return wrappers


def _memory(raw: Any) -> str:
    return "none" if str(raw).lower() in ("none", "0", "false", "off") else values.code(raw)


def _reading(raw: Any) -> str | dict[str, str]:
    if isinstance(raw, Mapping) or str(raw).lstrip().startswith("{"):
        return {part: str(kind).lower() for part, kind in values.mapping(raw).items()}
    return values.code(raw).lower()


@dataclass(frozen=True)
class RunSettings:
    """The run."""

    method: str = setting(
        "DQN_Dyna",
        "DQN_Dyna; DQN, the same updates on real data only; or your own module:Class",
        reader=_method,
    )
    preset: Literal["auto", "textbook"] = setting(
        "auto", "auto, the parts that suit the game; or textbook, with every part off"
    )
    seed: int = setting(0, "the seed that every process derives its own from", least=0)
    comments: str = setting("default", "a name for this variant, in the run's path", local=True)
    logdir: str = setting("runs", "runs go in LOGDIR/game/method/comments/seed", local=True)
    steps_stop: int = setting(100_000, "stop after this many real steps", least=0, free=True)
    steps_max: int | None = setting(None, "a second limit on real steps", least=1, free=True)
    episodes_max: int | None = setting(None, "stop after this many episodes", least=1, free=True)
    deterministic: bool = setting(False, "run in lock step, for bit-identical weights")
    inline: bool = setting(False, "run every role in this process, in lock step", local=True)
    eager: bool = setting(False, "inline, and compile nothing: for breakpoints", local=True)


@dataclass(frozen=True)
class GameSettings:
    """The game."""

    game: str = setting(
        "RandDistShift-v0", "a Gymnasium id, module:Id or module:Class", reader=values.code
    )
    env_kwargs: dict[str, Any] = setting({}, "the environment's arguments, as '{name: value}'")
    phases: list[Any] = setting(
        [], "changes to the game, as '[{steps: N, env_kwargs: {...}}, ...]'", reader=read_phases
    )
    dataset: str | None = setting(
        None, "logged steps to fill replay with: a Minari dataset's id or folder, or an .npz"
    )
    eval_splits: dict[str, Any] = setting(
        {}, "more splits, as '{name: {argument: value}}'", free=True
    )
    max_episode_steps: int | None = setting(
        None, "cut episodes here; by default the game's own limit holds", least=0
    )
    wrappers: list[Any] = setting(
        [],
        "Gymnasium wrappers, each as module:Class or '{module:Class: {name: value}}'",
        reader=_wrappers,
    )
    frame_stack: int | None = setting(
        None, "observe the last N observations; None is 1, or what the game needs", least=1, most=64
    )
    read_as: str = setting(
        "auto",
        "how to read the observation: auto, single, a kind such as grid, or '{part: kind}'",
        before="single",
        reader=_reading,
    )
    reading_steps: int = setting(
        2000, "random steps that learn to read an image as objects or tiles", least=0, before=0
    )
    reading: str = setting("", "what those steps found, packed; a run fills it in", reader=str)
    action_mask: str = setting(
        "auto",
        "where the legal actions are: auto, none, info, method or observation.KEY; "
        "add :per_action or :per_entry if its flags could be either",
        before="none",
    )
    clip_rewards: bool = setting(False, "train on rewards clipped to [-1, 1]; report raw ones")
    size_world: int = setting(8, "RandDistShift: the grid's width and height", least=4, most=64)
    full_view: bool = setting(True, "MiniGrid: see the whole grid, not the agent's partial view")
    atari_protocol: Literal["sticky", "100k"] = setting("sticky", "Atari: sticky, or 100k")
    procgen_mode: Literal["easy", "hard", "extreme", "memory"] = setting(
        "easy", "Procgen: easy, hard, extreme or memory"
    )
    num_levels: int = setting(200, "Procgen: training levels; 0 is all", least=0, most=2**30)
    start_level: int = setting(0, "Procgen: the first training level", least=0, most=2**29)

    @property
    def wrapper_calls(self) -> list[tuple[str, dict[str, Any]]]:
        """Each wrapper's `module:Class` and arguments, the innermost first."""
        return [(w, {}) if isinstance(w, str) else next(iter(w.items())) for w in self.wrappers]


@dataclass(frozen=True)
class NetworkSettings:
    """The Q-network."""

    type_extractor: str = setting(
        "mlp",
        "centred, egocentric, propagation, conv, set, mlp, objects, tiles, tracking, nature, "
        "impala or module:Class",
        reader=values.code,
    )
    routes: int = setting(
        0, "centred: maps of learned value that spread over the grid", least=0, most=16, off=0
    )
    memory: str = setting(
        "none",
        "none, lru, gru or module:Class, for a partly hidden game",
        reader=_memory,
        off="none",
    )
    last_action: bool = setting(False, "show Q and the model the action before", off=False)
    size_memory: int = setting(128, "numbers in the memory", least=4, most=8192, of="memory")
    size_hidden: int = setting(128, "units in each hidden layer", least=1, most=8192)
    layer_norm: bool = setting(True, "normalise the hidden layers", off=False)
    balance_inputs: bool = setting(True, "normalise each part of an observation alike", off=False)
    standardize_classes: bool = setting(False, "standardise one-hot inputs", off=False)
    dueling: bool = setting(
        False, "separate heads for the state's value and the advantages", off=False
    )
    value_bins: int = setting(
        0,
        "two-hot bins from return_min to return_max; 0 is a scalar head",
        least=0,
        most=1001,
        off=0,
    )
    squash_values: bool = setting(
        False, "learn values on a square-root scale, for large returns", off=False
    )
    normalize: bool = setting(
        True, "learn in the scale of the vectors and rewards seen so far", off=False, before=False
    )
    return_min: float | None = setting(
        None, "the least possible return; targets are clipped to it", off=None
    )
    return_max: float | None = setting(None, "the greatest possible return, likewise", off=None)


@dataclass(frozen=True)
class LearningSettings:
    """Q-learning."""

    lr: float = setting(1e-3, "Adam's learning rate at the start", above=0)
    lr_final_share: float = setting(
        0.05, "the share of lr left at the end", least=0, most=1, off=1.0
    )
    weight_decay: float = setting(
        0.0, "Q's matrices shrink by this times lr at each update", least=0, most=10, off=0.0
    )
    resets: int = setting(
        0, "how often in the run Q's weights are partly reset", least=0, most=1000, off=0
    )
    gamma: float = setting(0.99, "the discount", least=0, most=1)
    double_q: bool = setting(True, "the online network picks the next action", off=False)
    n_step: int = setting(3, "rewards summed before bootstrapping", least=1, most=100, off=1)
    cut_tolerance: float | None = setting(
        0.05,
        "end an n-step return before an action this many reward units behind; None is never",
        least=0,
        of="n_step",
    )
    action_gap: float = setting(
        0.0,
        "advantage learning: how much to widen the best action's lead",
        least=0,
        most=0.99,
        off=0.0,
    )
    huber_delta: float | None = setting(
        None,
        "at first, TD errors beyond this count linearly; None is squared error",
        above=0,
        off=None,
    )
    huber_final: float | None = setting(
        None,
        "what huber_delta grows to; None is squared error, which finds the mean",
        above=0,
        of="huber_delta",
    )
    anneal_share: float = setting(
        0.5,
        "the share of the run over which huber_delta grows, and priority_beta",
        above=0,
        most=1,
        of=("huber_delta", *_PRIORITIZED),
    )
    real_finish: float = setting(
        0.3,
        "the last share of the run, in which Q turns to single real steps",
        least=0,
        most=1,
        off=0.0,
    )
    size_batch: int = setting(128, "transitions in an update, real and imagined together", least=1)
    updates_per_step: float = setting(0.5, "Q updates for each real step", above=0, most=1000)
    updates_per_call: int = setting(16, "updates run in one compiled call", least=1, most=1024)
    learning_starts: int = setting(1000, "real steps before the first update", least=0)
    offline_updates: int = setting(0, "updates on logged steps, before any real step", least=0)
    conservative: float = setting(
        0.0, "offline: the weight of a loss that lowers untried actions", least=0, off=0.0
    )
    conservative_least: float | None = setting(
        None,
        "that weight on random data, where Dyna also imagines less; none is off",
        least=0,
        off=None,
    )
    target_every: int = setting(192, "updates between target copies, at most one a call", least=1)
    average_over: int = setting(
        1000, "the policy averages the weights of about this many updates; 0 is off", least=0, off=0
    )
    epsilon_final: float = setting(0.05, "the final chance of a random action", least=0, most=1)
    epsilon_share: float = setting(
        0.2, "the share of the run over which epsilon falls from 1", above=0, most=1
    )
    epsilon_unrewarded: float = setting(
        1.0, "the least epsilon until two real rewards have differed", least=0, most=1, off=0.0
    )
    novelty: float = setting(
        0.0, "the share of exploring actions that go by visit counts", least=0, most=1, off=0.0
    )
    optimism: float = setting(
        0.0, "the return that an untried action is hoped to add", least=0, off=0.0
    )
    persistence: int = setting(
        1, "the most steps for which an exploring action is kept up", least=1, most=10_000, off=1
    )


@dataclass(frozen=True)
class ReplaySettings:
    """Replay."""

    size_buffer: int = setting(100_000, "transitions in the real buffer", least=1)
    size_buffer_imagined: int = setting(50_000, "transitions in the imagined buffer", least=1)
    prioritized_replay: bool = setting(True, "sample real transitions by priority", off=False)
    prioritized_imagined: bool = setting(True, "sample imagined transitions by priority", off=False)
    local_forgetting: int = setting(
        0, "the most real steps to draw on for one place and action; 0 is all", least=0, off=0
    )
    memory_episodes: int = setting(
        8, "episodes, or windows of them, in a batch", least=1, most=1024, of="memory"
    )
    memory_window: int = setting(
        256, "the most steps that the memory covers", least=2, most=65_536, of="memory"
    )
    priority_alpha: float = setting(
        0.6, "the exponent on priorities", least=0, most=1, of=_PRIORITIZED
    )
    priority_beta: float = setting(
        0.4,
        "the exponent on importance weights, annealed from this to 1",
        least=0,
        most=1,
        of=_PRIORITIZED,
    )


@dataclass(frozen=True)
class DynaSettings:
    """The model and imagination."""

    learn_dyna_model: bool = setting(True, "1: a learned model; 0: Dyna*, the true dynamics")
    dyna_source: Literal["replay", "env"] = setting(
        "replay", "rollouts start from replay, or from env: counted steps of the Dyna explorers"
    )
    world_model: str = setting(
        "mlp",
        "grid, mixture, bottleneck, mlp, objects, tiles, pixels or module:Class",
        reader=values.code,
    )
    size_ensemble: int = setting(
        1,
        "copies of the world model; with several, uncertainty is their disagreement",
        least=1,
        most=64,
        off=1,
    )
    uncertainty_cut: bool = setting(
        False,
        "end rollouts where the model is uncertain; on with an ensemble or a limit",
        off=False,
        before=True,
    )
    uncertainty_limit: float | None = setting(
        None,
        "cut rollouts above this uncertainty; None is twice the usual, and at least 0.5",
        least=0,
        of="uncertainty_cut",
    )
    pessimism: bool = setting(
        False, "offline: a step that would be cut ends its episode badly", off=False
    )
    size_model: int = setting(128, "the world model's width", least=4, most=4096)
    gaussians: int = setting(
        8, "how many make up the model of a vector's change", least=1, most=64, before=1
    )
    size_bottleneck: int = setting(8, "cells or objects that the bottleneck model selects", least=1)
    lr_model: float = setting(1e-3, "the model's learning rate at the start", above=0)
    size_batch_model: int = setting(64, "real transitions in a model update", least=1)
    model_updates_per_step: float = setting(0.5, "model updates a real step", above=0, most=100)
    model_settles: int | None = setting(
        None,
        "real steps after which model updates thin out, to a fifth at the least",
        least=1,
        off=None,
    )
    prioritized_model: bool = setting(
        False, "train the model most on what it gets wrong", off=False
    )
    model_warmup: int = setting(500, "model updates before any transition is imagined", least=0)
    max_model_error: float | None = setting(
        0.9,
        "imagination shrinks to nothing as the model's error nears this; None is never",
        above=0,
        off=None,
    )
    horizon: int = setting(10, "the most steps in a rollout", least=1, most=1000, off=1)
    rearranged_starts: float = setting(
        0.0,
        "the share of rollouts that start from mirrored and shuffled grids",
        least=0,
        most=1,
        off=0.0,
    )
    rollouts_per_order: int = setting(64, "rollouts in one work order", least=1, most=65_536)
    imagined_per_step: float = setting(
        8.0, "transitions imagined for each real step", above=0, most=1e4
    )
    imagined_share: float = setting(
        0.5, "the share of imagined transitions in a batch", least=0, most=1
    )
    epsilon_imagined: float = setting(
        0.2, "the least epsilon in rollouts", least=0, most=1, off=0.0
    )
    plan_budget: int = setting(
        0, "also score a search with this many expansions a decision", least=0, free=True
    )
    plan_explore: bool = setting(False, "real explorers search too, with plan_budget", off=False)


@dataclass(frozen=True)
class EvaluationSettings:
    """Evaluation."""

    eval_every_steps: int = setting(5000, "real steps between evaluations", least=1, free=True)
    freq_eval: int | None = setting(
        None, "episodes between evaluations, in place of eval_every_steps", least=1, free=True
    )
    eval_episodes: int = setting(
        10, "levels a split during the run", least=1, most=seeds.LEVELS_PER_SET, free=True
    )
    final_episodes: int = setting(
        100, "levels a split at the end", least=1, most=seeds.LEVELS_PER_SET, free=True
    )
    eval_epsilon: float = setting(0.0, "the chance of a random action when scored", least=0, most=1)
    eval_seed: int = setting(
        0,
        "which set of held-out levels; tune on another than 0",
        least=0,
        most=seeds.LEVEL_SETS - 1,
    )
    log_every_steps: int = setting(1000, "real steps between metrics", least=1, free=True)


@dataclass(frozen=True)
class ProcessSettings:
    """Processes."""

    num_explorers: int = setting(
        2,
        "all local explorers; half imagine, with at least one of each kind; 1 without a model",
        least=0,
        free=True,
    )
    num_dyna_explorers: int | None = setting(
        None, "how many of them imagine; None is half", least=0, free=True
    )
    envs_per_explorer: int = setting(4, "environments that an explorer steps", least=1, most=1024)
    size_chunk: int = setting(64, "real steps in one work order", least=1, most=65_536)
    publish_every: int = setting(64, "updates between versions of the weights", least=1)
    env_pipeline: bool = setting(True, "prepare levels ahead in the env generator", free=True)
    learner_threads: int = setting(1, "the learner's compute threads", least=1, most=256, free=True)
    gpu_explorer: bool = setting(False, "let explorers use a GPU", local=True)
    gpu_evaluator: bool = setting(False, "let the evaluator use a GPU", local=True)
    stall_timeout: float = setting(
        300.0, "seconds of silence after which a process has stalled", least=1, free=True
    )
    max_restarts: int = setting(3, "a worker's restarts without progress", least=0, free=True)
    listen: str | None = setting(
        None, "accept remote explorers at HOST:PORT; a bare port means loopback", local=True
    )
    key_file: str | None = setting(
        None, "their key, made if missing; None is one in ~/.local/state/dyna-dqn", local=True
    )


@dataclass(frozen=True)
class CheckpointSettings:
    """Checkpoints."""

    checkpoint_seconds: float = setting(60.0, "seconds between checkpoints", above=0, free=True)
    keep_checkpoints: int = setting(3, "recent checkpoints to keep", least=1, free=True)
    milestone_steps: int | None = setting(
        None, "also keep the weights every so many real steps", least=1, free=True
    )
    save_replay: bool = setting(True, "put both buffers in checkpoints", free=True)
    overwrite: bool = setting(False, "start again, in place of resuming", local=True)
    accept_edits: bool = setting(False, "keep a run though your code has changed since", local=True)
    init_from: str | None = setting(
        None, "start from this run or checkpoint; {seed} in its path is this run's seed"
    )
    init_parts: list[Literal["q", "model", "replay"]] = setting(
        ["q", "model"], "what to take from it: any of q, model and replay"
    )


GROUPS = (
    RunSettings,
    GameSettings,
    NetworkSettings,
    LearningSettings,
    ReplaySettings,
    DynaSettings,
    EvaluationSettings,
    ProcessSettings,
    CheckpointSettings,
)


COMMON = (
    *("method", "preset", "game", "seed", "comments", "logdir", "steps_stop", "inline", "eager"),
    *(
        "env_kwargs",
        "dataset",
        "type_extractor",
        "memory",
        "lr",
        "gamma",
        "updates_per_step",
        "world_model",
    ),
    *("horizon", "imagined_share", "eval_every_steps", "num_explorers", "overwrite"),
)
"""What plain `--help` shows, besides `--config`."""
