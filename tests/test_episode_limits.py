"""Where episodes end, what their last step shows, and trials that never end."""

import functools
import time

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces as s

from dyna_dqn import runtime
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game, wrappers
from dyna_dqn.errors import UsageError
from dyna_dqn.main import main
from tests.cues import Signs
from tests.playing import collect, fitted


@pytest.fixture(autouse=True)
def fresh_warnings():
    runtime.warned.clear()


class Shift(gym.Env):
    """Pays 1 at its end, after `length` steps or one more. With `idles`, action 0 does no work."""

    observation_space, action_space = s.Discrete(1), s.Discrete(2)

    def __init__(self, length, idles=False):
        self.length, self.idles = length, idles

    def reset(self, *, seed=None, options=None):
        self.left = self.length + seed % 2
        return 0, {}

    def step(self, action):
        self.left -= action if self.idles else 1
        return 0, float(not self.left), not self.left, False, {}


def test_a_game_with_no_limit_plays_to_its_own_end(caplog):
    game = open_game(fitted(game=functools.partial(Shift, 1100)))
    assert [each[:2] for each in collect(game, steps=2201)[1]] == [(1, 1100), (1, 1101)]
    assert not caplog.text


def test_a_game_that_may_never_end_must_be_given_a_limit():
    game = functools.partial(Shift, 3, idles=True)
    with pytest.raises(UsageError, match=r"only its first action.*--max_episode_steps"):
        fitted(game=game)
    limited = open_game(fitted(game=game, max_episode_steps=9))
    assert collect(limited, lambda obs: np.zeros(1, int), 9)[1][0].length == 9


def test_a_stored_run_keeps_the_cut_that_it_was_trained_with():
    stored = Config(game=functools.partial(Shift, 1100)).as_dict() | {"max_episode_steps": None}
    assert collect(open_game(Config.from_stored(stored)), steps=1000)[1][0][:2] == (0, 1000)


@pytest.mark.parametrize(
    ("game", "longest", "advice"),
    [
        ("MiniGrid-Empty-5x5-v0", 100, "max_steps: N"),
        ("BabyAI-GoToObj-v0", 64, "max_steps: N"),
        ("RandDistShift-v0", 256, "cannot be lengthened"),
        ("procgen-maze-v0", 500, "cannot be lengthened"),
        ("ALE/Pong-v5", 27_000, "max_num_frames_per_episode: N"),
    ],
)
def test_a_limit_beyond_the_games_own_is_refused(request, game, longest, advice):
    if game.startswith("procgen"):
        request.getfixturevalue("needs_procgen")
    with pytest.raises(UsageError, match=f"ends its episodes at {longest:,} steps.*{advice}"):
        fitted(game=game, max_episode_steps=longest + 1)


@pytest.mark.parametrize("game", ["MiniGrid-Empty-5x5-v0", "BabyAI-GoToObj-v0"])
def test_minigrid_is_lengthened_as_the_refusal_says(game):
    opened = open_game(fitted(game=game, max_episode_steps=150, env_kwargs={"max_steps": 150}))
    assert collect(opened, lambda obs: np.zeros(1, int), 150)[1][0].length == 150


class Counter(gym.Env):
    """Counts from 1 to 3, and then ends its episode with `ending(last observation)`."""

    observation_space, action_space = s.Box(0, 9, (1,)), s.Discrete(2)

    def __init__(self, ending):
        self.ending = ending

    def reset(self, *, seed=None, options=None):
        self.count = 1
        return np.float32([1]), {}

    def step(self, action):
        self.count += 1
        obs = np.float32([self.count])
        obs, info = self.ending(obs) if self.count == 3 else (obs, {})
        return obs, 0.0, False, self.count == 3, info


class Doubled(gym.Wrapper):
    def step(self, action):
        obs, *rest = self.env.step(action)
        return np.float32([0]) if obs is None else 2 * obs, *rest


@pytest.mark.parametrize("key", ["final_obs", "final_observation", "terminal_observation"])
@pytest.mark.parametrize(
    ("settings", "last"),
    [({}, [3]), ({"wrappers": f"{__name__}:Doubled"}, [6]), ({"frame_stack": 2}, [2, 3])],
)
def test_a_game_that_resets_itself_ends_on_its_own_last_observation(key, settings, last):
    def game():
        return Counter(lambda obs: (np.float32([1]), {key: obs}))

    steps, _ = collect(open_game(Config(game=game, **settings)), steps=2)
    assert steps.truncated[1] and sorted(steps.next_obs[1].flat) == last


def no_last_observation():
    return Counter(lambda obs: (None, {}))


@pytest.mark.parametrize(
    "settings", [{}, {"frame_stack": 2}, {"wrappers": "gymnasium.wrappers:NormalizeObservation"}]
)
def test_a_last_observation_of_none_is_named(settings):
    with pytest.raises(UsageError, match="gave None for its observation"):
        fitted(game=no_last_observation, **settings)


def test_a_wrapper_may_supply_the_last_observation():
    fitted(game=no_last_observation, wrappers=f"{__name__}:Doubled")


@pytest.mark.parametrize("frames", [1, 2])
def test_an_observation_of_another_shape_is_named(frames):
    with pytest.raises(UsageError, match=r"has the shape \(2,\), .* declared the shape \(1,\)"):
        fitted(game=lambda: Counter(lambda obs: (obs.repeat(2), {})), frame_stack=frames)


class Hanging(Signs):
    def __init__(self, where):
        super().__init__()
        setattr(self, where, lambda *_, **__: time.sleep(999))


@pytest.mark.parametrize("where", ["reset", "step", "close"])
def test_a_hang_in_the_trial_is_named(tmp_path, capsys, where):
    words = ["--game", f"{__name__}:Hanging", "--env_kwargs", f"{{where: {where}}}"]
    assert main([*words, "--stall_timeout", "1", "--logdir", str(tmp_path)]) == 2
    assert f"hung when tried out: {where}" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_limit_that_cliff_walking_is_given_is_among_its_settings():
    assert Config(game="CliffWalking-v1").max_episode_steps == 1000


def test_an_endless_episode_is_cut_late_and_with_a_warning(caplog):
    env = wrappers.SafetyLimit(gym.make("CliffWalking-v1").unwrapped, settled=True)
    env.reset(seed=0)
    cuts = [env.step(3)[3] for _ in range(20_000)]
    assert cuts.index(True) == 19_999 and "had not ended after 20,000 steps" in caplog.text
