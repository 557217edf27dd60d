import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from dyna_dqn import seeds
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.randdistshift import VARIANTS
from dyna_dqn.envs.randdistshift.levels import SPLITS, Levels
from dyna_dqn.envs.randdistshift.rules import GOAL, LAVA, Rules
from dyna_dqn.envs.randdistshift.solver import solve

LEFT, RIGHT, FORWARD = range(3)


def layout(*rows, key=False):
    """Reads a level as it is drawn, with y going down."""
    classes = ".LGKF>v<^" if key else ".LG>v<^"
    return np.array([[classes.index(letter) for letter in row] for row in rows], np.uint8).T


def start(cells, game="RandDistShift-v0"):
    env = gym.make(game, size=len(cells))
    return env, env.reset(options={"layout": cells})[0]


@pytest.mark.parametrize("game", VARIANTS)
def test_passes_gymnasiums_checker_and_renders(game):
    check_env(gym.make(game).unwrapped, skip_render_check=True)
    env = gym.make(game, render_mode="rgb_array")
    env.reset(seed=0)
    assert env.render().shape == (256, 256, 3)
    assert env.render().std() > 0


# Measured on the generator of Zhao et al.: mean lava, its range, and mean optimal actions.
@pytest.mark.parametrize(
    ("split", "lava", "least", "most", "actions"),
    [
        ("train", 16.3, 14, 19, 12.6),
        ("ood_0.25", 11.5, 9, 14, 12.1),
        ("ood_0.35", 16.3, 14, 19, 12.6),
        ("ood_0.45", 21.1, 19, 23, 13.1),
        ("ood_0.55", 25.9, 24, 28, 13.6),
    ],
)
def test_levels_match_the_published_generator(split, lava, least, most, actions):
    levels = Levels(Rules(), 8, *SPLITS[split])
    drawn = np.array([levels.draw(seed) for seed in range(2000)])
    counts = (drawn == LAVA).sum(axis=(1, 2))
    lengths = [len(solve(level, Rules()).actions) for level in drawn]
    assert counts.mean() == pytest.approx(lava, abs=0.2)
    assert (counts.min(), counts.max()) == (least, most)
    assert min(lengths) > 0
    assert np.mean(lengths) == pytest.approx(actions, abs=0.3)

    across = drawn if split == "train" else drawn.transpose(0, 2, 1)
    agent, goal = np.nonzero(across > GOAL)[1], np.nonzero(across == GOAL)[1]
    assert set(agent) == {0, 7}
    assert (agent + goal == 7).all()
    assert not (across[:, [0, 7]] == LAVA).any()


def test_a_seed_names_a_level_and_every_reset_draws_another():
    env = gym.make("RandDistShift-v0")
    first = env.reset(seed=5)[0]
    assert (env.reset()[0] != first).any()
    assert (env.reset(seed=5)[0] == first).all()


def test_observations_use_minigrids_codes():
    _, obs = start(layout("v...", ".L..", "...G", "...."))
    assert obs.dtype == np.uint8
    cells = [obs[place].tolist() for place in ((0, 0), (1, 0), (1, 1), (3, 2))]
    assert cells == [[10, 0, 1], [1, 0, 0], [9, 0, 0], [8, 1, 0]]


@pytest.mark.parametrize(("row", "reward"), [(">G..", 1), (">L.G", 0)])
def test_goal_and_lava_terminate_with_the_agent_on_them(row, reward):
    env, _ = start(layout(row, "....", "....", "...."))
    obs, *rest = env.step(FORWARD)
    assert rest[:3] == [reward, True, False]
    assert obs[1, 0].tolist() == [10, 0, 0]


def test_the_edge_blocks_and_time_truncates():
    env, first = start(layout("<..G", "....", "....", "...."))
    steps = [env.step(FORWARD) for _ in range(64)]
    assert (steps[0][0] == first).all()
    assert [step[3] for step in steps] == [False] * 63 + [True]
    assert not any(step[2] for step in steps)


