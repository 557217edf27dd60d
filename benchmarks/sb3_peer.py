"""The other side of against_sb3.py. It runs in the peer's environment, and prints its steps/s."""

import importlib
import sys
import time
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from dyna_dqn.config import Config
from dyna_dqn.envs import open_game


def one_hot_game() -> gym.Env[Any, Any]:
    game = open_game(Config())
    planes = np.eye(game.spec.classes[0], dtype=np.float32)
    space = gym.spaces.Box(0, 1, (int(np.prod(game.spec.shape)) * len(planes),))
    return gym.wrappers.TransformObservation(
        game.make(), lambda obs: planes[game.encode(obs[None])].ravel(), space
    )


def main(library: str, every: int, threads: int, warm_up: int, steps: int) -> None:
    torch.set_num_threads(threads)
    agent = importlib.import_module(library).DQN(
        "MlpPolicy",
        one_hot_game(),
        buffer_size=100_000,
        learning_starts=1000,
        batch_size=128,
        train_freq=every,
        policy_kwargs={"net_arch": [128, 128]},
        device="cpu",
        seed=0,
    )
    agent.learn(warm_up)
    started = time.perf_counter()
    agent.learn(steps, reset_num_timesteps=False)
    print(steps / (time.perf_counter() - started))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
