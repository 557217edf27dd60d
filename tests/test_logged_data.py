"""Datasets: reading and refusing them, learning from them, and making them."""

import json
import tracemalloc

import gymnasium as gym
import minari
import numpy as np
import pytest
import tensorflow as tf

from dyna_dqn import api
from dyna_dqn.agents import logged
from dyna_dqn.agents.imagination import pessimism
from dyna_dqn.agents.targets import agreement
from dyna_dqn.agents.targets.conservative import Conservatism
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.logged import spaces, steps
from dyna_dqn.errors import UsageError
from dyna_dqn.main import main
from dyna_dqn.replay.buffer import Replay
from dyna_dqn.specs import Outcome, Spec, Transitions
from dyna_dqn.store.metric_rows import read_rows
from dyna_dqn.store.run_folder import open_checkpoint
from tests.agents import fake_actor, fake_learner
from tests.runs import ROOT, train


class Toll(gym.Env):
    """Three steps forward pay -1 each. Action 1 is a pit, which costs 10."""

    observation_space, action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = 0
        return 0, {}

    def step(self, action):
        self.at += 1
        return self.at, -10.0 if action else -1.0, bool(action) or self.at == 3, False, {}


TOLL = "tests.test_logged_data:Toll"


def careful(episodes=20):
    """Nobody ever fell in the pit, so an untrained value of 0 makes it look best."""
    at = np.tile(np.arange(3), episodes)
    columns = {"observations": at, "actions": 0 * at, "rewards": -np.ones(len(at))}
    return columns | {"next_observations": at + 1, "terminations": at == 2, "truncations": at < 0}


def saved(folder, columns):
    np.savez_compressed(path := folder / "data.npz", **columns)
    return str(path)


def read(dataset, game=TOLL, **settings):
    config = Config(game=game, dataset=dataset, **settings)
    return Transitions.join([*steps.chunks(open_game(config), in_order=config.remembers)])


@pytest.mark.parametrize("chunk_bytes", [8, 20, 2**20])
def test_steps_are_linked_where_one_follows_from_the_last(chunk_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "_CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr("dyna_dqn.envs.logged.sources._BLOCK_BYTES", 80)
    dataset = saved(tmp_path, {name: x[[0, 1, 2, 0, 2, 1, 2, 0]] for name, x in careful().items()})
    found = read(dataset)
    assert found.obs[:, 0].tolist() == [0, 1, 2, 0, 2, 1, 2, 0]
    assert found.successor.tolist() == [1, 1, 0, 0, 0, 1, 0, 0]
    assert np.flatnonzero(found.truncated).tolist() == [3, 7]
    with pytest.raises(UsageError, match="whole episodes in order"):
        read(dataset, memory="lru")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("observations", 4),
        ("next_observations", 0.5),
        ("actions", 2),
        ("rewards", np.nan),
        ("rewards", 1e39),
        ("terminations", 2),
    ],
)
def test_a_bad_value_is_refused_by_episode_and_field_before_a_folder_is_made(
    field, value, tmp_path
):
    columns = careful()
    columns[field] = np.where(np.arange(60) == 22, value, columns[field])
    asked = {"game": TOLL, "dataset": saved(tmp_path, columns), "logdir": tmp_path / "runs"}
    with pytest.raises(UsageError, match=f"episode 7, step 1: {field}: "):
        api.train(asked)
    assert not asked["logdir"].exists()


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"rewards": np.zeros(59)}, {}, "60 observations and 59 rewards"),
        ({"truncations": None}, {}, "has no truncations"),
        ({"actions": np.array([{}] * 60)}, {}, "actions must hold numbers"),
        ({}, {"game": "CartPole-v1"}, "episode 0, step 0: observations: .*shape"),
        ({}, {"game": "Taxi-v4"}, "--action_mask none"),
        ({}, {"size_buffer": 59, "size_batch": 8}, "cannot hold the 60 logged steps"),
        ({}, {"steps_stop": 0}, "unless --offline_updates"),
        ({}, {"dataset": None, "offline_updates": 5}, "need a --dataset"),
        ({}, {"dataset": "nobody/has-this-v0"}, "no .npz file, no Minari"),
        ({}, {"game": "none", "steps_stop": 5, "offline_updates": 5}, "no --game"),
    ],
)
def test_data_or_settings_that_do_not_fit_are_refused(change, settings, message, tmp_path):
    dataset = saved(tmp_path, {k: x for k, x in (careful() | change).items() if x is not None})
    with pytest.raises(UsageError, match=message):
        api.train({"game": TOLL, "dataset": dataset, "logdir": tmp_path} | settings)


