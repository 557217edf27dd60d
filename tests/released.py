"""What a run's networks compute on its own stored steps. It runs under every release:

python tests/released.py tests/fixtures/format_N > tests/fixtures/format_N/outputs.json
"""

import json
import sys
from pathlib import Path

import numpy as np

from dyna_dqn import api


def computed(folder):
    policy = api.load_policy(folder)
    with np.load(max(folder.glob("checkpoints/step_*.npz"))) as saved:
        names = ("obs", "action", "reward", "next_obs", "terminated")
        columns = [saved[f"replay/{name}"] for name in names]
    rows = np.argsort(~columns[-1], kind="stable")[[0, -1, -2, -3]]  # an ending first
    columns = [column[rows] for column in columns]
    losses = policy.dynamics.model.row_losses(*columns)
    return {"q_values": policy.q_values(columns[0]).tolist(), "losses": losses.numpy().tolist()}


if __name__ == "__main__":
    folders = sorted(Path(sys.argv[1]).glob("*/DQN_Dyna/default/0"))
    print(json.dumps({folder.parts[-4]: computed(folder) for folder in folders}))
