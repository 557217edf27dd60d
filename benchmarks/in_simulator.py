"""Stable-Baselines3's PPO learns inside a run's model alone, and is scored in the real game.

pip install stable-baselines3
python -m benchmarks.in_simulator [--seeds 0 1] [--games CartPole-v1]
"""

import argparse
import itertools
import tempfile
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from dyna_dqn import api

from .harness import NO_EVALUATION

REAL_STEPS = {"CartPole-v1": 10_000, "Acrobot-v1": 20_000}
SIMULATED_STEPS, EPISODES = 60_000, 50
OPTIONS: dict[str, Any] = {"n_steps": 256, "batch_size": 256, "learning_rate": 1e-3}


def score(name: str, act: Callable[[Any], Any]) -> float:
    env, total = gym.make(name), 0.0
    for seed in range(EPISODES):
        obs, over = env.reset(seed=seed)[0], False
        while not over:
            obs, reward, terminated, truncated, _ = env.step(int(act(obs)))
            total, over = total + float(reward), terminated or truncated
    return total / EPISODES


def compare(name: str, seed: int) -> str:
    with tempfile.TemporaryDirectory() as logdir:
        own = {"game": name, "seed": seed, "steps_stop": REAL_STEPS[name], "logdir": logdir}
        run = api.train(own | NO_EVALUATION | {"inline": True}).folder
        policy, model = api.load_policy(run), api.load_model(run)
    simulators = VecNormalize(make_vec_env(model.as_env, 8, seed), norm_obs=False)
    ppo = PPO("MlpPolicy", simulators, seed=seed, **OPTIONS).learn(SIMULATED_STEPS)
    rng = np.random.default_rng(0)
    random = score(name, lambda _: rng.integers(policy.game.spec.num_actions))
    ours = score(name, lambda obs: policy.act([obs])[0])
    theirs = score(name, lambda obs: ppo.predict(obs, deterministic=True)[0])
    share = (theirs - random) / (ours - random)
    return f"{name} {seed}: random {random:.1f}, Dyna {ours:.1f}, PPO {theirs:.1f}, {share:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(3))
    parser.add_argument("--games", nargs="+", choices=REAL_STEPS, default=[*REAL_STEPS])
    asked = parser.parse_args()
    for name, seed in itertools.product(asked.games, asked.seeds):
        print(compare(name, seed), flush=True)


if __name__ == "__main__":
    main()
