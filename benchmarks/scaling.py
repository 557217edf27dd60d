"""Steps/s with more explorers, and with a larger buffer.

python -m benchmarks.scaling
"""

import statistics

from .harness import NO_EVALUATION, rate, train

SLOW = {
    "method": "DQN",
    "game": "benchmarks.slow_env:SlowEnv-v0",
    "env_kwargs": {"seconds": 0.005},
    "size_batch": 32,
    "size_hidden": 64,
    "updates_per_step": 0.25,
    "learning_starts": 64,
    "log_every_steps": 256,
}
BUFFERS = (10_000, 100_000)
REPEATS = 3


def with_explorers(count: int) -> float:
    rows, _ = train(num_explorers=count, steps_stop=4000 * count, **SLOW, **NO_EVALUATION)
    return rate(rows, 1000 * count)


def with_buffer(size: int) -> float:
    """Timed once the larger buffer is full, and with the smaller one given as long."""
    full = max(BUFFERS)
    rows, _ = train(
        method="DQN",
        size_buffer=size,
        learning_starts=full,
        steps_stop=full + 35_000,
        **NO_EVALUATION,
    )
    return rate(rows, full + 5000)


def main() -> None:
    one, eight = with_explorers(1), with_explorers(8)
    print(f"5 ms a step: 1 explorer {one:,.0f} steps/s, 8 {eight:,.0f}: {eight / one:.2f}x")
    pairs = [[with_buffer(size) for size in BUFFERS] for _ in range(REPEATS)]
    for size, speeds in zip(BUFFERS, zip(*pairs, strict=True), strict=True):
        print(f"a full buffer of {size:,}:", ", ".join(f"{x:,.0f}" for x in speeds), "steps/s")
    cost = statistics.median(1 - large / small for small, large in pairs)
    print(f"the larger buffer costs {cost:.1%} (median)")


if __name__ == "__main__":
    main()
