"""The games of Young, Ramesh, Kirsch and Schmidhuber (2023): many states, and few rules."""

import gymnasium as gym

EPISODE_STEPS = 200
NAMES = {f"{name}-v0": name for name in ("PanFlute", "ButtonGrid", "ProcMaze", "OpenGrid")}

for _id, _name in NAMES.items():
    gym.register(
        _id, f"{__name__}.env:FactoredEnv", kwargs={"rules": _name}, max_episode_steps=EPISODE_STEPS
    )
