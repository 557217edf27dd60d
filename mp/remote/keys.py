"""The run's key: one secret, in a file that only its owner can read."""

import hashlib
import os
import re
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from ...config import Config
from ...errors import UsageError
from ...store import atomic
from ...store.run_folder import RunFolder

_FORM = re.compile(rb"dyna-dqn key ([0-9a-f]{64})")


def path_for(config: Config) -> Path:
    """People share run folders, so by default each run has a key in the user's own home."""
    if config.key_file:
        return Path(os.path.expanduser(config.key_file))
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    name = hashlib.sha256(os.fsencode(RunFolder.of(config).path.resolve())).hexdigest()[:16]
    return Path(state) / "dyna-dqn" / f"{name}.key"


def read(path: Path) -> bytes:
    """Returns the secret, or raises `UsageError`."""
    try:
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode):
            raise UsageError(f"key_file: {path} is not a file")
        with path.open("rb") as file:
            found = _FORM.fullmatch(file.read(1024).strip())
    except OSError as error:
        raise UsageError(f"key_file: cannot read {path}: {error.strerror}") from None
    if not found:
        raise UsageError(f"key_file: {path} is not a key that a run with --listen made")
    if mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise UsageError(f"key_file: {path} is open to other users. Run: chmod 600 {path}")
    return bytes.fromhex(found[1].decode())


def read_or_make(path: Path) -> bytes:
    with atomic.writing(path), suppress(FileExistsError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(f"dyna-dqn key {secrets.token_hex(32)}\n")
    return read(path)


def check(path: Path) -> None:
    """Raises `UsageError` unless `read_or_make` would work."""
    if os.path.lexists(path):
        read(path)
        return
    folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise UsageError(f"key_file: cannot make {path}: {folder} is not a writable folder")
