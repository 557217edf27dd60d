"""The user's own source files, and what each held when this process imported it."""

import hashlib
import os
import site
import sys
import sysconfig
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder

_INSTALLED = tuple(
    os.path.join(folder, "")
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)
_imported: dict[str, str | None] = {}  # by module: its hash then, or None if that text is gone


def is_own(spec: ModuleSpec | None) -> bool:
    """Says whether a module is a file of the user's, and not of Python, a library or dyna-dqn."""
    if not (isinstance(spec, ModuleSpec) and spec.has_location):
        return False
    return spec.name.split(".")[0] != "dyna_dqn" and not str(spec.origin).startswith(_INSTALLED)


def digest(source: bytes) -> str:
    return hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()


def is_stale(spec: ModuleSpec) -> bool:
    """Says whether this process runs a module whose file has been edited since."""
    if spec.name not in sys.modules or not is_own(spec):
        return False
    now = _digest_of(spec)
    return _imported.setdefault(spec.name, now) != now


class _Witness:
    """Sees each import and each `importlib.reload`, and leaves the work to Python's finders."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        _imported.pop(name, None)  # another finder may have it, as for an editable install
        spec = PathFinder.find_spec(name, path)
        if spec and is_own(spec):
            _imported[name] = _digest_of(spec)


def _digest_of(spec: ModuleSpec) -> str | None:
    with suppress(OSError), open(str(spec.origin), "rb") as file:
        return digest(file.read())
    return None


def _edited_unseen(spec: ModuleSpec) -> bool:
    """Of an import before ours, the only trace is the time at which Python cached the module."""
    try:
        edited, cached = os.path.getmtime(str(spec.origin)), os.path.getmtime(spec.cached or "")
    except OSError:
        return False
    import psutil  # not before Windows has been told that it is not supported

    began = psutil.Process().create_time()
    return not sys.dont_write_bytecode and max(began, cached) < edited < time.time()


def _begin_watching() -> None:
    for module in list(sys.modules.values()):
        spec = type(module) is type(sys) and module.__spec__  # asking a lazy module would load it
        if spec and is_own(spec):
            _imported[spec.name] = None if _edited_unseen(spec) else _digest_of(spec)
    sys.meta_path.insert(0, _Witness)


_begin_watching()
