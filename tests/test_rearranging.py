"""Rollouts' starts are new levels, and ones that the game could have dealt."""

import numpy as np
import pytest

from dyna_dqn.agents.imagination.rearranging import Rearranger
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.collection import Collector
from dyna_dqn.specs import Spec


def real(name, steps=256, **settings):
    game, rng = open_game(Config(game=name, **settings)), np.random.default_rng(0)
    collector = Collector(game, 64, ({"seed": n} for n in range(10**6)).__next__)
    chunk, _ = collector.collect(lambda obs: game.spec.random_actions(obs, rng), steps, steps)
    return game.spec, chunk.obs


def rearranged(spec, obs, share, rng):
    return Rearranger(spec)(obs, share, rng)


def kinds_of_cell(grid):
    return sorted(map(tuple, grid.reshape(-1, grid.shape[-1])))


@pytest.mark.parametrize("name", ["ProcMaze-v0", "RandDistShift-v0", "MiniGrid-DoorKey-6x6-v0"])
def test_new_grids_hold_the_same_things_and_only_where_such_things_have_been(name):
    (spec, earlier), rng = real(name, steps=4096), np.random.default_rng(0)
    rearranger, obs = Rearranger(spec), earlier[::15][:256]
    rearranger(earlier, 0, rng)
    kept, new = obs.copy(), rearranger(obs, 0.75, rng)
    assert np.array_equal(obs, kept) and np.array_equal(new[192:], obs[192:])
    assert new.dtype == obs.dtype and spec.valid(new).all()
    known = {each.tobytes() for each in obs}
    assert np.mean([each.tobytes() not in known for each in new[:192]]) > 0.1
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


def test_a_ball_keeps_its_trail():
    spec, obs = real("MinAtar/Breakout-v1")
    new = rearranged(spec, obs, 1, np.random.default_rng(0))
    ball, trail = (np.argwhere(new[..., channel])[:, 1:] for channel in (1, 2))
    assert np.abs(ball - trail).max() == 1
    assert not np.array_equal(new, obs)


def test_a_pile_is_not_hung_from_the_ceiling_though_its_blocks_fall_through_every_cell():
    rng, obs = np.random.default_rng(0), np.zeros((500, 4, 8, 1), np.uint8)
    obs[:, :, 6:] = 1
    obs[np.arange(500), rng.integers(4, size=500), rng.integers(6, size=500)] = 1
    obs[:20, :, 6:] = 0
    new = rearranged(Spec("grid", (4, 8, 1), 2, (2,)), obs, 1, rng)
    assert new[20:, :, 6:].all()


@pytest.mark.parametrize(("name", "frames"), [("ProcMaze-v0", 2), ("CartPole-v1", 1)])
def test_anything_but_a_plain_grid_is_left_alone(name, frames):
    spec, obs = real(name, frame_stack=frames)
    assert np.array_equal(rearranged(spec, obs, 1, np.random.default_rng(0)), obs)
