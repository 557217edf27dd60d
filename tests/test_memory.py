"""An agent's memory: the cells, replay in episodes, and that nothing leaks between those."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import tiger
from dyna_dqn import api
from dyna_dqn.agents import weights
from dyna_dqn.agents.methods import make_actor, make_learner
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.collection import Collector
from dyna_dqn.envs.scoring import Scorer
from dyna_dqn.errors import UsageError
from dyna_dqn.examples.disagreement_cut import DisagreementCut
from dyna_dqn.examples.dyna_q_plus import DynaQPlus
from dyna_dqn.examples.munchausen import Munchausen
from dyna_dqn.examples.prioritized_starts import PrioritizedStarts
from dyna_dqn.examples.value_expansion import ValueExpansion
from dyna_dqn.main import main
from dyna_dqn.models.class_scale import ClassScale
from dyna_dqn.models.memory import LRU, Memory, Remembering
from dyna_dqn.models.world_models import WorldModel
from dyna_dqn.mp import trial
from dyna_dqn.replay.episodes import EpisodeReplay
from dyna_dqn.specs import START, Spec, States, Transitions

SMALL = {"size_memory": 8, "size_hidden": 8, "size_model": 8, "size_batch": 8, "memory": "lru"}
SMALL |= {"size_batch_model": 8, "memory_window": 8, "updates_per_call": 2, "learning_starts": 0}


class Uneven(gym.Env):
    """Shows random whole numbers, for up to 20 steps."""

    observation_space, action_space = gym.spaces.Box(0, 1e6, (1,)), gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.integers(1, 21)
        return self.look(), {}

    def step(self, action):
        self.left -= 1
        return self.look(), 1.0, not self.left, False, {}

    def look(self):
        return self.np_random.integers(10_000, size=1).astype(np.float32)


class Sums(States):
    """A memory that can be checked by hand: the sums of the observations and of the actions."""

    def following(self, states, action, obs):
        before = np.where((action == START)[:, None], 0, states[:, 1:])
        return self.spec.state(obs, before + np.column_stack([obs[:, 0], action]))

    @staticmethod
    def along(action, obs):
        return np.stack([obs[..., 0], action], axis=2).cumsum(axis=1).reshape(-1, 2)


UNEVEN = open_game(Config(game="tests.test_memory:Uneven", max_episode_steps=99))
SUMS = Sums(UNEVEN.spec.with_memory(2), 32)


def buffer(capacity=1000, window=32, alpha=1.0):
    shape = {"episodes": 2, "window": window, "along": Sums.along}
    rng = np.random.default_rng(0)
    return EpisodeReplay(
        SUMS.spec, capacity, rng, alpha=alpha, seeded=True, cut_tolerance=None, **shape
    )


def fill(replay, envs=3, chunks=(50, 50, 50), peek=False):
    """Returns the steps as the explorer had them."""
    levels, rng, made = ({"seed": n} for n in itertools.count()), np.random.default_rng(0), []
    collector = Collector(UNEVEN, envs, levels.__next__, to_states=Sums(SUMS.spec, replay._window))
    for size in chunks:
        chunk, _ = collector.collect(lambda obs: rng.integers(3, size=len(obs)), size, size)
        replay.add(chunk)
        if peek:
            replay.sample_uniform(4)
        replay.link(collector.stream(chunk), chunk)
        made.append(chunk)
    return Transitions.join(made)


@given(st.integers(1, 5), st.lists(st.integers(1, 30), min_size=1, max_size=6), st.booleans())
def test_replay_works_out_the_memories_that_the_explorer_had(envs, chunks, peek):
    steps = fill(replay := buffer(), envs, chunks, peek)
    (restored := buffer()).restore(dict(replay.state()))
    for each in (replay, restored):
        found = each.get(np.arange(steps.size))
        assert np.array_equal(found.obs, steps.obs)
        assert np.array_equal(found.next_obs, steps.next_obs)


@pytest.mark.parametrize("window", [2, 5, 6])
def test_an_explorer_acts_on_the_windows_that_are_trained_on(window):
    steps = fill(replay := buffer(window=window))
    assert np.array_equal(replay.get(np.arange(steps.size)).obs, steps.obs)
    assert not np.array_equal(steps.obs, fill(buffer()).obs)


def test_an_explorers_memory_starts_afresh_with_each_episode():
    steps = fill(buffer(), envs=1)
    firsts = steps.obs[np.r_[True, steps.terminated[:-1]]]
    assert (
        len(firsts) > 5 and (firsts[:, 1] == firsts[:, 0]).all() and (firsts[:, 2] == START).all()
    )


@pytest.mark.parametrize(("capacity", "window"), [(1000, 32), (1000, 6), (1000, 5), (70, 32)])
def test_a_batchs_histories_lead_to_its_own_steps(capacity, window):
    steps = fill(replay := buffer(capacity, window))
    rows, indexes, ends, histories = replay.sample(40 * 6, 1.0, 1.0, 3, batches=40)
    assert histories.obs.shape[:2] == (40, 2) and rows.reward.max() == 3
    for batch, (action, obs, places) in enumerate(zip(*histories, strict=True)):
        own = slice(6 * batch, 6 * batch + 6)
        assert np.array_equal(obs.reshape(-1)[places].T, [rows.obs[own, 0], rows.next_obs[own, 0]])
        assert np.array_equal(np.diff(places)[:, 0], rows.reward[own])  # which counts the steps
        if (capacity, window) == (1000, 32):
            memories = Sums.along(action, obs)[places]
            assert np.array_equal(memories[:, 0], steps.obs[indexes[own], 1:])
            assert np.array_equal(memories[:, 1], steps.next_obs[ends[own], 1:])


def test_a_step_late_in_a_long_episode_has_half_a_window_before_it():
    steps = fill(replay := buffer(window=6), envs=1)
    ages = np.concatenate(
        [np.arange(len(x)) for x in np.split(steps.action, np.flatnonzero(steps.terminated) + 1)]
    )
    _, indexes, _, histories = replay.sample(600, 1.0, 1.0, 1, batches=100)
    before = histories.places[..., 0].ravel() % 7
    assert np.array_equal(before, np.where(ages < 6, ages, 3 + ages % 3)[indexes])


@pytest.mark.parametrize("window", [32, 6])
def test_each_step_is_drawn_by_its_own_priority_whatever_its_episodes_length(window):
    steps = fill(replay := buffer(window=window), chunks=[60])
    priorities = 1.0 + np.arange(steps.size) % 4
    replay.update_priorities(np.arange(steps.size), priorities)
    rows, indexes, *_ = replay.sample(3000 * 8, 1.0, 1.0, 1, batches=3000)
    shares = np.bincount(indexes, minlength=steps.size) / len(indexes)
    assert shares == pytest.approx(priorities / priorities.sum(), rel=0.3)
    assert np.bincount(indexes % 4, rows.weight) == pytest.approx(len(indexes) / 4, rel=0.05)


def test_scored_episodes_share_no_memory():
    def seen(at_once):
        states, levels = [], [{"seed": n} for n in range(7)]

        def act(obs):
            states.extend(obs.tolist())
            return obs[:, 0].astype(int) % 3

        Scorer(UNEVEN, {}).play(act, levels, at_once=at_once, to_states=SUMS)
        return sorted(states)

    assert seen(1) == seen(3)
    assert sum(state[0] == state[1] for state in seen(3)) == 7


def test_the_lru_is_its_equation_and_has_its_gradient():
    cell = Remembering(LRU(UNEVEN.spec, Config(size_memory=8)), 8).memory
    inputs, mix = (tf.random.stateless_normal((9, 2, 8), (n, 0)) for n in range(2))
    fading, turn = np.exp(cell.log_rates.numpy())
    rate, memory = np.exp(-fading + 1j * turn), 0
    for x in inputs.numpy():
        memory = rate * memory + np.sqrt(1 - abs(rate) ** 2) * (x[:, :4] + 1j * x[:, 4:])
    assert cell.scan(inputs)[-1].numpy() == pytest.approx(
        np.hstack([memory.real, memory.imag]), abs=1e-4
    )

    def gradients(scan):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            total = tf.reduce_sum(scan(cell, inputs) * mix)
        return np.concatenate([np.ravel(x) for x in tape.gradient(total, [inputs, cell.log_rates])])

    assert gradients(LRU.scan) == pytest.approx(gradients(Memory.scan), abs=1e-4)


def test_a_state_holds_any_stored_observation_exactly():
    parts = [Spec("vector", (2,), 3), Spec("discrete", (3,), 3, (2, 2, 2))]
    spec = Spec.of_parts(parts, masked=True)
    obs = spec.join([np.array([[1e-30, -np.pi]]), np.array([[1, 0, 1]])])
    states = spec.with_memory(4).state(obs, np.ones((1, 4)))
    assert np.array_equal(spec.with_memory(4).observed(states), obs)
    assert spec.with_memory(4).legal_actions(states).tolist() == [[True, False, True]]


CATCH = {"game": "examples.catch:Catch-v0"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"game": "CartPole-v1", "method": "DQN", "memory": "gru"},
        {
            "game": "Taxi-v4",
            "world_model": "mlp",
            "size_ensemble": 2,
            "plan_budget": 2,
            "plan_explore": 1,
        },
        {"game": "MiniGrid-Empty-5x5-v0", "full_view": False, "method": "DQN"},
        CATCH | {"wrappers": "examples.wrapper:Painted"},
    ],
    ids=["gru", "mask, ensemble and planning", "parts", "pixels"],
)
def test_the_memory_trains_and_the_learner_and_an_explorer_agree_on_it(settings):
    config = Config(**SMALL | settings)
    game = open_game(config)
    learner, actor = make_learner(game, config, 0), make_actor(game, config)
    actor.model_ready, levels = config.imagines, ({"seed": n} for n in itertools.count())

    def play():
        weights.load(actor, weights.publish(learner))
        collector = Collector(game, 4, levels.__next__, to_states=actor.to_states)
        return collector.collect(lambda obs: actor.choose_actions(obs, 0.5), 32, 32)[0]

    learner.count_steps(32, 0)
    learner.take_chunk(play()._replace(reward=np.linspace(0, 1, 32, dtype="f4")), None)
    before = weights.publish(learner).memory
    while learner.learn():
        pass
    assert learner.counters.updates and (weights.publish(learner).memory != before).sum() > 500
    learner.replay.add(steps := play())
    assert learner.replay.get(np.arange(32, 64)).obs == pytest.approx(steps.obs, abs=1e-4)
    if config.imagines:
        dreamt = actor.imagine(steps.obs, 2, 0.5).transitions
        seen = actor.spec.observed(dreamt.next_obs)
        expected = actor.to_states.following(dreamt.obs, dreamt.action, seen)
        assert dreamt.size and dreamt.next_obs == pytest.approx(expected, abs=1e-4)


def test_classes_are_standardised_by_all_the_rows_so_far():
    scale = ClassScale(3)
    scale(np.array([[1, 1, 0]], "f4"), training=True)
    scale(np.array([[0, 1, 0]] * 4, "f4"), training=True)
    found = scale(np.array([[1, 0, 1], [0, 1, 0]], "f4")).numpy()
    assert found == pytest.approx(np.array([[1, -10, 10], [-0.25, 0, 0]]), abs=1e-5)


def test_each_class_scale_follows_the_real_steps_and_reaches_an_explorer():
    config = Config(**SMALL, game="MiniGrid-Empty-5x5-v0", full_view=False, imagined_share=0)
    learner, actor = make_learner(game := open_game(config), config, 0), make_actor(game, config)
    collector = Collector(game, 32, lambda: {"seed": 0}, to_states=actor.to_states)
    steps, _ = collector.collect(lambda obs: np.zeros(len(obs), int), 32, 32)  # all from one view
    learner.count_steps(32, 0)
    learner.take_chunk(steps, None)
    while learner.learn():
        pass
    weights.load(actor, weights.publish(learner))
    view, classes = actor.spec.split(steps.obs)[0][0], game.spec.main.classes
    hot = np.concatenate([np.eye(n)[view[..., at]] for at, n in enumerate(classes)], 2).ravel()
    model, memory = actor.dynamics.members[0].models[0], actor.to_states.memory
    for each in (actor.policy.encoder.class_scale, model.class_scale, memory.class_scales["0"]):
        assert each(np.ones((1, len(hot)), "f4")).numpy()[0] == pytest.approx(
            10 - 10 * hot, abs=1e-4
        )


class Leaky(Memory):
    def step(self, memory, inputs):
        return 0.9 * memory + inputs


class Deaf(WorldModel):
    pass


class Medley(ValueExpansion, Munchausen, PrioritizedStarts, DisagreementCut, DynaQPlus):
    def setup(self):
        for base in (ValueExpansion, DisagreementCut, DynaQPlus):
            base.setup(self)


@pytest.mark.slow
def test_the_examples_run_with_memory(tmp_path):
    settings = {"method": Medley, "memory": Leaky, "type_extractor": "examples.encoder:Shadows"}
    own = {"world_model": "examples.world_model:Gated", "model_warmup": 2, "steps_stop": 256}
    own |= {"size_ensemble": 2, "expansion": 1}
    own |= {"inline": True, "logdir": tmp_path, "final_episodes": 2, "size_chunk": 32}
    summary = api.train(SMALL | CATCH | own | settings).summary
    assert summary["updates"] == 32 and summary["imagined_steps"]


def test_what_cannot_have_a_memory_is_refused():
    with pytest.raises(UsageError, match="takes_context"):
        trial.run((Config(**SMALL | CATCH, world_model="tests.test_memory:Deaf"), None))
    with pytest.raises(UsageError, match="--memory none"):
        Config(memory="lru", learn_dyna_model=0).settled()


@pytest.mark.parametrize(
    ("settings", "memory"),
    [
        ({"game": "popgym-MineSweeperEasy-v0"}, "lru"),
        ({"game": "popgym-MineSweeperEasy-v0", "memory": None}, "none"),
        ({"game": "TMaze-v0", "preset": "textbook"}, "none"),
        ({"game": "MiniGrid-MemoryS7-v0", "full_view": False}, "lru"),
        ({"game": "TMaze-v0", "frame_stack": 4}, "none"),
        ({"game": "MiniGrid-MemoryS7-v0"}, "none"),
    ],
)
def test_partly_hidden_families_have_memory_and_its_pace(settings, memory):
    config = Config(**settings)
    assert config.memory == memory and (config.updates_per_step < 0.5) == config.remembers


@pytest.mark.parametrize("name", ["memory_len/5", "catch_noise/0", "deep_sea_stochastic/0"])
def test_a_seed_fixes_an_episode_of_bsuite(name):
    env = open_game(Config(game=f"bsuite/{name}")).make()

    def episode(seed):
        seen, ended = [env.reset(seed=seed)[0].tolist()], False
        while not ended:
            obs, reward, ended, _, _ = env.step(1)
            seen += [obs.tolist(), reward]
        return repr(seen)

    episodes = [episode(seed) for seed in range(8)]
    assert episodes == [episode(seed) for seed in range(8)] and len({*episodes}) > 1


def test_the_t_maze_pays_for_the_cues_turn_alone():
    env = gym.make("TMaze-v0", length=3)
    for seed, wrong in itertools.product(range(4), (0, 1)):
        cue, _ = env.reset(seed=seed)
        steps = [env.step(action)[:3] for action in (0, 2, 2, 2, cue ^ wrong)]
        assert steps == [(2, -1 / 3, 0), (2, 0, 0), (2, 0, 0), (3, 0, 0), (3, 1 - wrong, 1)]


def test_the_tigers_values_are_those_worked_out_by_hand():
    """Undiscounted, opening at a lead of k earns what the gambler's ruin gives."""

    def value(k):
        right = 1 / (1 + (0.15 / 0.85) ** k)
        return 110 * right - 100 - k * (2 * right - 1) / 0.7

    assert tiger.best_values(0.9999)[tiger.MOST_LEAD] == pytest.approx(
        [-45, -45, max(map(value, range(9)))], abs=0.01
    )


