"""Does a random harm to one Dyna run at a random moment, again and again.

    python -m tests.chaos 50 [rich]

The run has finished once, and each round resumes the extension that the round before left. Its
game owns subprocesses, and prints. No round may hang, leave a process, or lose anything saved.
With `rich`, the run has a memory, a dataset and phases.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import psutil

from dyna_dqn.envs.logged.sources import Block
from dyna_dqn.store.checkpoints import Checkpoint, CheckpointManager
from dyna_dqn.store.run_folder import RunFolder, open_checkpoint
from tests import simulator
from tests.runs import CORRIDOR, Run, assert_steps_only_rise, tensorboard_steps, train

WORKERS = ("explorer-0", "dyna-0", "evaluator")
VICTIMS = ("main", "group", "learner", "manager", "simulator", *WORKERS)
GENTLE = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
TROUBLES = ("no flock", "slow", "crashing")
MISHAPS = ("none", "moved", "closed pipe", "long TMPDIR", "empty config", "pruned", "inline")
MISHAPS += TROUBLES
FIRST_FINISH = 200
RICH = "with_memory_data_and_phases"
PATIENCE_SECONDS = 600


class Round(NamedTuple):
    victim: str
    signal: str
    moment: str
    mishap: str
    status: int
    torn: bool  # whether it left a half-written checkpoint
    seconds: float  # from the last signal until no process was left
    step: int  # of the newest checkpoint afterwards


def settings(logdir):
    own = simulator.settings(f"simulator of {logdir}", chatty=True)
    found = CORRIDOR | own | {"steps_stop": 10**6, "checkpoint_seconds": 0.2}
    if logdir.name != RICH:
        return found
    phases = [{"steps": 500, "env_kwargs": {"chatty": n % 2}} for n in range(200)]
    found |= {"phases": json.dumps(phases), "steps_stop": 100_000, "offline_updates": 32}
    found |= {"dataset": logdir.with_name("logged.npz"), "size_ensemble": 1, "size_buffer": 3000}
    found |= {"memory": "lru", "size_memory": 8, "memory_window": 8, "memory_episodes": 2}
    return found | {"updates_per_step": 0.06, "model_updates_per_step": 0.03, "model_warmup": 8}


def log_steps(path):
    with gym.make(CORRIDOR["game"]) as env:
        rows, (obs, _) = [], env.reset(seed=0)
        for action in [0, 1, 1] * 20:
            following, reward, terminated, truncated, _ = env.step(action)
            rows.append((obs, action, reward, following, terminated, truncated))
            obs = env.reset()[0] if terminated or truncated else following
    np.savez(path, **dict(zip(Block._fields, zip(*rows, strict=True), strict=False)))


def saved_step(folder):
    """Also checks every checkpoint: a half-written one must never have a real name."""
    paths = CheckpointManager(folder / "checkpoints").recent()
    return max(Checkpoint.open(path).counters["real_steps"] for path in paths)


def begin(logdir):
    log_steps(logdir.with_name("logged.npz"))
    return train(logdir, settings(logdir), steps_max=FIRST_FINISH)


def play_round(logdir, number):
    rng, folder = random.Random(number), next(logdir.glob("*/*/*/*/.lock")).parent
    before, result = saved_step(folder), RunFolder(folder).result()
    mishap = MISHAPS[number % len(MISHAPS)]
    moment = rng.choice(("starting", "training", "training", "saving", "saving"))
    has_workers = moment != "starting" and mishap not in ("inline", "crashing")
    victim = rng.choice(VICTIMS if has_workers else VICTIMS[:2])
    blow = rng.choice((signal.SIGKILL, signal.SIGKILL, rng.choice(GENTLE), rng.choice(GENTLE)))
    if victim in WORKERS and blow == signal.SIGKILL:
        blow = rng.choice((blow, signal.SIGSEGV))
    tag, moved = settings(logdir)["env_kwargs"]["tag"], logdir.with_name("moved")
    with _launch(logdir, folder, mishap) as run:
        if moment == "starting":
            time.sleep(rng.uniform(0.2, 6))  # any sooner, and Ctrl-C breaks Python's own start
        else:
            run.until_step(max(row["step"] for row in run.rows) + 1)
            _interfere(run, mishap, moved)
            run.until_step(before + rng.randint(100, 1000))
        while moment == "saving" and not any(run.folder.glob("checkpoints/step_*.partial")):
            assert run.process.poll() is None, run.output
        expected = _strike(run, victim, blow, tag) | ({-blow} if moment == "starting" else set())
        struck = time.monotonic()
        status = run.process.wait()
        assert status in expected, run.output
        while run.survivors() or simulator.alive(tag):
            time.sleep(0.05)
        seconds = time.monotonic() - struck
    if moved.exists():
        assert not [path for path in logdir.rglob("*") if path.is_file()]
        shutil.rmtree(logdir)
        run.logdir = moved.rename(logdir)
    step = saved_step(folder)
    assert step >= before
    assert RunFolder(folder).result() == result
    assert open_checkpoint(folder, str(FIRST_FINISH))
    if moment != "starting":
        assert RunFolder(folder).has_config(["seed"])
        assert status != 128 + blow or step >= run.rows[-1]["step"]
    assert_steps_only_rise(run)
    assert {*tensorboard_steps(folder)["Other/sps"]} <= {row["step"] for row in run.rows}
    torn = any(logdir.rglob("*.partial"))
    return Round(victim, blow.name, moment, mishap, status, torn, round(seconds, 1), step)


def _launch(logdir, folder, mishap):
    how = {"inline": int(mishap == "inline"), "steps_max": 10**6}
    if mishap == "empty config":
        (folder / "config.yaml").write_text("")
    elif mishap == "long TMPDIR":
        (long := logdir.with_name("t" * 120)).mkdir(exist_ok=True)
        how["prefix"] = ["env", f"TMPDIR={long}"]
    elif mishap in TROUBLES:
        how["prefix"] = ["env", f"SIMULATOR_TROUBLE={mishap}"]
    elif mishap == "closed pipe":
        how["stdout"] = subprocess.PIPE
    run = Run(logdir, settings(logdir), **how)
    if mishap == "closed pipe":
        run.process.stdout.readline()
        run.process.stdout.close()
    return run


def _interfere(run, mishap, moved):
    if mishap == "moved":  # and another run's folder takes its place
        folder, run.logdir = run.folder, run.logdir.rename(moved)
        (folder / "checkpoints").mkdir(parents=True)
    elif mishap == "crashing":
        run.until_output("was killed by SIGSEGV")
    elif mishap == "pruned":
        run.until(lambda: open_checkpoint(run.folder).counters["real_steps"] != FIRST_FINISH)
        opened = open_checkpoint(run.folder)
        run.until(lambda: not opened.path.exists())
        assert opened.variables("policy")


def _strike(run, victim, blow, tag):
    """Returns the exit statuses that may follow. A run that must go on is seen to, and stopped."""
    if victim in ("main", "group"):
        os.kill(run.process.pid if victim == "main" else -run.process.pid, blow)
        return {-blow if blow == signal.SIGKILL else 128 + blow}
    target = run.children()["explorer-0" if victim == "simulator" else victim]
    owned = target.children()
    for process in owned if victim == "simulator" else [target]:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(blow)
    if blow not in GENTLE and victim in ("learner", "manager"):
        return {1}
    if blow not in GENTLE and victim in WORKERS:
        run.until_output(f"{victim} was killed")
        assert not {*owned} & {*simulator.alive(tag)}
    run.until_step(run.rows[-1]["step"] + 1600)  # past three evaluations, so one has been made
    run.process.terminate()
    return {128 + signal.SIGTERM}


def _hung(*_):
    raise TimeoutError(f"a round took over {PATIENCE_SECONDS} s")


def main(count, rich):
    signal.signal(signal.SIGALRM, _hung)
    # `nohup` and a shell's `&` ignore these, and its runs would inherit that.
    signal.signal(signal.SIGHUP, lambda *_: None)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    Run.poll_seconds = 0.3  # each look reads all of the metrics, which grow long
    with tempfile.TemporaryDirectory() as folder:
        begin(logdir := Path(folder, RICH if rich else "runs"))
        rounds = []
        for number in range(count):
            signal.alarm(PATIENCE_SECONDS)
            rounds.append(play_round(logdir, number))
            print(number, rounds[-1], flush=True)
        run = train(logdir, settings(logdir), steps_max=rounds[-1].step + 500)
        assert_steps_only_rise(run)
        print("exit statuses:", dict(Counter(each.status for each in rounds)))
        print("left a half-written checkpoint:", sum(each.torn for each in rounds))
        print("most seconds to stop:", max(each.seconds for each in rounds))
        print("finished at step", run.summary["real_steps"], "with", run.summary["eval"])


if __name__ == "__main__":
    main(int(sys.argv[1]), rich=sys.argv[2:] == ["rich"])
