"""A report's folder, in which each report takes the place of the one before."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...errors import UsageError
from ...store import atomic

_LIST = ".report_files"


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Yields an empty folder. Once it is filled, its files replace all those of the last report.

    Any other file in `out` is the user's, and stays.
    """
    try:
        out.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(atomic.PARTIAL, ".", out)
    except OSError as error:
        raise UsageError(f"cannot write to {out}: {error.strerror}; choose another --out") from None
    with scratch as name:
        yield Path(name)
        new, listed = sorted(Path(name).iterdir()), out / _LIST
        with atomic.writing(out):
            old = listed.read_text("utf-8", "replace").splitlines() if listed.exists() else []
            for path in [path for path in out.iterdir() if path.name in old]:
                path.unlink()
            atomic.write_text(listed, "".join(f"{path.name}\n" for path in new))
            for path in new:
                path.replace(out / path.name)
