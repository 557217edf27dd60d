"""The learner's update rate in the default run, against that of its compiled steps alone.

python -m benchmarks.learner_rate
"""

import time
from collections.abc import Callable

import numpy as np

from dyna_dqn import runtime
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game

from .harness import rate, train

SETTLED = 3000  # steps: everything has been compiled by then


def calls_a_second(call: Callable[[], object], seconds: float = 5.0) -> float:
    call()
    started, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        call()
        calls += 1
    return calls / elapsed


def alone(config: Config) -> tuple[float, float]:
    """Returns Q updates and model updates a second, each on one batch that is ready."""
    runtime.set_up_tensorflow(0, threads=config.learner_threads, gpu=True, deterministic=False)
    from dyna_dqn.agents.methods import make_learner
    from dyna_dqn.envs.collection import Collector
    from dyna_dqn.specs import Batch

    game, rng, calls = open_game(config), np.random.default_rng(0), config.updates_per_call
    agent, actor = make_learner(game, config, 0), Collector(game, 16, dict)
    rows, _ = actor.collect(lambda obs: rng.integers(3, size=len(obs)), 2000, 2000)
    agent.replay.add(rows)
    batch, *_ = agent.replay.sample(calls * config.size_batch, 1, config.gamma, config.n_step)
    batches = Batch(*(column.reshape(calls, -1, *column.shape[1:]) for column in batch))
    rows, model = (
        agent.replay.sample_uniform(calls // 2 * config.size_batch_model),
        agent.model_trainer,
    )
    assert model
    return (
        calls * calls_a_second(lambda: agent.q_update(batches, config.lr, 0)),
        calls // 2 * calls_a_second(lambda: model.update(rows, config.lr_model, calls // 2)),
    )


def main() -> None:
    rows, summary = train()
    q, model = (rate(rows, SETTLED, f"Other/{tag}") for tag in ("updates", "model_updates"))
    q_alone, model_alone = alone(Config())
    start_up = rows[0]["Other/wall_seconds"]
    print(f"the run took {summary['wall_seconds']:.0f} s and {summary['peak_memory_gb']:.2f} GB")
    print(f"its learner's first {rows[0]['step']:,} steps took {start_up:.1f} s")
    print(f"Q: {q:,.0f} updates/s in the run, {q_alone:,.0f} alone: {q / q_alone:.0%}")
    print(f"model: {model:,.0f} in the run, {model_alone:,.0f} alone: {model / model_alone:.0%}")
    print(f"both together: {q / q_alone + model / model_alone:.0%}")
    for tag in sorted(tag for tag in rows[-1] if tag.startswith("Time/")):
        print(f"{tag}: {sum(row.get(tag, 0) for row in rows if row['step'] > SETTLED):.1f} s")


if __name__ == "__main__":
    main()
