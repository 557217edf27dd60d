"""The other side of against_d3rlpy.py, in the peer's environment.

It reads pickles: one task to learn, and then batches of observations, which it answers.
"""

import pickle
import sys
from contextlib import suppress
from typing import Any


def trained(name: str, options: dict[str, Any], columns: list[Any], updates: int, seed: int) -> Any:
    import d3rlpy  # it prints
    import torch

    torch.set_num_threads(1)
    d3rlpy.seed(seed)
    *steps, actions, is_vector = columns
    data = d3rlpy.dataset.MDPDataset(*steps, action_size=actions)
    options = {"learning_rate": 1e-3} | options
    if is_vector:
        options["observation_scaler"] = d3rlpy.preprocessing.StandardObservationScaler()
    if steps[0].ndim == 4:  # Young and Tian's network for MinAtar
        options["encoder_factory"] = d3rlpy.models.PixelEncoderFactory([(16, 3, 1)], 128)
    learner = getattr(d3rlpy.algos, f"Discrete{name}Config")(**options).create()
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    learner.fit(data, updates, updates, **quiet)
    return learner


def main() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    learner = trained(*pickle.load(sys.stdin.buffer))
    with suppress(EOFError):
        while True:
            pickle.dump(learner.predict(pickle.load(sys.stdin.buffer)).tolist(), answers)
            answers.flush()


if __name__ == "__main__":
    main()
