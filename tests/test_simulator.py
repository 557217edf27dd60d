"""A loaded model as a simulator, a forecaster and a likelihood."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces as s
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import TimeLimit

from dyna_dqn import api, seeds
from dyna_dqn.agents.methods import make_actor
from dyna_dqn.agents.policy import Policy
from dyna_dqn.agents.trained_model import Model
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.errors import UsageError
from dyna_dqn.experiments.evaluate import model_checks
from dyna_dqn.main import main
from dyna_dqn.specs import Outcome, Spec, Transitions
from tests.agents import fake_actor
from tests.cues import Signs, marked, showing
from tests.runs import ROOT

pytestmark = pytest.mark.usefixtures("tensorflow")
STORED = ROOT / "tests/fixtures/format_2"


def untrained(**settings):
    game = open_game(config := Config(size_model=8, size_hidden=8, **settings).settled())
    return Model(Policy(game, make_actor(game, config)), seed=0)


class Drift:
    """Adds 1 to every entry. Action 1 pays 20 once in ten, and ends the episode once in four."""

    def step(self, obs, action, rng):
        prize, end = (action == 1) & (rng.random((2, len(obs))) < [[0.1], [0.25]])
        return Outcome(obs + 1, 20 * prize.astype(np.float32), end, np.full(len(obs), 0.5))


def drifting(**settings):
    game = open_game(config := Config(**{"game": "CartPole-v1"} | settings).settled())
    return Model(Policy(game, fake_actor(game.spec, config, Drift())), seed=0)


@pytest.mark.lowest
@pytest.mark.parametrize("name", ["CartPole-v1", "MiniGrid-Empty-5x5-v0", "Taxi-v4"])
def test_the_simulator_has_the_games_spaces_and_passes_gymnasiums_check(name):
    stored = STORED / name / "DQN_Dyna/default/0"
    model = api.load_model(stored) if stored.exists() else untrained(game=name)
    with model.as_env() as env, model.game.make() as real:
        assert (env.observation_space, env.action_space) == (
            real.observation_space,
            real.action_space,
        )
        check_env(env, skip_render_check=True)
        assert ("action_mask" in env.reset()[1]) == (name == "Taxi-v4")
    envs = model.as_vector_env(3)
    envs.reset(seed=0)
    assert envs.step(envs.action_space.sample())[0] in envs.observation_space
    envs.close()


def test_an_episode_is_imagined_from_a_real_start_and_cut_where_the_game_cuts():
    with drifting(max_episode_steps=3).as_env() as env:
        first, _ = env.reset(seed=1)
        steps = [env.step(0) for _ in range(3)]
    assert 0 < abs(first).max() < 0.05
    assert steps[-1][0] == pytest.approx(first + 3)
    assert [step[1:4] for step in steps] == [(0, False, False)] * 2 + [(0, False, True)]
    assert steps[0][4] == {"uncertainty": 0.5}


def test_a_vector_simulator_starts_only_the_episodes_that_have_ended():
    envs = drifting().as_vector_env(400)
    assert envs.max_episode_steps == 500
    envs.reset(seed=0)
    ended = envs.step(np.ones(400, int))[2]
    obs, reward, terminated, _, _ = envs.step(np.ones(400, int))
    assert ended.mean() == pytest.approx(0.25, abs=0.07)
    assert obs.round()[:, 0].tolist() == np.where(ended, 0, 2).tolist()
    assert not reward[ended].any() and not terminated[ended].any()


def test_an_impossible_sample_is_drawn_again_and_then_ends_the_episode():
    """The lake has 16 places, and this model's next one is never among them after action 0."""

    def step(obs, action, rng):
        after = np.where((action == 0) | (rng.random(len(obs)) < 0.3), 16, 5)
        return Outcome(after[:, None].astype(obs.dtype), after * 1.0, after < 0, after * 0.0)

    model = drifting(game="FrozenLake-v1")
    model._dynamics = SimpleNamespace(step=step)
    envs = model.as_vector_env(20)
    envs.reset(seed=0)
    obs, reward, _, truncated, _ = envs.step(np.arange(20) % 2)
    assert obs.tolist() == reward.tolist() == [0, 5] * 10
    assert truncated.tolist() == [True, False] * 10


def test_a_first_observation_gets_its_declared_type_and_a_wrappers_limit_is_found():
    def game():
        return TimeLimit(Signs(s.Box(0, 3, (5, 5), np.uint8), marked((5, 5), np.float64)), 200)

    envs = drifting(game=game).as_vector_env(2)
    assert envs.reset()[0] in envs.observation_space and envs.max_episode_steps == 200


class CutsItself(Signs):
    seeds = []  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        self.taken = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.taken += 1
        return super().step(action)[0], 0.0, False, self.taken == 7, {}


