"""Rollouts, planning and trust, with the true dynamics or a faulty copy in place of a model."""

from types import SimpleNamespace

import numpy as np
import pytest

from dyna_dqn.agents.exploration.planning import plan
from dyna_dqn.agents.imagination.accuracy import accuracy
from dyna_dqn.agents.imagination.trust import Trust
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.collection import Collector
from dyna_dqn.envs.scoring import Scorer, summarise
from dyna_dqn.mp.dyna_explorer import DynaExplorer
from dyna_dqn.mp.env_generator import LevelSource
from dyna_dqn.mp.messages import Imagine
from dyna_dqn.specs import Outcome, Spec, Transitions
from tests.agents import fake_actor, fake_learner

GAME = open_game(Config(size_world=5))
STARTS = GAME.layouts({}, range(100))[..., None]


class Altered:
    """The true dynamics, with each outcome passed through `change`."""

    def __init__(self, change=lambda obs, outcome: outcome):
        self._change, self.calls = change, []

    def step(self, obs, action, rng):
        self.calls.append(obs)
        return self._change(obs, GAME.true_dynamics().step(obs, action, rng))


def rollouts(dynamics, horizon=6, epsilon=1):
    actor = fake_actor(
        GAME.spec, GAME.config, dynamics, q_values=lambda obs: np.eye(3)[[2] * len(obs)]
    )
    explorer = DynaExplorer(GAME, actor, LevelSource(GAME), 0)
    chunk = explorer.work(Imagine(STARTS, None, horizon, epsilon=epsilon, uncertainty_limit=0.5))
    return chunk.transitions, chunk.dropped


def test_rollouts_chain_until_termination_or_the_horizon():
    rows, dropped = rollouts(Altered(), epsilon=0)
    assert dropped == 0
    lengths = []
    for row in range(len(STARTS)):
        length = 1
        while following := rows.successor[row]:
            assert not rows.terminated[row]
            assert (rows.obs[row + following] == rows.next_obs[row]).all()
            row, length = row + following, length + 1
        assert rows.terminated[row] or (rows.truncated[row] and length == 6)
        lengths.append(length)
    assert sum(lengths) == rows.size
    assert min(lengths) < max(lengths) == 6


def test_an_n_step_return_never_includes_a_later_exploring_action():
    rows, _ = rollouts(Altered())
    agent = fake_learner(GAME.spec, GAME.config.replace(learn_dyna_model=False, n_step=2))
    agent.q_values = lambda obs: np.eye(3)[[2] * len(obs)]
    agent.observe_imagined(rows, 0)
    batch, first, *_ = agent.imagined_replay.sample(2000, 1.0, 0.5, 2)
    second = first + rows.successor[first]
    last = np.where(rows.action[second] == 2, second, first)
    assert (batch.next_obs == rows.next_obs[last]).all()
    assert 0 < (last != first).sum() < (second != first).sum()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda outcome: outcome.next_obs[::2].fill(0),  # no agent
        lambda outcome: outcome.reward[::2].fill(np.nan),
        lambda outcome: outcome.uncertainty[::2].fill(0.6),
    ],
)
def test_invalid_and_doubtful_rows_are_dropped_and_counted(spoil):
    rows, dropped = rollouts(Altered(lambda _, outcome: spoil(outcome) or outcome), horizon=1)
    assert (rows.size, dropped) == (50, 50)
    assert (rows.obs == STARTS[1::2]).all()


def planner(dynamics, budget, q_values):
    rng = np.random.default_rng(0)
    return lambda obs: plan(GAME.spec, dynamics, q_values, obs, budget=budget, gamma=0.9, rng=rng)


def hopeful(obs):
    return np.ones((len(obs), 3))


def test_with_optimistic_values_the_search_finds_shortest_ways():
    actions = planner(Altered(), 200, hopeful)(STARTS)
    assert all(GAME.optimal_actions(obs)[a] for obs, a in zip(STARTS, actions, strict=True))


