"""Reports on run folders that are written by hand."""

import csv
import itertools
import json
import shutil
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from matplotlib import font_manager
from matplotlib.text import Text
from PIL import Image

from dyna_dqn import api
from dyna_dqn.experiments import drawing, manifest, markup
from dyna_dqn.experiments.report import figures, groups, history, records, results, suite_figures
from dyna_dqn.experiments.scoring import Scoring
from dyna_dqn.main import main
from dyna_dqn.store.run_folder import safe_name

SPLITS = {"train": 1.0, "ood_0.35": 0.5}  # how much of a run's score each split gets


def write_run(root, name, seed, final=1.0, *, status="finished", planning=None, **settings):
    """The score rises in a line to `final`, over four evaluations 100 steps and 10 s apart."""
    settings = {"game": "G-v0", "method": "DQN_Dyna", "comments": name, "seed": seed} | settings
    folder = root / settings["game"] / settings["method"] / safe_name(name) / str(seed)
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(settings))
    rows = [{"step": 100 * i, "Other/wall_seconds": 10.0 * i} for i in (1, 2, 3, 4)]
    for row in rows:
        for split, share in SPLITS.items():
            score = share * final * row["step"] / 400
            row |= {f"Success/eval_{split}": score, f"Performance/eval_{split}": 10 * score}
            row |= {f"Planning/success_{split}": planning} if planning else {}
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def scores(top):
        return {
            split: {"success": share * top, "return": 10 * share * top, "episodes": 50}
            for split, share in SPLITS.items()
        }

    summary = {"status": status, "eval": scores(final), "error": "the learner caught fire"}
    summary |= {"real_steps": 400, "imagined_steps": 1000 * seed, "updates": 9, "wall_seconds": 40}
    summary |= {"eval_planning": {"budget": 40, "eval": scores(planning)}} if planning else {}
    if status:
        (folder / "summary.json").write_text(json.dumps(summary))
    return folder


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Reports without drawing, which is slow, and returns the rows of table.csv."""
    for module in (figures, suite_figures):
        monkeypatch.setattr(module, "write", lambda *_: [])

    def run(*words):
        assert main(["report", str(tmp_path), *map(str, words)]) == 0
        return table(tmp_path / "report" / "table.csv")

    return run


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.lowest
def test_the_numbers(report, tmp_path):
    for seed, final in enumerate([0.0, 0.6, 0.8, 1.0]):
        write_run(tmp_path, "A", seed, final)
    train, ood = report("--threshold", 0.5)
    # Seeds reach 0.5 never, and at steps 400, 300 and 200.
    expected = {"mean": 0.6, "iqm": 0.7, "steps_to_threshold": 350, "imagined_steps": 1500}
    assert {name: float(train[name]) for name in expected} == pytest.approx(expected)
    assert float(train["mean_low"]) < 0.6 < float(train["mean_high"])
    assert (ood["mean"], ood["steps_to_threshold"], ood["seeds_reaching_threshold"]) == (
        *("0.3", "", "1"),
    )
    seeds = table(tmp_path / "report" / "seeds.csv")
    assert [row["success"] for row in seeds if row["split"] == "train"] == ["0", "0.6", "0.8", "1"]
    assert "350 (3/4)" in (tmp_path / "report" / "table.tex").read_text()
    assert report("--metric", "return", "--splits", "ood_0.35")[0]["mean"] == "3"


def test_bad_seeds_are_named_and_left_out(report, tmp_path, capsys):
    folder = write_run(tmp_path, "A", 0, 1.0).parent
    write_run(tmp_path, "A", 1, 0.0, status="failed")
    write_run(tmp_path, "A", 2, 0.0, status="interrupted")
    write_run(tmp_path, "A", 3, 0.0, status=None)
    (write_run(tmp_path, "A", 4, 0.0) / "summary.json").write_text('{"status": "finished"}')
    (write_run(tmp_path, "A", 5, 0.0) / "config.yaml").write_text("{")
    manifest.write(folder, manifest.Manifest("A", 0, "G-v0", "DQN_Dyna", "A", list(range(7))))
    manifest.write(folder.with_name("B"), manifest.Manifest("B", 1, "G-v0", "DQN_Dyna", "B", [0]))
    train, _, unscored, _ = report()
    assert (train["mean"], train["seeds"], train["seeds_left_out"]) == ("1", "1", "6")
    assert (unscored["mean"], unscored["seeds"], unscored["seeds_left_out"]) == ("", "0", "1")
    seeds = table(tmp_path / "report/seeds.csv")
    causes = {row["seed"]: row["left_out"] for row in seeds if row["arm"] == "A"}
    assert [causes[seed] for seed in "016"] == [
        "",
        "failed (the learner caught fire)",
        "is missing",
    ]
    texts = [(tmp_path / "report" / name).read_text() for name in ("table.md", "table.tex")]
    for text in (capsys.readouterr().err, *texts):
        assert "A: seeds 5-6 are missing" in text and "B: seed 0 is missing" in text
        assert "seed 1 failed (the learner caught fire)" in text
        assert "seed 2 is unfinished" in text and "seed 3 is unfinished (at step 400)" in text
        assert "seed 4 has a damaged summary.json" in text and "no readable config.yaml" in text
    assert all("1 of 7" in text for text in texts)


def test_without_a_sweep_arms_are_expected_to_share_their_seeds(report, tmp_path, capsys):
    for seed in (0, 1, 3):
        write_run(tmp_path, "default", seed)
    write_run(tmp_path, "default", 0, method="DQN")
    assert [row["arm"] for row in report("--splits", "train")] == ["DQN", "DQN_Dyna"]
    err = capsys.readouterr().err
    assert "DQN: seeds 1-3 are missing" in err and "DQN_Dyna: seed 2 is missing" in err
    assert [row["seeds"] for row in report("--splits", "train", "--seeds", "0")] == ["1", "1"]
    assert not capsys.readouterr().err


def test_differing_settings_are_named(report, tmp_path, capsys):
    for seed, lr in enumerate([0.1, 0.1, 0.2]):
        write_run(tmp_path, "A", seed, lr=lr, logdir=f"elsewhere{seed}")
    report()
    assert capsys.readouterr().err == (
        "warning: A: runs differ in lr: 0.1 in seed 0-1; 0.2 in seed 2\n"
    )


def test_torn_and_absent_metrics(report, tmp_path, capsys):
    with (write_run(tmp_path, "A", 0) / "metrics.jsonl").open("a") as file:
        file.write('{"step": 500, "Success/eval_tr')
    assert report()[0]["steps_to_threshold"] == "400"
    assert "seed 0 has damage in metrics.jsonl, on line 5" in capsys.readouterr().err
    (write_run(tmp_path, "A", 1) / "metrics.jsonl").unlink()
    assert report()[0]["seeds"] == "2"
    assert "seed 1 has no evaluations" in capsys.readouterr().err


@pytest.mark.parametrize("torn", [0, 25])
def test_a_cut_metrics_file_is_named_and_spoils_no_other_seed(report, tmp_path, capsys, torn):
    write_run(tmp_path, "A", 0)
    path = write_run(tmp_path, "A", 1) / "metrics.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:2]) + lines[2][:torn])
    train, _ = report()
    assert (train["seeds"], train["seeds_with_curves"], train["steps_to_threshold"]) == (
        *("2", "1", "400"),
    )
    warning = "A: seed 1 has a metrics.jsonl that is cut short, at step 200 of 400"
    assert warning in capsys.readouterr().err
    assert "400 (1/1)" in (text := (tmp_path / "report/table.md").read_text()) and warning in text
    shown, _ = results.compute(groups.collect(tmp_path, None)[0], None, None, None)
    assert figures.curves(shown, "steps")["train"][0].x[-1] == 400


def test_seeds_that_differ_in_real_steps_or_code_are_named(report, tmp_path, capsys):
    def launched(seed, *launches):
        folder = write_run(tmp_path, "A", seed)
        lines = ({"commit": commit, "modules": modules} for commit, modules in launches)
        (folder / "launches.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return folder / "summary.json"

    launched(0, ("a" * 40, {"mine.py": "1"}))
    path = launched(1, (None, {}))  # nothing is known of its code
    report()
    assert not capsys.readouterr().err
    path.write_text(path.read_text().replace('"real_steps": 400', '"real_steps": 300'))
    launched(2, ("a" * 40 + "-dirty", {"mine.py": "1"}), ("a" * 40 + "-dirty", {"mine.py": "2"}))
    report()
    assert capsys.readouterr().err.replace("warning: A: ", "").splitlines() == [
        "runs differ in real steps: 400 in seed 0,2; 300 in seed 1",
        "runs differ in code (commit): aaaaaaaaaa in seed 0; aaaaaaaaaa-dirty in seed 2",
        "runs differ in code (mine.py): 1 in seed 0; 1 then 2 in seed 2",
        "seed 2 was resumed with other code: mine.py 1 then 2",
    ]


def test_a_long_run_is_thinned_and_its_threshold_stays_exact(tmp_path):
    folder = write_run(tmp_path, "A", 0)
    filler = {f"Loss/{i}": 0.5 for i in range(20)}
    rows = ({"step": i, "Success/eval_train": float(i == 1234), **filler} for i in range(1, 4001))
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    summary = json.loads((folder / "summary.json").read_text()) | {"real_steps": 4000}
    (folder / "summary.json").write_text(json.dumps(summary))
    tracemalloc.start()
    read = history.read(records.read(folder), ["Success/eval_train"], 0.9)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    (trace,) = read.traces.values()
    assert (len(trace.steps), trace.steps[-1], trace.steps_to_threshold) == (400, 4000, 1234)
    assert peak < (folder / "metrics.jsonl").stat().st_size / 2


def test_csv_files_have_a_column_for_each_setting_that_varies(report, tmp_path):
    write_run(tmp_path, "A", 0, lr=0.1, gamma=0.9, threshold=7, env_kwargs={"n": 1})
    write_run(tmp_path, "A", 1, lr=0.2, gamma=0.9, threshold=7, env_kwargs={"n": 1})
    write_run(tmp_path, "B", 0, lr=0.3, gamma=0.9, env_kwargs={})
    a, b = report("--splits", "train")
    assert (a["lr"], a["env_kwargs"], b["lr"]) == ("0.1; 0.2", "{n: 1}", "0.3")
    assert (a["threshold"], a["setting_threshold"], b["setting_threshold"]) == ("0.9", "7", "")
    assert "gamma" not in a
    seeds = table(tmp_path / "report/seeds.csv")
    assert [row["lr"] for row in seeds if not row["left_out"]] == ["0.1", "0.2", "0.3"]


def test_a_column_has_one_number_format(report, tmp_path):
    write_run(tmp_path, "A", 0, 1.25)
    report("--metric", "return")
    text = (tmp_path / "report/table.tex").read_text()
    assert "train & A & 1 & 12.5 & 12.5" in text and "A & 1 & 6.2 & 6.2" in text
    assert markup.number_format([0.00042, -1e-9])(-1e-9) == "0.00000"


def test_arm_names_do_not_repeat_the_game(report, tmp_path):
    for game in ("G-v0", "H-v0"):
        write_run(tmp_path, game, 0, game=game)
        write_run(tmp_path, f"fast,{game},lr=1", 0, game=game)
    assert sorted(row["arm"] for row in report("--splits", "train")) == [
        *("DQN_Dyna", "DQN_Dyna", "fast,lr=1", "fast,lr=1")
    ]


def write_suite(root):
    """Normalised, X has 0.2, 0.4 | 0.5, 0.25 | 0.6, 1 and Y has 0.2, 0.1 | 0, 0.375."""
    games = {
        "Small": ("G-v0", Scoring()),
        "Large": ("G-v0", Scoring("return", "ood_0.35", random=1, best=5)),
        "Third": ("H-v0", Scoring()),
        "Unknown": ("I-v0", Scoring("return")),
    }
    finals = {"X": [(0.2, 0.4), (0.6, 0.4), (0.6, 1), (1, 1)], "Y": [(0.2, 0.1), (0.2, 0.5)]}
    for position, (arm, own) in enumerate(finals.items()):
        for place, ((name, (game, scoring)), pair) in enumerate(zip(games.items(), own)):  # noqa: B905
            for seed, final in enumerate(pair):
                folder = write_run(root, f"{name},{arm}", seed, final, game=game).parent
            identity = game, "DQN_Dyna", f"{name},{arm}", [0, 1]
            manifest.write(
                folder, manifest.Manifest(arm, position, *identity, name, place, scoring)
            )


def test_arms_are_compared_only_across_games_that_they_share(report, tmp_path, capsys):
    write_suite(tmp_path)
    names = [row["game_name"] for row in report()]
    assert list(dict.fromkeys(names)) == ["Small", "Large", "Third", "Unknown"]
    assert "Unknown is left out of the scores across games" in capsys.readouterr().err
    rows = table(tmp_path / "report/aggregate.csv")
    assert [(row["arm"], row["game_names"], float(row["iqm"])) for row in rows] == [
        ("X", "Small; Large; Third", pytest.approx((0.25 + 0.4 + 0.5 + 0.6) / 4)),
        ("X", "Small; Large", pytest.approx((0.25 + 0.4) / 2)),
        ("Y", "Small; Large", pytest.approx((0.1 + 0.2) / 2)),
    ]
    (pair,) = table(tmp_path / "report/improvement.csv")
    assert (pair["x"], pair["y"], float(pair["probability"])) == ("X", "Y", (3.5 / 4 + 3 / 4) / 2)
    profile = [row for row in table(tmp_path / "report/profiles.csv") if row["arm"] == "Y"]
    assert [row["share_above"] for row in profile if row["score"] in ("0", "0.3")] == [
        *("0.75", "0.25")
    ]
    report("--splits", "train")
    assert "Large is left out of the scores across games: its split" in capsys.readouterr().err


@pytest.fixture
def said(monkeypatch):
    """The words of each figure, by its name. The caption is the last."""

    def words(figure, stem, legend, caption):
        said[stem.name] = [*(text.get_text() for text in figure.findobj(Text)), *legend, caption]
        return []

    said = {}
    monkeypatch.setattr(drawing, "save", words)
    return said


def test_a_figure_says_what_it_shows(tmp_path, said):
    write_suite(tmp_path)
    assert main(["report", str(tmp_path)]) == 0
    assert {"Large", "split: ood_0.35", "Return", "X", "Y"} <= {*said["curves_Large_ood_0.35"]}
    assert "mean of 2 seeds. Bands: 95% t interval" in said["curves_Large"][-1]
    assert {"Small", "Large (split: ood_0.35)", "Success rate", "Return"} <= {*said["games"]}
    assert "X over Y" in said["aggregate_2"]
    assert "2 games (Small, Large), 2 seeds each" in said["profiles_2"][-1]


def test_methods_that_share_comments_are_not_pooled_across_games(report, tmp_path):
    write_run(tmp_path, "mine", 0, 1.0, game="G-v0")
    write_run(tmp_path, "mine", 0, 0.0, game="H-v0", method="DQN")
    assert [row["arm"] for row in report("--splits", "train")] == ["DQN_Dyna,mine", "DQN,mine"]
    assert not (tmp_path / "report/aggregate.csv").exists()
    write_run(tmp_path, "mine", 0, 0.5, game="H-v0")
    report()
    (row,) = table(tmp_path / "report/aggregate.csv")
    assert (row["arm"], row["games"], row["iqm"]) == ("DQN_Dyna,mine", "2", "0.75")


@pytest.mark.parametrize("arm", ["A", "B"])
@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"env_kwargs": {"size": 9}}, "env_kwargs"),
        ({"eval_seed": 1}, "eval_seed"),
        ({"eval_splits": {"big": {"size": 9}}}, "split big"),
        ({}, "real steps"),
    ],
)
def test_unequal_conditions_are_named_with_the_table(report, tmp_path, capsys, arm, change, name):
    usual = {"env_kwargs": {}, "eval_seed": 0, "eval_splits": {"big": {"size": 7}}}
    write_run(tmp_path, "A", 0, **usual)
    path = write_run(tmp_path, arm, int(arm == "A"), **usual | change) / "summary.json"
    if not change:
        path.write_text(path.read_text().replace('"real_steps": 400', '"real_steps": 300'))
    report()
    out, err = capsys.readouterr()
    assert ("A: runs differ in " if arm == "A" else f"G-v0: arms differ in {name}: ") in err
    assert f"Runs on G-v0 differ in {name}." in out
    caption = f"greedy policy. Runs on G-v0 differ in {markup.latex_text(name)}.}}"
    assert caption in (tmp_path / "report/table.tex").read_text()


def test_arms_may_differ_in_their_agents_and_extra_splits(report, tmp_path, capsys):
    write_run(tmp_path, "A", 0, lr=0.1, frame_stack=1, eval_splits={})
    write_run(tmp_path, "B", 0, lr=0.2, frame_stack=4, eval_splits={"big": {}}, eval_seed=0)
    report()
    out, err = capsys.readouterr()
    assert not err and "differ in" not in out and "(!)" not in out


def test_a_curve_that_lacks_levels_is_named(report, tmp_path, capsys):
    path = write_run(tmp_path, "X", 0) / "metrics.jsonl"
    path.write_text(path.read_text().replace("{", '{"Other/levels_left_out": 2, ', 2))
    report()
    assert "lacks levels whose reset hung at 2 points of its curves" in capsys.readouterr().err


def test_every_score_says_which_seeds_and_levels_it_lacks(tmp_path, said, capsys):
    for game, arm, seed in itertools.product(("G-v0", "H-v0"), "XY", (0, 1)):
        status = "failed" if (game, arm, seed) == ("G-v0", "Y", 1) else "finished"
        folder = write_run(tmp_path, arm, seed, game=game, status=status, final_episodes=50)
    path = folder / "summary.json"
    path.write_text(path.read_text().replace('"episodes": 50', '"episodes": 47', 1))
    assert main(["report", str(tmp_path), "--splits", "train"]) == 0
    out, err = capsys.readouterr()
    assert "Y on H-v0: seed 1 was scored without 3 of its levels" in err

    both = "(!) Y lacks 1 of 4 runs, and 3 of 150 levels, whose reset hung."
    notes = {"G-v0": "(!) Y lacks 1 of 2 runs.", "H-v0": "(!) Y lacks 3 of 100 levels"}
    latex = (tmp_path / "report/table.tex").read_text()
    for section in (*out.split("## ")[1:], *latex.split("\\caption{")[1:]):
        assert "X (!)" not in section
        if "mean cost" not in section:
            assert notes.get(section[:4], both) in section and section.count("(!)") > 1
    assert len(said) == 7
    for name, words in said.items():
        assert "Y (!)" in " ".join(words[:-1]) and notes.get(name[7:11], both) in words[-1]
    text = (tmp_path / "report/table.md").read_text()
    assert "1.000 (3 hung)" in text and "left out |" in text

    def lacking(name, side=""):
        rows = table(tmp_path / "report" / name)
        return [(row[f"{side}seeds_left_out"], row[f"{side}levels_left_out"]) for row in rows]

    assert lacking("table.csv") == [("0", "0"), ("1", "0"), ("0", "0"), ("0", "3")]
    assert lacking("aggregate.csv") == [("0", "0"), ("1", "3")]
    assert lacking("improvement.csv", "y_") == lacking("profiles.csv")[-1:] == [("1", "3")]
    with pytest.warns(UserWarning, match="failed|hung"):
        frame = api.load_results(tmp_path).query("arm == 'Y' and split == 'train'")
    assert frame[["seeds_left_out", "levels_left_out"]].values.tolist() == [[1, 0], [0, 0], [0, 3]]


def test_an_arm_gains_nothing_unmarked_by_failing_a_whole_game(report, tmp_path, capsys):
    for game, arm in itertools.product("GHIJ", "XY"):
        failed = game == "J" or (game, arm) == ("I", "X")
        write_run(tmp_path, arm, 0, game=game, status="failed" if failed else "finished")
    assert [row["seeds"] for row in report("--splits", "train")] == list("11110100")
    out, err = capsys.readouterr()
    assert "J is left out of the scores across games: none of its runs has finished" in err
    titled = {section.partition("\n")[0]: section for section in out.split("## ")}
    assert "0 of 1" in titled["I: final success, greedy policy"]
    assert "X lacks 1 of 1 runs (none finished on I)" in titled["3 games: normalised score"]
    narrow = titled["2 games (G, H): normalised score"]
    assert "X (!)" in narrow and "X lacks 2 of 4 runs (none finished on I, J)" in narrow


def test_a_report_replaces_the_last_one_and_nothing_else(report, tmp_path, monkeypatch):
    def names():
        return {path.name for path in (tmp_path / "report").iterdir()} - {".report_files"}

    def fail(*_):
        raise api.RunError("the disk is full")

    write_run(tmp_path, "A", 0)
    second = write_run(tmp_path, "A", 0, game="H-v0")
    report()
    (tmp_path / "report/curves_mine.png").touch()
    before = names()
    assert "aggregate.csv" in before
    shutil.rmtree(second)
    with monkeypatch.context() as broken:
        broken.setattr(figures, "write", fail)
        assert main(["report", str(tmp_path)]) == 1 and names() == before
    report()
    assert names() == {"table.md", "table.tex", "table.csv", "seeds.csv", "curves_mine.png"}


def test_letters_are_found_in_another_font_or_warned_about(monkeypatch):
    other = font_manager.findfont("STIXGeneral")  # comes with Matplotlib, and has this kana
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [])
    assert not drawing.Fonts(["один шаг"]).warnings
    assert "no installed font has の" in drawing.Fonts(["Aの"]).warnings[0]
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [other])
    fonts = drawing.Fonts(["Aの", "想"])
    assert len(fonts.warnings) == 1 and "has 想" in fonts.warnings[0]
    with fonts.in_use():
        assert Text().get_fontfamily() == ["DejaVu Sans", "STIXGeneral"]


@pytest.mark.lowest
def test_load_results(tmp_path):
    write_run(tmp_path, "A", 0, 0.5, planning=0.75, tau=0.03, env_kwargs={"n": 1}, split="mine")
    write_run(tmp_path, "B", 0, 1.0, method="absent.module:Agent", env_kwargs={})
    write_run(tmp_path, "B", 1, status="failed", method="absent.module:Agent")
    with pytest.warns(UserWarning, match="seed 1 (failed|is missing)|arms differ"):
        frame = api.load_results(str(tmp_path))
    assert frame[["arm", "seed", "split", "success", "return", "real_steps"]].values.tolist() == [
        ["A", 0, "train", 0.5, 5, 400],
        ["A", 0, "ood_0.35", 0.25, 2.5, 400],
        ["B", 0, "train", 1, 10, 400],
        ["B", 0, "ood_0.35", 0.5, 5, 400],
    ]
    first = frame.iloc[0]
    assert (first.tau, first.setting_split, first.planning_success) == (0.03, "mine", 0.75)
    assert frame.tau.isna().tolist() == [False, False, True, True]
    assert frame.groupby("env_kwargs").success.max().to_dict() == {"{n: 1}": 0.5, "{}": 1}
    with pytest.raises(api.UsageError, match="does not exist"):
        api.load_results(tmp_path / "absent")


def test_released_runs_are_reported_and_loaded(tmp_path, capsys, monkeypatch):
    released = Path(__file__).parent / "fixtures/format_1"
    monkeypatch.setattr(drawing, "save", lambda *_: [])
    assert main(["report", str(released), "--out", str(tmp_path)]) == 0
    (warning,) = capsys.readouterr().err.splitlines()
    assert "CartPole-v1 is left out of the scores across games" in warning
    assert {row["seeds_with_curves"] for row in table(tmp_path / "table.csv")} == {"1"}
    frame = api.load_results(released)
    assert frame[frame.game == "RandDistShift-v0"].steps_stop.tolist() == [7000] * 5


def test_an_arm_in_two_places_is_one_unless_a_seed_repeats(report, tmp_path):
    write_run(tmp_path / "here", "A", 0)
    write_run(tmp_path / "there", "A", 1)
    assert [row["seeds"] for row in report("--splits", "train")] == ["2"]
    write_run(tmp_path / "there", "A", 0)
    rows = report("--splits", "train")
    assert [row["seeds"] for row in rows] == ["1", "2"] and "there" in rows[1]["arm"]


def test_a_copied_run_counts_once(report, tmp_path, capsys):
    folder = write_run(tmp_path, "A", 0)
    shutil.copytree(folder, folder.with_name("0 copy"))
    assert report()[0]["seeds"] == "1"
    assert "seed 0 has a second run" in capsys.readouterr().err


def test_planning_and_games_are_kept_apart(report, tmp_path):
    write_run(tmp_path, "A", 0, 0.5, planning=0.75)
    write_run(tmp_path, "A", 0, 0.25, game="H-v0")
    assert [(r["game"], r["policy"], r["mean"]) for r in report("--splits", "train")] == [
        ("G-v0", "greedy", "0.5"),
        ("G-v0", "planning 40", "0.75"),
        ("H-v0", "greedy", "0.25"),
    ]


def test_curves_are_means_against_steps_or_time(tmp_path):
    write_run(tmp_path, "Dyna*", 0, 0.4, planning=0.9)
    write_run(tmp_path, "Dyna*", 1, 0.8, planning=0.7)
    write_run(tmp_path, "Dyna*", 2, 0.0, status="failed")
    shown, _ = results.compute(groups.collect(tmp_path, None)[0], None, None, None)
    greedy, planning = figures.curves(shown, "steps")["train"]
    assert (greedy.label, planning.label) == ("Dyna*", "Dyna*, planning 40")
    assert greedy.x.tolist() == [100, 200, 300, 400]
    assert greedy.mean == pytest.approx([0.15, 0.3, 0.45, 0.6])
    assert (greedy.low[-1], greedy.high[-1]) == (0, 1)  # two seeds say little, but it is a rate
    assert planning.mean == pytest.approx([0.8] * 4)
    assert figures.curves(shown, "time")["train"][0].x.tolist() == [10, 20, 30, 40]


@pytest.mark.lowest
def test_figures_are_written_without_tensorflow(tmp_path):
    for seed in (0, 1):
        write_run(tmp_path, r"_$\bad{ & 5%", seed, 0.5 + seed / 4)
    script = (
        "import sys; from dyna_dqn.main import main; status = main(sys.argv[1:]); "
        "import dyna_dqn.api; sys.exit(status or bool({'tensorflow', 'pandas'} & {*sys.modules}))"
    )
    command = [sys.executable, "-c", script, "report", tmp_path, "--out", tmp_path / "out"]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[1])
    for stem in ("curves", "curves_train", "curves_ood_0.35"):
        assert (tmp_path / "out" / f"{stem}.pdf").read_bytes().startswith(b"%PDF")
        colours = Image.open(tmp_path / "out" / f"{stem}.png").convert("RGB").getcolors(2**20)
        assert (0x00, 0x72, 0xB2) in [colour for _, colour in colours]


@pytest.mark.parametrize(
    ("name", "markdown", "latex"),
    [
        ("Dyna*", "Dyna*", "Dyna*"),
        ("DQN_Dyna", "DQN_Dyna", r"DQN\_Dyna"),
        ("*a* _b_", r"\*a\* \_b\_", r"{}*a* \_b\_"),
        ("a|b & 5%", r"a\|b \& 5%", r"a\textbar{}b \& 5\%"),
        ("[x](y)<i>", r"[x\](y)\<i\>", r"{}[x](y)\textless{}i\textgreater{}"),
        ("\\input{$x}\n", r"\\input{\$x} ", r"\textbackslash{}input\{\$x\} "),
    ],
)
def test_names_stay_plain_text(name, markdown, latex):
    assert (markup.markdown_text(name), markup.latex_text(name)) == (markdown, latex)


def test_a_name_is_no_formula_in_a_spreadsheet():
    text = markup.comma_separated([{"arm": '=SUM(1,"2")', "mean": -1.5}])
    assert list(csv.reader(text.splitlines()))[1] == ['\'=SUM(1,"2")', "-1.5"]


def test_bad_input(tmp_path, capsys):
    def refusal(*words):
        assert main(["report", *map(str, words)]) == 2
        assert not (tmp_path / "report").exists()
        return capsys.readouterr().err

    assert "does not exist" in refusal(tmp_path / "absent")
    assert "it is empty" in refusal(tmp_path)
    (tmp_path / "config.yaml").write_text("some: thing")
    assert "there are no runs" in refusal(tmp_path)
    assert "is not a folder" in refusal(tmp_path / "config.yaml")
    write_run(tmp_path, "A", 0, status="failed")
    assert "has finished" in refusal(tmp_path)
    write_run(tmp_path, "A", 1)
    assert "Did you mean train?" in refusal(tmp_path, "--splits", "trian")
    assert "cannot write to" in refusal(tmp_path, "--out", tmp_path / "config.yaml")


def test_unlike_seeds_and_an_unused_model_are_named_beside_the_scores(tmp_path, report, capsys):
    write_run(tmp_path, "Dyna", 0, lr=0.1)
    file = write_run(tmp_path, "Dyna", 1, lr=0.2) / "summary.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"dyna_fell_back": "a cause"}))
    assert main(["report", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert "seeds of Dyna differ in lr" in said and "1 of the runs of Dyna hardly used" in said


def test_each_family_has_its_own_iqm_and_each_score_its_starts_seen(report, tmp_path):
    finals = {"A": ("near", 0.1), "B": ("far", 0.9), "C": ("near", 0.3), "D": (None, 0.6)}
    for game, (family, final) in finals.items():
        for seed in range(2):
            file = write_run(tmp_path, "X", seed, final, game=game) / "summary.json"
            summary = json.loads(file.read_text())
            summary["eval"]["train"]["seen"] = None if (game, seed) == ("B", 0) else seed / 2
            file.write_text(json.dumps(summary))
        listed = manifest.Manifest("X", 0, game, "DQN_Dyna", "X", [0, 1], game)
        manifest.write(file.parents[1], replace(listed, scoring=Scoring(family=family)))
    assert [row["starts_seen"] for row in report("--splits", "train")] == [
        *("0.25", "", "0.25", "0.25")
    ]
    rows = table(tmp_path / "report/families.csv")
    assert {row["family"]: float(row["iqm"]) for row in rows} == {"near": 0.2, "far": 0.9}
    assert "25%" in (tmp_path / "report/table.md").read_text()