def test_a_tiger_policy_is_scored_exactly():
    def one_growl(heard):
        return np.eye(3)[[1 - each[0] if each else tiger.LISTEN for each in heard]]

    assert tiger.greedy_value(one_growl, 0.9) == pytest.approx(-1 + 0.9 * (8.5 - 15))


MAZE = {"game": "TMaze-v0", "env_kwargs": {"length": 3}, "steps_stop": 4000, "final_episodes": 20}
MAZE |= {"size_memory": 32, "size_batch": 64, "size_batch_model": 64, "learning_starts": 200}
MAZE |= {"updates_per_step": 0.125, "model_updates_per_step": 0.125, "model_warmup": 100}
MAZE |= {"memory_window": 16, "memory_episodes": 2}


@pytest.mark.slow
@pytest.mark.parametrize("method", ["DQN_Dyna", "DQN"])
def test_a_run_remembers_its_cue_and_so_does_what_is_loaded_from_it(method, tmp_path, capsys):
    """The chaos test has a memory in processes, and resumes it."""
    run = api.train(MAZE | {"method": method, "inline": True, "logdir": tmp_path})
    assert run.summary["eval"]["train"]["success"] == 1
    policy = api.load_policy(run.folder)
    with pytest.raises(UsageError, match=r"memory \(lru\).*policy.actor\(\)"):
        policy.act([3])
    actor = policy.actor()
    for cue in (0, 1, 0):
        actor.reset()
        assert [actor.act(obs) for obs in (cue, 2, 2, 3)] == [2, 2, 2, cue]
    assert policy.act([0, 1], history=[([], [])] * 2).tolist() == [2, 2]
    history = [([cue, 2, 2], [2, 2, 2]) for cue in (0, 1)]
    assert policy.q_values([3, 3], history=history)[:, :2] == pytest.approx(np.eye(2), abs=0.4)
    capsys.readouterr()
    assert main(["evaluate", str(run.folder), "--json", "1"]) == 0
    assert '"success": 1.0' in capsys.readouterr().out
    if method == "DQN":
        return
    model = api.load_model(run.folder, seed=0)
    right, wrong = model.predict([3, 3], [0, 0], history=history).reward
    assert right > wrong + 0.1
    assert model.log_prob([3, 3], [0, 0], [3, 3], [1, 1], history=history).min() > -0.2
    (env := model.as_env()).reset(seed=0)
    assert [env.step(action)[0] for action in (2, 2, 2)] == [2, 2, 3]
    gif = tmp_path / "maze.gif"
    assert main(["play", str(run.folder), "--imagine", "1", "--gif", str(gif)]) == 0
    assert capsys.readouterr().out.count("success at step 4") == 3
