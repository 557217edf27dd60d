"""Sweeps on a real one-node Slurm, which .ci/slurm starts on loopback."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import pytest

from dyna_dqn.config import Config
from dyna_dqn.errors import RunError, UsageError
from dyna_dqn.experiments.sweep import jobs, slurm, slurm_options, slurm_task
from dyna_dqn.experiments.sweep.arms import Arm
from dyna_dqn.experiments.sweep.slurm_settings import SlurmSettings
from dyna_dqn.main import main
from dyna_dqn.store.metric_rows import read_rows
from tests import test_tune
from tests.test_sweep import FAKE

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[1] / ".ci" / "slurm"


class SlowAtFirst(gym.Wrapper):
    """Keeps a run from finishing until its job has been requeued twice."""

    def __init__(self):
        super().__init__(gym.make("CartPole-v1").unwrapped)

    def step(self, action):
        if int(os.environ.get("SLURM_RESTART_COUNT", 0)) < 2:
            time.sleep(0.05)
        return super().step(action)


gym.register("SlowAtFirst-v0", lambda: SlowAtFirst(), max_episode_steps=5)


@pytest.fixture(scope="module")
def cluster():
    path = os.environ["PATH"] + ":/usr/sbin"
    programs = ("slurmctld", "slurmd", "sbatch", "munged")
    if missing := [name for name in programs if not shutil.which(name, path=path)]:
        give_up = pytest.fail if os.environ.get("DYNA_DQN_TEST_EVERYTHING") else pytest.skip
        give_up(f"needs {', '.join(missing)}")
    # Not under tmp_path, which can be too long for the name of a socket.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        subprocess.run([SCRIPT, "start", folder], check=True)
        try:
            patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
            patch.setattr(slurm, "POLL_SECONDS", 0.3)
            yield
        finally:
            subprocess.run([SCRIPT, "stop", folder], check=True)


@pytest.fixture
def sweep(cluster, tmp_path):
    def run(*words, logdir=tmp_path):
        flags = ["--executor", "slurm", "--slurm_cpus", 1, "--logdir", logdir]
        return main(["sweep", *map(str, [*flags, *words])])

    return run


@pytest.fixture
def fake(monkeypatch):
    monkeypatch.setattr(jobs, "TRAIN", (sys.executable, "-S", "-c", FAKE))


def ask(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


def job_ids(logdir):
    return [path.read_text().split()[0] for path in sorted(logdir.rglob("slurm_job"))]


def until(condition):
    while not condition():  # pytest's time-out ends this
        time.sleep(0.1)


def flags_for(settings):
    job = jobs.Job(Arm("", {}), Config(num_explorers=6), "new", memory=2e9)
    return " ".join(slurm_options.as_flags(slurm_options.for_jobs([job], settings)))


def test_resources_become_sbatch_options():
    assert flags_for(SlurmSettings()) == "--time=60 --nodes=1 --cpus-per-task=6 --mem=3072M"
    assert flags_for(SlurmSettings("gpu", 2, 3, 1, 8.0)) == (
        "--partition=gpu --time=2 --nodes=1 --cpus-per-task=3 --gpus-per-node=1 --mem=8192M"
    )


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"mem_per_cpu": "2G"}, "--cpus-per-task=6 --mem-per-cpu=2G"),
        ({"mem": None, "exclusive": False}, "--cpus-per-task=6"),
        ({"mem": 0, "--exclusive": True}, "--cpus-per-task=6 --mem=0 --exclusive"),
        ({"cpus-per-gpu": 2, "exclude": ["a", "b"]}, "--mem=3072M --cpus-per-gpu=2 --exclude=a,b"),
    ],
)
def test_the_users_options_replace_or_remove_ours(options, flags):
    assert flags_for(SlurmSettings(slurm_options=options)) == f"--time=60 --nodes=1 {flags}"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"comment": "a\nb"}, "comment must be one line of text"),
        ({"J": "mine"}, "'J' is not the long name"),
        ({"time": "1:30:00"}, "give --slurm_time"),
        ({"array": "0-3"}, "array cannot be set"),
        ({"job_name": "a", "job-name": "b"}, "job-name is given twice"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(UsageError, match=cause):
        flags_for(SlurmSettings(slurm_options=options))


@pytest.mark.parametrize(("state", "requeues"), [("RUNNING", 1), ("COMPLETING", 0)])
def test_a_stopped_task_asks_until_slurm_answers(monkeypatch, state, requeues):
    def call(*command):
        calls.append(command)
        if len(calls) == 1:
            raise RunError("Socket timed out")
        return state + "\n"

    calls = []
    monkeypatch.setattr(slurm_task, "call", call)
    monkeypatch.setattr(slurm_task, "_RETRY_SECONDS", 0)
    slurm_task.requeue_if_running("7_1")
    assert calls[2:] == [("scontrol", "requeue", "7_1")] * requeues


def test_without_slurm_the_sweep_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["sweep", "--executor", "slurm", "--logdir", str(tmp_path / "runs")]) == 2
    assert "there is no sbatch" in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


def test_a_refusal_gives_slurms_reason(sweep, fake, capsys):
    assert sweep("--slurm_partition", "absent") == 2
    assert "invalid partition" in capsys.readouterr().err


def test_an_array_is_submitted_once_and_cancelling_checkpoints(sweep, fake, tmp_path, capsys):
    words = ("--comments", "waits", "--seeds", "0-2", "--parallel", 1)
    words += ("--slurm_options", "{job_name: my sweep}")
    assert sweep(*words) == 0
    first = job_ids(tmp_path)
    array = first[0].partition("_")[0]
    assert first == [f"{array}_{index}" for index in range(3)]
    until((tmp_path / "seen" / "waits.0").exists)
    assert sweep(*words) == 0
    assert "3 already queued and 0 to submit" in capsys.readouterr().out
    assert job_ids(tmp_path) == first

    ask("scancel", first[2])
    assert sweep(*words[:-1], "{hold: true}") == 0
    assert "2 already queued and 1 to submit" in capsys.readouterr().out
    ask("scancel", first[1], job_ids(tmp_path)[2])
    ask("scancel", array)
    until(lambda: not ask("squeue", "--noheader"))
    assert (tmp_path / "seen" / "waits.0.saved").exists()


def test_tuning_cancels_the_jobs_of_a_pruned_trial(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "TRAIN", (sys.executable, "-S", "-c", test_tune.FAKE))
    monkeypatch.setattr(test_tune.figure, "write", lambda *_: [])
    test_tune.suggesting(monkeypatch, 0.5, 0.6, 0.7, 0.1)
    tune, text = test_tune.Tuner(tmp_path), test_tune.SMALL.replace("7-8", "7")
    flags = ("--executor", "slurm", "--slurm_cpus", 1, "--parallel", 3)
    assert tune(text, *flags, trial_4="wait") == 0
    assert tune.states == ["complete"] * 3 + ["pruned"]
    assert len({each.partition("_")[0] for each in job_ids(tmp_path)}) == 2  # an array a round


def test_a_requeue_restarts_only_its_own_task(sweep, fake, tmp_path):
    assert (
        sweep("--comments", "fails", "works", "waits", "--seeds", "0-1", "--slurm_mem_gb", 3) == 0
    )
    ids = {path.parts[-3:-1]: path.read_text().split()[0] for path in tmp_path.rglob("slurm_job")}
    cancelled, last = ids["waits", "0"], ids["waits", "1"]

    def launches():
        return {p.name: p.read_text().count("\n") for p in (tmp_path / "seen").glob("*[0-9]")}

    until(lambda: sum(launches().values()) == 6)
    ask("scancel", cancelled)
    until(lambda: ask("squeue", "--noheader", "-o", "%i") == [last])
    array = last.partition("_")[0]
    assert ask("squeue", "--noheader", "-o", "%A") == [array]  # its SLURM_JOB_ID
    ask("scancel", "--signal=USR2", last)
    until(lambda: launches()["waits.1"] == 2)
    assert ask("squeue", "--noheader", "--array", "-o", "%i") == [last]
    assert sum(launches().values()) == 7
    ask("scancel", array)
    until(lambda: not ask("squeue", "--noheader"))


def test_a_job_that_is_given_a_grace_time_saves_and_is_requeued(sweep, fake, tmp_path):
    assert sweep("--comments", "waits") == 0
    (job,), seen = job_ids(tmp_path), tmp_path / "seen" / "waits.0"
    until(seen.exists)
    ask("sbatch", "--partition=urgent", "--cpus-per-task=4", "--output=/dev/null", "--wrap=true")
    until(lambda: seen.read_text().count("\n") == 2 or not ask("squeue", "--noheader"))
    assert seen.read_text().count("\n") == 2 and seen.with_name("waits.0.saved").exists()
    ask("scancel", job)
    until(lambda: not ask("squeue", "--noheader"))


@pytest.mark.parametrize(
    ("options", "memory"), [("{}", "3G"), ("{mem-per-cpu: 2G, exclusive: false}", "2G")]
)
def test_the_environment_and_odd_text_change_no_job(
    sweep, fake, tmp_path, monkeypatch, capsys, options, memory
):
    logdir = tmp_path / "a%j \\b '$HOME"
    inherited = {
        **{"SLURM_JOB_ID": "999", "SLURM_MEM_PER_CPU": "100", "SLURM_MEM_PER_NODE": "100"},
        **{"SLURM_NTASKS": "3", "CUDA_VISIBLE_DEVICES": "3", "SQUEUE_PARTITION": "urgent"},
        **{"SBATCH_TIMELIMIT": "5", "SBATCH_JOB_NAME": "other", "SBATCH_MEM_PER_CPU": "100"},
        **{"SBATCH_ACCOUNT": "lab", "SBATCH_EXPORT": "ALL,A=1", "SBATCH_NO_REQUEUE": "1"},
    }
    words = ("--comments", "waits", "--slurm_mem_gb", 3, "--slurm_options", options)
    with monkeypatch.context() as inside:
        for name, value in inherited.items():
            inside.setenv(name, value)
        assert sweep(*words, logdir=logdir) == sweep(*words, logdir=logdir) == 0
    assert "1 already queued and 0 to submit" in capsys.readouterr().out
    (job,) = job_ids(logdir)
    until(lambda: (logdir / "seen").exists() or not ask("squeue", "--noheader"))
    asked = ask("squeue", "--noheader", "-O", "Account,TimeLimit,MinMemory,Requeue")
    assert asked == ["lab", "1:00:00", memory, "1"]
    until((logdir / "seen" / "waits.0").exists)
    ask("scancel", job)
    until(lambda: not ask("squeue", "--noheader"))
    assert "The run exited with status 143" in (logdir / "slurm" / f"{job}.log").read_text()
    assert list(tmp_path.iterdir()) == [logdir]
    assert "GPU 3" not in next(logdir.rglob("console.log")).read_text()


def test_waiting_outlasts_a_failed_squeue(sweep, fake, monkeypatch, capsys):
    def flaky(*command):
        calls.append(command[0])
        if calls[-3:-1].count("sbatch"):  # the first two after the submission
            raise RunError("Socket timed out")
        return call(*command)

    calls, call = [], slurm.call
    monkeypatch.setattr(slurm, "call", flaky)
    assert sweep("--comments", "fails", "--slurm_wait") == 1
    out, err = capsys.readouterr()
    assert "the learner caught fire" in out and err.count("Socket timed out") == 1


def test_waiting_lists_the_failures(sweep, fake, capsys):
    assert sweep("--comments", "fails", "--slurm_wait") == 1
    assert "fails, seed 0: the learner caught fire" in capsys.readouterr().out
    assert sweep("--comments", "fails", "--dry_run") == 0
    assert "failed last time: the learner caught fire" in capsys.readouterr().out


def test_a_real_run_finishes_despite_a_time_limit_and_a_preemption(sweep, tmp_path):
    words = [
        *("--game", "tests.test_slurm:SlowAtFirst-v0", "--method", "DQN", "--steps_stop", 3000),
        *("--learning_starts", 2800, "--size_chunk", 16, "--log_every_steps", 16),
        *("--eval_episodes", 1, "--final_episodes", 1),
    ]
    assert sweep(*words, "--overwrite", 1) == 0
    (job,), folder = job_ids(tmp_path), next(tmp_path.rglob("slurm_job")).parent

    def steps():
        return [row["step"] for row in read_rows(folder / "metrics.jsonl")]

    def output():
        assert ask("squeue", "--noheader"), (folder / "console.log").read_text()
        return (folder / "console.log").read_text()

    until(lambda: output() and steps())
    ask("scancel", "--signal=USR2", job)  # Slurm's notice of a time limit
    until(lambda: "Resuming" in output())
    saved = steps()[-1]
    until(lambda: output() and steps()[-1] > saved)
    ask("scontrol", "requeue", job)  # as pre-emption does
    assert sweep(*words, "--slurm_wait") == 0

    assert job_ids(tmp_path) == [job]
    console = (folder / "console.log").read_text()
    assert (console.count("Stopped by"), console.count("Resuming")) == (2, 2), console
    assert json.loads((folder / "summary.json").read_text())["real_steps"] == 3000
    assert steps() == sorted(set(steps()))
