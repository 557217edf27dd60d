"""What is refused before any work, and what must not be."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from dyna_dqn import api, runtime
from dyna_dqn.agents.dyna import Dyna
from dyna_dqn.api import Config, UsageError
from dyna_dqn.models.encoders import Flat
from dyna_dqn.mp import preflight
from dyna_dqn.mp.supervision import memory
from dyna_dqn.settings import capacities
from dyna_dqn.settings.files import as_yaml, read_settings
from dyna_dqn.specs import Spec
from dyna_dqn.store.run_folder import open_checkpoint
from tests.runs import CORRIDOR
from tests.test_settings import flags


@pytest.mark.parametrize(
    ("setting", "base", "typed", "meant"),
    [
        ("method", Dyna, "choose_action", "choose_actions"),
        ("method", Dyna, "tdTarget", "td_target"),
        ("method", Dyna, "set_up", "setup"),
        ("method", Dyna, "obsreve", "observe"),
        ("method", Dyna, "Setting", "Settings"),
        ("type_extractor", Flat, "studdy", "study"),
    ],
)
def test_a_misspelt_hook_is_refused_by_name(tmp_path, setting, base, typed, meant):
    plugin = type("Mine", (base,), {typed: lambda self: None})
    with pytest.raises(UsageError, match=rf"\.{typed} is no hook.* Did you mean {meant}\?"):
        api.train(CORRIDOR | {setting: plugin, "logdir": tmp_path})
    assert not list(tmp_path.iterdir())


class Helped(Dyna):
    @dataclass(frozen=True)
    class Settings:
        data: str = ""
        tags: tuple[str, ...] = ("", "a")

    def td_target(self, batch):
        return self.rollout_start(batch)

    def rollout_start(self, batch):
        """Named as a hook is, but used."""

    def td_target_2(self, batch):
        """Unused, but beside its hook."""

    def draw_values(self):
        """For whoever loads the run."""


def test_a_plugins_own_helpers_are_let_be():
    assert preflight.check_settings(Config(**CORRIDOR, method=Helped))


def test_a_plugins_text_may_be_empty(tmp_path):
    config = Config(**CORRIDOR, method=Helped)
    assert (config.data, config.tags) == ("", ("", "a"))
    assert flags("--method", config.method, "--data=")["data"] == ""
    (file := tmp_path / "c.yaml").write_text(as_yaml(config))
    assert Config(**read_settings(file)) == config
    with pytest.raises(UsageError, match="comments: must not be empty"):
        config.replace(comments="")


def game_of(spec):
    return SimpleNamespace(spec=spec, library_bytes=0)


def test_many_states_or_actions_count_towards_memory(monkeypatch):
    monkeypatch.setattr(memory, "limit", lambda: 4.9e9)
    config = Config(game="FrozenLake-v1")
    memory.check(config, game_of(Spec("discrete", (1,), 4, (500,))))
    with pytest.raises(UsageError, match="change world_model"):
        memory.check(config, game_of(Spec("discrete", (1,), 4, (100_000,))))
    with pytest.raises(UsageError, match=r"number of actions \(1,000,000,000\)"):
        memory.check(config, game_of(Spec("discrete", (1,), 10**9, (5,))))


def test_a_buffer_is_no_larger_than_the_run_could_fill(monkeypatch):
    monkeypatch.setattr(memory, "limit", lambda: 4e9)
    config = Config(**CORRIDOR | {"size_buffer": 10**10, "size_buffer_imagined": 10**10})
    preflight.check_settings(config)
    assert capacities.real(config) == 1500
    assert 6000 < capacities.imagined(config) < 7000
    doubling = type("Doubling", (Dyna,), {"observe": lambda self, steps: None})
    for changes in ({"steps_stop": 10**10}, {"method": doubling}):
        with pytest.raises(UsageError, match="change size_buffer"):
            preflight.check_settings(config.replace(**changes))


@pytest.mark.slow
def test_a_short_run_with_a_vast_buffer_is_extended_with_all_its_steps(tmp_path, tensorflow):
    settings = CORRIDOR | {"size_buffer": 10**10, "size_buffer_imagined": 10**10, "inline": 1}
    settings |= {"logdir": tmp_path, "learning_starts": 10**4}
    for steps in (50, 120):
        folder = api.train(settings | {"steps_stop": steps}).folder
        assert len(open_checkpoint(folder)["replay/action"]) == steps


def test_the_users_keras_settings_are_set_aside_and_put_back(tmp_path):
    import keras

    settings = {"game": "MiniGrid-Empty-5x5-v0", "method": "DQN", "type_extractor": "conv"}
    settings |= {"steps_stop": 10, "inline": 1, "eval_episodes": 1, "final_episodes": 1}
    with runtime.keras_defaults():  # which undoes the next lines
        keras.config.set_image_data_format("channels_first")
        keras.config.set_floatx("float64")
        keras.config.set_dtype_policy("float64")
        policy = api.load_policy(api.train(settings | {"logdir": tmp_path}).folder)
        assert policy.q_values([policy.game.make().reset()[0]]).dtype == "float32"
        assert keras.config.image_data_format() == "channels_first"
        assert keras.config.floatx() == keras.config.dtype_policy().name == "float64"
