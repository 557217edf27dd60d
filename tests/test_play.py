import json
import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pygame
import pytest
from PIL import Image

from dyna_dqn import seeds
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.errors import UsageError
from dyna_dqn.experiments.play import pictures
from dyna_dqn.experiments.play.episodes import Stage
from dyna_dqn.main import main
from dyna_dqn.specs import Outcome
from tests.runs import ROOT
from tests.test_evaluate import write_run


@pytest.fixture
def run(tmp_path, monkeypatch):
    return write_run(tmp_path, monkeypatch)


def play(run, gif, *words):
    assert main(["play", str(run), "--gif", str(gif), *map(str, words)]) == 0
    return json.loads(gif.with_suffix(".actions.json").read_text())


def optimal(game):
    return lambda obs: np.array([game.optimal_actions(obs[0]).argmax()])


def test_the_saved_actions_replay_the_episodes(run, tmp_path):
    record = play(run, tmp_path / "a.gif", "--split", "ood_0.35", "--episodes", 2, "--level", 5)
    assert [each["seed"] for each in record["episodes"]] == list(seeds.evaluation_levels(0, 7))[5:]
    env = gym.make(record["game"], **record["env_kwargs"])
    for episode in record["episodes"]:
        env.reset(seed=episode["seed"])
        assert [env.step(action)[1] for action in episode["actions"]] == episode["rewards"]
        assert (episode["return"], episode["ending"]) == (1, "success")
    frames = sum(len(episode["actions"]) + 1 for episode in record["episodes"])
    assert Image.open(tmp_path / "a.gif").n_frames == frames


@pytest.mark.lowest
def test_imagination_is_drawn_beside_the_episode(run, tmp_path):
    play(run, tmp_path / "a.gif", "--episodes", 1)
    play(run, tmp_path / "b.gif", "--episodes", 1, "--imagine", 1)
    alone, both = Image.open(tmp_path / "a.gif"), Image.open(tmp_path / "b.gif")
    assert both.height == alone.height and both.width > 1.9 * alone.width


def test_the_true_dynamics_imagine_the_real_episode():
    game = open_game(Config())
    moments = list(Stage(game, {}).play(optimal(game), game.true_dynamics(), 0, 99))
    assert all(pictures.alike(m.real.picture, m.imagined.picture) for m in moments)
    assert all(m.observed is None for m in moments)
    assert len({m.imagined.picture.tobytes() for m in moments}) == len(moments)
    assert moments[-1].imagined[1:] == (1, "ended")


def test_the_rollout_is_open_loop_and_stops_when_the_model_says():
    game, given = open_game(Config()), []

    class Frozen:
        def step(self, obs, action, rng):
            given.append((obs.tobytes(), int(action[0])))
            return Outcome(obs, np.array([0.5]), np.array([len(given) == 3]), np.zeros(1))

    moments = list(Stage(game, {}).play(optimal(game), Frozen(), 0, 99))
    assert len(moments) > 4 and len({obs for obs, _ in given}) == 1
    assert [action for _, action in given] == [moment.action for moment in moments[1:4]]
    assert moments[-1].imagined[1:] == (1.5, "ended")


