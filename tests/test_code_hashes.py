"""A run knows when the user's own code has changed."""

import hashlib
import importlib
import json
import os
import subprocess
import sys

import gymnasium as gym
import pytest

from dyna_dqn import api, plugins
from dyna_dqn.config import Config
from dyna_dqn.main import main
from dyna_dqn.mp.supervision.supervisor import Supervisor
from dyna_dqn.store import code_hashes
from dyna_dqn.store.run_folder import RunFolder
from tests import test_evaluate
from tests.runs import CORRIDOR, ROOT
from tests.test_sweep import write_run

FILES = {
    "maze_game.py": "import gymnasium, json\nfrom maze_parts import walls\n"
    "gymnasium.register('Maze-v0', 'gymnasium.envs.classic_control:CartPoleEnv')\n",
    "maze_parts/__init__.py": "",
    "maze_parts/walls.py": "def build():\n    from .sizes import WIDTH\n    import maze_game\n",
    "maze_parts/sizes.py": "raise SystemExit('hashing must run nothing')\n",
    "maze_parts/unused.py": "",
}
GAME = "maze_game:Maze-v0"


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "maze_parts").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in [name for name in sys.modules if name.startswith("maze_")]:
        del sys.modules[name]


def test_the_users_imports_are_followed_and_libraries_are_not(project):
    assert code_hashes.of([GAME]) == {
        name: hashlib.sha256(text.encode()).hexdigest()
        for name, text in FILES.items()
        if "unused" not in name
    }
    assert list(code_hashes.of(["gymnasium.core:Env"])) == ["gymnasium/core.py"]


def test_code_from_a_notebook_is_hashed_too():
    def hashed(body):
        space = {"__name__": "__main__"}
        exec(f"class Mine:\n    def act(self): return {body}", space)
        plugins.provide("__main__:Mine", space["Mine"])
        return code_hashes.of(["__main__:Mine"])

    assert code_hashes.changed(hashed(1), hashed(1)) == []
    assert code_hashes.changed(hashed(1), hashed(2)) == ["the definition of __main__:Mine"]


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize("command", [[], ["sweep"]])
def test_a_finished_run_is_not_skipped_in_silence_after_an_edit(project, capsys, command):
    def warnings(*more, status=0):
        flags = ["--game", GAME, "--logdir", str(project / "runs"), "--steps_stop", "100"]
        assert main([*command, *flags, *more]) == status
        return capsys.readouterr().err

    folder = write_run(project, 100, "finished", game=GAME)
    summary = {"status": "finished", "eval": {}, "wall_seconds": 1}
    summary |= dict.fromkeys(("real_steps", "imagined_steps", "updates"), 100)
    folder.write_summary(summary)
    folder.launches_file.write_text('{"commit": null}\n')  # as a release without hashes wrote it
    assert not warnings()
    folder.record_launch(Config(game=GAME))
    folder.write_summary(summary)
    (project / "maze_parts/unused.py").write_text("edited = True")
    assert not warnings()
    (project / "maze_parts/sizes.py").write_text("WIDTH = 9")
    assert "maze_parts/sizes.py has changed since" in warnings(status=2)
    assert not warnings("--accept_edits", "1")
    assert "evaluate --episodes 7" in warnings("--accept_edits=1", "--final_episodes=7", status=2)


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_a_lambdas_modules_and_a_registered_games_are_followed(project, monkeypatch):
    game = importlib.import_module("maze_game")
    assert "maze_parts/sizes.py" in code_hashes.of([plugins.reference(lambda: game.gymnasium)])
    registration = gym.envs.registration.EnvSpec("Own-v0", "maze_game:X")
    monkeypatch.setitem(gym.registry, "Own-v0", registration)
    assert "maze_parts/sizes.py" in code_hashes.of(["Own-v0"])
    assert code_hashes.of(["CartPole-v1"]) == {}


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_a_module_edited_after_its_import_is_refused_until_it_is_reloaded(project):
    importlib.import_module("maze_game")
    walls = project / "maze_parts/walls.py"
    walls.touch()
    (project / "maze_parts/sizes.py").write_text("WIDTH = 9")  # which has not been imported
    code_hashes.require_current(config := Config(game=GAME, logdir=project / "runs"))
    walls.write_text("edited = True")
    with pytest.raises(api.UsageError, match=r"^maze_parts/walls.py has been edited since"):
        api.train(config)
    assert not (project / "runs").exists()
    importlib.reload(sys.modules["maze_parts.walls"])
    code_hashes.require_current(config)


def test_an_edit_is_seen_even_if_it_came_before_our_own_import(project):
    code = """
import os, time, maze_parts.unused as unused, maze_parts.walls as walls
for module in (unused, walls):
    os.utime(module.__cached__, (0, 0))
open(walls.__file__, "w").write("edited = True")
while time.time() <= os.path.getmtime(walls.__file__): pass
from dyna_dqn import sources
print(sources.is_stale(unused.__spec__), sources.is_stale(walls.__spec__))
"""
    os.utime(project / "maze_parts/unused.py", (1, 1))
    done = subprocess.run(
        [sys.executable, "-c", code], env={"PYTHONPATH": ROOT}, capture_output=True, text=True
    )
    assert done.stdout == "False True\n", done.stderr


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_evaluate_names_what_was_edited_since_the_checkpoint(project, monkeypatch, capsys):
    def edited(step):
        assert main(["evaluate", str(run), "--checkpoint", str(step), "--json"]) == 0
        out, err = capsys.readouterr()
        assert all(f"{file} has changed" in err for file in json.loads(out)["edited"])
        return json.loads(out)["edited"]

    run = test_evaluate.write_run(project / "runs", monkeypatch, good=False, game=GAME)
    RunFolder(run).record_launch(Config(game=GAME))
    assert edited(20) == []
    (project / "maze_parts/sizes.py").write_text("WIDTH = 9")
    assert edited(20) == ["maze_parts/sizes.py"]
    RunFolder(run).record_launch(Config(game=GAME), first_step=10)
    assert (edited(10), edited(20)) == (["maze_parts/sizes.py"], [])


@pytest.mark.slow
def test_a_worker_that_starts_after_an_edit_is_recorded(project, monkeypatch, caplog):
    def edit_first(self, *arguments):
        (project / "maze_parts/sizes.py").write_text("WIDTH = 9")
        return run(self, *arguments)

    run = Supervisor.run
    monkeypatch.setattr(Supervisor, "run", edit_first)
    settings = CORRIDOR | {"game": GAME, "method": "DQN", "steps_stop": 50, "num_explorers": 1}
    first, second = RunFolder(api.train(settings).folder).launches()
    assert code_hashes.changed(first["modules"], second["modules"]) == ["maze_parts/sizes.py"]
    assert caplog.text.count("maze_parts/sizes.py was edited during this run") == 1
