"""Actions, masks, rewards and the bad habits of real environments."""

import functools
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces as s

from dyna_dqn import api, runtime, seeds
from dyna_dqn.agents.exploration.planning import plan
from dyna_dqn.agents.policy import Policy
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.actions import Actions
from dyna_dqn.envs.collection import Collector, Watch
from dyna_dqn.envs.scoring import Scorer
from dyna_dqn.errors import UsageError
from dyna_dqn.experiments.scoring import headline_first
from dyna_dqn.main import main
from dyna_dqn.specs import Outcome
from dyna_dqn.store.run_folder import open_checkpoint
from tests.agents import fake_actor
from tests.cues import Licensed, Seats, Signs, Stuck, showing
from tests.playing import collect, fitted
from tests.runs import train

BRIEF = {"steps_stop": 300, "learning_starts": 100, "size_hidden": 16, "method": "DQN"}
BRIEF |= {"eval_every_steps": 100, "eval_episodes": 3, "final_episodes": 4}


@pytest.fixture(autouse=True)
def fresh_warnings():
    runtime.warned.clear()


@pytest.mark.parametrize(
    ("space", "count"),
    [
        (s.Discrete(3, start=-1), 3),
        (s.MultiDiscrete([2, 3], start=[1, 0]), 6),
        (s.MultiBinary([2, 2]), 16),
        (s.Dict(fire=s.Discrete(2), move=s.MultiDiscrete([3, 3])), 18),
    ],
)
def test_compound_actions_are_enumerated(space, count):
    actions = Actions(space, "game")
    own = actions.own_batch(np.arange(actions.count))
    assert all(map(space.contains, own))
    assert len({s.flatten(space, each).tobytes() for each in own}) == actions.count == count
    assert actions.numbers(own).tolist() == list(range(count))


def test_too_many_combinations_are_refused():
    with pytest.raises(UsageError, match=r"2,048 combinations.*limit is 1,024"):
        Actions(s.MultiBinary(11), "game")


@pytest.mark.parametrize("mask", [[1, 0, 0, 1, 1], ([True, False], [0, 1, 1]), [0, 1, 1, 0, 0, 0]])
def test_a_compound_mask_is_by_entry_or_by_combination(mask):
    assert np.flatnonzero(Actions(s.MultiDiscrete([2, 3]), "game").legal(mask)).tolist() == [1, 2]


@pytest.mark.parametrize("where", ["info", "method", "observation"])
def test_a_mask_is_found_and_stored_with_both_observations(where):
    game = open_game(Config(game=functools.partial(Seats, where=where)))
    assert game.config.action_mask.startswith(where)
    steps, episodes = collect(game)
    assert {episode.length for episode in episodes} == {4}
    assert game.spec.legal_actions(steps.obs).sum(axis=1).tolist() == [4, 3, 2, 1] * 10
    assert game.spec.legal_actions(steps.next_obs[:3]).sum(axis=1).tolist() == [3, 2, 1]


class LateMask(Seats):
    def reset(self, **keywords):
        return super().reset(**keywords)[0], {}


class Levers(Signs):
    """The first lever may not take the value of the sign."""

    action_space = s.Dict(a=s.Discrete(3), b=s.Discrete(2))

    def __init__(self, inside):
        masks = s.Dict(a=s.MultiBinary(3), b=s.MultiBinary(2))
        super().__init__(s.Dict(action_mask=masks) if inside else None)
        self.inside = inside

    def told(self):
        mask = {"action_mask": {"a": np.int8(np.arange(3) != self.sign), "b": np.int8([1, 1])}}
        return (mask, {}) if self.inside else (self.sign, mask)

    def reset(self, **keywords):
        super().reset(**keywords)
        return self.told()

    def step(self, action):
        assert action["a"] != self.sign
        _, *rest, _ = super().step(action["a"])
        obs, info = self.told()
        return obs, *rest, info


@pytest.mark.parametrize("game", [LateMask, lambda: Levers(True), lambda: Levers(False)])
def test_masks_in_other_forms_are_kept_to(game):
    opened = open_game(fitted(game=game))
    assert opened.spec.masked and collect(opened)[0].size == 40  # the games assert


