"""A run knows when the user's own code has changed."""

import hashlib
import sys

import pytest

from dyna_dqn import plugins
from dyna_dqn.config import Config
from dyna_dqn.main import main
from dyna_dqn.store import code_hashes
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
    assert code_hashes.changed(hashed(1), hashed(2)) == ["__main__:Mine"]


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize("command", [[], ["sweep"]])
def test_a_finished_run_is_not_skipped_in_silence_after_an_edit(project, capsys, command):
    def warnings():
        flags = ["--game", GAME, "--logdir", str(project / "runs"), "--steps_stop", "100"]
        assert main([*command, *flags]) == 0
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
    assert "maze_parts/sizes.py has changed since" in warnings()
