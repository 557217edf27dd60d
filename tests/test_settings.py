import dataclasses
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dyna_dqn
from dyna_dqn.config import FIELDS, Config, parse_setting
from dyna_dqn.errors import UsageError
from dyna_dqn.experiments.sweep.arms import spell
from dyna_dqn.main import main
from dyna_dqn.mp.supervision import memory
from dyna_dqn.settings.files import as_yaml, read_settings
from dyna_dqn.settings.flags import Parser
from dyna_dqn.store.run_folder import RunFolder

CLEAN = "lr: 0.0001\nsteps_stop: 100000\ndueling: true\nmethod: DQN_Dyna\n"
MEANING = {"lr": 0.0001, "steps_stop": 100_000, "dueling": True, "method": "DQN_Dyna"}


def flags(*words):
    parser = Parser("test", "")
    parser.add_training_settings()
    return parser.read(words)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        b"lr: 1e-4\nsteps_stop: 1e5\ndueling: yes\nmethod: dqn_dyna",
        b"lr: 1.0E-4\nsteps-stop: 100_000\ndueling: True\nmethod: DQN-DYNA\n",
        b"---\n# a\n\nlr: .0001  # b\n\nsteps_stop:\t'100000'\ndueling: 1\nmethod: Dqn_Dyna\n",
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_files_as_people_write_them(tmp_path, data):
    (tmp_path / "c.yaml").write_bytes(data)
    assert read_settings(tmp_path / "c.yaml") == MEANING


@pytest.mark.parametrize("text", ["", "\n\n", "# nothing\n", "---\n"])
def test_an_empty_file_sets_nothing(tmp_path, text):
    (tmp_path / "c.yaml").write_text(text)
    assert read_settings(tmp_path / "c.yaml") == {}


def test_flags_take_the_same_spellings():
    words = "--lr 1e-4 --steps-stop=1e5 --dueling TRUE --method dqn_dyna"
    assert flags(*words.split()) == MEANING
    assert flags("--return_min", "-1e2", "--size_buffer", "100_000") == {
        "return_min": -100,
        "size_buffer": 100_000,
    }


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n"
    for old, new in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lr: 1\nlr: 2", "line 2: duplicate key 'lr'"),
        ("size_batch: 1\nsize-batch: 2", "line 2: duplicate key"),
        ("seed: 1\ngama: 0.9", "line 2: unknown setting 'gama'. Did you mean gamma"),
        ("\ngamma: 0,99", "line 2: gamma: '0,99' is ambiguous"),
        ("lr: .nan", "line 1: lr: must be a finite number"),
        ("seed: 1.5", "line 1: seed: must be a whole number"),
        ("lr:", "line 1: lr: needs a value"),
        ("lr:1", "line 1: expected `name: value`"),
        ("game: !!python/object/apply:os.getcwd []", "line 1"),
        pytest.param(BOMB, "aliases", id="aliases"),
        pytest.param("env_kwargs: " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * 200_000, "too large", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UsageError, match=rf"c\.yaml.*{message}"):
        read_settings(tmp_path / "c.yaml")


def test_defaults_then_preset_then_file_then_flags(tmp_path):
    (tmp_path / "c.yaml").write_text("game: CartPole-v1\ngamma: 0.5\nlr: 0.5")
    config = Config(**flags("--lr", "0.25", "--config", str(tmp_path / "c.yaml")))
    assert (config.seed, config.type_extractor, config.gamma, config.lr) == (0, "mlp", 0.5, 0.25)


