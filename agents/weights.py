"""An agent as arrays: the weights that the learner publishes, and all that a checkpoint holds."""

import dataclasses
import itertools
import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from ..errors import UsageError
from ..models import format_1, format_2, naming
from ..models.compiled import flatten, unflatten
from ..models.dynamics import LearnedDynamics
from ..specs import Array, Weights
from ..store.checkpoints import Checkpoint, describe_game
from .dqn import DQN
from .dyna import Dyna
from .imagination.trust import Trust

_Q_NETWORKS = ("online", "target", "policy")


def version(agent: DQN) -> int:
    return agent.counters.updates + agent.counters.model_updates


def publish(agent: DQN) -> Weights:
    arrays = {name: flatten(group) for name, group in _acting_variables(agent).items()}
    return Weights(version(agent), arrays["policy"], *map(arrays.get, Weights._fields[2:]))


def load(agent: DQN, weights: Weights) -> None:
    """Gives a half that acts the learner's weights. One that has no model leaves those aside."""
    for name, group in _acting_variables(agent).items():
        if (vector := getattr(weights, name)) is not None:
            unflatten(group, vector)


def share_code(lender: DQN, borrower: DQN) -> None:
    """Lets two copies in one process run the same compiled code, each on its own weights."""
    theirs, ours = (itertools.chain(*_acting_variables(x).values()) for x in (lender, borrower))
    twins = list(zip(theirs, ours, strict=True))
    borrower.valuer.compiled.borrow(lender.valuer.compiled, twins)
    if isinstance(borrower.dynamics, LearnedDynamics):
        assert isinstance(lender.dynamics, LearnedDynamics)
        borrower.dynamics.sampler.compiled.borrow(lender.dynamics.sampler.compiled, twins)


def load_saved(agent: DQN, checkpoint: Checkpoint, parts: Collection[str] = ("q", "model")) -> None:
    """Gives either half the weights in any checkpoint, and nothing else.

    A memory goes with either of the `parts`, since both read it.
    """
    owners = {"model": {"model"}, "memory": {"q", "model"}}
    for name, group in _acting_variables(agent).items():
        if owners.get(name, {"q"}) & {*parts} and (
            name in checkpoint or name in ("policy", "memory")
        ):
            _assign(agent, name, group, checkpoint)
    if not agent.is_learner:
        return
    for network in (agent.online, agent.target):
        unflatten(network.weights, flatten(agent.policy.weights))
    if agent.model_trainer and agent.config.normalize:  # the two must share a reward unit
        if "q" in parts:
            agent.model_trainer.set_reward_unit(agent.reward_unit)
        else:
            agent.set_reward_unit(agent.model_trainer.reward_unit)


def layout(agent: DQN, groups: Iterable[str]) -> dict[str, dict[str, list[int]]]:
    """Returns the name and shape of each variable in these vectors, in order."""
    every = _all_variables(agent)
    return {name: _shapes(agent, name, every[name]) for name in groups}


def meta(agent: DQN) -> dict[str, Any]:
    """Returns the part of a checkpoint that is not arrays."""
    learning = agent.model_learning if isinstance(agent, Dyna) else None
    return {
        "config": agent.config.as_dict(),
        "counters": dataclasses.asdict(agent.counters),
        "trust": dataclasses.asdict(learning.trust if learning else Trust()),
        "random_state": agent.rng.bit_generator.state,
        "game": describe_game(agent.spec.observation),
        "variables": layout(agent, _all_variables(agent)),
    }


def arrays(agent: DQN) -> Iterator[tuple[str, Array]]:
    yield from ((name, flatten(group)) for name, group in _all_variables(agent).items())
    yield from ((f"state/{name}", array) for name, array in own_state(agent).items())
    yield from agent.familiarity.state().items()
    if agent.config.save_replay:
        yield from ((f"replay/{name}", array) for name, array in agent.replay.state())
        if len(imagined := agent.imagined_replay) and agent.schedules.unfinished:
            yield from ((f"imagined/{name}", array) for name, array in imagined.state())


def own_state(agent: DQN) -> dict[str, Array]:
    state = {name: np.asarray(value) for name, value in agent.state().items()}
    for name, array in state.items():
        if array.dtype.hasobject:
            raise UsageError(f"state must return numbers and arrays, and {name} is neither")
    return state


def restore(agent: DQN, checkpoint: Checkpoint) -> None:
    for name, group in _all_variables(agent).items():
        _assign(agent, name, group, checkpoint)
    with checkpoint.reading():
        vars(agent.counters).update(checkpoint.counters)
        agent.progress = agent.schedules.progress
        agent.familiarity.restore(checkpoint)
        agent.rng.bit_generator.state = checkpoint.meta["random_state"]
        if isinstance(agent, Dyna) and (learning := agent.model_learning):
            learning.trust = Trust.from_stored(checkpoint.meta["trust"])
            agent.uncertainty_limit = learning.uncertainty_limit
            agent.model_ready |= agent.counters.model_updates >= agent.config.model_warmup
        if replay := checkpoint.under("replay/"):
            agent.replay.restore(replay)
        else:
            agent.limiter.wait_for_refill()
        if imagined := checkpoint.under("imagined/"):
            agent.imagined_replay.restore(imagined)
    if state := checkpoint.under("state/"):
        agent.load_state(dict(state))


