"""Searches are planned for real, and carried out by a fake trainer."""

import csv
import json
import os
import signal
import sys
import threading
import time

import numpy as np
import pytest

from dyna_dqn.experiments.sweep import jobs, local
from dyna_dqn.experiments.tune import curves, figure, rounds, sampler
from dyna_dqn.experiments.tune.importance import importances
from dyna_dqn.experiments.tune.ranges import Range
from dyna_dqn.experiments.tune.trials import Trial
from dyna_dqn.main import main
from dyna_dqn.settings.files import read_settings

# Validation success rises to gamma, and return to 100 times that. On the reported levels, the
# order is the reverse. The file `orders` says what to do in a trial instead of finishing.
FAKE = """
import json, os, signal, sys, time
flags = dict(word[2:].split("=", 1) for word in sys.argv[1:])
root, name, gamma = flags["logdir"], flags["comments"], float(flags["gamma"])
parts = flags["game"], flags.get("method", "DQN_Dyna"), name, flags["seed"]
folder = os.path.join(root, *(part.replace(":", "_") for part in parts))
def log(steps):
    with open(folder + "/metrics.jsonl", "w") as file:
        for step in steps:
            score = gamma * step / 100
            row = {"step": step, "Success/validation": score, "Performance/validation": 100 * score}
            row |= {"Other/validation_levels_left_out": 3} if order == "hang" else {}
            print(json.dumps(row | {"Success/eval_train": 1 - score}), file=file)
with open(root + "/launches", "a") as file:
    print(json.dumps(flags), file=file)
order = json.load(open(root + "/../../orders")).get(name.rpartition(",")[2])
if order == "fail":
    sys.exit("error: the loss is NaN")
if order == "die":
    os.kill(os.getpid(), signal.SIGKILL)
if order == "wait":
    log([25, 50])
    time.sleep(600)
log([25, 50, 75, 100])
json.dump({"status": "finished"}, open(folder + "/summary.json", "w"))
"""
SUITE = """\
seeds: 0-4
long: &long {steps_stop: 1000}
settings: {<<: *long}
games:
  Short: {game: tests.games:Corridor-v0, env_kwargs: {length: 3}}
  CartPole-v1:
    return: {random: 20, best: 120}
  RandDistShift-v0: {split: ood_0.35}
arms:
  Dyna: &dyna {horizon: 7, lr: 1e-2}
  DQN: {method: DQN}
  no: {<<: *dyna, imagined_share: 0, games: Short}
tune:
  trials: 2
  seeds: 100
  games: [Short, CartPole-v1]
  settings: {steps_stop: 100}
  search:
    gamma: {range: [0.1, 0.9]}
    lr: {log: [1e-4, 1e-2]}
    size_model: [16, 32]
  arms:
    Dyna:
      horizon: {range: [2, 5]}
    DQN:
"""
SMALL = """\
settings: {game: tests.games:Corridor-v0, steps_stop: 100}
tune:
  trials: 4
  seeds: 7-8
  search:
    gamma: {range: [0.1, 0.9]}
"""


class Tuner:
    def __init__(self, root):
        self.root, self.folder = root, root / "tune" / "file"

    def __call__(self, text, *words, **orders):
        (self.root / "file.yaml").write_text(text)
        orders = {name.replace("_", "-"): order for name, order in orders.items()}
        (self.root / "orders").write_text(json.dumps(orders))
        flags = ["--logdir", self.root, "--parallel", 1, *words]
        return main(["tune", *map(str, [self.root / "file.yaml", *flags])])

    @property
    def launches(self):
        path = self.folder / "launches"
        return [*map(json.loads, path.read_text().splitlines())] if path.exists() else []

    @property
    def trials(self):
        return list(csv.DictReader((self.folder / "trials.csv").read_text().splitlines()))

    @property
    def states(self):
        return [trial["state"] for trial in self.trials]


@pytest.fixture
def drawing_tuner(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "TRAIN", (sys.executable, "-S", "-c", FAKE))
    monkeypatch.setattr(local, "_TICK_SECONDS", 0.01)
    monkeypatch.setattr(rounds, "LOOK_SECONDS", 0.01)
    return Tuner(tmp_path)


@pytest.fixture
def tune(drawing_tuner, monkeypatch):
    monkeypatch.setattr(figure, "write", lambda *_: [])
    return drawing_tuner


def suggesting(monkeypatch, *gammas):
    monkeypatch.setattr(sampler, "suggest", lambda _, trials: {"gamma": gammas[len(trials)]})


