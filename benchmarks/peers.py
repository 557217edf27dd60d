"""Another library gets an environment of its own, so that its versions need not suit ours."""

import subprocess
import sys
from pathlib import Path

from .harness import ROOT


def python(name: str, *packages: str) -> Path:
    """Returns the interpreter of .venv-NAME, which is made at first use."""
    folder = ROOT / f".venv-{name}"
    program, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = ("-m", "pip", "install", "--quiet", "torch==2.13.0", *packages)
        subprocess.run([program, *install], check=True)
        ready.touch()
    return program
