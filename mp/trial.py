"""Builds an agent and calls each of its hooks once, so that a plugin's mistake shows at once."""

import itertools
from contextlib import closing
from pathlib import Path

import numpy as np

from .. import devices
from ..agents import weights
from ..agents.agent import checked
from ..agents.dyna import Dyna
from ..agents.methods import make_actor
from ..config import Config
from ..envs import open_game
from ..envs.collection import TrackedEnv, encode
from ..envs.trails import Trail
from ..specs import Transitions
from .learner import prepare_agent

_STEPS = 4


def run(request: tuple[Config, Path | None]) -> None:
    """No environment is stepped, and the compiled updates are only traced."""
    config, resume_from = request
    devices.share_gpu_memory()
    game = open_game(config)
    learner, actor = prepare_agent(game, config, 0, resume_from), make_actor(game, config)
    weights.load(actor, weights.publish(learner))
    weights.own_state(learner)
    steps = Transitions.empty(actor.spec, _STEPS)
    with closing(TrackedEnv(game, {}, game.trials.watch)) as env:
        first = next(filter(None, (env.reset({"seed": seed}) for seed in itertools.count())))
        steps.obs[:] = steps.next_obs[:] = Trail(actor.to_states).see(encode(game, [first]))
    actor.checked_actions("choose_actions", actor.choose_actions(steps.obs, 0.5), steps.obs)

    learner.replay.add(steps)
    batch, *_, histories = learner.replay.sample(
        config.size_batch, 1.0, config.gamma, config.n_step
    )
    columns = [*(column[None] for column in batch), *(histories or ())]
    learner.q_update.compiled.trace(np.zeros(3, np.float32), *columns)
    if learner.model_trainer:
        rows, weight, _, histories = learner.replay.sample_for_model(_STEPS, by_surprise=False)
        columns = [*(column[None] for column in (*rows[:5], weight)), *(histories or ())]
        learner.model_trainer.compiled.trace(np.zeros((), np.float32), *columns)
    if isinstance(learner, Dyna) and isinstance(actor, Dyna) and actor.dynamics:
        starts = learner.rollout_starts(_STEPS)
        actor.imagine(checked("rollout_starts", starts, steps.obs.shape, steps.obs.dtype), 1, 0.5)
