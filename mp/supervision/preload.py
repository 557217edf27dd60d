"""Imported once by the fork server, so that every role shares one import of TensorFlow.

Nothing here may run a TensorFlow operation: its threads would not survive the fork.
"""

import gc
import sys

from ... import runtime

runtime.die_with_parent()
runtime.name_process("dyna:forkserver")
gc.disable()  # a sixth of the import's time, and collections would unshare its pages
# TensorFlow and Keras load these if they can, for features that no role uses: a fifth of the time.
spared = [name for name in ("IPython", "matplotlib", "pandas", "scipy") if name not in sys.modules]
sys.modules.update(dict.fromkeys(spared))  # type: ignore[arg-type]
runtime.import_tensorflow()
for name in spared:
    del sys.modules[name]

from ...envs.randdistshift import game  # noqa: E402, F401  (and MiniGrid, a quarter of a second)
from .. import learner, worker  # noqa: E402, F401

gc.freeze()
gc.enable()