class Glowing(gym.Env):
    """Renders floats, as MinAtar does."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    action_space = gym.spaces.Discrete(2)

    def __init__(self, render_mode=None, vector=False):
        second = gym.spaces.Box(-2, 2, (2,)) if vector else gym.spaces.MultiBinary(2)
        self.observation_space = gym.spaces.Dict(door=gym.spaces.Discrete(2, start=5), key=second)

    def reset(self, *, seed=None, options=None):
        return {"door": 6, "key": np.array([0, 1])}, {}

    def step(self, action):
        return self.reset()[0], 0.0, True, False, {}

    def render(self):
        return np.full((4, 6, 3), (1.0, 0.2, 0.0))


gym.register("Glowing-v0", lambda **given: Glowing(**given))
gym.registry["Glowing-v0"].entry_point.metadata = Glowing.metadata


def test_beside_a_model_the_real_side_is_the_games_own_rendering():
    class Still:
        def step(self, obs, action, rng):
            return Outcome(obs, np.zeros(1), np.ones(1, bool), np.zeros(1))

    game = open_game(Config(game="Glowing-v0"))
    _, last = Stage(game, {}).play(lambda _: np.zeros(1, int), Still(), 0, 9)
    assert np.array_equal(last.real.picture, np.full((4, 6, 3), (255, 51, 0), np.uint8))
    assert np.array_equal(last.observed, last.imagined.picture)


@pytest.mark.parametrize(
    ("vector", "expected"),
    [
        (False, [("door", "6 of 5..6", 0.5, 1), ("key[0]", "0 of 0..1", 0, 0.5)]),
        (True, [("door[0]", "0", 0, 0), ("door[1]", "1", 0, 1), ("key[0]", "0", 0.5, 0.5)]),
    ],
)
def test_entries_have_the_games_own_names_and_values(vector, expected):
    game = open_game(Config(game="Glowing-v0", env_kwargs={"vector": vector}, read_as="single"))
    *rows, last = pictures.entries(game, game.encode([Glowing().reset()[0]])[0])
    assert rows == expected and last[0] == "key[1]" and last[2:] == (0.5, 0.75 if vector else 1)


@pytest.mark.parametrize(
    ("frame", "colour"),
    [
        (np.full((2, 2, 3), 0.2, np.float32), [51] * 3),
        (np.full((2, 2, 3), (255.0, 300, -1)), [255, 255, 0]),
        (np.full((2, 2, 4), (0.2, np.nan, 1, 1)), [51, 0, 255]),
        (np.full((2, 2), 1, np.int64), [1] * 3),
        (np.ones((2, 2, 1), bool), [255] * 3),
    ],
)
def test_frames_of_any_type(frame, colour):
    rgb = pictures.as_rgb(frame)
    assert rgb.dtype == np.uint8 and rgb.tolist() == [[colour] * 2] * 2


def test_a_frame_that_is_no_picture_is_named():
    with pytest.raises(UsageError, match=r"render\(\) must return an array"):
        pictures.as_rgb("#..#")


def test_endings_checkpoints_and_planning(run, tmp_path):
    def ending(*words):
        return play(run, tmp_path / "a.gif", "--episodes", 1, *words)["episodes"][0]["ending"]

    assert ending("--max_steps", 2) == "cut short"
    assert ending("--checkpoint", 10) == "stuck in a loop"
    assert ending("--checkpoint", 10, "--plan_budget", 2) == "success"


@pytest.mark.parametrize("game", ["CartPole-v1", "MiniGrid-Empty-5x5-v0"])
def test_other_games_draw_themselves(tmp_path, monkeypatch, game):
    run = write_run(tmp_path, monkeypatch, good=False, game=game)
    play(run, tmp_path / "a.gif", "--episodes", 1, "--max_steps", 3)
    assert Image.open(tmp_path / "a.gif").n_frames == 4


def test_a_window_shows_frames_until_it_is_closed(run, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    shown = []

    def flip():
        shown.append(pygame.image.tobytes(pygame.display.get_surface(), "RGB"))
        if len(shown) == 3:
            pygame.event.post(pygame.event.Event(pygame.QUIT))

    monkeypatch.setattr(pygame.display, "flip", flip)
    assert main(["play", str(run), "--fps", "10"]) == 0
    assert len(set(shown)) == len(shown) == 3


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "no display"),
        (["--gif", "config.yaml"], "ends in .gif"),
        (["--gif", "absent/a.gif"], "there is no folder absent"),
        (["--gif", "a.gif", "--imagine", "1"], "--imagine needs a model"),
        (["--gif", "a.gif", "--split", "test"], "no split 'test'"),
    ],
)
def test_bad_flags(tmp_path, monkeypatch, capsys, words, cause):
    run = write_run(tmp_path, monkeypatch, method="DQN")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    assert main(["play", str(run), *words]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.glob("a.*"))


def test_a_window_moves_on_by_itself_in_a_fresh_process():
    code = (
        "from dyna_dqn.experiments.play.screen import Frame, Image, show;"
        "show((print(i) or Frame(Image.new('RGB', (8, 8)), 20) for i in range(3)), 'title')"
    )
    environment = os.environ | {"SDL_VIDEODRIVER": "dummy"}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, env=environment, capture_output=True, timeout=60
    )
    assert done.stdout.split() == [b"0", b"1", b"2"]