def test_a_dataset_is_never_in_memory_whole(tmp_path):
    obs, flags = np.zeros((50_000, 100), np.float32, order="C"), np.zeros(50_000, int)
    columns = dict.fromkeys(careful(), flags) | {"observations": obs, "next_observations": obs}
    game = open_game(Config(dataset=saved(tmp_path, columns), offline_updates=1).settled())
    tracemalloc.start()
    assert steps.check(game, in_order=True).steps == 50_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < obs.nbytes


def test_saving_replay_does_not_double_it():
    spec = Spec("vector", (100,), 2, low=(0.0,) * 100, high=(1.0,) * 100)
    replay = Replay(spec, 50_000, np.random.default_rng(0), alpha=0)
    replay.add(rows := Transitions.empty(spec, 50_000))
    tracemalloc.start()
    assert sum(len(column) == 50_000 for _, column in replay.state() if column.ndim) == 8
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * rows.obs.nbytes


def test_a_space_survives_being_a_setting():
    kinds = {"a": gym.spaces.Box(-np.inf, 3, (2, 1)), "b": gym.spaces.Discrete(3, start=-1)}
    others = gym.spaces.Box(0, 255, (4,), np.uint8), gym.spaces.MultiDiscrete([2, 5])
    space = gym.spaces.Dict(kinds | {"c": gym.spaces.Tuple(others)})
    assert spaces.build(json.loads(json.dumps(spaces.describe(space), allow_nan=False))) == space


def test_logged_steps_fill_replay_and_are_counted_apart(tmp_path):
    config = Config(game=TOLL, dataset=saved(tmp_path, careful()), pessimism=True, gamma=0.5)
    agent = fake_learner((game := open_game(config)).spec, config)
    logged.fill(agent, game, None, lambda: None)
    counters = agent.counters
    assert (len(agent.replay), counters.logged_steps, counters.real_steps) == (60, 60, 0)
    assert (counters.learn_from, counters.worst_return, agent.learn()) == (940, -1.75, False)


def test_the_conservative_loss_is_its_equation_on_real_steps_alone():
    (part := Conservatism(3)).weigh(0.5, real_places=2)
    q = tf.math.log([[1.0, 3.0], [1.0, 3.0], [1.0, 3.0]])
    assert part.losses(q, tf.constant([0, 1, 0])).numpy() == pytest.approx(
        np.log([4, 4 / 3, 1]) / 2
    )


@pytest.mark.parametrize(("greedy", "weight"), [(0, 1), (1, 1), (2, 2), (4, 4)])
def test_caution_grows_with_agreement_beyond_chance(greedy, weight):
    """Of four steps with four legal actions each, one agrees by chance. A forced one is ignored."""
    regrets, legal = np.r_[np.arange(4) >= greedy, 0], np.ones((5, 6), bool)
    legal[:, 4:] = legal[4, 1:] = False
    found = agreement.revised(0.5, np.tile(regrets, 500), np.tile(legal, (500, 1)))
    config = Config(game=TOLL, conservative=4, conservative_least=1)
    assert agreement.weight(config, found) == pytest.approx(weight)
    assert agreement.weight(Config(game=TOLL, conservative=4), found) == 4


@pytest.mark.parametrize(
    ("settings", "found", "caution", "need"),
    [
        ({}, -0.1, 1, 0),
        ({}, 0.75, 1, 0.75),
        ({}, 0.5, 0.5, 0.75),
        ({}, 0, 0, 1),
        ({"conservative": 0}, 0, 1, 1),
        ({"conservative_least": None}, 0, 1, 1),
    ],
)
def test_random_data_needs_no_model_until_real_steps_come(settings, found, caution, need):
    config = Config(game=TOLL, **{"conservative": 4, "conservative_least": 1} | settings)
    assert agreement.need_of_a_model(config, found, caution) == need


def test_an_uncertain_step_ends_with_the_worst_return_in_place_of_being_dropped():
    class Unsure:
        def step(self, obs, action, rng):
            return Outcome(obs + 1, np.ones(len(obs)), obs[:, 0] > 9, 1.0 * (obs[:, 0] == 1))

    config = Config(game=TOLL)
    agent = fake_actor(open_game(config).spec, config, Unsure())
    agent.uncertainty_limit, agent.halting_reward = 0.5, -7.0
    made = agent.imagine(np.zeros((1, 1), np.int32), 3, 0.0).transitions
    assert (made.reward.tolist(), made.terminated.tolist()) == ([1, -7], [False, True])
    assert pessimism.worst_return(np.array([5.0, 2.0]), np.array([1, 0]), 0.9) == 0


SMALL = {"size_hidden": 32, "size_model": 8, "size_batch": 32, "size_batch_model": 32}
SMALL |= {"offline_updates": 480, "steps_stop": 0, "target_every": 16, "lr": 0.01}
SMALL |= {"final_episodes": 2, "eval_episodes": 2, "eval_every_steps": 200, "log_every_steps": 100}


