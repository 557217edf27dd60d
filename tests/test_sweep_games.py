"""A sweep file's `games`, with the fake trainer."""

import io

import pytest

from dyna_dqn.experiments import manifest
from dyna_dqn.experiments.scoring import Scoring
from tests.test_sweep import launched, sweep, sweep_file  # noqa: F401

# ruff: noqa: F811
SUITE = """\
short: &short {steps_stop: 100}
settings: {gamma: 0.8, steps_stop: 900}
games:
  Five:
    <<: *short
    game: tests.games:Corridor-v0
    success: {random: 0.25}
  Nine:
    game: tests.games:Corridor-v0
    env_kwargs: {length: 9}
    gamma: 0.7
    return: {random: -1, best: 1e1}
  RandDistShift-v0: {split: ood_0.35}
arms:
  Dyna:
  Slow: {gamma: 0.6, env_kwargs: {seconds: 1}, games: [Nine]}
"""


def test_each_game_has_its_own_settings_and_scoring(sweep, tmp_path):
    assert sweep(sweep_file(tmp_path, SUITE)) == 0
    runs = launched(tmp_path)
    assert {
        name: (r["steps_stop"], r["gamma"], r.get("env_kwargs")) for name, r in runs.items()
    } == {
        "Five,Dyna.0": (100, 0.8, None),
        "Nine,Dyna.0": (900, 0.7, {"length": 9}),
        "Nine,Slow.0": (900, 0.6, {"length": 9, "seconds": 1}),
        "Dyna.0": (900, 0.8, None),
    }
    listed = [manifest.read(path.parent) for path in tmp_path.rglob(manifest.FILE)]
    assert {(m.game_position, m.game_name, m.name, m.scoring) for m in listed} == {
        (0, "Five", "Dyna", Scoring("success", None, 0.25, 1)),
        (1, "Nine", "Dyna", Scoring("return", None, -1, 10)),
        (1, "Nine", "Slow", Scoring("return", None, -1, 10)),
        (2, "RandDistShift-v0", "Dyna", Scoring(split="ood_0.35")),
    }


@pytest.mark.parametrize(
    ("game", "runs"),
    [
        ("Five", ["Five,Dyna.0"]),
        ("tests.games:Corridor-v0", ["Five,Dyna.0", "Nine,Dyna.0", "Nine,Slow.0"]),
    ],
)
def test_the_game_flag_picks_among_them(sweep, tmp_path, game, runs):
    assert sweep(sweep_file(tmp_path, SUITE), "--game", game) == 0
    assert list(launched(tmp_path)) == runs


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("ood_0.35", "ood_0.53", "arm Dyna on RandDistShift-v0: there is no split 'ood_0.53'"),
        ("[Nine]", "[Nien]", "line 16: the file has no game 'Nien' under `games:`. Did you mean"),
        ("best: 1e1", "best: -1", "line 12: return: random must be below best"),
        ("best: 1e1", "best: 1,200", "line 12: return: expected {random: X, best: Y}"),
        (", best: 1e1", "", "line 12: return: expected {random: X, best: Y}"),
        ("{random: -1, best: 1e1}", "10", "line 12: return: expected {random: X, best: Y}"),
        ("random: 0.25", "best: 100", "a success rate lies between 0 and 1"),
        ("gamma: 0.7", "success:", "line 12: a game is scored by success or by return, not both"),
        ("gamma: 0.8", "game: Taxi-v3", "with `games:`, `game` cannot be set elsewhere"),
        ("RandDistShift-v0:", "RandDistShift:", "unknown game"),
        ("    <<: *short\n", "", "line 1: unknown key 'short'"),
        ("short: &short", "setings: &short", "Did you mean settings?"),
    ],
)
def test_a_bad_file_is_refused_before_any_work(sweep, tmp_path, capsys, old, new, cause):
    assert sweep(sweep_file(tmp_path, SUITE.replace(old, new))) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "runs").exists()


def test_a_locale_that_cannot_spell_a_name_is_named(sweep, tmp_path, capsys, monkeypatch):
    path = sweep_file(tmp_path, SUITE.replace("Five", "Fünf"))
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert sweep(path) == 2 and not (tmp_path / "runs").exists()
    assert "ascii cannot hold '\\xfc': set PYTHONUTF8=1" in capsys.readouterr().err
