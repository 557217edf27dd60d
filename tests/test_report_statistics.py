import csv
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from dyna_dqn.experiments import statistics
from dyna_dqn.experiments.scoring import Scoring


def atari_100k(agent):
    """Five runs on each of 26 games, with 0 for a random policy and 1 for a person."""
    lines = (Path(__file__).parent / "fixtures/atari_100k.csv").read_text().splitlines()
    games = []
    for row in csv.DictReader(line for line in lines if line[0] != "#"):
        scoring = Scoring("return", None, float(row["random"]), float(row["human"]))
        games.append([scoring.normalise(float(x), "return") for x in row[agent].split()])
    return games


def test_a_mean_has_students_interval():
    # The standard error is 1 / sqrt(3), and tables give t = 4.303 for two degrees of freedom.
    assert statistics.mean([1, 2, 3]) == pytest.approx((2, 2 - 2.484, 2 + 2.484), abs=1e-3)
    varied, constant = np.transpose(statistics.band(np.array([[1, 5], [2, 5], [3, 5]], float)))
    assert varied == pytest.approx([2, -0.484, 4.484], abs=1e-3) and constant.tolist() == [5, 5, 5]


def test_the_interquartile_mean_ignores_the_outer_quarters():
    for games, expected in (
        ([[1000, 1, 2, 3, 4, 6, 7, -1000]], 3.75),
        ([[0, 1, 2, 6, 50]], 3),
        ([[1000, 1, 2, 3], [4, 6, 7, -1000]], 3.75),
    ):
        assert statistics.interquartile_mean(games).value == pytest.approx(expected)


def test_a_game_with_more_seeds_counts_no_more():
    games = [[0, 0], [1] * 6]
    assert statistics.interquartile_mean(games).value == pytest.approx(0.5)
    assert statistics.performance_profile(games, np.array([0.5]))[0] == 0.5


def test_the_bootstrap_redraws_seeds_and_never_games():
    assert statistics.interquartile_mean([[0, 0, 0], [1, 1, 1]]) == pytest.approx((0.5, 0.5, 0.5))
    # Nothing is trimmed from three values, so this must be the t interval of their mean.
    assert statistics.interquartile_mean([[1, 2, 3]]) == pytest.approx((2, -0.484, 4.484), abs=0.1)
    assert statistics.interquartile_mean([[1, 2, 4]]) == statistics.interquartile_mean([[1, 2, 4]])


def test_one_seed_has_no_interval():
    for value, low, high in (
        statistics.mean([1]),
        statistics.interquartile_mean([[1], [1, 1]]),
        statistics.probability_of_improvement([[2]], [[0, 1]]),
        statistics.performance_profile([[2]], np.array([0.0])),
    ):
        assert value == pytest.approx(1) and np.isnan([low, high]).all()


def test_the_examples_in_the_tests_of_agarwal_et_al():
    """The scores and answers of rliable's metrics_test.py, with a row for each game."""
    x, y = [[1, 2, 1, 2], [2, 2, 1, 1]], [[1, 2, 3], [1, 2, 3]]
    assert statistics.interquartile_mean(x).value == pytest.approx(1.5)
    assert statistics.interquartile_mean(y).value == pytest.approx(2)
    assert statistics.probability_of_improvement(x, y).value == pytest.approx(1 / 3)


def test_atari_100k():
    simple, iris = atari_100k("SimPLe"), atari_100k("IRIS")
    # Micheli et al. give a mean of 1.046, and 10 games above a person's score.
    assert (round(np.mean(iris), 3), np.sum(np.mean(iris, axis=1) >= 1)) == (1.046, 10)
    # These are what rliable 1.2.0, the code of Agarwal et al., makes of the same scores.
    assert statistics.interquartile_mean(simple).value == pytest.approx(0.1295878)
    assert statistics.interquartile_mean(iris).value == pytest.approx(0.5011554)
    shares, _, _ = statistics.performance_profile(iris, np.array([0.25, 1]))
    assert shares == pytest.approx([0.5230769, 0.3692308])
    chance = statistics.probability_of_improvement(iris, simple)
    assert chance.value == pytest.approx(0.7492308)
    redrawn = statistics.pooled_interquartile_mean(statistics.resample(iris))
    assert np.quantile(redrawn, [0.025, 0.975]) == pytest.approx([0.441, 0.564], abs=0.005)
    by_scipy = [stats.mannwhitneyu(x, y).statistic / 25 for x, y in zip(iris, simple, strict=True)]
    assert chance.value == pytest.approx(np.mean(by_scipy))


def test_a_share_keeps_an_interval_when_all_seeds_agree():
    wilson = (1, 6 / (6 + 1.96**2), 1)
    games = [[2, 3, 4], [2, 3, 4]]
    chance = statistics.probability_of_improvement(games, [[0, 0, 1], [0, 0, 1]])
    assert chance == pytest.approx(wilson, abs=1e-4)
    profile = np.array(statistics.performance_profile(games, np.array([0, 2, 4])))
    assert profile[:, 0] == pytest.approx(wilson, abs=1e-4)
    assert profile[0] == pytest.approx([1, 2 / 3, 0])


def test_intervals_across_games_hold_the_truth_with_three_seeds():
    """benchmarks/coverage.py measures this finely."""
    rng, held = np.random.default_rng(0), []
    for _ in range(300):
        x, y = rng.normal([[-1], [0], [1]], 1, (2, 3, 3))
        profile = statistics.performance_profile(x, np.array([0.0]))
        ends = [statistics.interquartile_mean(x), statistics.probability_of_improvement(x, y)]
        ends.append([end[0] for end in profile])
        held.append([lo <= t <= hi for (_, lo, hi), t in zip(ends, (0, 0.5, 0.5), strict=True)])
    assert np.mean(held, axis=0).min() > 0.92


def test_proportions_have_wilsons_interval():
    assert statistics.proportion([True] * 8 + [False] * 2) == pytest.approx(
        (0.8, 0.4902, 0.9433), abs=1e-4
    )
    assert statistics.proportion([True] * 20).low == pytest.approx(20 / (20 + 1.96**2), abs=1e-4)


def test_curves_are_aligned_only_where_all_have_data():
    x, y = statistics.align([(np.array([0, 10, 20]), [0, 1, 3]), (np.array([5, 15]), [2, 4])])
    assert x.tolist() == [5, 10, 15]
    assert y.tolist() == [[0.5, 1, 2], [2, 3, 4]]


def test_first_reaching():
    steps, scores = np.array([10, 20, 30]), np.array([0.1, 0.9, 0.5])
    assert statistics.first_reaching(steps, scores, 0.9) == 20
    assert statistics.first_reaching(steps, scores, 0.95) == math.inf
