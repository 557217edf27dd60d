"""A secret reaches the game, and none of the run's files."""

import sys

import pytest

from dyna_dqn import api, runtime
from dyna_dqn.main import main
from dyna_dqn.settings import variables
from dyna_dqn.store.run_folder import RunFolder
from tests import games
from tests.runs import CORRIDOR

SECRET = "hunter2hunter2"


class Guarded(games.Corridor):
    def __init__(self, token, blurts=False):
        if token != SECRET:
            raise PermissionError(f"{token} is wrong")
        super().__init__()
        self._blurts, self._steps = blurts, 0

    def step(self, action):
        self._steps += 1
        if self._blurts and self._training and self._steps > 5:
            raise RuntimeError(f"{SECRET} has expired")
        return super().step(action)


def settings(logdir, **more):
    return {
        "game": "tests.test_secrets:Guarded",
        "env_kwargs": {"token": "${env:SIM_TOKEN}", **more},
        "logdir": logdir,
        "method": "DQN",
        "max_episode_steps": 20,
        "steps_stop": 300,
        "learning_starts": 10**4,
        "num_explorers": 1,
        "max_restarts": 0,
    }


def assert_kept_out(folder):
    written = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"${env:SIM_TOKEN}" in written and SECRET.encode() not in written


def test_a_run_stores_the_reference_and_loads_with_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SIM_TOKEN", SECRET)
    folder = api.train(settings(tmp_path) | {"inline": 1}).folder
    assert_kept_out(folder)
    assert len(api.load_policy(folder).act([0])) == 1
    monkeypatch.setenv("SIM_TOKEN", "another secret")
    assert main(["evaluate", str(folder)]) == 2
    assert "${env:SIM_TOKEN} is wrong" in capsys.readouterr().err


@pytest.mark.parametrize("inline", [0, 1])
@pytest.mark.slow
def test_a_secret_in_a_games_error_stays_out_of_the_run_folder(tmp_path, monkeypatch, inline):
    monkeypatch.setenv("SIM_TOKEN", SECRET)
    with pytest.raises(api.RunError, match=r"\$\{env:SIM_TOKEN\} has expired"):
        api.train(settings(tmp_path, blurts=True) | {"inline": inline})
    assert_kept_out(tmp_path)


def test_references_are_expanded_in_a_copy_and_concealed_in_messages(monkeypatch):
    monkeypatch.setenv("SIM_TOKEN", secret := "hunter\\2-${env:HOME}")
    asked = {"login": [{"url": "x?t=${env:SIM_TOKEN}"}], "size": 3, "text": "${SIM_TOKEN} $5"}
    assert variables.expand(asked) == asked | {"login": [{"url": f"x?t={secret}"}]}
    assert variables.conceal(f"{variables.expand(asked)} {secret}") == f"{asked} ${{env:SIM_TOKEN}}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [("${env:NO_SUCH}", "NO_SUCH is unset"), ("${env:A B}", "names no environment variable")],
)
def test_a_reference_without_a_value_is_refused(tmp_path, text, cause):
    with pytest.raises(api.UsageError, match=cause):
        api.train(CORRIDOR | {"env_kwargs": {"fault": text}, "logdir": tmp_path})
    assert not list(tmp_path.iterdir())


def test_a_scripts_own_arguments_are_not_recorded(tmp_path, monkeypatch):
    for name in ("argv", "orig_argv"):
        monkeypatch.setattr(sys, name, ["mine.py", "--key", SECRET])
    monkeypatch.setattr(runtime, "owns_process", False)
    (folder := RunFolder(tmp_path)).record_launch(api.Config(game="CartPole-v1"))
    assert folder.launches()[0]["command"] == "mine.py"
