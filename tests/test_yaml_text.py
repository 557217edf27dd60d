"""Merge keys, and spaces that are not what they seem."""

import pytest

from dyna_dqn.errors import UsageError
from dyna_dqn.settings import yaml_text
from dyna_dqn.settings.files import read_settings

NBSP = "\N{NO-BREAK SPACE}"


@pytest.mark.lowest
def test_own_keys_win_and_then_the_earlier_of_two_merges():
    text = "a: &a {x: 1, y-y: 1}\nb: &b {<<: *a, x: 2, z: 2}\nc: {y_y: 3, <<: [*b, *a], '<<x': 4}"
    assert yaml_text.load_value(text) == {
        "a": {"x": 1, "y-y": 1},
        "b": {"x": 2, "y-y": 1, "z": 2},
        "c": {"x": 2, "y_y": 3, "z": 2, "<<x": 4},
    }


def test_a_merged_setting_is_blamed_on_its_own_line(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("lr: 0.1\n<<:\n  lr: 0.2\n  gamma: 0.5\n")
    assert read_settings(path) == {"lr": 0.1, "gamma": 0.5}
    path.write_text("lr: 0.1\n<<:\n  lr: 0.2\n  gamma: 5\n")
    with pytest.raises(UsageError, match="line 4: gamma: must be at most 1"):
        read_settings(path)


def test_a_key_may_exist_only_to_be_merged(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("base: &base {lr: 0.1}\n<<: *base\n")
    assert read_settings(path) == {"lr": 0.1}
    for text in ("base: &base {lr: 0.1}", "env_kwarg: &a {n: 1}\neval_splits: {big: *a}"):
        path.write_text(text)
        with pytest.raises(UsageError, match="line 1: unknown setting"):
            read_settings(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\n<<: 3", "line 2: `<<` takes a mapping"),
        ("a: &a\n  <<: *a", "too large or deep"),
        ("a:\n\tb: 1", "line 2: YAML allows no tab here"),
        ("a:\n  b: 1\n  \tc: 2", "line 3: YAML allows no tab here"),
        ("a: [1,\t2]", "line 1: YAML allows no tab here"),
        ("a:\n  -\t1", "line 2: YAML allows no tab here"),
        (f"a:{NBSP}1", r"line 1: YAML allows no no-break space \(U\+00A0\) here"),
        (f"a: 1\nb:{NBSP}2\nc: 3", "line 2: YAML allows no no-break space"),
        (f"a: 1\n{NBSP}\nc: 3", "line 2: YAML allows no no-break space"),
        # YAML would read each of these without complaint, as something else.
        (f"a:\n{NBSP * 2}b: 1", "line 2: YAML allows no no-break space"),
        (f"a:\n  -{NBSP}1", "line 2: YAML allows no no-break space"),
        (f"a: {{b: 1,{NBSP}c: 2}}", "line 1: YAML allows no no-break space"),
        (f"a: b{NBSP}# c", "line 1: YAML allows no no-break space"),
        ("a: {b:\N{NARROW NO-BREAK SPACE}1}", "line 1: YAML allows no narrow no-break space"),
        (f"a: 1 # b{NBSP}c\n  d: 2", "bad YAML"),
    ],
)
def test_the_cause_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        yaml_text.load_value(text)


def test_a_time_of_day_is_text():
    assert yaml_text.load_value("{begin: 16:00, n: 1e2, up: no}") == {
        "begin": "16:00",
        "n": 100,
        "up": False,
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_an_editor_saves_it(tmp_path, encoding):
    (path := tmp_path / "mine.yaml").write_text("lr: 0.1\r\ncomments: fünf", encoding)
    assert read_settings(path) == {"lr": 0.1, "comments": "fünf"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("lr: 0.1\ncomments: fünf".encode("latin-1"), "line 2: not UTF-8 text"),
        ("# üüü\n\x01".encode(), "line 2: holds a control character"),
        ("lr: 0.1".encode("utf-16-be"), "line 1: .*not UTF-8 text"),
    ],
)
def test_bytes_that_are_no_text_are_refused(tmp_path, data, cause):
    (path := tmp_path / "mine.yaml").write_bytes(data)
    with pytest.raises(UsageError, match=rf"mine\.yaml, {cause}"):
        read_settings(path)


def test_odd_spaces_are_kept_where_they_are_text():
    text = f"a: b{NBSP}c # d:{NBSP}e\nf: 'g:{NBSP}\th'\ni:\t1"
    assert yaml_text.load_value(text) == {"a": f"b{NBSP}c", "f": f"g:{NBSP}\th", "i": 1}
