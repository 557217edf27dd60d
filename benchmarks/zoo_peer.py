"""The other side of against_zoo.py. It runs in the peer's environment, and prints one score."""

import itertools
import json
import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from importlib import metadata
from typing import Any

import gymnasium as gym
import numpy as np
import stable_baselines3
import torch
import yaml
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from dyna_dqn import seeds
from dyna_dqn.config import Config
from dyna_dqn.envs import Game, open_game
from dyna_dqn.envs.collection import Seen, TrackedEnv, encode
from dyna_dqn.envs.familiarity import Familiarity
from dyna_dqn.envs.scoring import Scorer, summarise
from dyna_dqn.specs import Array, Spec

# For a game that the Zoo lacks: entries that were tuned for about as many steps.
_STAND_INS = {"DQN": "LunarLander-v3", "PPO": "MiniGrid-DoorKey-5x5-v0"}


def features(spec: Spec, obs: Array) -> Array:
    """Classes are one-hot, as for our own flat networks."""
    columns = []
    for part, x in zip(spec.leaves, spec.split(obs), strict=True):
        planes = [x[..., place, None] == np.arange(n) for place, n in enumerate(part.classes)]
        columns += [each.reshape(len(obs), -1) for each in planes or [x]]
    return np.hstack(columns).astype(np.float32)


class Training(gym.Env[Array, Any]):
    """A game's training levels."""

    def __init__(self, game: Game, levels: Iterator[int], familiarity: Familiarity) -> None:
        self._game, self._levels, self._familiarity = game, levels, familiarity
        self._env, spec = TrackedEnv(game, {}), game.spec
        shape = features(spec, np.zeros((1, *spec.shape), spec.dtype)).shape[1:]
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, shape)
        self.action_space = gym.spaces.Discrete(spec.num_actions)

    def reset(self, **_: Any) -> tuple[Array, dict[str, Any]]:
        seen = self._env.reset({"seed": next(self._levels)})
        assert seen
        return self._read(seen), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        seen, reward, terminated, episode = self._env.step(int(action))
        return self._read(seen), reward, terminated, bool(episode) and not terminated, {}

    def _read(self, seen: Seen) -> Array:
        self._familiarity.note(obs := encode(self._game, [seen]))
        return np.asarray(features(self._game.spec, obs)[0])


def zoo_settings(learner: str, game: str) -> dict[str, Any]:
    file = metadata.distribution("rl_zoo3").locate_file(
        f"rl_zoo3/hyperparams/{learner.lower()}.yml"
    )
    entries = yaml.safe_load(file.read_text())
    found = dict(entries.get(game, entries[_STAND_INS[learner]]))
    if "policy_kwargs" in found:
        found["policy_kwargs"] = eval(found["policy_kwargs"])  # the Zoo writes them as Python
    return {name: x for name, x in found.items() if name not in ("n_timesteps", "env_wrapper")}


def run(learner: str, settings: dict[str, Any], split: str) -> dict[str, Any]:
    torch.set_num_threads(1)
    config = Config(**settings).settled()
    game, options, seen = open_game(config), zoo_settings(learner, config.game), Familiarity()
    stream = seeds.derive(config.seed, learner)
    levels = (seeds.training_level(stream, place) for place in itertools.count())
    envs = DummyVecEnv([lambda: Training(game, levels, seen)] * options.pop("n_envs", 1))
    scaled = options.pop("normalize", False)
    envs = VecNormalize(envs, scaled, scaled, scaled, gamma=options.get("gamma", 0.99))
    agent = getattr(stable_baselines3, learner)(env=envs, seed=config.seed, device="cpu", **options)
    agent.learn(config.steps_stop)

    def act(obs: Array) -> Array:
        inputs = envs.normalize_obs(features(game.spec, obs))
        return np.asarray(agent.predict(inputs, deterministic=learner == "DQN")[0])

    scored = [{"seed": x} for x in seeds.evaluation_levels(config.eval_seed, config.final_episodes)]
    episodes = Scorer(game, game.splits[split]).play(act, scored, repeatable=learner == "DQN")
    return summarise(episodes) | {
        "starts_seen": seen.share([episode.first for episode in episodes]),
        "real_steps": agent.num_timesteps,
        "cpu_seconds": round(time.process_time()),
    }


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        answer = run(*json.loads(sys.argv[1]))
    print(json.dumps(answer))