def test_saved_settings_read_back_unchanged(tmp_path):
    config = Config(comments="1e5", lr=1e-7, env_kwargs={"density": (0.1, 0.2)})
    (tmp_path / "c.yaml").write_text(as_yaml(config))
    assert Config(**read_settings(tmp_path / "c.yaml")) == config


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--gama 1", "Did you mean --gamma"),
        ("--method DQN_Dina", "Did you mean DQN_Dyna"),
        ("--game RandDistShif-v0", "Did you mean RandDistShift-v0"),
        ("--game procgen-coinrum-v0", "Did you mean procgen-coinrun-v0"),
        ("--game nowhere:Game-v0", "no module 'nowhere'"),
        ("--game Pendulum-v1", "continuous actions"),
        ("--game CartPole-v1 --learn_dyna_model 0", "--dyna_source env"),
        ("--game CartPole-v1 --type_extractor impala", "does not suit"),
        ("--env_kwargs {densty:1}", "cannot make"),
        ("--gamma 1.5", "gamma: must be at most 1"),
        ("--lr 0", "lr: must be above 0"),
        ("--num_explorers 2 --num_dyna_explorers 2", "num_dyna_explorers"),
        ("--size_buffer 1e12 --steps_stop 1e12", "GB of memory"),
        ("--init_from nowhere", "does not exist"),
        ("--config nowhere.yaml", "cannot read"),
        ("evalute", "Did you mean evaluate"),
    ],
)
def test_bad_usage_exits_2_before_any_work(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    assert main(words.split()) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def command_line(*words):
    command = [sys.executable, "-X", "importtime", Path(__file__).parents[1] / "main.py", *words]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def test_help_shows_the_usual_flags_or_all_and_imports_nothing_heavy():
    assert command_line("--help").stdout.count("(default:") == 23
    done = command_line("--help", "all")
    assert all(f"--{name} " in done.stdout for name in FIELDS)
    assert done.stdout.count("(default:") == len(FIELDS) + 1
    assert "tensorflow" not in done.stderr
    assert "gymnasium" not in done.stderr


def test_help_shows_a_plugins_settings_without_importing_tensorflow():
    done = command_line("--method", "examples.munchausen:Munchausen", "--help")
    assert "the temperature of the softmax policy (default: 0.03)" in done.stdout
    assert "tensorflow" not in done.stderr


def test_the_version_is_the_same_everywhere():
    assert command_line("--version").stdout == f"dyna-dqn {dyna_dqn.__version__}\n"


def test_replace_applies_the_new_games_preset_and_keeps_what_was_given():
    config = Config(lr=0.5)
    assert config.replace(game="CartPole-v1") == Config(game="CartPole-v1", lr=0.5)
    assert dataclasses.replace(config, seed=3) == Config(lr=0.5, seed=3)
    assert dataclasses.replace(config, game="CartPole-v1") == Config(game="CartPole-v1", lr=0.5)


@pytest.mark.parametrize(
    ("settings", "real", "dyna"),
    [
        ({"num_explorers": 1}, 1, 1),
        ({"num_explorers": 5}, 3, 2),
        ({"num_explorers": 5, "num_dyna_explorers": 4}, 1, 4),
        ({"num_explorers": 5, "method": "DQN"}, 5, 0),
    ],
)
def test_half_of_the_explorers_imagine(settings, real, dyna):
    config = Config(**settings)
    assert (config.real_explorers, config.dyna_explorers) == (real, dyna)


NAMES = st.text("./\\~-a :*<é", min_size=1, max_size=300).filter(str.strip)
DEFAULTS = Config().as_dict()


@given(NAMES, NAMES)
def test_names_cannot_lead_outside_logdir(comments, game):
    config = Config(**DEFAULTS | {"logdir": "/logs", "comments": comments, "game": game})
    parts = RunFolder.of(config).path.resolve().parts
    assert parts[:2] == ("/", "logs")
    assert len(parts) == 6
    assert max(len(part.encode()) for part in parts) < 255


def test_names_cannot_steer_the_terminal():
    with pytest.raises(UsageError, match="control characters") as refusal:
        Config(comments="\x1b[2J")
    assert "\x1b" not in str(refusal.value)


@pytest.mark.parametrize(
    ("member", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_containers_memory_limit_counts(tmp_path, member, file):
    (tmp_path / "member").write_text(member)
    (tmp_path / "memory.max").write_text("max")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("123456\n")
    assert memory.limit(tmp_path, tmp_path / "member") == 123456


def test_an_environments_arguments_are_never_silently_altered():
    arguments = {"limit": float("inf"), "rate": 1e-5, "name": "1e5", "more": {"on": [True, None]}}
    assert parse_setting("env_kwargs", spell(arguments))[1] == arguments
    with pytest.raises(UsageError, match="keys must be text, not 0"):
        parse_setting("env_kwargs", "{rewards: {0: 1.0}}")
