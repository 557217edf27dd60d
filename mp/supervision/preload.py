"""Imported once by the fork server, so that every role shares one import of TensorFlow.

Nothing here may run a TensorFlow operation: its threads would not survive the fork.
"""

import gc

from ... import runtime

runtime.die_with_parent()
runtime.name_process("dyna:forkserver")
gc.disable()  # a sixth of the import's time, and collections would unshare its pages
runtime.import_tensorflow()

from .. import learner, worker  # noqa: E402, F401

gc.freeze()
gc.enable()
