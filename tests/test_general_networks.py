"""The encoder and the world model that find a game's structure from its data."""

import numpy as np
import pytest
import tensorflow as tf

from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.collection import Collector
from dyna_dqn.models.encoders.centred import Centred
from dyna_dqn.specs import Spec, Transitions
from tests.test_models import fit


@pytest.fixture(autouse=True)
def seeded():
    tf.keras.utils.set_random_seed(0)


def studied(name, blind=False):
    game, rng = open_game(config := Config(game=name)), np.random.default_rng(0)
    collector = Collector(game, 4, ({"seed": n} for n in range(10**6)).__next__)
    encoder = Centred(game.spec.main, config)
    for _ in range(8):
        chunk, _ = collector.collect(lambda obs: game.spec.random_actions(obs, rng), 128, 128)
        encoder.study(chunk._replace(action=rng.permutation(chunk.action)) if blind else chunk)
    return encoder


@pytest.mark.parametrize(
    ("name", "planes"),
    [
        *(
            (f"MinAtar/{name}-v1", [1])
            for name in ("Asterix", "Breakout", "Freeway", "SpaceInvaders")
        ),
        ("ProcMaze-v0", [1]),
        ("examples.catch:Catch-v0", [2]),
        ("RandDistShift-v0", [3, 4, 5, 6]),
    ],
)
def test_the_controlled_object_is_found(name, planes):
    assert np.flatnonzero(studied(name).object.numpy()).tolist() == planes


def test_nothing_is_found_where_actions_move_nothing():
    assert not studied("MinAtar/Breakout-v1", blind=True).object.numpy().any()


def test_the_window_moves_with_the_object_and_without_one_every_cell_is_seen():
    encoder = Centred(Spec("grid", (14, 14, 1), 2, (3,)), Config())
    lone = np.eye(196, dtype=np.uint8).reshape(196, 14, 14, 1)
    assert len(np.unique(encoder(lone), axis=0)) == 196
    encoder.object.assign([0, 0, 1])
    grids = np.zeros((2, 14, 14, 1), np.uint8)
    grids[0, 5, 6], grids[0, 7, 5], grids[1, 8, 8], grids[1, 10, 7] = 2, 1, 2, 1
    windows = encoder(grids).numpy()[:, 28 : 28 + 121 * 4].reshape(2, 11, 11, 4)
    assert np.array_equal(*windows) and np.argwhere(windows[0, ..., 1]).tolist() == [[7, 4]]


def test_bits_that_change_together_are_sampled_together_with_their_reward():
    spec, rng = Spec("discrete", (6,), 2, (2,) * 6), np.random.default_rng(0)

    def steps(count=256):
        made, lit = Transitions.empty(spec, count), rng.random(count) < 0.3
        made.next_obs[:], made.reward[:] = lit[:, None], lit
        return made

    outcome = fit(spec, "mixture", steps).step(steps(2000).obs, np.zeros(2000), rng)
    assert (outcome.next_obs == outcome.reward[:, None]).all(axis=1).mean() > 0.99
    assert outcome.reward.mean() == pytest.approx(0.3, abs=0.05)


def test_an_object_that_lands_at_random_is_never_lost_or_doubled():
    spec, rng = Spec("grid", (3, 3, 1), 2, (2,)), np.random.default_rng(0)
    odds = np.array([0.5, 0.2, 0.1, 0.1, 0.1, 0, 0, 0, 0])

    def steps(count=128):
        made = Transitions.empty(spec, count)
        made.obs[:, 2, 2] = made.next_obs.reshape(count, 9)[
            range(count), rng.choice(9, count, p=odds)
        ] = 1
        return made

    landed = fit(spec, "mixture", steps).step(steps(2000).obs, np.zeros(2000), rng).next_obs
    assert (landed.sum(axis=(1, 2, 3)) == 1).all()
    assert landed.mean(axis=0).ravel() == pytest.approx(odds, abs=0.05)


def test_a_vectors_reward_and_ending_follow_from_the_observation_drawn():
    spec, rng = Spec("vector", (1,), 2, low=(-9,), high=(9,)), np.random.default_rng(0)

    def steps(count=256):
        made = Transitions.empty(spec, count)
        made.obs[:] = rng.uniform(-1, 1, (count, 1))
        made.next_obs[:] = made.obs + rng.normal(size=(count, 1))
        made.reward[:] = made.terminated[:] = made.next_obs[:, 0] > 0
        return made

    outcome = fit(spec, "chained", steps).step(steps(2000).obs, np.zeros(2000), rng)
    assert np.array_equal(outcome.reward, outcome.terminated)
    assert (outcome.terminated == (outcome.next_obs[:, 0] > 0)).mean() > 0.95
