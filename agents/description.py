"""The algorithm as one run uses it, put together from its settings and its parts."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..config import Config
from ..envs import Game
from ..models import registry
from ..models.encoders import Encoder
from ..models.world_models import WorldModel
from ..settings import groups, relevance, values
from ..settings.part import Part, Stage
from .methods import method_class
from .parts import PARTS

NOTATION = (
    "A step is (s, a, r, s', d), where d is 1 if the episode terminated. Q learns, Q_target (Q "
    "with a minus, in equations) is its frozen copy, and p is the share of the run that has "
    "passed. A line that begins with + is a part: a departure from the textbook."
)
_DQN = (
    "Mnih et al. (2015). Human-level control through deep reinforcement learning. Nature.",
    "Kingma and Ba (2015). Adam: a method for stochastic optimization. ICLR.",
)
_DYNA = (
    "Sutton (1990). Integrated architectures for learning, planning, and reacting based on "
    "approximating dynamic programming. ICML.",
)
_GROUPS = (
    groups.NetworkSettings,
    groups.LearningSettings,
    groups.ReplaySettings,
    groups.DynaSettings,
)
_PACING = (
    *("steps_stop", "steps_max", "episodes_max", "num_explorers", "envs_per_explorer"),
    *("size_chunk", "publish_every", "frame_stack", "clip_rewards", "eval_epsilon"),
)


class Entry(NamedTuple):
    part: Part
    settings: list[tuple[str, str, str]]
    """Each one's name, its symbol if it has one, and its value."""


@dataclass(frozen=True)
class Description:
    title: str
    notes: list[str]
    pseudocode: list[str]
    parts: list[Entry]
    networks: list[str]
    settings: dict[str, str]
    """Those that bear on learning, and belong to no built-in part."""
    references: list[str]


def describe(config: Config, game: Game) -> Description:
    of_game = game.ignored_settings()
    switches, ignored = relevance.parts(config, of_game), relevance.ignored(config, of_game)
    parts = [part for part in PARTS if part.switch in switches]
    shown = {name: as_text(value) for name, value in config.as_dict().items()}
    of_parts = {name for part in PARTS for name in (part.switch, *_own_settings(part, config))}
    names = [*(n for group in _GROUPS for n in values.declarations(group)), *_PACING]
    others = [n for n in (*names, *config.schema.own) if n not in of_parts and n not in ignored]
    sources = [*_DQN, *(_DYNA if config.imagines else ()), *(part.source for part in parts)]
    return Description(
        f"{config.method} on {config.game}",
        [NOTATION, *_own_code(config, parts)],
        list(_pseudocode(config, parts, shown)),
        [Entry(part, _settings(part, config, shown)) for part in parts],
        list(_networks(config, game)),
        {name: shown[name] for name in others if getattr(config, name) is not None},
        sorted(set(filter(None, sources))),
    )


def _textbook(config: Config) -> Iterator[tuple[Stage | None, int, str]]:
    """Yields each line, with the stage that it ends and its depth."""
    yield "network", 0, "Q = Q_target = Q_policy = a new network, whose values are all 0"
    yield None, 0, f"until {config.step_limit} real steps have been taken:"
    yield (
        None,
        1,
        "lower epsilon linearly from 1 to {epsilon_final}, over {epsilon_share} of the run",
    )
    yield "act", 1, "take {size_chunk} real steps, epsilon-greedy in Q_policy"
    yield None, 1, "add them to the real buffer, which keeps the last {size_buffer}"
    if config.imagines:
        ready = "after {model_warmup} model updates, " * config.learns_model
        model = "the model" if config.learns_model else "the true dynamics"
        start = "a uniform draw from the real buffer"
        if config.dyna_source == "env":
            start = "a Dyna explorer's own real step"
        yield None, 1, ready + "until each real step has earned {imagined_per_step} imagined ones:"
        yield None, 2, f"s = {start}; a = epsilon-greedy in Q_policy"
        yield "imagine", 2, f"(r, s', d) = a sample of {model}, unless s' is no valid observation"
        yield None, 2, "add it to the imagined buffer, which keeps the last {size_buffer_imagined}"
    if config.learns_model:
        yield None, 1, "{model_updates_per_step} times for each real step:"
        fit = (
            "fit the model by likelihood to {size_batch_model} real steps, with Adam at {lr_model}"
        )
        yield "model", 2, fit
    yield None, 1, "after step {learning_starts}, {updates_per_step} times for each real step:"
    imagined = ", a share rho = {imagined_share} of them imagined" * config.imagines
    yield "batch", 2, "draw {size_batch} steps uniformly" + imagined
    yield "target", 2, "y = r + {gamma} * (1 - d) * max Q_target(s')"
    yield None, 2, "every {target_every} updates, Q_target = Q; Q_policy = Q"
    yield "update", 2, "move Q down the gradient of mean (y - Q(s, a))^2 / 2, with Adam at {lr}"


def _pseudocode(config: Config, parts: list[Part], shown: Mapping[str, str]) -> Iterator[str]:
    for stage, depth, line in _textbook(config):
        added = [f"  + {part.line}" for part in parts if part.stage == stage]
        yield from ("    " * depth + each.format_map(shown) for each in (line, *added))


def _own_settings(part: Part, config: Config) -> list[str]:
    return [name for name, field in config.schema.fields.items() if part.switch in field.of]


def _settings(part: Part, config: Config, shown: Mapping[str, str]) -> list[tuple[str, str, str]]:
    names = dict.fromkeys((part.switch, *_own_settings(part, config), *part.symbols))
    return [(name, part.symbols.get(name, ""), shown[name]) for name in names]


def _own_code(config: Config, parts: list[Part]) -> Iterator[str]:
    if not (plugin := config.schema.plugins.get(config.method)):
        return
    method = method_class(config)
    ours = next(base for base in method.__mro__ if base.__module__.startswith(f"{__package__}."))
    hooks = ", ".join(sorted(name for name in plugin.overrides if hasattr(ours, name))) or "nothing"
    yield f"What follows is the built-in algorithm. {config.method} replaces {hooks}."
    for part in parts:
        if hook := relevance.replaced_hook(config, part.switch):
            yield f"{part.name} applies only if its {hook} calls the built-in one."


def _networks(config: Config, game: Game) -> Iterator[str]:
    encoder = registry.load("type_extractor", config.type_extractor, Encoder)
    layers = f"{encoder.hidden_layers} dense layer{'s' * (encoder.hidden_layers != 1)}"
    yield (
        f"Q reads {game.spec.main.kind} observations with the encoder {config.type_extractor}, and "
        f"then {layers} of {config.size_hidden} units. {_summary(encoder)}"
    )
    if config.learns_model:
        model = registry.load("world_model", config.world_model, WorldModel)
        yield f"The world model is {config.world_model}. {_summary(model)}"
        yield (
            "It draws the next observation, then the ending, then the reward, and only what real "
            "steps could have shown: nothing whose odds are under one in all those steps, no "
            "reward from a bin that none fell in, and no entry of a vector beyond their range."
        )


def _summary(network: type) -> str:
    """The first paragraph of its own docstring."""
    text = inspect.cleandoc(vars(network).get("__doc__") or "").partition("\n\n")[0]
    return " ".join(text.replace("`", "").split())


def as_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return str(int(value)) if isinstance(value, bool) else "none" if value is None else str(value)
