"""Which device TensorFlow uses, and whether that is what the user meant."""

import os
from contextlib import suppress
from pathlib import Path

_CARDS = Path("/proc/driver/nvidia/gpus")
_ADVICE = (
    'install CUDA\'s libraries with pip install ".[gpu]", and check the driver with nvidia-smi'
)


def share_gpu_memory() -> None:
    """Takes memory only as it is needed, since several processes may share a GPU."""
    import tensorflow as tf

    for device in tf.config.list_physical_devices("GPU"):
        with suppress(RuntimeError, ValueError):  # the caller has used or set it up already
            tf.config.experimental.set_memory_growth(device, True)


def gpu_warning(device: str, asked: list[str]) -> str | None:
    """`device` is where the learner's weights are, and `asked` the settings that want a GPU."""
    if "GPU" in device:
        return None
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if asked:
        cure = "CUDA_VISIBLE_DEVICES hides them all" if hidden else _ADVICE
        return f"{' and '.join(asked)} asked for a GPU, and TensorFlow sees none: {cure}"
    if not hidden and any(_CARDS.glob("*")):
        return f"this machine has an NVIDIA GPU that TensorFlow does not use: {_ADVICE}"
    return None
