"""Placement, on a second logical CPU, and the warnings about GPUs."""

import subprocess
import sys

import pytest

from dyna_dqn import api, devices
from tests.runs import ROOT

pytestmark = pytest.mark.slow

PROGRAM = """
import queue
from dyna_dqn import runtime
runtime.import_tensorflow()
import tensorflow as tf
[cpu] = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from dyna_dqn.agents import methods, weights
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.mp.learner import announce_device
from dyna_dqn.specs import Transitions
game = open_game(config := Config(game="FrozenLake-v1", gpu_explorer=1))
steps = Transitions.empty(game.spec, 8)
steps.reward[:] = 1
with tf.device("CPU:1"):
    learner = methods.make_learner(game, config, 0)
    learner.observe(steps)
    learner.counters.updates_owed, learner.counters.model_updates_owed = 16, 8
    assert learner.learn() and learner.learn() and learner.counters.updates
    values = learner.q_values(steps.obs)
actor = methods.make_actor(game, config)
weights.load(actor, weights.publish(learner))
announce_device(learner, reports := queue.Queue())
print(reports.get().text)
every = learner.target.weights + learner.q_update.optimizer.variables
every += learner.dynamics.model.weights
print({each.value.device[-5:] for each in every}, actor.policy.device)
print((actor.q_values(steps.obs) == values).all())
"""


def test_a_learner_stays_on_its_device_says_so_and_feeds_an_actor_on_another(xla):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines() == ["The learner is on CPU:1.", "{'CPU:1'} CPU:0", "True"]
    assert "gpu_explorer asked for a GPU, and TensorFlow sees none" in done.stderr


@pytest.mark.parametrize(
    ("device", "cards", "visible", "warns"),
    [
        ("CPU:0", 1, "0", True),
        ("CPU:0", 1, "", False),
        ("CPU:0", 0, "0", False),
        ("GPU:0", 1, "0", False),
    ],
)
def test_a_gpu_that_is_there_and_unused_is_warned_of(
    tmp_path, monkeypatch, device, cards, visible, warns
):
    for card in range(cards):
        (tmp_path / str(card)).mkdir()
    monkeypatch.setattr(devices, "_CARDS", tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert ("does not use" in (devices.gpu_warning(device, []) or "")) == warns


def test_memory_grows_on_every_gpu_unless_the_caller_has_settled_it(tensorflow, monkeypatch):
    def grow(device, on):
        grown.append((device, on))
        raise RuntimeError("Physical devices cannot be modified after being initialized")

    grown = []
    monkeypatch.setattr(tensorflow.config, "list_physical_devices", lambda kind: [0, 1])
    monkeypatch.setattr(tensorflow.config.experimental, "set_memory_growth", grow)
    devices.share_gpu_memory()
    assert grown == [(0, True), (1, True)]


def test_load_policy_shares_the_gpu(tensorflow, monkeypatch):
    calls = []
    monkeypatch.setattr(devices, "share_gpu_memory", lambda: calls.append(1))
    api.load_policy(ROOT / "tests/fixtures/format_1/tests.games_Corridor-v0/DQN_Dyna/default/0")
    assert calls
