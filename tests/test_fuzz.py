"""Whatever a reader is given, it returns a result or refuses by name."""

import functools
import io
import json
import re
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dyna_dqn.config import FIELDS, Config
from dyna_dqn.errors import RunError, UsageError
from dyna_dqn.mp.messages import Collect, Imagine
from dyna_dqn.mp.remote import codec, protocol
from dyna_dqn.settings.files import as_yaml, read_settings
from dyna_dqn.specs import Spec, Weights
from dyna_dqn.store import checkpoints
from dyna_dqn.store.checkpoints import Checkpoint
from tests.test_remote_messages import HEAD, reply

many = settings(max_examples=250)
WORDS = st.sampled_from(
    [b"-", b"9" * 30, b"[]", b"null", b"\n", b": ", b"*a", b"!!", b"\xff", b"{"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


def damaged(draws, data):
    """Returns the bytes with a few of them replaced, added or removed."""
    data = bytearray(data)
    for _ in range(draws.draw(st.integers(1, 3))):
        start = draws.draw(st.sampled_from(range(len(data) + 1)))
        patch = draws.draw(st.binary(min_size=1, max_size=4) | WORDS)
        data[start : start + draws.draw(st.sampled_from([len(patch)] * 4 + [0, 9, 10**6]))] = patch
    return bytes(data)


def altered(draws, tree):
    """Returns a JSON value with one part, at any depth, replaced or removed."""
    if not (isinstance(tree, dict | list) and tree) or draws.draw(st.integers(0, 7)) == 7:
        return draws.draw(JSON)
    tree = tree.copy()
    key = draws.draw(st.sampled_from(list(tree) if isinstance(tree, dict) else range(len(tree))))
    if draws.draw(st.integers(0, 7)) == 7:
        del tree[key]
    else:
        tree[key] = altered(draws, tree[key])
    return tree


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


SPEC = Spec("discrete", (1,), num_actions=2, classes=(5,))
ARRAYS = {"policy": np.arange(9, dtype=np.float32), "replay/obs": np.ones((2, 1), np.int32)}
META = {
    "config": {"seed": 0},
    "counters": {"real_steps": 5, "episodes": 1},
    "game": checkpoints.describe_game(SPEC),
    "variables": {"policy": {"kernel": [2, 3], "bias": [3]}},
    "recent_metrics": [[5, {"Loss/q": 0.5}]],
}


@pytest.fixture(scope="module")
def sound(folder):
    checkpoints.write(folder / "sound.npz", META, ARRAYS.items())
    return (folder / "sound.npz").read_bytes()


def read_checkpoint(path, data):
    """Returns its arrays, or None if it is refused."""
    path.write_bytes(data)
    try:
        opened = Checkpoint.open(path)
        assert opened.counters["real_steps"] >= 0
        opened.check_game(SPEC)
        opened.recent_metrics()
        assert sum(x.size for x in opened.variables("policy").values()) == opened["policy"].size
        return dict(opened)
    except (UsageError, RunError) as error:
        refusal = str(error)
    assert str(path) in refusal
    return None


@many
@given(draws=st.data())
def test_a_damaged_checkpoint_is_refused_or_unharmed(folder, sound, draws):
    if (arrays := read_checkpoint(folder / "a.npz", damaged(draws, sound))) is not None:
        assert repr(arrays) == repr(ARRAYS)


@many
@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning", "ignore:Reading")
@given(draws=st.data())
def test_a_checkpoint_with_sound_checksums_and_wrong_contents(folder, sound, draws):
    with zipfile.ZipFile(io.BytesIO(sound)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if (name := draws.draw(st.sampled_from([*members, "meta.json"]))) == "meta.json":
        members[name] = json.dumps(altered(draws, json.loads(members[name])))
    else:
        members[name] = damaged(draws, members[name])
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    read_checkpoint(folder / "a.npz", data.getvalue())


FILE = b"lr: 1e-4  # a\nsteps_stop: 100_000\ndueling: yes\nenv_kwargs: {density: [0.1, 0.3]}\n"
YAML_VALUES = st.sampled_from(
    [
        *(
            ".nan",
            "-.inf",
            "1e999",
            "9" * 5000,
            "0x1F",
            "1:30",
            "2001-13-45",
            "2001-01-01",
            "~",
            "²",
        ),
        *("&a [*a]", "{a: &a {b: *a}}", "[" * 2000, "{[1]: 2}", "{<<: 1}", "!!binary a", '"\\0"'),
        *(
            "!!python/name:os.getcwd",
            "!!set {a}",
            "{a: !!int x}",
            '"\\ud800"',
            "{1: 2}",
            "a:b",
            ":",
        ),
    ]
)
# Its value would be imported, and the test must import nothing by chance.
IMPORTED = ("game", "method", "type_extractor", "world_model", "wrappers")
NAMES = st.sampled_from(sorted(FIELDS.keys() - {*IMPORTED}))


@functools.cache
def usual():
    return Config()


def read_file(path, data):
    path.write_bytes(data)
    try:
        found = read_settings(path)
    except UsageError as error:
        refusal = str(error)
    else:
        with suppress(UsageError):  # they may contradict the rest
            path.write_text(as_yaml(config := Config.from_stored(usual().as_dict() | found)))
            assert read_settings(path) == config.as_dict()
        return
    assert str(path) in refusal


@many
@given(draws=st.data())
def test_a_damaged_settings_file(folder, draws):
    read_file(folder / "a.yaml", damaged(draws, FILE))


@many
@given(name=NAMES | st.just("env_kwargs"), value=YAML_VALUES | JSON.map(json.dumps))
@example(name="env_kwargs", value='{"\\u0085": 1}')
def test_any_value_for_any_setting_in_a_file(folder, name, value):
    read_file(folder / "a.yaml", f"{name}: {value}\n".encode())


@many
@given(name=NAMES, value=JSON)
def test_any_value_for_any_setting_in_a_checkpoint(name, value):
    try:
        config = Config.from_stored(usual().as_dict() | {name: value})
    except UsageError as error:
        refusal = str(error)
    else:
        assert Config.from_stored(json.loads(json.dumps(config.as_dict()))) == config
        return
    assert re.search(f"{name}|contradict|needs", refusal)


ANY_MESSAGE = protocol.ToGateway | protocol.FromGateway
MESSAGES = st.sampled_from(
    [
        reply(),
        Weights(3, np.float32([1.5, 2]), None),
        protocol.Work(1, Imagine(np.ones((2, 3), np.uint8), Collect(3, 3, 0.1), 4, 0.2, 0.5)),
        protocol.Enrol("launch", "host/name", "dyna"),
        protocol.Admitted([1, 2]),
    ]
).map(codec.encode)


@settings(max_examples=500)
@given(data=MESSAGES, draws=st.data())
def test_a_damaged_message_is_refused_or_is_one_that_could_be_sent(data, draws):
    if draws.draw(st.booleans()):
        data = damaged(draws, data)
    else:
        header, _, arrays = data.removeprefix(HEAD).partition(b"\n")
        data = HEAD + json.dumps(altered(draws, json.loads(header))).encode() + b"\n" + arrays
    with suppress(codec.BadMessageError):
        data = codec.encode(codec.decode(data, ANY_MESSAGE))
        try:
            assert codec.encode(codec.decode(data, ANY_MESSAGE)) == data
        except codec.BadMessageError as error:
            pytest.fail(f"it was accepted once, and then {error}")
