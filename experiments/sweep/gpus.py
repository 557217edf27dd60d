"""The GPUs among which a local sweep shares its runs."""

import os
import shutil
import subprocess
import sys

_COUNT = "import tensorflow as tf; print(len(tf.config.list_physical_devices('GPU')))"


def usable() -> list[str]:
    """Returns the GPUs that TensorFlow would use, as CUDA_VISIBLE_DEVICES names them."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible in ("", "-1") or not shutil.which("nvidia-smi"):
        return []
    count = _count()
    return visible.split(",")[:count] if visible else list(map(str, range(count)))


def _count() -> int:
    """Asks TensorFlow, which ignores a card whose libraries it lacks."""
    done = subprocess.run([sys.executable, "-P", "-c", _COUNT], capture_output=True)
    return 0 if done.returncode else int(done.stdout.split()[-1])
