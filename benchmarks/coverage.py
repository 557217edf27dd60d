"""How often a report's 95% intervals hold the truth, beside the percentile bootstrap's.

python -m benchmarks.coverage [EXPERIMENTS]
"""

import sys
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from dyna_dqn.experiments import statistics
from dyna_dqn.specs import Array

SEEDS = (3, 5, 10)
POPULATION = 100_000
rng = np.random.default_rng(0)

Interval = Callable[[list[Array], list[Array]], Sequence[float]]
"""Takes two arms' scores, game by game, and ends with the interval's low and high."""


def shapes() -> dict[str, Array]:
    """Returns populations of final scores, of the shapes that seeds are seen to have."""
    solved = rng.random(POPULATION) < 0.7
    return {
        "normal": rng.normal(0.5, 0.15, POPULATION),
        "near a ceiling": rng.beta(8, 1, POPULATION),
        "long tail": rng.lognormal(-1, 0.75, POPULATION),
        "30% of seeds fail": rng.normal(np.where(solved, 0.9, 0.1), 0.05),
    }


def suite(games: int, lead: float) -> list[Array]:
    """Returns a population for each game. The games differ in shape and in difficulty."""
    kinds = list(shapes().values())
    return [kinds[i % 4] * scale + lead for i, scale in enumerate(np.linspace(0.5, 1.2, games))]


def percentiles(resampled: Array) -> Sequence[float]:
    return list(np.quantile(resampled, [0.025, 0.975]))


def plain_mean(ours: list[Array], _: list[Array]) -> Sequence[float]:
    return percentiles(statistics.resample(ours)[0].mean(axis=-1))


def our_iqm(ours: list[Array], _: list[Array]) -> Sequence[float]:
    return statistics.interquartile_mean(ours)


def plain_iqm(ours: list[Array], _: list[Array]) -> Sequence[float]:
    return percentiles(statistics.pooled_interquartile_mean(statistics.resample(ours)))


def cases() -> Iterator[tuple[str, list[Array], list[Array], float, Interval]]:
    for name, scores in shapes().items():
        one, mean = [scores], float(scores.mean())
        iqm = float(statistics.pooled_interquartile_mean(one))
        yield f"mean, {name}", one, one, mean, lambda x, _: statistics.mean(x[0])
        yield "  percentile bootstrap", one, one, mean, plain_mean
        yield f"IQM, {name}", one, one, iqm, our_iqm
    for games in (3, 17):
        ours, theirs = suite(games, 0.15), suite(games, 0)
        iqm = float(statistics.pooled_interquartile_mean(ours))
        chance = float(np.mean([x > y for x, y in zip(ours, theirs, strict=True)]))
        share = float(np.mean(np.array(ours) > 0.75))
        yield f"IQM of {games} games", ours, theirs, iqm, our_iqm
        yield "  percentile bootstrap", ours, theirs, iqm, plain_iqm
        yield (
            f"improvement on {games} games",
            *(ours, theirs, chance),
            statistics.probability_of_improvement,
        )
        yield (
            f"profile of {games} games",
            *(ours, theirs, share),
            lambda x, _: [end[0] for end in statistics.performance_profile(x, np.array([0.75]))],
        )


def main() -> None:
    experiments = int(sys.argv[1]) if sys.argv[1:] else 2000
    print(f"{'seeds':32}", *(f"{seeds:6}" for seeds in SEEDS))
    for name, ours, theirs, truth, interval in cases():
        covered = np.zeros(len(SEEDS))
        for i, seeds in enumerate(SEEDS):
            for _ in range(experiments):
                drawn = ([rng.choice(scores, seeds) for scores in arm] for arm in (ours, theirs))
                *_, low, high = interval(*drawn)
                covered[i] += low <= truth <= high
        print(f"{name:32}", *(f"{share:6.1%}" for share in covered / experiments), flush=True)


if __name__ == "__main__":
    main()
