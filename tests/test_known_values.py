"""Short runs with default settings, against exact answers. The benchmark has longer ones."""

import numpy as np
import pytest

from benchmarks import exact, known_values
from benchmarks.finite_games import Finite
from dyna_dqn import api

pytestmark = pytest.mark.slow


def odds_of(env):
    return {
        (state, action): {(after, reward, ended): chance for chance, after, reward, ended in each}
        for state, row in enumerate(env.P)
        for action, each in enumerate(row)
    }


def test_the_solver_gives_values_that_were_worked_out_by_hand():
    ferry = odds_of(Finite("Ferry"))
    assert exact.solve(ferry, (3, 2), 0.5)[0] == pytest.approx([0.4, 0.5 * (74 - 150) / 75])
    ledge = odds_of(Finite("Ledge"))
    assert exact.solve(ledge, (5, 5), 0.5)[0] == pytest.approx([3 / 16, 1, 1, 1, 1])
    stubborn = exact.solve(ledge, (5, 5), 0.5, policy=np.zeros(5, int))
    assert stubborn[0, 0] == pytest.approx(-6)


def settings(case, method, logdir):
    short = {"steps_stop": 3000, "learning_starts": 200, "logdir": logdir, "inline": True}
    return known_values.cases(seed=0)[case] | short | {"method": method, "seed": 7}


@pytest.mark.parametrize(
    ("case", "method"),
    [
        ("Ferry category", "DQN_Dyna"),
        ("Raffle vector", "DQN_Dyna"),
        ("Gamble vector", "DQN"),
    ],
)
def test_the_policy_the_values_and_the_models_odds_are_right(case, method, tmp_path):
    row = known_values.run((case, settings(case, method, tmp_path)))
    assert known_values.is_right(row), str(row)


def test_a_costly_wrong_step_does_not_spoil_the_path_that_pays(tmp_path):
    """Epsilon stays at 1, so nearly every step onto the ledge is followed by a fall."""
    asked = settings("Ledge category", "DQN", tmp_path) | {"epsilon_final": 1, "steps_stop": 4000}
    result = api.train(asked | {"real_finish": 0, "updates_per_step": 0.5, "target_every": 32})
    q = api.load_policy(result.folder).q_values([0])[0]
    assert 1.25 < q[0] < 3.2  # it is worth 2.88, but may have paid once; the other actions pay 1
    assert q[1:] == pytest.approx(1, abs=0.2)


def test_a_biased_run_fails_the_measure(tmp_path):
    """The Huber loss values a bet by its usual outcome."""
    biased = {"huber_delta": 0.5, "huber_final": 0.5, "steps_stop": 2000}
    result = api.train(settings("Gamble vector", "DQN", tmp_path) | biased)
    errors = exact.measure(result.folder)
    assert errors.regret == pytest.approx(1) and errors.q_error > 0.5


def test_the_unit_of_the_rewards_changes_only_the_unit_of_the_values(tmp_path):
    def values(scale):
        asked = settings("Tangle category", "DQN", tmp_path / str(scale))
        asked |= {"env_kwargs": asked["env_kwargs"] | {"scale": scale}, "steps_stop": 1000}
        return api.load_policy(api.train(asked).folder).q_values(np.arange(8)) / scale

    assert values(1024) == pytest.approx(values(1 / 1024), abs=1e-3)
