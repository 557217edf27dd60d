"""Another library gets an environment of its own, so that its versions need not suit ours."""

import subprocess
import sys
from pathlib import Path

from .harness import ROOT

SB3 = (
    "rl_zoo3==2.9.2",
    "minigrid",
    "minatar",
    "popgym",
    "psutil",
    "cloudpickle",
    "scipy",
    "sbx-rl",
)
"""Stable-Baselines3 with its Zoo's settings, its JAX port, and what our games need."""


def python(name: str, *packages: str) -> Path:
    """Returns the interpreter of .venv-NAME, which is made at first use."""
    folder = ROOT / f".venv-{name}"
    program, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists() or ready.read_text().split() != [*packages]:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = ("-m", "pip", "install", "--quiet", "torch==2.13.0", *packages)
        subprocess.run([program, *install], check=True)
        ready.write_text(" ".join(packages))
    return program
