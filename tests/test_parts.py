"""Every departure from the textbook is a part, which `describe` shows and `--ablate` turns off."""

import re

import pytest
import yaml

from dyna_dqn.agents.markdown import catalogue
from dyna_dqn.agents.parts import PARTS
from dyna_dqn.config import Config, experiment_changes
from dyna_dqn.envs import open_game
from dyna_dqn.errors import UsageError
from dyna_dqn.main import main
from dyna_dqn.models.q_network import QNetwork
from dyna_dqn.settings import presets, relevance
from dyna_dqn.settings.files import read_settings
from dyna_dqn.settings.schema import FIELDS, TEXTBOOK
from tests.runs import ROOT

GAMES = [
    *("RandDistShift-v0", "CartPole-v1", "FrozenLake-v1", "ProcMaze-v0"),
    *("MinAtar/Breakout-v1", "MiniGrid-DoorKey-5x5-v0", "ALE/Pong-v5"),
]


def parts(**settings):
    config = Config(**settings)
    return relevance.parts(config, open_game(config).ignored_settings(config))


@pytest.fixture
def describe(capsys):
    def run(*words):
        assert main(["describe", *map(str, words)]) == 0
        return capsys.readouterr().out

    return run


def test_each_switch_has_one_part():
    assert sorted(part.switch for part in PARTS) == sorted(TEXTBOOK)
    assert all(name in FIELDS for part in PARTS for name in part.symbols)


@pytest.mark.parametrize("game", GAMES)
def test_the_textbook_has_no_part_in_any_game(game):
    assert "double_q" in parts(game=game)
    assert parts(game=game, preset="textbook") == {}
    assert parts(game=game, preset="textbook", n_step=3, dueling=1) == {
        "n_step": 1,
        "dueling": False,
    }


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("imagines", [True, False])
def test_a_config_waits_for_every_setting_that_a_preset_has(game, imagines):
    given = {"game": game, "steps_stop": 900, "value_bins": 5}
    assert (
        open_game(Config(game=game)).preset_for(given, imagines=imagines).keys() <= presets.DECIDED
    )


def test_a_config_opens_its_game_only_when_it_must():
    config = Config(game="NoSuchGame-v0", lr=0.5).replace(seed=3)
    assert (config.lr, config.seed, config.method) == (0.5, 3, "DQN_Dyna")
    for _ in range(2):
        with pytest.raises(UsageError, match="NoSuchGame"):
            _ = config.gamma


def test_help_shows_the_defaults_of_the_game_that_was_named(capsys):
    def default(*words):
        with pytest.raises(SystemExit):
            main([*words, "--help", "all"])
        return re.search(r"the discount \(default: (.*)\)", capsys.readouterr().out)[1]

    assert default() == "0.9"
    assert default("--game", "ProcMaze-v0") == default("sweep", "--game", "ProcMaze-v0") == "0.95"


def test_a_description_has_the_active_parts_with_their_values_and_no_others(describe):
    text = describe(
        "--game", "CartPole-v1", "--method", "DQN", "--preset", "textbook", "--n_step", 7
    )
    assert re.findall(r"^### (.*)", text, re.M) == ["n-step returns"]
    assert "sum up to 7 rewards" in text and "$n$ = `n_step` = 7" in text
    assert "Watkins (1989)" in text and "Mnih et al. (2015)" in text
    assert not re.search("imagine|Sutton|priority", text)


def test_every_part_can_be_described_in_both_formats(describe):
    every = "--novelty .5 --persistence 3 --plan_explore 1 --plan_budget 4 --size_ensemble 2"
    every += " --rearranged_starts .5 --prioritized_model 1 --n_step 2 --squash_values 1"
    every += " --normalize 1 --layer_norm 1 --dueling 1 --weight_decay .1 --resets 2"
    variants = (
        "--huber_delta 1",
        "--value_bins 11",
        "--game MiniGrid-DoorKey-5x5-v0 --routes 1",
        "--last_action 1 --optimism 1 --plan_explore 0",
        "--memory gru --standardize_classes 1",
        "--local_forgetting 4 --offline_updates 9 --init_from run --init_parts replay",
    )
    for form, heading in (("markdown", r"^### (.*)"), ("latex", r"paragraph\{(.*?)\.\}")):
        text = "".join(describe(*f"{every} {x} --format {form}".split()) for x in variants)
        assert set(re.findall(heading, text, re.M)) == {part.name for part in PARTS}
        assert text.count("{") == text.count("}")