def test_a_mask_that_is_not_there_is_refused():
    with pytest.raises(UsageError, match="no usable mask in info"):
        fitted(game=Signs, action_mask="info")


class Switches(Signs):
    """Two switches, whose mask is `mask`."""

    action_space = s.MultiBinary(2)

    def __init__(self, mask):
        super().__init__()
        self.action_masks = lambda: mask

    def step(self, action):
        return super().step(action.sum())


@pytest.mark.parametrize("mask", [[1, 1, 1, 0], np.array([[1, 1], [1, 0]])], ids=["flat", "square"])
def test_a_mask_that_fits_in_two_ways_must_be_explained(mask):
    game = functools.partial(Switches, mask)
    with pytest.raises(UsageError, match="method:per_action or --action_mask method:per_entry"):
        fitted(game=game)
    for order, legal in (("per_action", {0, 1, 2}), ("per_entry", {0, 2})):
        opened = open_game(fitted(game=game, action_mask=f"method:{order}"))
        assert set(collect(opened)[0].action) == legal


def test_a_mask_in_a_row_for_each_entry_needs_no_explaining():
    game = open_game(fitted(game=functools.partial(Switches, ([1, 1], [1, 0]))))
    assert set(collect(game)[0].action) == {0, 2}


@pytest.mark.parametrize("name", ["mask", "valid_actions"])
def test_a_part_that_is_only_named_like_a_mask_is_not_taken_for_one(name):
    def game(size):
        space = s.Dict({name: s.MultiBinary(size)})
        return showing(space, lambda sign, rng: {name: np.int8(np.arange(size) != sign)})

    with pytest.raises(UsageError, match=f"--action_mask observation.{name} or --action_mask none"):
        fitted(game=game(3))
    assert not open_game(fitted(game=game(3), action_mask="none")).spec.masked
    assert open_game(fitted(game=game(3), action_mask=f"observation.{name}")).spec.masked
    assert fitted(game=game(4)).action_mask == "none"


def test_a_policy_refuses_to_act_without_the_mask_that_it_needs():
    game = open_game(config := Config(game=Seats))
    policy, free = Policy(game, fake_actor(game.spec, config, None)), np.int8([0, 0, 1, 0])
    for call in (policy.act, policy.q_values):
        with pytest.raises(UsageError, match="action_masks="):
            call([free])
    assert game.spec.legal_actions(policy.encode([free], [free])).tolist() == [free.tolist()]


class TakingAnySeat:
    """A model that pays for a seat which is taken already."""

    def __init__(self, spec):
        self.spec, self.asked = spec, []

    def step(self, obs, action, rng):
        free, places = self.spec.split(obs)[0].copy(), np.arange(len(obs))
        reward = 100.0 * (free[places, action] == 0)
        free[places, action] = 0
        return Outcome(self.spec.join([free, free]), reward, ~free.any(axis=1), 0 * reward)


def test_exploration_rollouts_and_planning_keep_to_the_mask():
    game = open_game(config := Config(game=Seats, novelty=0.5))
    spec, model, rng = game.spec, TakingAnySeat(game.spec), np.random.default_rng(0)
    agent = fake_actor(spec, config, model, q_values=lambda obs: spec.legal_actions(obs) - 1.0)
    agent.model_ready = True
    steps, _ = collect(game, lambda obs: agent.choose_actions(obs, 0.8), 200)  # the game asserts
    imagined = agent.imagine(steps.obs, horizon=5, epsilon=0.8).transitions
    assert imagined.size == 500 and not imagined.reward.any()
    planned = plan(spec, model, agent.q_values, steps.obs, budget=5, gamma=0.9, rng=rng)
    assert spec.legal_actions(steps.obs)[range(200), planned].all()
    with pytest.raises(UsageError, match="chose a masked action"):
        agent.checked_actions("choose_actions", np.zeros(200, int), steps.obs)


class Paying(Signs):
    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, self.prize, *rest


@pytest.mark.parametrize("prize", [np.array([2.0]), [2], np.float32(2), np.array([[2]])], ids=repr)
def test_a_reward_may_be_any_one_number(prize):
    assert (
        collect(open_game(Config(game=lambda: Paying(prize=np.copy(prize)))))[1][0].total_reward
        == 10
    )