def test_a_larger_budget_solves_more_levels():
    levels = [{"seed": seed} for seed in range(20)]
    few, many = (
        summarise(Scorer(GAME, {}).play(planner(Altered(), budget, hopeful), levels))["success"]
        for budget in (2, 100)
    )
    assert few < 0.2
    assert many == 1


def test_the_search_is_batched_and_never_expands_a_state_twice():
    planner(batched := Altered(), 5, hopeful)(STARTS)
    assert len(batched.calls) == 5
    planner(single := Altered(), 200, hopeful)(STARTS[:1])
    assert len({obs[0].tobytes() for obs in single.calls}) == len(single.calls) > 10


def trust_in(dynamics):
    rng, seeds = np.random.default_rng(0), iter(range(1000))
    actor = Collector(GAME, 4, lambda: {"seed": next(seeds)})
    rows, _ = actor.collect(lambda obs: rng.integers(3, size=len(obs)), 500, 500)
    trust = Trust()
    return trust, accuracy(GAME.spec, trust.measure(GAME.spec, dynamics, rows, rng), rows, 1.0)


def test_a_perfect_model_is_used_in_full():
    trust, right = trust_in(Altered())
    assert right["exact"] == 1
    assert (trust.horizon(GAME.config), trust.reliance(GAME.config)) == (GAME.config.horizon, 1)


def test_a_model_no_better_than_copying_is_not_used():
    trust, right = trust_in(Altered(lambda obs, outcome: outcome._replace(next_obs=obs)))
    assert right["exact"] < 0.3
    assert trust.observation_error == 1
    assert (trust.horizon(GAME.config), trust.reliance(GAME.config)) == (1, 0)


def test_a_true_model_of_a_coin_is_not_blamed_for_its_own_sampling():
    class Coin:
        def step(self, obs, action, rng):
            zeros = np.zeros(len(obs))
            return Outcome(rng.integers(2, size=obs.shape), zeros, zeros > 0, zeros)

    spec, rng, trust = Spec("discrete", (1,), 1, (2,)), np.random.default_rng(0), Trust()
    rows = Transitions.empty(spec, 20_000)
    rows.next_obs[:] = rng.integers(2, size=(20_000, 1))
    trust.measure(spec, Coin(), rows, rng)
    # Predicting the mean of a one-hot coin costs 1/2, and copying costs 1.
    assert trust.observation_error == pytest.approx(0.5, abs=0.03)


def test_planes_that_are_no_stack_of_frames_are_not_trusted():
    """The model shifts them along, and gets only the last one right."""
    spec, rng = Spec("pixels", (4, 16, 16, 1), 2), np.random.default_rng(0)
    rows, zeros = Transitions.empty(spec, 8), np.zeros(8)
    rows.obs[:] = rng.integers(200, size=rows.obs.shape)
    rows.next_obs[:] = rows.obs + 10
    shifted = np.concatenate([rows.obs[:, 1:], rows.next_obs[:, -1:]], axis=1)
    model = SimpleNamespace(step=lambda *_: Outcome(shifted, zeros, zeros > 0, zeros))
    trust = Trust()
    trust.measure(spec, model, rows, rng)
    assert trust.reliance(GAME.config) == 0


@pytest.mark.parametrize("shift", [0, -1, 5])
def test_epsilon_waits_until_two_rewards_have_differed_whatever_their_level(shift):
    config = GAME.config.replace(method="DQN", steps_stop=100, epsilon_share=0.5, epsilon_final=0)
    agent, epsilons = fake_learner(GAME.spec, config), []
    for reward in (0, 0, -1, 0):
        chunk = Transitions.empty(GAME.spec, 10)
        chunk.reward[:] = shift + reward
        agent.observe(chunk)
        agent.count_steps(chunk.size, 0)
        epsilons.append(agent.counters.epsilon)
    assert epsilons == pytest.approx([1, 1, 0.8, 0.6])