def _assign(agent: DQN, name: str, group: list[Any], checkpoint: Checkpoint) -> None:
    """Gives each variable the saved values of its name, or raises `UsageError`."""
    if name not in checkpoint:
        raise UsageError(f"{checkpoint.path} has no {name} variables: has the method changed?")
    shapes = _shapes(agent, name, group)
    unnamed = _format_1_layout(agent, name, group) if checkpoint.format_version == 1 else None
    saved = checkpoint.variables(name, unnamed)
    if checkpoint.format_version < 3:
        fresh = {key: each.numpy() for key, each in zip(shapes, group, strict=True)}
        saved = format_2.upgraded(name, saved, fresh)
    misfits = [f"it has no {name}/{key}" for key in shapes if key not in saved]
    misfits += [f"this agent has no {name}/{key}" for key in saved if key not in shapes]
    misfits += [
        f"{name}/{key} is {saved[key].shape} there and {tuple(shape)} here"
        for key, shape in shapes.items()
        if key in saved and saved[key].shape != tuple(shape)
    ]
    if misfits:
        more = f"; and {len(misfits) - 4} more" if len(misfits) > 4 else ""
        raise UsageError(f"{checkpoint.path} does not fit: {'; '.join(misfits[:4])}{more}")
    unflatten(group, np.concatenate([saved[key].ravel() for key in shapes]))


def _shapes(agent: DQN, name: str, group: list[Any]) -> dict[str, list[int]]:
    if name.endswith("optimizer"):
        keys = naming.optimizer_names(group, _trained_names(agent, name, _trained(agent, name)))
    elif network := _network(agent, name):
        keys = naming.names(network, group)
    else:
        keys = naming.names(agent, group, skip=_Q_NETWORKS)
    return {key: [*map(int, each.shape)] for key, each in zip(keys, group, strict=True)}


def _format_1_layout(agent: DQN, name: str, group: list[Any]) -> dict[str, list[int]]:
    """Returns the names and shapes that a vector of format 1 would have been saved with."""
    shapes, network = _shapes(agent, name, group), _network(agent, name)
    if network is None:
        return shapes
    ordered = format_1.weights_in_order(network)
    if not name.endswith("optimizer"):
        keys = list(_shapes(agent, name, ordered))
    else:
        trained = _trained(agent, name)
        ranks = {id(variable): rank for rank, variable in enumerate(ordered)}
        trained.sort(key=lambda variable: ranks.get(id(variable), math.inf))
        keys = naming.optimizer_names(group, _trained_names(agent, name, trained))
    return {key: shapes[key] for key in keys if not format_2.is_newer(name, key)}


def _network(agent: DQN, name: str) -> Any:
    """Returns the network that a group of variables makes up or trains, if there is one."""
    if name in ("model", "model_optimizer") and isinstance(agent.dynamics, LearnedDynamics):
        return agent.dynamics.model
    if name == "memory":
        return agent.memory_cell
    name = "online" if name == "optimizer" else name
    return getattr(agent, name) if name in _Q_NETWORKS else None


def _trained(agent: DQN, optimizer: str) -> list[Any]:
    if optimizer == "optimizer":
        return list(agent.trainable_variables())
    return list(agent.model_trainer.trainable) if agent.model_trainer else []


def _trained_names(agent: DQN, optimizer: str, trained: list[Any]) -> list[str]:
    network = _network(agent, optimizer)
    inside = list(network.weights) if network else []
    known = dict(zip(map(id, inside), naming.names(network, inside), strict=True))
    others = [variable for variable in trained if id(variable) not in known]
    for variable, key in zip(others, naming.names(agent, others, skip=_Q_NETWORKS), strict=True):
        known[id(variable)] = f"agent.{key}"
    return [known[id(variable)] for variable in trained]


def _acting_variables(agent: DQN) -> dict[str, list[Any]]:
    model = agent.dynamics.model.weights if isinstance(agent.dynamics, LearnedDynamics) else []
    groups = {"policy": agent.policy.weights, "model": model, "shared": agent.shared_variables()}
    groups["memory"] = agent.memory_cell.weights if agent.memory_cell else []
    return {name: group for name, group in groups.items() if group}


def _all_variables(agent: DQN) -> dict[str, list[Any]]:
    groups = _acting_variables(agent)
    known = {id(each) for group in (agent.online.weights, *groups.values()) for each in group}
    groups |= {
        "online": agent.online.weights,
        "target": agent.target.weights,
        "optimizer": agent.q_update.optimizer.variables,
        "trained": [each for each in agent.trainable_variables() if id(each) not in known],
    }
    groups |= agent.model_trainer.variables() if agent.model_trainer else {}
    return {name: group for name, group in groups.items() if group}
