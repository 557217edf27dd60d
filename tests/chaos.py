"""Kills or signals a random process of one run at a random moment, again and again.

    python -m tests.chaos 50

Each round resumes the run that the round before left.
"""

import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dyna_dqn.store.checkpoints import Checkpoint, CheckpointManager
from tests.runs import CORRIDOR, Run, assert_steps_only_rise, train

SETTINGS = CORRIDOR | {"steps_stop": 10**6, "checkpoint_seconds": 0.2}
VICTIMS = ("main", "group", "learner", "manager", "explorer-0", "dyna-0", "evaluator")
GENTLE = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


class Round(NamedTuple):
    victim: str
    signal: str
    moment: str
    status: int
    torn: bool  # whether it left a half-written checkpoint
    seconds: float  # from the last signal until no process was left
    step: int  # of the newest checkpoint afterwards


def saved_step(logdir):
    """Also checks every checkpoint: a half-written one must never have a real name."""
    shelves = [CheckpointManager(folder) for folder in logdir.rglob("checkpoints")]
    paths = [path for shelf in shelves for path in shelf.recent()]
    return max((Checkpoint.open(path).counters["real_steps"] for path in paths), default=0)


def play_round(logdir, number):
    rng, before = random.Random(number), saved_step(logdir)
    moment = rng.choice(("starting", "training", "training", "saving", "saving"))
    victim = rng.choice(VICTIMS[:2] if moment == "starting" else VICTIMS)
    blow = rng.choice((signal.SIGKILL, signal.SIGKILL, rng.choice(GENTLE)))
    with Run(logdir, SETTINGS) as run:
        if moment == "starting":
            time.sleep(rng.uniform(0, 6))
        else:
            run.until_output(r"Training|Resuming")
            run.until_step(before + rng.randint(100, 1000))
        pids = {name: child.pid for name, child in run.children().items()}
        pids |= {"main": run.process.pid, "group": -run.process.pid}
        while moment == "saving" and not any(run.folder.glob("checkpoints/step_*.partial")):
            assert run.process.poll() is None, run.output
        os.kill(pids[victim], blow)
        if victim in ("main", "group"):
            expected = {-blow, 128 + blow} if moment == "starting" else {-9, 128 + blow}
        elif victim in ("learner", "manager") and blow == signal.SIGKILL:
            expected = {1}
        else:  # the run must go on
            if blow == signal.SIGKILL:
                run.until_output(f"{victim} was killed")
            run.until_step(run.rows[-1]["step"] + 1100)  # past two evaluations
            run.process.terminate()
            expected = {128 + signal.SIGTERM}
        struck = time.monotonic()
        status = run.process.wait(120)
        assert status in expected, run.output
        run.until_all_gone()
        seconds = time.monotonic() - struck
    step = saved_step(logdir)
    assert step >= before
    with suppress(StopIteration):  # killed before it had a folder
        assert_steps_only_rise(run)
    torn = any(logdir.rglob("*.partial"))
    return Round(victim, blow.name, moment, status, torn, round(seconds, 1), step)


def main(count):
    with tempfile.TemporaryDirectory() as folder:
        rounds = []
        for number in range(count):
            rounds.append(play_round(Path(folder), number))
            print(number, rounds[-1], flush=True)
        run = train(Path(folder), SETTINGS, steps_stop=rounds[-1].step + 500)
        assert_steps_only_rise(run)
        print("exit statuses:", dict(Counter(each.status for each in rounds)))
        print("left a half-written checkpoint:", sum(each.torn for each in rounds))
        print("most seconds to stop:", max(each.seconds for each in rounds))
        print("finished at step", run.summary["real_steps"], "with", run.summary["eval"])


if __name__ == "__main__":
    main(int(sys.argv[1]))