def test_several_rewards_are_refused():
    with pytest.raises(UsageError, match="must be one number"):
        fitted(game=lambda: Paying(prize=np.ones(2)))


class FourValues(Signs):
    def step(self, action):
        return (*super().step(action)[:3], {})


class NoInfo(Signs):
    def reset(self, **keywords):
        return super().reset(**keywords)[0]


class NoSeed(Signs):
    def reset(self):
        return super().reset()[0]


class OldWrapper(gym.Wrapper):
    def step(self, action):
        obs, reward, done, info = self.env.step(action)
        return obs, reward, done, info


OldBase = type("Env", (), {"__module__": "gym.core"})


class OnOldGym(OldBase):
    pass


@pytest.mark.parametrize(
    "words",
    [
        *(f"--game {__name__}:{name}" for name in ("FourValues", "NoInfo", "NoSeed", "OnOldGym")),
        f"--game {__name__}:FourValues --max_episode_steps 9 --frame_stack 2",
        f"--game CartPole-v1 --wrappers {__name__}:OldWrapper",
    ],
)
def test_the_old_gym_api_gets_one_line_and_exit_2(tmp_path, capsys, words):
    assert main([*words.split(), "--logdir", str(tmp_path)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "old gym API" in line and not list(tmp_path.iterdir())


class Forgetful(gym.Wrapper):
    def reset(self, *, seed=None, options=None):
        return self.env.reset()


class GloballyRandom(Signs):
    def next_sign(self):
        self.sign = np.random.randint(3)
        return self.sign


class SeedsTheGlobal(GloballyRandom):
    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return super().reset()


@pytest.mark.parametrize(
    ("game", "warned"),
    [
        (lambda: Forgetful(Signs()), True),
        (GloballyRandom, True),
        (SeedsTheGlobal, False),
        (Signs, False),
    ],
)
def test_a_seed_that_does_not_fix_the_level_is_named(caplog, game, warned):
    assert fitted(game=game).envs_per_explorer > 1
    assert ("does not fix the level" in caplog.text) == warned == bool(caplog.text)


class Shared(Signs):
    def next_sign(self):
        Shared.sign = int(self.np_random.integers(3))
        return Shared.sign


def test_a_game_that_allows_one_copy_gets_one(tmp_path, caplog):
    assert fitted(game=Shared).envs_per_explorer == 1
    assert "disturb each other" in caplog.text
    alone = functools.partial(Licensed, folder=str(tmp_path), alone=True)
    assert fitted(game=alone, method="DQN", inline=1).real_explorers == 1
    with pytest.raises(UsageError, match="Use --envs_per_explorer 1"):
        fitted(game=alone, envs_per_explorer=2)


@pytest.mark.slow
def test_a_single_copy_in_all_trains_inline_exactly_as_processes_would(tmp_path, tensorflow):
    (held := tmp_path / "held").mkdir()
    settings = BRIEF | {"game": Licensed, "envs_per_explorer": 1, "num_explorers": 1}
    inline, processes = (
        api.train(
            settings
            | {
                how: 1,
                "logdir": tmp_path / how,
                "env_kwargs": {"folder": str(held), "alone": how == "inline"},
            }
        )
        for how in ("inline", "deterministic")
    )
    assert not list(held.iterdir())
    assert inline.summary["eval"] == processes.summary["eval"]
    assert np.array_equal(*(open_checkpoint(run.folder)["online"] for run in (inline, processes)))


@pytest.mark.slow
def test_every_environment_is_closed_by_a_run_and_by_the_commands(tmp_path, tensorflow):
    (held := tmp_path / "held").mkdir()
    settings = BRIEF | {"game": "tests.cues:Licensed", "env_kwargs": {"folder": str(held)}}
    folder = train(tmp_path / "runs", settings, method="DQN_Dyna", world_model="mlp").folder
    assert main(["evaluate", str(folder)]) == 0
    assert main(["play", str(folder), "--gif", str(tmp_path / "a.gif")]) == 0
    assert not list(held.iterdir())


def test_a_level_whose_reset_hangs_is_named_and_left_out(caplog):
    game = open_game(Config(game=functools.partial(Stuck, seeds=[101])))
    watch, levels = Watch(stall_timeout=0.3), [{"seed": seed} for seed in range(100, 104)]
    scorer = Scorer(game, {}, watch)
    for _ in range(2):
        assert len(scorer.play(lambda obs: obs[:, 0], levels)) == 3
    assert caplog.text.count("reset(seed=101) did not return") == 1
    collector = Collector(game, 1, iter(levels).__next__, watch=Watch(stall_timeout=0.3))
    assert len(collector.collect(lambda obs: obs[:, 0], 10, 10)[1]) == 2


@pytest.mark.slow
def test_a_reset_that_cannot_be_interrupted_does_not_sink_the_evaluation(tmp_path):
    seed = seeds.evaluation_levels(0, 4)[2]
    stuck = {"game": "tests.cues:Stuck", "env_kwargs": {"seeds": [seed], "deaf": True}}
    run = train(tmp_path, BRIEF | stuck, stall_timeout=8, eval_every_steps=1000)
    assert f"reset(seed={seed})" in run.output
    assert run.summary["eval"]["train"]["episodes"] == 3
    assert run.rows[-1]["Other/levels_left_out"] == run.summary["levels_left_out"] == 1
    assert "(!) These scores lack" in run.output


@pytest.mark.parametrize(
    ("game", "library", "extra"),
    [
        ("ALE/Pong-v5", "ale_py", "atari"),
        ("Crafter-v1", "crafter", "crafter"),
        ("procgen-maze-v0", "envpool", "procgen"),
        ("MinAtar/Breakout-v1", "minatar.gym", "minatar"),
        ("LunarLander-v3", "Box2D", "box2d"),
        ("MiniGrid-WFC-MazeSimple-v0", "minigrid.envs.wfc", "wfc"),
        ("popgym-RepeatFirstEasy-v0", "popgym", "popgym"),
        ("bsuite/catch/0", "bsuite", "bsuite"),
    ],
)
def test_a_missing_extra_says_what_to_install(monkeypatch, game, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(UsageError, match=rf'pip install ".\[{extra}\]"'):
        fitted(game=game)


def test_minatar_is_seeded_and_freeway_runs_to_its_own_limit(caplog):
    game = open_game(fitted(game="MinAtar/Freeway-v1"))
    assert not caplog.text and game.spec.shape == (10, 10, 7)
    steps, (episode,) = collect(game, steps=2600)
    assert episode.length == 2501 and steps.truncated.any() and not steps.terminated.any()
    with game.make({"render_mode": "rgb_array", "sticky_action_prob": 0.9}) as env:
        env.unwrapped.game.last_action = 2
        first = env.reset(seed=0)[0]
        assert np.array_equal(env.step(0)[0][..., 0], first[..., 0])
        assert env.render().dtype == np.uint8 and env.render().max() > 100


def test_the_atari_100k_protocol():
    game = open_game(config := Config(game="ALE/Breakout-v5", atari_protocol="100k"))
    assert (config.eval_epsilon, config.steps_stop) == (0.001, 100_000)
    steps, (episode, *_) = collect(game, lambda obs: np.ones(1, int), 150)
    assert steps.terminated[: episode.length].sum() == 5  # one for each life
    assert not steps.successor[steps.terminated].any()
    with game.make() as env:
        assert env.unwrapped.ale.getFloat("repeat_action_probability") == 0
        assert len({env.reset(seed=seed)[1]["episode_frame_number"] for seed in range(3)}) > 1


def test_procgen_validates_on_levels_that_are_never_reported(needs_procgen):
    game = open_game(Config(game="procgen-maze-v0", num_levels=3, read_as="pixels"))
    test, validation = game.splits["test"], game.validation_split()
    assert test["start_level"] == 3 and headline_first(game.splits) == ["test", "train"]
    with game.make(validation) as env:
        drawn = [env.reset(seed=seed)[1]["level_seed"] for seed in range(5)]
    assert min(drawn) >= test["start_level"] + test["num_levels"]


@pytest.mark.parametrize(("size", "warned"), [(4, True), (8, False)])
def test_a_grid_with_few_levels_says_that_they_repeat(caplog, size, warned):
    fitted(size_world=size)
    assert ("not fully held out" in caplog.text) == warned