def test_a_trial_that_lacks_levels_is_named(tune, monkeypatch, capsys):
    suggesting(monkeypatch, 0.2, 0.4, 0.6, 0.8)
    assert tune(SMALL, trial_2="hang") == 0
    assert [trial["levels_left_out"] for trial in tune.trials] == ["0", "6", "0", "0"]
    assert "without levels whose reset hung: 2" in capsys.readouterr().err


@pytest.mark.slow
def test_from_a_suite_to_its_best_settings(drawing_tuner, capsys):
    tune = drawing_tuner
    assert tune(SUITE) == 0
    said = capsys.readouterr().out
    assert "Not tuned, and left as they were: no." in said
    assert "lr: not searched, since this arm sets it" in said
    assert len(tune.launches) == 2 * 2 * 2
    assert {(run["seed"], run["steps_stop"]) for run in tune.launches} == {("100", "100")}
    assert [trial["arm"] for trial in tune.trials] == ["Dyna", "Dyna", "DQN", "DQN"]
    for trial in tune.trials:
        gamma = float(trial["gamma"])
        assert float(trial["score on Short"]) == pytest.approx(gamma)
        assert float(trial["score"]) == pytest.approx((gamma + (100 * gamma - 20) / 100) / 2)
        # Dyna sets its own lr, and DQN has no model.
        searched = {name for name in ("lr", "horizon", "size_model") if trial[name]}
        assert searched == ({"lr"} if trial["arm"] == "DQN" else {"horizon", "size_model"})
    assert (tune.folder / "importance.pdf").read_bytes().startswith(b"%PDF")

    best = max(tune.trials[:2], key=lambda trial: float(trial["gamma"]))
    assert read_settings(tune.folder / "best" / "Dyna.yaml") == {
        "steps_stop": 1000,
        "lr": 0.01,
        "gamma": float(best["gamma"]),
        "horizon": int(best["horizon"]),
        "size_model": int(best["size_model"]),
        "comments": "Dyna",
    }
    assert not {"&", "*"} & set((tune.folder / "best.yaml").read_text())
    flags = ["--dry_run", "1", "--logdir", str(tune.root)]
    assert main(["sweep", str(tune.folder / "best.yaml"), *flags]) == 0
    listing = capsys.readouterr().out
    assert "35 of 35 runs to train" in listing and "Short,no: seeds new 0-4" in listing
    assert listing.count(f"--horizon {best['horizon']} ") == 3 and "--horizon 7" in listing


@pytest.mark.parametrize(("objective", "score"), [("final", 0.8), ("mean", 0.8 * 0.57)])
def test_the_objective(tune, monkeypatch, objective, score):
    # The tenths of the curve are 0.25, 0.25, 0.3, 0.4, ... 1 of its last point.
    suggesting(monkeypatch, 0.8)
    assert tune(SMALL + f"  objective: {objective}", "--trials", 1) == 0
    assert float(tune.trials[0]["score"]) == pytest.approx(score)


def test_a_trial_that_falls_behind_is_stopped_and_still_counts(tune, monkeypatch):
    suggesting(monkeypatch, 0.2, 0.5, 0.8, 0.4, 0.6, 0.3)
    with monkeypatch.context() as between_runs:  # or a look could catch the first seed at 90%
        between_runs.setattr(rounds, "LOOK_SECONDS", float("inf"))
        assert tune(SMALL, "--trials", 5) == 0
    assert tune.states == ["complete"] * 3 + ["pruned", "complete"]
    assert len(tune.launches) == 9  # trial 4's second seed never started
    assert (tune.trials[3]["score"], tune.trials[3]["share_run"]) == ("", "0.5")
    assert tune(SMALL, "--trials", 6, "--parallel", 2, trial_6="wait") == 0
    assert (tune.states[-1], tune.trials[-1]["share_run"]) == ("pruned", "0.5")
    assert read_settings(tune.folder / "best" / "tuned.yaml")["gamma"] == 0.8


def test_pruning_can_be_turned_off(tune, monkeypatch):
    suggesting(monkeypatch, 0.2, 0.5, 0.8, 0.1)
    assert tune(SMALL + "  prune: no") == 0 and tune.states == ["complete"] * 4


def test_the_median_rule_compares_like_with_like():
    rivals = [{"easy": [[top] * 10], "hard": [[top - 5] * 10]} for top in (6.0, 7.0, 9.0)]

    def behind(easy, hard, rivals=rivals):
        return curves.shortfall({"easy": [easy], "hard": [hard]}, rivals)

    assert behind([], [2.5] * 10) is None  # low, but ahead on the only game that it has played
    assert behind([6.5] * 10, []) == -0.5
    assert behind([7] * 5, [2] * 5) is None
    assert behind([0] * 3, [0] * 3) is None  # too early
    assert behind([0] * 9 + [8], []) is None  # it has caught up
    assert behind([8] * 9 + [6], []) is None  # one bad evaluation
    assert behind([0] * 10, [], rivals[:2]) is None


