"""Checkpoints load by name, whatever order the layers were made in."""

import json
import zipfile

import numpy as np
import pytest

from dyna_dqn import runtime
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.errors import UsageError
from dyna_dqn.models import format_2
from dyna_dqn.store import checkpoints
from dyna_dqn.store.checkpoints import Checkpoint
from tests.runs import CORRIDOR

runtime.import_tensorflow()

import keras  # noqa: E402
import tensorflow as tf  # noqa: E402

from dyna_dqn.agents import weights  # noqa: E402
from dyna_dqn.agents.dyna import Dyna  # noqa: E402
from dyna_dqn.agents.methods import make_actor, make_learner  # noqa: E402
from dyna_dqn.models.encoders import Encoder  # noqa: E402
from dyna_dqn.models.world_models import WorldModel  # noqa: E402

PARTS = {"first": 4, "second": 4}  # what the classes below make, in order. Tests change it.
SWAPPED = {"second": 4, "first": 4}


def make_parts(owner):
    for name, size in PARTS.items():
        setattr(owner, name, layer := keras.layers.Dense(size))
        layer.build((None, 1))


class TwoLayers(Encoder):
    def __init__(self, spec, config):
        super().__init__(spec, config)
        make_parts(self)

    def call(self, obs):
        return self.first(tf.cast(obs, tf.float32))


class TwoLayerModel(WorldModel):
    def __init__(self, spec, config):
        super().__init__(spec, config)
        make_parts(self)

    def transition(self, inputs, action):
        return inputs, action


class Helper:
    def __init__(self):
        make_parts(self)


class WithHelper(Dyna):
    def setup(self):
        self.helper = Helper()

    def shared_variables(self):
        return [each for layer in vars(self.helper).values() for each in layer.weights]

    def trainable_variables(self):
        return super().trainable_variables() + self.shared_variables()


OWN = {"type_extractor": TwoLayers, "world_model": TwoLayerModel}


def learner(**settings):
    config = Config(**CORRIDOR | settings)
    return make_learner(open_game(config), config, 0)


def save(agent, path):
    """Gives every variable values of its own first."""
    rng = np.random.default_rng(0)
    for group in weights._all_variables(agent).values():
        for variable in group:
            variable.assign(rng.integers(1, 10**6, variable.shape).astype(variable.dtype))
    checkpoints.write(path, weights.meta(agent), weights.arrays(agent))
    return Checkpoint.open(path)


def in_format_1(checkpoint, name):
    if not name.startswith("model"):
        return checkpoint[name]
    named = checkpoint.variables(name).items()
    return np.concatenate([x.ravel() for key, x in named if not format_2.is_newer(name, key)])


def as_format_1(checkpoint, path):
    with zipfile.ZipFile(path, "w") as old:
        for name in checkpoint:
            with old.open(f"{name}.npy", "w") as member:
                np.save(member, in_format_1(checkpoint, name))
        meta = {k: x for k, x in checkpoint.meta.items() if k not in ("variables", "game")}
        old.writestr("meta.json", json.dumps(meta | {"format_version": 1}))
    return Checkpoint.open(path)


def with_slots(optimizer, layer):
    """Returns a layer's weights and their Adam slots, found without the code under test."""
    places = [optimizer._get_variable_index(each) for each in layer.weights]
    slots = [kind[i] for kind in (optimizer._momentums, optimizer._velocities) for i in places]
    return [each.numpy().tolist() for each in layer.weights + slots]


def seen_by_hand(agent):
    q, model = agent.q_update.optimizer, agent.model_trainer._optimizer
    owners = [(q, agent.online.encoder), (model, agent.dynamics.model)]
    owners += [(q, agent.helper)] if isinstance(agent, WithHelper) else []
    found = [with_slots(o, getattr(owner, name)) for o, owner in owners for name in SWAPPED]
    return [*found, *(with_slots(q, layer) for layer in (agent.online.head, *agent.online.norms))]


def test_swapped_layers_and_their_optimizer_slots_load_as_they_were(tmp_path, monkeypatch):
    saved = save(first := learner(**OWN, method=WithHelper), tmp_path / "a.npz")
    assert {"encoder/first/kernel", "hidden/0/bias"} <= saved.variables("policy").keys()
    assert [*saved.variables("shared")][:2] == ["helper/first/kernel", "helper/first/bias"]
    monkeypatch.setitem(globals(), "PARTS", SWAPPED)
    weights.restore(second := learner(**OWN, method=WithHelper), saved)
    assert seen_by_hand(second) == seen_by_hand(first)
    assert not np.array_equal(weights.publish(second).policy, saved["policy"])

    heir = learner(**OWN, method=WithHelper)
    actor = make_actor(open_game(heir.config), heir.config)
    for agent in (heir, actor):
        weights.load_saved(agent, saved)
        assert np.array_equal(agent.helper.first.kernel, first.helper.first.kernel)
        assert np.array_equal(agent.dynamics.model.first.bias, first.dynamics.model.first.bias)
    for network in (heir.online, heir.target, actor.policy):
        assert np.array_equal(network.encoder.first.kernel, first.policy.encoder.first.kernel)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"first": 4, "other": 4}, "no policy/encoder/other/kernel.*no policy/encoder/second/"),
        ({"first": 4, "second": 3}, r"encoder/second/kernel is \(1, 4\) there and \(1, 3\) here"),
    ],
)
def test_a_mismatch_is_refused_by_name(tmp_path, monkeypatch, parts, cause):
    saved = save(learner(**OWN), tmp_path / "a.npz")
    monkeypatch.setitem(globals(), "PARTS", parts)
    changed = learner(**OWN)
    for load in (weights.restore, weights.load_saved):
        with pytest.raises(UsageError, match=cause):
            load(changed, saved)


def test_format_1_loads_into_a_users_own_networks(tmp_path, monkeypatch):
    old = as_format_1(save(first := learner(**OWN), tmp_path / "a.npz"), tmp_path / "b.npz")
    weights.restore(second := learner(**OWN), old)
    assert seen_by_hand(second) == seen_by_hand(first)
    monkeypatch.setitem(globals(), "PARTS", {"first": 4, "second": 3})
    with pytest.raises(UsageError, match=r"policy has \d+ numbers there and \d+ here"):
        weights.restore(learner(**OWN), old)


def test_format_1_survives_a_reordering_of_the_built_in_layers(tmp_path, monkeypatch):
    old = as_format_1(save(first := learner(**OWN), tmp_path / "a.npz"), tmp_path / "b.npz")
    build = Dyna.q_network.__init__

    def build_backwards(network, *arguments):
        build(network, *arguments)
        network._layers.reverse()

    monkeypatch.setattr(Dyna.q_network, "__init__", build_backwards)
    weights.restore(second := learner(**OWN), old)
    assert seen_by_hand(second) == seen_by_hand(first)
    assert not np.array_equal(weights.publish(second).policy, old["policy"])


def test_names_owe_nothing_to_what_the_process_made_before():
    settings = {"game": "RandDistShift-v0", "type_extractor": "set", "world_model": "bottleneck"}
    first, second = (weights.meta(learner(**settings))["variables"] for _ in range(2))
    assert first == second
    assert not [name for group in first.values() for name in group if "unnamed" in name]
