"""The methods by name, and the making of an agent's two halves."""

from collections.abc import Callable

import numpy as np

from .. import plugins
from ..config import Config
from ..envs import Game
from ..errors import UsageError
from ..models.dynamics import LearnedDynamics, ModelTrainer
from ..replay.buffer import Replay
from ..settings import capacities, declared
from ..specs import Dynamics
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
    policy = method.q_network(game.spec, config)
    agent = method(Equipment(config, game.spec, rng, policy, _dynamics(game, config), beat=beat))
    agent.setup()
    return agent


def make_learner(game: Game, config: Config, seed: int) -> DQN:
    """Returns the copy that learns."""
    declared.validate(config.schema.plugins.values(), config.as_dict())
    method, spec, rng = method_class(config), game.spec, np.random.default_rng(seed)
    online, target, policy = (method.q_network(spec, config) for _ in range(3))
    dynamics = _dynamics(game, config)

    def buffer(capacity: int, prioritized: bool) -> Replay:
        alpha = config.priority_alpha * prioritized
        return Replay(
            spec,
            capacity,
            rng,
            alpha=alpha,
            seeded=config.lock_step,
            cut_tolerance=config.cut_tolerance,
        )

    learning = LearningEquipment(
        online,
        target,
        buffer(capacities.real(config), config.prioritized_replay),
        buffer(capacities.imagined(config), config.prioritized_imagined),
        ModelTrainer(dynamics, config.lr_model) if isinstance(dynamics, LearnedDynamics) else None,
    )
    agent = method(Equipment(config, spec, rng, policy, dynamics, learning))
    agent.setup()
    _ = agent.q_update  # makes the optimizer, and the three networks equal
    return agent


def _dynamics(game: Game, config: Config) -> Dynamics | None:
    if config.learns_model:
        return LearnedDynamics(game.spec, config)
    return game.true_dynamics() if config.imagines else None