def test_failed_and_killed_trials_are_taken_up_by_the_next_launch(tune, capsys):
    assert tune(SMALL, trial_2="fail", trial_3="die") == 1
    assert "trial 3 was cut off" in capsys.readouterr().err
    assert tune.states == ["complete", "failed", "running"]
    assert tune.trials[1]["cause"] == "the loss is NaN"
    gammas, before = [trial["gamma"] for trial in tune.trials], len(tune.launches)
    assert tune(SMALL + "  prune: no", trial_2="fail") == 0
    assert tune.states == ["complete", "failed", "complete", "complete"]
    assert [run["gamma"] for run in tune.launches[before:]][:3] == [gammas[1], *gammas[2:] * 2]
    before = len(tune.launches)
    assert tune(SMALL + "  prune: no") == 0
    assert tune.states == ["complete"] * 4 and tune.trials[1]["cause"] == ""
    assert [run["gamma"] for run in tune.launches[before:]] == [gammas[1]] * 2
    assert tune(SMALL) == 0 and len(tune.launches) == before + 2


def test_fewer_trials_take_nothing_from_a_search(tune, monkeypatch, capsys):
    def results():
        return [(tune.folder / name).read_text() for name in ("trials.csv", "best.yaml")]

    suggesting(monkeypatch, 0.2, 0.5, 0.8)
    assert tune(SMALL, "--trials", 3) == 0
    before = results()
    assert tune(SMALL, "--trials", 1) == 0 and results() == before
    assert "3 trials have begun already" in capsys.readouterr().out


def test_a_signal_stops_the_search_and_it_goes_on_as_it_would_have(tune, tmp_path):
    def interrupt():
        while len(tune.launches) < 3:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGTERM)

    (thread := threading.Thread(target=interrupt)).start()
    assert tune(SMALL, trial_2="wait") == 128 + signal.SIGTERM
    thread.join()
    assert tune.states == ["complete", "running"] and tune(SMALL) == 0
    (tmp_path / "other").mkdir()
    assert (unbroken := Tuner(tmp_path / "other"))(SMALL) == 0
    untimed = {"share_run": ""}  # how far a pruned trial got depends on when it was looked at
    assert [t | untimed for t in unbroken.trials] == [t | untimed for t in tune.trials]


def test_settings_that_clash_fail_their_trial_and_all_failing_is_an_error(
    tune, monkeypatch, capsys
):
    clash = {"gamma": 0.5, "size_batch": 512, "size_buffer": 256}
    monkeypatch.setattr(sampler, "suggest", lambda *_: clash)
    assert tune(SMALL) == 1 and not tune.launches and tune.states == ["failed"] * 4
    assert "every trial of default failed, the first with: size_batch" in capsys.readouterr().err


def test_another_search_is_not_mixed_into_the_folder(tune, capsys):
    assert tune(SMALL, "--trials", 1) == 0
    for old, new, cause in (
        ("0.9]", "0.8]", "the range of gamma was 0.1 to 0.9 and is now 0.1 to 0.8"),
        ("7-8", "7-9", "the seeds was"),
        ("100}", "200}", "steps_stop on tests.games:Corridor-v0 was 100 and is now 200"),
    ):
        assert tune(SMALL.replace(old, new)) == 2 and cause in capsys.readouterr().err
    assert len(tune.launches) == 2
    assert main(["report", str(tune.root)]) == 2 and "no runs" in capsys.readouterr().err


