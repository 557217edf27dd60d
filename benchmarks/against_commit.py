"""Seconds from command to final table, here and at another commit, in alternating pairs.

    python -m benchmarks.against_commit 5907ec7 [default] [short] [sweep]

An unmeasured first run here fills Python's cache of bytecode; its time is shown too. Each run's
work and worst split are shown, since a time means nothing without them.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .harness import ROOT, unpack

PAIRS = 3
WORK = ("real_steps", "updates", "model_updates", "imagined_steps")
COMMANDS = {
    "default": [],
    "short": ["--steps_stop", "200"],
    "sweep": ["sweep", "--seeds", "0-7", "--steps_stop", "3000"],
}


def seconds(code: Path, arguments: list[str], cache: str) -> float:
    with tempfile.TemporaryDirectory() as logdir:
        command, started = [sys.executable, "main.py", *arguments, "--logdir", logdir], time.time()
        env = os.environ | {"XDG_CACHE_HOME": cache, "PYTHONDONTWRITEBYTECODE": ""}
        subprocess.run(command, cwd=code, env=env, check=True, capture_output=True)
        taken = time.time() - started
        summaries = [json.loads(path.read_text()) for path in Path(logdir).rglob("summary.json")]
    work = {name: sum(each[name] for each in summaries) for name in WORK}
    scores = [score for each in summaries for score in each["eval"].values()]
    work["final_episodes"] = sum(score["episodes"] for score in scores)
    worst = min(score["success"] for score in scores)
    print(f"  {'here' if code == ROOT else 'there'}: {taken:.1f} s, {work}, {worst}", flush=True)
    return taken


def main(commit: str, *names: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        unpack(commit, other := Path(folder))
        seconds(other, COMMANDS["short"], folder)  # so that both have their bytecode
        for name in names or COMMANDS:
            with tempfile.TemporaryDirectory() as cache:
                first = seconds(ROOT, COMMANDS[name], cache)
                pairs = [
                    [seconds(code, COMMANDS[name], cache) for code in (ROOT, other)]
                    for _ in range(PAIRS)
                ]
            ratio = statistics.median(ours / theirs for ours, theirs in pairs)
            each = ", ".join(f"{ours:.1f} against {theirs:.1f}" for ours, theirs in pairs)
            print(f"{name}: {ratio:.2f} of the time ({each}); {first:.1f} at first", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