@pytest.mark.slow
def test_offline_defaults_keep_out_of_a_pit_that_the_data_never_shows(tmp_path, capsys):
    asked = SMALL | {"game": TOLL, "method": "DQN", "dataset": saved(tmp_path, careful())}
    asked |= {"inline": True, "logdir": tmp_path}
    bold = api.train(asked | {"conservative": 0, "dueling": 0, "comments": "bold"}).summary
    safe = api.train(asked | {"dueling": 0})
    assert bold["eval"]["train"]["return"] <= -10 and safe.summary["eval"]["train"]["return"] == -3
    assert [safe.summary[n] for n in ("logged_steps", "real_steps", "updates")] == [60, 0, 480]
    curve = read_rows(safe.folder / "offline/by_update.jsonl")
    assert [row["step"] for row in curve if "Performance/eval" in row] == [256, 480]

    assert api.train(asked | {"dueling": 0}).summary == safe.summary
    longer = api.train(asked | {"dueling": 0, "steps_stop": 300}).summary
    assert [longer[n] for n in ("logged_steps", "real_steps")] == [60, 300]
    assert main(["report", str(tmp_path)]) == 0
    assert "Logged steps" in capsys.readouterr().out
    saved(tmp_path, careful() | {"rewards": np.ones(60)})
    with pytest.raises(UsageError, match="has changed since"):
        api.train(asked | {"dueling": 0})


@pytest.mark.slow
def test_without_a_game_a_run_gives_a_policy_a_model_and_estimates(tmp_path):
    columns = careful(100)
    columns["actions"][2::6], columns["rewards"][2::6] = 1, -10  # half fall at the last step
    own = {"dataset": saved(tmp_path, columns), "model_warmup": 160, "world_model": "mlp"}
    run = train(
        tmp_path,
        SMALL | own | {"offline_updates": 960},
        lr_model=0.01,
        size_ensemble=2,
        size_model=32,
    )
    summary = run.summary
    assert (summary["logged_steps"], summary["eval"]) == (270, {}) and summary["imagined_used"]
    assert summary["model_eval"]["held_out"]["transitions"] == 30
    assert summary["estimate"]["return"] == pytest.approx(-3, abs=0.3)
    assert "only estimates" in run.output
    assert api.load_model(run.folder).as_env().reset(seed=0)[0] == 0
    (tmp_path / "data.npz").unlink()
    assert api.load_policy(run.folder).act([0, 1, 2]).tolist() == [0, 0, 0]
    assert main(["evaluate", str(run.folder)]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("game", ["CartPole-v1", "MiniGrid-Empty-5x5-v0"])
def test_minari_reads_what_collect_writes_and_so_does_a_run(game, tmp_path, monkeypatch):
    run = ROOT / f"tests/fixtures/format_2/{game}/DQN_Dyna/default/0"
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    words = ["collect", str(run), "--steps", "150", "--out"]
    assert main([*words, str(tmp_path / "played-v0"), "--epsilon", "0.5"]) == 0
    assert main([*words, str(tmp_path / "played-v0")]) == 2
    data, own = minari.load_dataset("played-v0"), api.load_policy(run).game
    assert data.total_steps == 150 and data.spec.dataset_id == "played-v0"
    env, seed = own.make(), next(iter(data.storage.get_episode_metadata([0])))["seed"]
    seen = [env.reset(seed=seed)[0], *(env.step(action)[0] for action in data[0].actions)]
    found = read("played-v0", game)
    assert found.size == 150 and np.array_equal(
        found.next_obs[: len(data[0])], own.encode(seen[1:])
    )
    with pytest.raises(UsageError, match="its observations are"):
        read("played-v0", "Acrobot-v1")


@pytest.mark.slow
def test_a_runs_replay_comes_back_from_a_dataset_with_its_masks(tmp_path):
    asked = {"game": "Taxi-v4", "method": "DQN", "steps_stop": 300, "max_episode_steps": 20}
    run = api.train(asked | {"inline": True, "logdir": tmp_path, "final_episodes": 1}).folder
    assert main(["collect", str(run), "--from_replay", "1", "--out", str(tmp_path / "out")]) == 0
    found, replay = read(str(tmp_path / "out"), "Taxi-v4"), open_checkpoint(run).under("replay/")

    def rows(columns):
        names = ("obs", "action", "reward", "next_obs")
        return sorted(np.column_stack([columns[name] for name in names]).tolist())

    assert rows(found._asdict()) == rows(replay)
    assert (found.successor > 0).sum() == (replay["successor"] > 0).sum()
