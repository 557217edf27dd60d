"""Games in which something outlives an episode are scored rightly, or refused."""

import functools
import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces as s

from dyna_dqn import api, seeds
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.scoring import Scorer
from dyna_dqn.errors import UsageError
from dyna_dqn.main import main
from dyna_dqn.store.run_folder import open_checkpoint
from tests.cues import Signs
from tests.playing import collect, fitted
from tests.runs import train

BRIEF = {"steps_stop": 1200, "learning_starts": 100, "size_hidden": 32, "method": "DQN"}
BRIEF |= {"envs_per_explorer": 1, "num_explorers": 1, "eval_episodes": 2, "final_episodes": 20}
BRIEF |= {"eval_every_steps": 1200, "updates_per_step": 1, "lr": 0.003, "gamma": 0.5}
NORMALIZE_OBSERVATION = "gymnasium.wrappers:NormalizeObservation"
NORMALIZE_REWARD = "gymnasium.wrappers:NormalizeReward"


def returns(game, act=lambda obs: obs[:, 0]):
    """By default, of the policy that names the sign."""
    levels = [{"seed": seed} for seed in seeds.evaluation_levels(0, 20)]
    return [episode.total_reward for episode in Scorer(game, {}).play(act, levels)]


class Consuming(Signs):
    def __init__(self, options):
        super().__init__(prize=options.pop("prizes", [1]).pop())


class ConsumingWrapper(gym.wrappers.TransformReward):
    def __init__(self, env, factors):
        super().__init__(env, functools.partial(np.multiply, factors.pop()))


def test_a_constructor_cannot_change_the_runs_settings():
    settings = {"env_kwargs": {"options": {"prizes": [3]}}}
    settings["wrappers"] = [{f"{__name__}:ConsumingWrapper": {"factors": [2]}}]
    config = fitted(game=Consuming, **settings)
    assert config.env_kwargs == {"options": {"prizes": [3]}}
    assert set(returns(open_game(config))) == {30}
    bound = functools.partial(Consuming, options={"prizes": [3]})
    assert set(returns(open_game(fitted(game=bound)))) == {15}


def test_a_function_that_uses_up_what_it_has_captured_is_refused():
    options = {"prizes": [3]}
    with pytest.raises(UsageError, match="took entries out of options"):
        fitted(game=lambda: Consuming(options))


class Gauge(Signs):
    def __init__(self):
        super().__init__(s.Box(0, 200, (1,)), lambda sign, rng: np.float32([100 + sign]), prize=7)


@pytest.mark.slow
def test_normalizing_wrappers_give_the_games_own_score_and_a_policy_that_loads(
    tmp_path, tensorflow
):
    wrappers = [NORMALIZE_OBSERVATION, NORMALIZE_REWARD]
    run = api.train(BRIEF | {"game": Gauge, "wrappers": wrappers, "inline": 1, "logdir": tmp_path})
    assert run.summary["eval"]["train"]["return"] == 35
    policy = api.load_policy(run.folder)
    for seed in range(6):
        with policy.game.make() as env:
            assert policy.act([env.reset(seed=seed)[0]]) == env.unwrapped.sign


@pytest.mark.parametrize("first", [["gymnasium.wrappers:RecordEpisodeStatistics"], []])
def test_a_score_is_counted_beneath_clipping(first):
    clip = {"gymnasium.wrappers:ClipReward": {"max_reward": 1}}
    wrappers = [*first, clip]
    game = open_game(fitted(game=Signs, env_kwargs={"prize": 7}, wrappers=wrappers))
    assert set(returns(game)) == {35} and collect(game)[0].reward.max() == 1


def test_statistics_that_would_differ_between_processes_are_refused():
    class Unseeded(Gauge):
        def reset(self, *, seed=None, options=None):
            return super().reset()

    with pytest.raises(UsageError, match="same statistics"):
        fitted(game=Unseeded, wrappers=NORMALIZE_OBSERVATION)


class Dealt(Signs):
    """Takes each episode's prize from a source of its own."""

    def __init__(self, source):
        super().__init__()
        rng = np.random.default_rng(5)
        self.deal = (
            rng.random if source == "generator" else itertools.cycle(rng.random(50)).__next__
        )

    def reset(self, **keywords):
        self.prize = self.deal()
        return super().reset(**keywords)


@pytest.mark.parametrize("source", ["generator", "cursor"])
def test_a_game_with_its_own_source_of_levels_is_scored_on_many(source):
    game = open_game(fitted(game=Dealt, env_kwargs={"source": source}))
    assert returns(game) == pytest.approx(5 * np.random.default_rng(5).random(20))
    game = open_game(fitted(game=Dealt, env_kwargs={"source": source}, final_episodes=20))
    others = [{"seed": seed} for seed in seeds.evaluation_levels(0, 5, validation=True)]
    validated = [each.total_reward for each in Scorer(game, {}).play(lambda o: o[:, 0], others)]
    assert validated == pytest.approx(5 * np.random.default_rng(5).random(25)[20:])


class Ageing(Signs):
    """Pays less after so many steps, or with `earned` after 20 right answers in a row."""

    def __init__(self, after=750, earned=False):
        super().__init__()
        self.after, self.earned, self.steps, self.streak = after, earned, 0, 0

    def step(self, action):
        self.steps, self.streak = self.steps + 1, (self.streak + 1) * (action == self.sign)
        if self.streak >= 20 if self.earned else self.steps > self.after:
            self.prize = 0.5
        return super().step(action)


class Centred(gym.ObservationWrapper):
    total = count = 0

    def observation(self, observation):
        self.total, self.count = self.total + observation, self.count + 1
        return observation - self.total / (self.count + 50)


@pytest.mark.parametrize(
    "settings",
    [
        {"game": Ageing},
        {"game": Ageing, "env_kwargs": {"after": 20}},
        {"game": Gauge, "wrappers": f"{__name__}:Centred"},
    ],
)
def test_a_game_that_changes_as_it_is_played_is_refused(settings):
    with pytest.raises(UsageError, match="changes as it is played"):
        fitted(**settings)


@pytest.mark.slow
def test_a_curriculum_that_waits_for_success_gets_no_score_and_keeps_its_weights(tmp_path):
    game = {"game": "tests.test_stateful_games:Ageing", "env_kwargs": {"earned": True}}
    run = train(tmp_path, BRIEF | game, status=1)
    assert "changes as it is played" in run.output and not run.summary.get("eval")
    assert open_checkpoint(run.folder).counters["real_steps"] == 1200
    assert main(["evaluate", str(run.folder)]) == 2


class Narrow(Signs):
    def __init__(self, bits):
        super().__init__()
        self.bits = bits

    def reset(self, *, seed=None, options=None):
        if seed >> self.bits:
            raise OverflowError("the seed is too large")
        return super().reset(seed=seed)


def test_seeds_fit_a_signed_integer_and_a_narrower_game_is_refused_at_once():
    with open_game(fitted(game=Narrow, env_kwargs={"bits": 31})).make() as env:
        env.reset(seed=seeds.training_level(2**31 - 1, 10**9))
    with pytest.raises(UsageError, match=r"with seed \d+: the seed is too large"):
        fitted(game=Narrow, env_kwargs={"bits": 16})


def test_the_libraries_own_games_are_not_searched_for_state():
    for name in ("CartPole-v1", "MiniGrid-Empty-5x5-v0", "RandDistShift-v0", "PanFlute-v0"):
        assert not open_game(Config(game=name)).may_keep_state