def test_a_plugins_setting_is_searched_only_where_it_is_declared(tune, tensorflow, monkeypatch):
    monkeypatch.setattr(jobs.supervisor, "needs_trial", lambda *_, **__: False)
    arms = "arms:\n  Mine: {method: dyna_dqn.examples.munchausen:Munchausen}\n  Plain:\n"
    text = arms + SMALL + "    tau: {log: [0.01, 1]}"
    assert tune(text, "--dry_run", 1) == 0 and not tune.folder.exists()
    assert tune(text, "--trials", 1) == 0
    mine, plain = tune.launches[:2], tune.launches[2:]
    assert all(0.01 <= float(run["tau"]) <= 1 for run in mine)
    assert len(plain) == 2 and not any("tau" in run for run in plain)
    assert read_settings(tune.folder / "best" / "Mine.yaml")["tau"] == float(mine[0]["tau"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("gamma:", "gama:", "line 6: unknown setting 'gama'. Did you mean gamma?"),
        ("gamma:", "steps_stop:", "line 6: steps_stop cannot be searched"),
        ("gamma:", "dueling:", "dueling is not a number"),
        ("gamma:", "horizon:", "horizon: must be a whole number"),
        ("0.9]", "1.5]", "gamma: must be at most 1"),
        ("0.1, 0.9", "0.9, 0.1", "the lower first"),
        ("0.1, 0.9", "0,1, 0,9", "must be at most 1"),
        ("range: [0.1", "log: [0", "a log range must be above 0"),
        ("range:", "uniform:", "expected {range: [LOW, HIGH]}"),
        ("{range: [0.1, 0.9]}", "[0.5]", "one choice is no search"),
        ("gamma: {range: [0.1, 0.9]}", "size_batch: [8, 1e6]", "with size_batch 1000000: size_b"),
        ("gamma: {range: [0.1, 0.9]}", "size_world: [6, 8]", "nothing is searched"),
        ("0.9]}", "0.9]}\n    size_world: [6, 8]", "every arm sets it or would ignore it"),
        ("7-8", "0-1", "seed 0 would be both tuned on and reported"),
        ("trials:", "trails:", "line 3: unknown key 'trails'"),
        ("trials: 4", "lr: [1, 2]", "It belongs under `search:`"),
        ("trials: 4", "trials: 0", "line 3: trials: must be at least 1"),
        ("trials: 4", "arms: {DQN: }", "the file has no arm 'DQN'"),
        ("trials: 4", "games: [Pong]", "no game 'Pong'"),
        ("trials: 4", "settings: {gamma: 0.5}", "both sets and searches gamma"),
        ("100}", "100, lr: [1, 2]}", "lr has several values"),
        ("tests.games:Corridor-v0", "[CartPole-v1, Acrobot-v1]", "cannot be averaged"),
        (SMALL[SMALL.index("tune:") :], "", "has no `tune:` section"),
    ],
)
def test_a_bad_file_is_refused_before_any_work(tune, capsys, old, new, cause):
    assert tune(SMALL.replace(old, new)) == 2
    assert cause in capsys.readouterr().err and not tune.folder.exists()


def test_the_sampler_learns_and_finds_what_matters():
    ranges = {
        "lr": Range("log", [1e-6, 1.0]),
        "idle": Range("range", [1, 50]),
        "shape": Range("choices", [[1, 2], None, "wide"]),
    }
    trials = []
    for number in range(1, 31):
        params = sampler.suggest(ranges, trials)
        assert 1e-6 <= params["lr"] <= 1 and params["shape"] in ranges["shape"].values
        assert isinstance(params["idle"], int)
        trials.append(Trial(number, params, "complete", -abs(np.log10(params["lr"]) + 4)))
    # At random, half of the trials would miss by more than 1.5 decades.
    assert np.median([trial.score for trial in trials[15:]]) > -0.75
    assert next(iter(importances(ranges, trials))) == "lr"


def test_importance_is_the_share_of_the_ranking_that_a_setting_explains():
    ranges = {"idle": Range("choices", [0, 1]), "key": Range("choices", ["a", "b"])}
    endings = [("complete", 9), ("complete", 1), ("pruned", -1), ("failed", None)]
    tried = [(0, "a"), (1, "a"), (1, "b"), (0, "b")]
    trials = [Trial(i, dict(zip(ranges, tried[i], strict=True)), *endings[i]) for i in range(4)]
    # The ranks have a variance of 5/3. Within a and b, 1 is left over two degrees of freedom.
    assert importances(ranges, trials) == pytest.approx({"key": 1 - 0.5 / (5 / 3), "idle": 0})
    assert importances(ranges, trials[:1]) == {"key": 0, "idle": 0}


def test_no_choice_is_repeated_while_others_are_untried():
    ranges, trials = {"a": Range("choices", [1, 2, 3]), "b": Range("range", [1, 3])}, []
    for number in range(9):
        trials.append(Trial(number, params := sampler.suggest(ranges, trials), "complete"))
        trials[-1].score = params["a"]
    assert len({tuple(trial.params.values()) for trial in trials}) == 9


def test_a_search_whose_folder_moves_writes_nothing_under_the_old_name(tune, tmp_path, capsys):
    def move():
        while len(list(tune.folder.rglob("metrics.jsonl"))) < 3:
            time.sleep(0.01)
        tune.folder.rename(tmp_path / "moved")
        tune.folder.mkdir()

    threading.Thread(target=move, daemon=True).start()
    assert tune(SMALL + "  prune: 0\n", trial_2="wait") == 1
    assert f"was moved to {tmp_path}/moved" in capsys.readouterr().err
    assert not list(tune.folder.iterdir())
    tune.folder = tmp_path / "moved"
    assert tune.states == ["complete", "running"]
