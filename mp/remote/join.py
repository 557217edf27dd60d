"""`dyna-dqn join ADDRESS`: adds this machine's explorers to a run."""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ...errors import UsageError
from ...runtime import log
from ..progress import Console
from . import keys, options, require_extra


def main(arguments: Sequence[str]) -> int:
    asked = options.read(arguments)
    if not asked.settings.key_file:
        raise UsageError("--key_file is required: a copy of the key that the run names")
    key = keys.read(Path(os.path.expanduser(asked.settings.key_file)))
    require_extra()
    from .session import JoinSession  # late, since it needs the extra

    with ExitStack() as stack:
        log.addHandler(console := Console(logging.WARNING))
        stack.callback(log.removeHandler, console)
        return JoinSession(asked, key, stack).stay()
