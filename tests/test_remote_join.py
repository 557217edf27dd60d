"""What is checked before any work starts, and how a `join` looks after its explorers."""

import json
import socket
import sys
from types import SimpleNamespace

import pytest

from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.errors import RunError, UsageError
from dyna_dqn.main import main
from dyna_dqn.mp import remote
from dyna_dqn.mp.remote import consent, group, keys, options
from dyna_dqn.mp.remote.address import Address
from dyna_dqn.mp.remote.protocol import Leave, Welcome
from dyna_dqn.mp.supervision import heartbeat
from dyna_dqn.mp.supervision.launcher import Failure

CONFIG = Config(game="CartPole-v1", max_restarts=1, stall_timeout=3)


def welcome(**changes):
    settings = json.dumps(CONFIG.as_dict() | changes)
    return Welcome("launch", "host/1", 0, settings, repr(open_game(CONFIG).spec))


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.mark.parametrize(
    ("text", "meant"),
    [("5555", "127.0.0.1:5555"), ("*:1", "0.0.0.0:1"), ("tcp://n-1.x:80", "n-1.x:80")],
)
def test_addresses(text, meant):
    assert str(Address.parse(text, "listen")) == meant
    assert Address.parse("[::1]:9", "listen") == ("::1", 9)


@pytest.mark.parametrize("text", ["node", "node:", ":80", "0", "65536", "a b:80", "::1:80"])
def test_a_bad_address_is_refused_before_the_folder_is_made(text, tmp_path, capsys):
    assert main(["--game=CartPole-v1", f"--logdir={tmp_path}", f"--listen={text}"]) == 2
    assert "must be HOST:PORT" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_check_creates_nothing_and_names_what_is_wrong(tmp_path, port, monkeypatch):
    def check(**settings):
        remote.check(Config(game="CartPole-v1", logdir=tmp_path, listen=port, **settings))

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    check()
    assert not list(tmp_path.iterdir())
    with socket.create_server(("127.0.0.1", port)), pytest.raises(UsageError, match="in use"):
        check()
    (notes := tmp_path / "notes").write_text("mine")
    for path, cause in ((notes, "not a key"), (tmp_path, "not a file"), (notes / "k", "folder")):
        with pytest.raises(UsageError, match=cause):
            check(key_file=path)
    assert notes.read_text() == "mine"
    monkeypatch.setitem(sys.modules, "zmq", None)
    with pytest.raises(UsageError, match="`remote` extra"):
        check()


def test_each_run_has_a_key_of_its_own_outside_its_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    config = Config(game="CartPole-v1", logdir="runs")
    assert (path := keys.path_for(config)).is_relative_to(tmp_path / "home")
    assert keys.path_for(config.replace(logdir=tmp_path / "runs")) == path
    assert keys.path_for(config.replace(seed=1)) != path


def test_a_key_is_private_and_kept(tmp_path):
    path = tmp_path / "new" / "remote.key"
    key = keys.read_or_make(path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert keys.read_or_make(path) == key != keys.read_or_make(tmp_path / "other")
    path.chmod(0o640)
    with pytest.raises(UsageError, match="chmod 600"):
        keys.read(path)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "--key_file is required"),
        ("--key_file missing.key", "cannot read missing.key"),
        ("--num_explorers 0", "at least 1"),
        ("--num-dyna-explorers 2", "exceeds num_explorers"),
        ("--num_explorer 2", "Did you mean --num_explorers?"),
        ("--cores 3-1", "cores:"),
        ("--cores 99999", "cores:"),
    ],
)
def test_bad_join_flags(flags, cause, port, capsys):
    assert main(["join", str(port), *flags.split()]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("setting", ["game", "type_extractor", "world_model", "method"])
def test_a_module_is_imported_only_if_allowed(setting, tmp_path, monkeypatch):
    package = f"custom_{setting}"
    (tmp_path / package).mkdir()
    (tmp_path / package / "__init__.py").touch()
    (tmp_path / package / "code.py").write_text("from dyna_dqn.agents.dyna import Dyna as Mine")
    monkeypatch.syspath_prepend(tmp_path)
    named = {setting: f"{package}.code:{'CartPole-v1' if setting == 'game' else 'Mine'}"}
    with pytest.raises(UsageError, match=f"--allow other {package}.code"):
        consent.accept(welcome(**named), ["other"], any_env_kwargs=True)
    with pytest.raises(UsageError, match="same version"):
        consent.accept(welcome()._replace(settings=json.dumps(named)), [], any_env_kwargs=True)
    assert package not in sys.modules
    config = consent.accept(welcome(**named), [f"{package}.code"], any_env_kwargs=False)
    assert getattr(config, setting) == named[setting]


@pytest.mark.parametrize("value", ["rgb_array", ["os:system"], {"os": 1}])
def test_text_in_env_kwargs_needs_allowing(value):
    with pytest.raises(UsageError, match="--allow_env_kwargs"):
        consent.accept(welcome(env_kwargs={"render_mode": value}), [], any_env_kwargs=False)


@pytest.mark.parametrize(
    ("arguments", "allowed"),
    [({"sutton_barto_reward": True}, False), ({"render_mode": "rgb_array"}, True)],
)
def test_numeric_or_allowed_env_kwargs_are_accepted(arguments, allowed):
    config = consent.accept(welcome(env_kwargs=arguments), [], any_env_kwargs=allowed)
    assert config.env_kwargs == arguments


def test_a_game_that_differs_between_the_machines_is_refused():
    with pytest.raises(UsageError, match="differs between the machines"):
        consent.accept(welcome(game="MountainCar-v0"), [], any_env_kwargs=False)


class FakeLauncher:
    def __init__(self):
        self.started, self.killed = [], []

    def start(self, name, _target, assignment, *, tensorflow):
        child = SimpleNamespace(name=name, assignment=assignment, ended=False)
        child.failure = lambda: Failure("was killed by SIGKILL")
        self.started.append(child)
        return child

    def kill(self, child):
        self.killed.append(child)


def test_a_team_restarts_explorers_with_new_seeds_until_none_is_left(monkeypatch):
    clock = iter(range(1000))
    monkeypatch.setattr(heartbeat, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    launcher, sent = FakeLauncher(), []
    asked = options.read(["1", "--num_explorers=2", "--num_dyna_explorers=1"])
    explorers = group.ExplorerGroup(launcher, asked, b"key", welcome(), CONFIG, sent.append)
    dead, stalled = launcher.started
    dead.ended = True
    stalled.assignment.beat()
    for _ in range(5):
        explorers.check()
    assert launcher.killed == [dead, stalled]
    assert sent == [Leave("host/1.explorer-0"), Leave("host/1.dyna-1")]
    assert [child.assignment.hello.role for child in launcher.started] == ["explorer", "dyna"] * 2
    assert len({child.assignment.seed for child in launcher.started}) == 4

    launcher.started[2].ended = True
    explorers.check()  # the other goes on
    launcher.started[3].ended = True
    with pytest.raises(RunError, match="no explorer is left: dyna-1 was killed"):
        explorers.check()
