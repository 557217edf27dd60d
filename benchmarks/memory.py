"""Memory over a run ten times the usual length, and the size of pixel replay.

python -m benchmarks.memory
"""

import numpy as np
import psutil

from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.collection import Collector
from dyna_dqn.replay.buffer import Replay

from .harness import train

PIXEL_GAMES = ("procgen-starpilot-v0", "ALE/Pong-v5")
PIXEL_STEPS = 100_000


def long_run() -> None:
    config = Config()
    rows, _ = train(steps_stop=10 * config.steps_stop, updates_per_step=0.05, imagined_per_step=1)
    print(f"The real buffer is full at step {config.size_buffer:,}.")
    for row in rows[len(rows) // 10 - 1 :: len(rows) // 10]:
        print(f"step {row['step']:,}: {row['Other/RAM']:.3f} GB", flush=True)


def pixel_replay(name: str) -> Replay:
    game, rng = open_game(Config(game=name)), np.random.default_rng(0)
    levels = ({"seed": seed} for seed in range(PIXEL_STEPS))
    actor, before = Collector(game, 8, levels.__next__), psutil.Process().memory_info().rss
    replay = Replay(game.spec, PIXEL_STEPS, rng, alpha=0.6)
    while len(replay) < PIXEL_STEPS:
        rows, _ = actor.collect(lambda o: rng.integers(game.spec.num_actions, size=len(o)), 64, 64)
        replay.add(rows)
    grown = psutil.Process().memory_info().rss - before
    print(f"{PIXEL_STEPS:,} random steps of {name}: {grown / 1e9:.2f} GB", flush=True)
    return replay


def main() -> None:
    long_run()
    # All are kept to the end, so that none can reuse memory that another has freed.
    _ = [pixel_replay(name) for name in PIXEL_GAMES]


if __name__ == "__main__":
    main()
