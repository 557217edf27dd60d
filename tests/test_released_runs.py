"""Run folders that a release wrote. outputs.json has what that release's own code made of them."""

import dataclasses
import json
import shlex
import shutil

import numpy as np
import pytest

from dyna_dqn import api, config
from dyna_dqn.main import main
from dyna_dqn.mp import preflight, resuming
from dyna_dqn.mp.learner import prepare_agent
from dyna_dqn.settings.files import read_settings
from dyna_dqn.settings.schema import RETIRED
from dyna_dqn.store.checkpoints import FORMAT_VERSION
from dyna_dqn.store.run_folder import RunFolder, open_checkpoint
from tests.released import computed
from tests.runs import ROOT, assert_steps_only_rise, train

FORMAT_1 = ROOT / "tests" / "fixtures" / "format_1"
FIRST_GAMES = sorted(path.name for path in FORMAT_1.iterdir() if path.is_dir())
RUNS = sorted(path for path in FORMAT_1.parent.glob("format_*/*") if path.is_dir())
every_run = pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")


def assert_computes_as_released(folder, run):
    """Releases before format 3 showed Q-values with the action gap in them."""
    theirs = json.loads((run.parent / "outputs.json").read_text())[run.name]
    old, q = open_checkpoint(run / "DQN_Dyna/default/0"), np.array(theirs["q_values"])
    if old.format_version < 3:
        q += old.meta["config"]["action_gap"] * (q.max(axis=1, keepdims=True) - q)
    ours = computed(folder)
    assert np.array(ours["q_values"]) == pytest.approx(q, abs=1e-4)
    assert np.array(ours["losses"]) == pytest.approx(np.array(theirs["losses"]), abs=1e-4)


@every_run
def test_the_networks_give_what_they_gave_in_their_release(tensorflow, xla, run):
    assert_computes_as_released(run / "DQN_Dyna/default/0", run)


@pytest.fixture
def upgraded(monkeypatch):
    """Changes defaults and presets, as a later release would."""
    preset = config.preset
    moved = {"gamma": 0.123, "size_model": 24, "n_step": 7, "lr": 0.02, "type_extractor": "mlp"}
    monkeypatch.setattr(config, "preset", lambda given: preset(given) | moved)
    for name, default in {"dueling": not config.FIELDS["dueling"].default, "eval_seed": 5}.items():
        monkeypatch.setitem(
            config.FIELDS, name, dataclasses.replace(config.FIELDS[name], default=default)
        )
    assert (config.Config().gamma, config.Config().eval_seed) == (0.123, 5)


def copy_of(fixture, game, logdir):
    """Returns a copy of a run, and the flags of its first launch."""
    folder = shutil.copytree(fixture / game, logdir / game) / "DQN_Dyna/default/0"
    launch = json.loads((folder / "launches.jsonl").read_text().splitlines()[0])
    words = shlex.split(launch["command"])[2:]
    words[words.index("--logdir") + 1] = str(logdir)
    return folder, words


@every_run
@pytest.mark.slow
def test_after_an_upgrade_the_same_command_finds_it_finished(run, upgraded, tmp_path, capsys):
    folder, words = copy_of(run.parent, run.name, tmp_path)
    before = (folder / "config.yaml").read_text(), (folder / "summary.json").read_text()
    assert main(words) == main(["sweep", *words]) == 0
    said = capsys.readouterr().out
    assert "is already finished" in said and "Every run is finished" in said
    assert before == ((folder / "config.yaml").read_text(), (folder / "summary.json").read_text())


@every_run
@pytest.mark.slow
def test_after_an_upgrade_the_same_command_resumes_it(run, upgraded, tmp_path, tensorflow, capsys):
    folder, words = copy_of(run.parent, run.name, tmp_path)
    (folder / "summary.json").unlink()  # as if it had been killed in its last evaluation
    old = open_checkpoint(folder)
    assert main([*words, "--inline", "1"]) == 0
    assert ("by today's rules" in capsys.readouterr().out) == (old.format_version < FORMAT_VERSION)
    new = open_checkpoint(folder)
    assert new.format_version == FORMAT_VERSION
    kept = old.meta["config"].keys() - RETIRED.keys()
    changed = {name for name in kept if new.meta["config"][name] != old.meta["config"][name]}
    assert changed <= {"logdir", "inline"}
    assert_computes_as_released(folder, run)
    for name in old.under("replay/"):
        assert np.array_equal(old[f"replay/{name}"], new[f"replay/{name}"]), name
    assert np.isin(old["optimizer"], new["optimizer"]).all()
    summaries = (path / "summary.json" for path in (folder, run / "DQN_Dyna/default/0"))
    ours, theirs = (json.loads(path.read_text())["eval"] for path in summaries)
    assert ours["train"] == pytest.approx(theirs["train"] | {"seen": None})


@pytest.mark.parametrize("game", FIRST_GAMES)
@pytest.mark.slow
def test_after_an_upgrade_its_weights_start_another_run(game, upgraded, tmp_path, tensorflow):
    source = open_checkpoint(folder := FORMAT_1 / game / "DQN_Dyna/default/0")
    asked = config.Config(game=source.meta["config"]["game"], init_from=folder, logdir=tmp_path)
    settled, _ = resuming.find_resume(asked, RunFolder.of(asked))
    assert (settled.gamma, settled.n_step) == (0.123, 7)
    agent = prepare_agent(preflight.check_settings(settled), settled, 0, None)
    obs = source["replay/obs"][:8]
    assert agent.q_values(obs).max(1) == pytest.approx(api.load_policy(folder).q_values(obs).max(1))


@pytest.mark.parametrize("game", FIRST_GAMES)
def test_its_config_file_starts_the_same_experiment_again(game):
    folder = FORMAT_1 / game / "DQN_Dyna/default/0"
    stored = read_settings(folder / "config.yaml")
    assert config.FIELDS.keys() - stored.keys() == config.ADDED
    again = config.Config(**stored | {"seed": 9})
    assert (again.novelty, again.rearranged_starts, again.read_as) == (0, 0, "single")
    assert again == config.Config.from_stored(stored).replace(seed=9)


@pytest.mark.slow
def test_a_run_resumes_from_its_config_file(tmp_path, tensorflow):
    game = "tests.games_Corridor-v0"
    shutil.copytree(FORMAT_1 / game, tmp_path / "runs" / game)
    (saved,) = tmp_path.glob("runs/*/*/*/*/config.yaml")
    before = open_checkpoint(saved.parent).counters
    assert api.load_policy(saved.parent).act([0, 1, 2, 3]).tolist() == [1] * 4
    run = train(tmp_path / "runs", {"config": saved}, steps_stop=before["real_steps"] + 600)
    assert run.summary["updates"] == pytest.approx(before["updates"] + 300, abs=16)
    assert run.rows[-1]["Buffer/real"] == before["real_steps"] + 600
    assert run.summary["eval"]["train"]["success"] == 1
    assert_steps_only_rise(run)