def test_a_games_own_limit_is_found_and_no_start_is_a_held_out_level():
    envs = drifting(game=CutsItself).as_vector_env(20)
    assert envs.max_episode_steps == 7
    envs.reset(seed=seeds.evaluation_levels(0, 1)[0])
    assert all(seed in seeds.TRAINING_LEVELS for seed in CutsItself.seeds[-20:])


@pytest.mark.slow
def test_the_manuals_recipe_runs_as_written(tmp_path, monkeypatch, capsys):
    recipe = (ROOT / "docs/python.md").read_text().split("## Using the model")[1]
    shutil.copytree(STORED / "CartPole-v1", runs := tmp_path / "runs/CartPole-v1")
    (runs / "DQN_Dyna/default/0").rename(runs / "DQN_Dyna/default/1")
    monkeypatch.chdir(tmp_path)
    exec(recipe.split("```")[1].removeprefix("python"), {})
    assert capsys.readouterr().out.startswith("Forecast(reward=array([")


def test_predict_gives_means():
    said = drifting().predict(np.zeros((2, 4)), [0, 1], samples=20_000)
    assert said.reward == pytest.approx([0, 2], abs=0.15)
    assert said.terminated == pytest.approx([0, 0.25], abs=0.01)
    assert said.uncertainty == pytest.approx(0.5)
    with pytest.raises(UsageError, match="2 observations and 1 actions"):
        drifting().predict(np.zeros((2, 4)), [0])


@pytest.mark.parametrize("settings", [{}, {"world_model": "mlp", "size_ensemble": 2}])
def test_the_likelihoods_of_all_outcomes_sum_to_one_and_are_the_odds_of_the_samples(settings):
    model = untrained(game="FrozenLake-v1", **settings)
    for member in model._dynamics.members:
        member.note_evidence(10**9, np.zeros(1))  # so that no outcome is too rare to be drawn
    odds = np.exp(model.log_prob([4] * 32, [1] * 32, [*range(16)] * 2, [0] * 16 + [1] * 16))
    assert odds.sum() == pytest.approx(1, abs=1e-4)
    after, _, ended = model.step([4] * 8000, [1] * 8000)
    assert np.bincount(after + 16 * ended, minlength=32) / 8000 == pytest.approx(odds, abs=0.015)


def test_a_vectors_density_integrates_to_one_in_the_games_own_units():
    game = showing(s.Box(-100, 100, (1,)), lambda sign, rng: rng.normal(0, 5, 1).astype("f"))
    model, rng = untrained(game=game), np.random.default_rng(0)
    model._dynamics.model.observe(*rng.normal(0, 5, (2, 64, 1)).astype(np.float32))
    places = np.linspace(-100, 100, 501)[:, None]
    densities = sum(
        np.exp(model.log_prob(0 * places, [0] * 501, places, [ended] * 501)) for ended in (0, 1)
    )
    assert densities.sum() * 0.4 == pytest.approx(1, abs=1e-3)


def test_the_error_by_depth_is_that_of_a_model_whose_drift_is_known():
    """The game stands still in episodes of three steps, at 0 or 4, so its deviation is 2."""
    spec = Spec("vector", (1,), 2, low=(-9,), high=(9,))
    steps = Transitions.empty(spec, 6)
    steps.obs[3:] = steps.next_obs[3:] = 4
    steps.successor[:] = [1, 1, 0] * 2
    found = model_checks.by_depth(spec, Drift(), steps, np.random.default_rng(0))
    rows = [(1, 6, 0.5, 0, 0), (2, 4, 1, 0, 0), (3, 2, 1.5, 0, 0)]
    assert [tuple(each.values()) for each in found] == rows


def test_calibration_groups_steps_by_what_was_predicted():
    found = model_checks.calibration(np.array([0, 0.05, 1, 1]), np.array([0, 1, 1, 0]))
    assert [tuple(each.values()) for each in found] == [(0.025, 0.5, 2), (1, 0.5, 2)]


@pytest.mark.slow
def test_evaluate_draws_the_model(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(model_checks, "STEPS", 100)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    words = ["evaluate", str(STORED / "CartPole-v1/DQN_Dyna/default/0"), "--episodes", "2"]
    assert main([*words, "--draw_model", str(tmp_path / "none/model")]) == 2
    assert "a folder that exists" in capsys.readouterr().err
    assert main([*words, "--draw_model", str(tmp_path / "model.png"), "--json", "1"]) == 0
    checks = json.loads(capsys.readouterr().out)["model_checks"]["train"]
    assert sum(each["steps"] for each in checks["ending"]) == 100
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.pdf", "model.png"]
