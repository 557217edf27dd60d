"""Rollouts' starts are new levels, and ones that the game could have dealt."""

import numpy as np
import pytest

from dyna_dqn.agents.rearranging import rearranged
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.collection import Collector
from dyna_dqn.specs import Spec


def real(name, **settings):
    game, rng = open_game(Config(game=name, **settings)), np.random.default_rng(0)
    collector = Collector(game, 64, ({"seed": n} for n in range(10**6)).__next__)
    chunk, _ = collector.collect(lambda obs: game.spec.random_actions(obs, rng), 256, 256)
    return game.spec, chunk.obs


def kinds_of_cell(grid):
    return sorted(map(tuple, grid.reshape(-1, grid.shape[-1])))


@pytest.mark.parametrize("name", ["ProcMaze-v0", "RandDistShift-v0", "MiniGrid-DoorKey-6x6-v0"])
def test_new_grids_hold_the_same_things_and_only_where_such_things_have_been(name):
    spec, obs = real(name)
    kept, new = obs.copy(), rearranged(spec, obs, 0.75, np.random.default_rng(0))
    assert np.array_equal(obs, kept) and np.array_equal(new[192:], obs[192:])
    assert new.dtype == obs.dtype and spec.valid(new).all()
    known = {each.tobytes() for each in obs}
    assert np.mean([each.tobytes() not in known for each in new[:192]]) > 0.5
    before, after = spec.split(obs)[0], spec.split(new)[0]
    assert [*map(kinds_of_cell, before)] == [*map(kinds_of_cell, after)]
    assert (after[:, None] == before).any(axis=1).all()


def test_a_floor_stays_at_the_bottom_and_a_picture_is_mirrored_left_to_right():
    obs = np.zeros((200, 3, 3, 1), np.uint8)
    obs[:, :, 2], obs[1:, 0, :2], obs[0, 2, :2] = 1, 2, 2
    new = rearranged(Spec("grid", (3, 3, 1), 2, (3,)), obs, 1, np.random.default_rng(0))
    mirrored, same = ((new == grid).all(axis=(1, 2, 3)) for grid in obs[:2])
    assert (mirrored | same).all() and mirrored.mean() == pytest.approx(0.5, abs=0.1)


def test_a_mazes_walls_are_mirrored_whole_and_its_player_never_lands_in_one():
    spec, obs = real("ProcMaze-v0")
    for old, new in zip(obs, rearranged(spec, obs, 1, np.random.default_rng(0)), strict=True):
        walls = [np.rot90(side, n) for side in (old[..., 2], old[..., 2].T) for n in range(4)]
        assert any(np.array_equal(new[..., 2], each) for each in walls)
        assert not (new[..., 0] & new[..., 2]).any()


@pytest.mark.parametrize(("name", "frames"), [("ProcMaze-v0", 2), ("CartPole-v1", 1)])
def test_anything_but_a_plain_grid_is_left_alone(name, frames):
    spec, obs = real(name, frame_stack=frames)
    assert np.array_equal(rearranged(spec, obs, 1, np.random.default_rng(0)), obs)