def test_a_win_on_the_last_step_is_no_truncation():
    env, _ = start(layout("^G..", "....", "....", "...."))
    for action in [FORWARD] * 62 + [RIGHT]:
        env.step(action)
    assert env.step(FORWARD)[1:4] == (1, True, False)


def test_the_goal_opens_only_with_the_key():
    env, _ = start(layout(">GK.", "....", "....", "....", key=True), "RandDistShiftKey-v0")
    straight, back = 1, 3
    assert env.step(straight)[1:3] == (0, False)
    assert env.step(straight)[1:3] == (0.5, False)
    obs, *rest = env.step(back)
    assert rest[:2] == [0.5, True]
    assert obs[2, 0, 0] == 3  # floor


def test_solver_against_a_level_worked_by_hand():
    solution = solve(layout(">L.G", "...L", "LLLL", "...."), Rules(), gamma=0.5)
    f = FORWARD
    assert solution.actions == [RIGHT, f, LEFT, f, f, LEFT, f, RIGHT, f]
    assert solution.optimal.tolist() == [False, True, False]
    assert solution.total_reward == 0.5**8
    assert solve(layout("<..G", "....", "....", "...."), Rules()).optimal.tolist() == [1, 1, 0]
    assert solve(layout(">L.G", ".L..", ".L..", ".L.."), Rules()).actions == []


@pytest.mark.parametrize("name", VARIANTS)
def test_the_solvers_actions_win_in_the_environment(name):
    game = open_game(Config(game=name, size_world=6))
    env = game.make()
    for seed in range(20):
        cells = game.encode([env.reset(seed=seed)[0]])[0, ..., 0]
        steps = [env.step(action) for action in solve(cells, env.unwrapped.rules).actions]
        assert sum(step[1] for step in steps) == 1
        assert steps[-1][2]


@pytest.mark.parametrize("name", VARIANTS)
def test_true_dynamics_agree_with_the_environment(name):
    game, rng = open_game(Config(game=name, size_world=4)), np.random.default_rng(0)
    env, rows = game.make(), []
    obs = env.reset(seed=0)[0]
    for action in rng.integers(game.spec.num_actions, size=3000):
        after, reward, terminated, truncated, _ = env.step(action)
        rows.append((obs, action, reward, after, terminated))
        obs = env.reset()[0] if terminated or truncated else after
    obs, action, reward, after, terminated = map(np.array, zip(*rows, strict=True))
    outcome = game.true_dynamics().step(game.encode(obs), action, rng)
    assert reward.sum() > 5
    assert (outcome.next_obs[..., 0] == game.encode(after)[..., 0]).all()
    assert (outcome.reward == reward).all()
    assert (outcome.terminated == terminated).all()


def test_prepared_layouts_are_the_levels_that_reset_draws():
    game = open_game(Config(game="RandDistShiftColour-v0"))
    split = game.splits["ood_0.45"]
    env = game.make(split)
    for seed, level in zip((3, 4), game.layouts(split, [3, 4]), strict=True):
        assert (env.reset(seed=seed, options={"layout": level})[0] == env.reset(seed=seed)[0]).all()


def test_training_reported_and_validation_levels_never_meet():
    most, last = seeds.LEVELS_PER_SET, seeds.LEVEL_SETS - 1
    reported, validation = (seeds.evaluation_levels(0, most, validation=v) for v in (False, True))
    assert reported.stop <= validation.start
    assert validation.stop <= seeds.evaluation_levels(1, 1).start
    highest = seeds.evaluation_levels(last, most, validation=True)[-1]
    assert reported.start == 2**30 and highest < 2**31
    for stream, index in ((0, 0), (2**31 - 1, 0), (2**31 - 1, 10**12)):
        assert 10**6 < seeds.training_level(stream, index) < reported.start