def test_a_method_of_ones_own_is_named_with_its_hooks(describe):
    text = describe("--game", "CartPole-v1", "--method", "examples.munchausen:Munchausen")
    assert re.search(r"Munchausen replaces .*td_target", text)
    assert "Double Q-learning applies only if its td_target calls the built-in one." in text


def test_a_run_of_an_earlier_release_is_described_as_it_would_resume(describe, capsys):
    run = ROOT / "tests/fixtures/format_2/CartPole-v1/DQN_Dyna/default/0"
    text = describe(run)
    assert "An earlier release trained this run" in text and "DQN_Dyna on CartPole-v1" in text
    assert main(["describe", str(run), "--lr", "1"]) == 2
    assert "RUN or training flags, not both" in capsys.readouterr().err


def test_the_manuals_page_of_parts_is_current():
    assert (ROOT / "docs/parts.md").read_text() == catalogue()


def test_a_deleted_parts_setting_is_ignored_in_a_stored_run_and_refused_elsewhere(tmp_path, capsys):
    path = ROOT / "tests/fixtures/format_1/RandDistShift-v0/DQN_Dyna/default/0/config.yaml"
    stored = yaml.safe_load(path.read_text())
    assert stored["curiosity"] > 0 and "curiosity" not in read_settings(path)
    assert Config.from_stored(stored) == Config(**stored) == Config(**read_settings(path))
    assert not experiment_changes(stored, {"double_q": True})
    (mine := tmp_path / "mine.yaml").write_text("curiosity: 0.5")
    for attempt in (lambda: read_settings(mine), lambda: Config(curiosity=0.5)):
        with pytest.raises(UsageError, match="curiosity is gone: give its value to novelty"):
            attempt()
    assert main(["--curiosity", "0.5"]) == 2
    assert "give its value to novelty" in capsys.readouterr().err


@pytest.mark.parametrize("change", [{"steps_stop": 6000}, {"gamma": 0.999}, {"lr": 0.1}])
@pytest.mark.parametrize("bins", [0, 51])
def test_replace_gives_the_same_whether_or_not_the_game_has_been_opened(change, bins):
    lazy, settled = (Config(game="CartPole-v1", value_bins=bins) for _ in range(2))
    assert lazy.replace(**change) == (changed := settled.settled().replace(**change))
    assert changed.return_max == (pytest.approx(1 / (1 - changed.gamma)) if bins else None)


def test_a_part_that_the_game_makes_idle_is_not_counted():
    assert "uncertainty_cut" not in parts(game="ALE/Pong-v5", read_as="pixels")
    assert "uncertainty_cut" in parts(game="ALE/Pong-v5", read_as="pixels", size_ensemble=2)
    assert "horizon" not in parts(game="CartPole-v1", learn_dyna_model=0, dyna_source="env")
    assert "horizon" in parts(learn_dyna_model=0, dyna_source="env")
    assert "balance_inputs" not in parts(game="Taxi-v4")  # a mask is no input
    assert "standardize_classes" not in parts(standardize_classes=1)


def test_a_model_that_is_named_has_the_width_that_suits_it():
    view = {"game": "MiniGrid-MemoryS7-v0", "full_view": False}
    widths = [Config(**view, world_model=name).size_model for name in ("mlp", "mixture", "grid")]
    assert widths == [Config(**view).size_model, 32, 32] and widths[0] == 128


@pytest.mark.parametrize(("preset", "norms"), [("textbook", 0), ("auto", 4)])
def test_the_textbook_normalises_no_layer_of_an_observation_with_several_parts(preset, norms):
    config = Config(game="MiniGrid-DoorKey-5x5-v0", preset=preset)
    network = QNetwork(open_game(config).spec, config)
    assert sum(weight.name == "gamma" for weight in network.weights) == norms


def test_a_plugins_part_is_no_textbook(describe):
    text = describe("--preset", "textbook", "--method", "examples.value_expansion:ValueExpansion")
    assert "adds the part expansion = 2: greedy steps" in text and "textbook's" not in text
