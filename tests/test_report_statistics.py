import math

import numpy as np
import pytest

from dyna_dqn.experiments import statistics


def test_the_interval_of_a_mean_is_close_to_the_normal_one():
    values = np.arange(100.0)  # a standard deviation of 28.87, so 1.96 * 28.87 / 10 = 5.66
    assert statistics.mean(values) == pytest.approx((49.5, 49.5 - 5.66, 49.5 + 5.66), abs=0.3)
    assert statistics.mean(values) == statistics.mean(values)


def test_a_small_bootstrap_matches_the_binomial():
    # A resample of four has no 1 with chance 0.316, at least three with 0.051 and four with 0.004.
    assert statistics.mean([0, 0, 0, 1]) == (0.25, 0.0, 0.75)


def test_the_interquartile_mean_ignores_the_outer_quarters():
    assert statistics.interquartile_mean([1000, 1, 2, 3, 4, 6, 7, -1000]).value == 3.75
    assert statistics.interquartile_mean([0, 1, 2, 6, 50]).value == 3


def test_one_value_has_no_interval_and_equal_values_have_no_width():
    value, low, high = statistics.mean([3])
    assert value == 3 and math.isnan(low) and math.isnan(high)
    assert statistics.interquartile_mean([1, 1, 1]) == (1, 1, 1)


def test_a_band_resamples_seeds_at_each_point():
    mean, low, high = statistics.band(np.array([[0, 5], [0, 5], [0, 5], [1, 5]], float))
    assert (mean.tolist(), low.tolist(), high.tolist()) == ([0.25, 5], [0, 5], [0.75, 5])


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
