"""An agent as arrays: the weights that the learner publishes, and all that a checkpoint holds."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import UsageError
from ..models.compiled import flatten, unflatten
from ..models.dynamics import LearnedDynamics
from ..specs import Array, Weights
from ..store.checkpoints import Checkpoint
from .dqn import DQN
from .dyna import Dyna
from .trust import Trust


def version(agent: DQN) -> int:
    return agent.counters.updates + agent.counters.model_updates


def publish(agent: DQN) -> Weights:
    arrays = {name: flatten(group) for name, group in _acting_variables(agent).items()}
    return Weights(version(agent), arrays["policy"], arrays.get("model"), arrays.get("shared"))


def load(agent: DQN, weights: Weights) -> None:
    """Gives either half these weights. One that has no model leaves the model's aside."""
    for name, group in _acting_variables(agent).items():
        if (vector := getattr(weights, name)) is not None:
            unflatten(group, vector)
    for network in (agent.online, agent.target) if agent.is_learner else ():
        unflatten(network.weights, weights.policy)


def meta(agent: DQN) -> dict[str, Any]:
    """Returns the part of a checkpoint that is not arrays."""
    return {
        "config": agent.config.as_dict(),
        "counters": dataclasses.asdict(agent.counters),
        "trust": dataclasses.asdict(agent.trust if isinstance(agent, Dyna) else Trust()),
        "random_state": agent.rng.bit_generator.state,
    }


def arrays(agent: DQN) -> Iterator[tuple[str, Array]]:
    yield from ((name, flatten(group)) for name, group in _all_variables(agent).items())
    yield from ((f"state/{name}", array) for name, array in own_state(agent).items())
    if agent.config.save_replay:
        yield from ((f"replay/{name}", array) for name, array in agent.replay.state())


def own_state(agent: DQN) -> dict[str, Array]:
    state = {name: np.asarray(value) for name, value in agent.state().items()}
    for name, array in state.items():
        if array.dtype.hasobject:
            raise UsageError(f"state must return numbers and arrays, and {name} is neither")
    return state


def restore(agent: DQN, checkpoint: Checkpoint) -> None:
    for name, group in _all_variables(agent).items():
        if name not in checkpoint:
            raise UsageError(f"{checkpoint.path} has no {name} variables: has the method changed?")
        unflatten(group, checkpoint[name])
    vars(agent.counters).update(checkpoint.counters)
    agent.progress = agent.schedules.progress
    agent.rng.bit_generator.state = checkpoint.meta["random_state"]
    if isinstance(agent, Dyna):
        trust = dict(checkpoint.meta["trust"])
        trust.setdefault("usual_uncertainty", trust.pop("usual_doubt", 0.0))
        agent.trust = Trust(**trust)
        agent.uncertainty_limit = agent.trust.uncertainty_limit(agent.config)
        agent.model_ready |= agent.counters.model_updates >= agent.config.model_warmup
    if replay := checkpoint.under("replay/"):
        agent.replay.restore(replay)
    else:
        agent.limiter.wait_for_refill()
    if state := checkpoint.under("state/"):
        agent.load_state(dict(state))


def _acting_variables(agent: DQN) -> dict[str, list[Any]]:
    model = agent.dynamics.model.weights if isinstance(agent.dynamics, LearnedDynamics) else []
    groups = {"policy": agent.policy.weights, "model": model, "shared": agent.shared_variables()}
    return {name: group for name, group in groups.items() if group}


def _all_variables(agent: DQN) -> dict[str, list[Any]]:
    known = {id(each) for each in (*agent.online.weights, *agent.shared_variables())}
    groups = _acting_variables(agent) | {
        "online": agent.online.weights,
        "target": agent.target.weights,
        "optimizer": agent.q_update.optimizer.variables,
        "trained": [each for each in agent.trainable_variables() if id(each) not in known],
    }
    groups |= agent.model_trainer.variables() if agent.model_trainer else {}
    return {name: group for name, group in groups.items() if group}
