"""Reports on run folders that are written by hand."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from PIL import Image

from dyna_dqn.experiments import manifest, markup
from dyna_dqn.experiments.report import figures, groups, results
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
    monkeypatch.setattr(figures, "write", lambda *_: [])

    def run(*words):
        assert main(["report", str(tmp_path), *map(str, words)]) == 0
        return table(tmp_path / "report" / "table.csv")

    return run


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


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
    train, _ = report()
    assert (train["mean"], train["seeds"], train["seeds_left_out"]) == ("1", "1", "6")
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
    (write_run(tmp_path, "A", 1) / "metrics.jsonl").unlink()
    assert report()[0]["seeds"] == "2"
    assert "seed 1 has no evaluations" in capsys.readouterr().err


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
    shown = results.compute(groups.collect(tmp_path, None)[0], None, None, None)
    greedy, planning = figures.curves(shown, "steps")["train"]
    assert (greedy.label, planning.label) == ("Dyna*", "Dyna*, planning 40")
    assert greedy.x.tolist() == [100, 200, 300, 400]
    assert greedy.mean == pytest.approx([0.15, 0.3, 0.45, 0.6])
    assert (greedy.low[-1], greedy.high[-1]) == (0.4, 0.8)
    assert planning.mean == pytest.approx([0.8] * 4)
    assert figures.curves(shown, "time")["train"][0].x.tolist() == [10, 20, 30, 40]


def test_figures_are_written_without_tensorflow(tmp_path):
    for seed in (0, 1):
        write_run(tmp_path, r"_$\bad{ & 5%", seed, 0.5 + seed / 4)
    script = (
        "import sys; from dyna_dqn.main import main; status = main(sys.argv[1:]); "
        "sys.exit(status or 'tensorflow' in sys.modules)"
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
