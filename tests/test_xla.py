"""How XLA is set up."""

import os
import subprocess
import sys

import pytest

from dyna_dqn.xla import prepare
from tests.runs import ROOT

PROGRAM = """
import os
import numpy as np
from dyna_dqn import runtime
runtime.owns_process = True
runtime.import_tensorflow()
from dyna_dqn.models.compiled import Compiled
print(Compiled(lambda x: 2 * x, xla=True)(np.ones(3, np.float32)).numpy().sum())
print(os.environ.get("TF_XLA_FLAGS"))
"""


def test_no_machine_code_outlives_its_process(tmp_path, xla):
    """XLA does not check what it reads back, so a damaged file would crash every later run."""
    env = os.environ | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    env.pop("TF_XLA_FLAGS", None)
    said = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=ROOT, env=env, text=True)
    assert said.split() == ["6.0", "None"]
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("theirs", "added"),
    [("--xla_dump_to=x", True), ("--xla_backend_extra_options=a", False), ("flags.txt", False)],
)
def test_a_users_compiler_flags_are_kept(monkeypatch, theirs, added):
    monkeypatch.setenv("XLA_FLAGS", theirs)
    for _ in range(2):
        prepare()
    first, *ours = os.environ["XLA_FLAGS"].split()
    assert (first, len(ours)) == (theirs, added)
