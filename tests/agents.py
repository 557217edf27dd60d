"""Agents with stand-ins for their networks, for tests of everything around the networks."""

from types import SimpleNamespace

import numpy as np

from dyna_dqn.agents.agent import Equipment, LearningEquipment
from dyna_dqn.agents.dqn import DQN
from dyna_dqn.agents.dyna import Dyna
from dyna_dqn.replay.buffer import Replay


class FakeVariable:
    name, shape, dtype = "fake", (1,), "float32"

    def numpy(self):
        return np.zeros(1, np.float32)

    def assign(self, value):
        pass


class FakeQUpdate:
    """Keeps its batches. Each transition's TD error is `error(batches)`."""

    def __init__(self, error=lambda batches: 10 * batches.reward):
        self.batches, self.error = [], error
        self.optimizer = SimpleNamespace(variables=[FakeVariable()])

    def __call__(self, batches, *pace):
        self.batches.append(batches)
        return self.error(batches), np.zeros(batches.action.shape), {}


class FakeModelTrainer:
    def __init__(self):
        self.batches = []

    def variables(self):
        return {"model": [FakeVariable()]}

    def set_reward_unit(self, unit):
        pass

    def note_evidence(self, steps, rewards):
        pass

    def update(self, transitions, lr, count=1, weight=None, histories=None):
        self.batches += [
            transitions.take(part) for part in np.arange(transitions.size).reshape(count, -1)
        ]
        return np.ones(transitions.size), {"Loss/model_reward": 0.0}


def fake_network():
    return SimpleNamespace(
        weights=[FakeVariable()],
        trainable_weights=[],
        reward_unit=None,
        huber_delta=FakeVariable(),
        encoder=SimpleNamespace(focus=lambda grids: grids[..., 0] == 1),
        observe=lambda steps: None,
        set_reward_unit=lambda unit: None,
    )


def fake_learner(spec, config, dynamics=None, method=None):
    rng = np.random.default_rng(0)
    real, imagined = (
        Replay(spec, size, rng, alpha=config.priority_alpha * prioritized, seeded=True)
        for size, prioritized in (
            (config.size_buffer, config.prioritized_replay),
            (config.size_buffer_imagined, config.prioritized_imagined),
        )
    )
    trainer = FakeModelTrainer() if config.learns_model else None
    learning = LearningEquipment(fake_network(), fake_network(), real, imagined, trainer)
    method = method or (Dyna if config.imagines else DQN)
    agent = method(Equipment(config, spec, rng, fake_network(), dynamics, learning))
    agent.setup()
    agent.q_update = FakeQUpdate()
    agent.q_values = lambda obs: np.zeros((len(obs), spec.num_actions))
    return agent


def fake_actor(spec, config, dynamics=None, method=Dyna, q_values=None):
    """Its Q-values are all zero, unless `q_values` gives them."""
    agent = method(Equipment(config, spec, np.random.default_rng(0), fake_network(), dynamics))
    agent.setup()
    agent.q_values = q_values or (lambda obs: np.zeros((len(obs), spec.num_actions)))
    return agent
