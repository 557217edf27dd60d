"""Signals, subprocesses and streams, without a run in processes."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dyna_dqn import api
from dyna_dqn.envs.collection import Watch
from dyna_dqn.envs.deadlines import Deadline, Overdue
from dyna_dqn.experiments.sweep import jobs
from dyna_dqn.main import main
from dyna_dqn.mp.channels import PLENTY_OF_WORK
from dyna_dqn.mp.progress import Progress
from dyna_dqn.mp.supervision import orphans
from dyna_dqn.mp.supervision.restarts import RestartBudget
from tests import simulator
from tests.runs import CORRIDOR, ROOT

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="orphans are found through /proc")


def python(code, **how):
    return subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, text=True, **how)


def until(condition):
    while not condition():  # pytest's time-out ends this
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("delivered", "raised", "goes_on"),
    [(0, False, False), (1, False, True), (1, True, False), (PLENTY_OF_WORK, True, True)],
)
def test_progress_renews_the_restart_budget(delivered, raised, goes_on):
    budget, allowed = RestartBudget(2), []
    for _ in range(4):
        budget.delivered.value += delivered
        allowed.append(budget.spend(raised=raised))
    assert allowed == [True, True, goes_on, goes_on]


def test_no_restarts_means_none_whatever_the_progress():
    (budget := RestartBudget(0)).delivered.value = PLENTY_OF_WORK
    assert not budget.spend(raised=False)


@linux_only
def test_only_marked_processes_are_ended(tmp_path):
    def start(name):
        how = {"executable": simulator.SLEEP, "env": {}, "start_new_session": True}
        return subprocess.Popen([name, "999"], **how)

    with orphans.Reaper() as reaper:
        started = {}
        for mark in (reaper.new_mark(), reaper.new_mark()):
            with orphans.wearing(mark):
                started[mark] = start("marked")
        bystander = start("bystander")
        first, second = started
        reaper.kill(first)
        assert (started[first].wait(), started[second].poll()) == (-signal.SIGKILL, None)
    assert (started[second].wait(), bystander.poll()) == (-signal.SIGKILL, None)
    bystander.kill()
    bystander.wait()


@linux_only
def test_an_inline_run_ends_its_games_processes_even_on_a_second_ctrl_c(
    tmp_path, tensorflow, monkeypatch
):
    tag, own, handler = str(tmp_path), [], signal.getsignal(signal.SIGINT)
    settings = CORRIDOR | simulator.settings(tag, forks=True) | {"logdir": tmp_path, "inline": 1}
    settings |= {"method": "DQN", "learning_starts": 10**4, "steps_stop": 300}

    def call_back(*_):
        assert simulator.alive(tag)
        own.append(subprocess.Popen([simulator.SLEEP, "999"]))
        monkeypatch.setattr(Progress, "note", interrupt)

    def interrupt(*_):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    config = api.Config(**settings).settled()
    before = {*simulator.alive(tag)}  # of the environment that `Config` looked at
    with pytest.raises(KeyboardInterrupt):
        api.train(config, call_back)
    assert {*simulator.alive(tag)} == before
    assert signal.getsignal(signal.SIGINT) is handler
    assert own[0].poll() is None  # a callback's processes are the caller's
    assert api.train(config).summary["status"] == "finished"
    for process in (*own, *before):
        process.kill()
        process.wait()


def test_runs_in_threads_take_turns(monkeypatch):
    events, waiting, began = [], threading.Event(), threading.Event()

    def train(config, _):
        events.append(f"{config.seed} begins")
        began.set()
        if config.seed:
            waiting.set()
        waiting.wait()
        events.append(f"{config.seed} ends")
        raise api.RunError

    monkeypatch.setattr(api.run, "train", train)
    monkeypatch.setattr(api, "say", lambda _: waiting.set())
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(api.train, CORRIDOR)
        began.wait()
        second = pool.submit(api.train, CORRIDOR | {"seed": 1})
    assert events == ["0 begins", "0 ends", "1 begins", "1 ends"]
    assert all(isinstance(each.exception(), api.RunError) for each in (first, second))


DEAF = """
import signal, subprocess, sys, time
logdir = next(word[9:] for word in sys.argv if word.startswith("--logdir="))
signal.signal(signal.SIGTERM, lambda *_: open(logdir + "/asked", "w"))
subprocess.Popen([logdir, "999"], executable="sleep", start_new_session=True)
time.sleep(999)
"""


@linux_only
def test_a_second_ctrl_c_ends_a_sweeps_runs_and_all_that_they_started(tmp_path, monkeypatch):
    def interrupt():
        for ready in (lambda: simulator.alive(str(tmp_path)), (tmp_path / "asked").exists):
            until(ready)
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(jobs, "TRAIN", (sys.executable, "-S", "-c", DEAF))
    threading.Thread(target=interrupt, daemon=True).start()
    assert main(["sweep", "--logdir", str(tmp_path)]) == 130
    assert not simulator.alive(str(tmp_path))


PRINTER = """
import subprocess, sys
from dyna_dqn.mp.supervision import streams
with streams.forgiving():
    print("first", flush=True)
    sys.stdin.read()
    for _ in range(10_000):
        print("more")
        sys.stderr.buffer.write(b"more")
    subprocess.run(["echo", "more"], check=True)
"""


def test_printing_into_a_closed_pipe_is_harmless():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with python(PRINTER, **pipes) as process:
        assert process.stdout.readline() == "first\n"
        process.stdout.close()
    assert process.returncode == 0


def test_windows_is_told_in_one_line_to_use_wsl():
    code = """
import sys
sys.modules["fcntl"] = sys.modules["resource"] = None
from dyna_dqn.main import main
sys.platform = "win32"
print(main([]))
try:
    import dyna_dqn.store.run_folder
except ValueError as error:
    print(error)
"""
    said = "dyna-dqn needs Linux or macOS: on Windows, run it in WSL\n"
    process = python(code, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert process.communicate() == (f"2\n{said}", f"error: {said}")


def test_a_pause_does_not_make_a_reset_overdue():
    """However long a process was stopped, it wakes to one alarm."""
    with Deadline(300).enforced():
        signal.raise_signal(signal.SIGALRM)
        assert 100 < signal.getitimer(signal.ITIMER_REAL)[0] <= 150
        with pytest.raises(Overdue):
            signal.raise_signal(signal.SIGALRM)


def test_a_longer_stall_timeout_allows_a_slow_reset_after_fast_ones():
    for stall_timeout, seconds in ((5, 4.5), (300, 10), (3000, 100)):
        with (deadline := Watch(stall_timeout).deadline).enforced():
            pass
        assert deadline.seconds == pytest.approx(seconds)


def test_a_subprocess_that_is_running_outlives_the_outputs_reader():
    code = """
import subprocess
from dyna_dqn.mp.supervision import streams
with streams.relayed():
    subprocess.run("echo first; read x; seq 100000; seq 100000 >&2", shell=True, check=True)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with python(code, **pipes) as process:
        assert process.stdout.readline() == "first\n"
        process.stdout.close()
    assert process.returncode == 0
