"""The methods by name, and the making of an agent's two halves."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import plugins
from ..config import Config
from ..envs import Game
from ..errors import UsageError
from ..models import registry
from ..models.dynamics import LearnedDynamics, ModelTrainer
from ..models.last_action import LastAction
from ..models.memory import Memory, Remembering
from ..replay.buffer import Replay
from ..replay.episodes import EpisodeReplay
from ..settings import capacities, declared
from ..specs import Dynamics, States
from .agent import Equipment, LearningEquipment
from .dqn import DQN
from .dyna import Dyna

METHODS: dict[str, type[DQN]] = {"DQN": DQN, "DQN_Dyna": Dyna}


def method_class(config: Config) -> type[DQN]:
    found: type[DQN] = METHODS.get(config.method) or plugins.load_class(config.method)
    if not issubclass(found, DQN):
        raise UsageError(f"method: {config.method} must subclass Dyna or DQN")
    return found


def make_actor(
    game: Game, config: Config, seed: int = 0, beat: Callable[[], None] = lambda: None
) -> DQN:
    """Returns a copy that acts. It has random weights until it is given the learner's."""
    method, rng = method_class(config), np.random.default_rng(seed)
    spec, policy = config.state_spec(game.spec), method.q_network(game.spec, config)
    remembering = _remembering(game, config)
    dynamics = _dynamics(game, config, remembering)
    agent = method(Equipment(config, spec, rng, policy, dynamics, None, beat, remembering))
    agent.setup()
    return agent


def make_learner(game: Game, config: Config, seed: int) -> DQN:
    """Returns the copy that learns."""
    declared.validate(config.schema.plugins.values(), config.as_dict())
    method, rng = method_class(config), np.random.default_rng(seed)
    online, target, policy = (method.q_network(game.spec, config) for _ in range(3))
    spec, remembering = config.state_spec(game.spec), _remembering(game, config)
    dynamics = _dynamics(game, config, remembering)

    def buffer(kind: Callable[..., Replay], capacity: int, prioritized: bool) -> Replay:
        alpha, tolerance = config.priority_alpha * prioritized, config.cut_tolerance
        return kind(
            spec, capacity, rng, alpha=alpha, seeded=config.lock_step, cut_tolerance=tolerance
        )

    real: Callable[..., Replay] = partial(Replay, local_forgetting=config.local_forgetting)
    if isinstance(remembering, Remembering):
        windows: dict[str, Any] = {
            "episodes": config.memory_episodes,
            "window": config.memory_window,
        }
        real = partial(EpisodeReplay, along=remembering.along, **windows)
    learning = LearningEquipment(
        online,
        target,
        buffer(real, capacities.real(config), config.prioritized_replay),
        buffer(Replay, capacities.imagined(config), config.prioritized_imagined),
        ModelTrainer(dynamics, config.lr_model) if isinstance(dynamics, LearnedDynamics) else None,
    )
    agent = method(
        Equipment(config, spec, rng, policy, dynamics, learning, remembering=remembering)
    )
    agent.setup()
    _ = agent.q_update  # makes the optimizer, and the three networks equal
    return agent


def _remembering(game: Game, config: Config) -> States | None:
    if not config.remembers:
        return LastAction(game.spec) if config.last_action else None
    cell = registry.load("memory", config.memory, Memory)(game.spec, config)
    return Remembering(cell, config.memory_window)


def _dynamics(game: Game, config: Config, remembering: States | None) -> Dynamics | None:
    if config.learns_model:
        cell = remembering.memory if isinstance(remembering, Remembering) else None
        return LearnedDynamics(game.spec, config, cell)
    return game.true_dynamics() if config.imagines else None
