"""Whether XLA is used, and how it generates code. Nothing here imports TensorFlow."""

import os

# XLA's older code generator compiles our networks sooner, and a model's updates run faster.
_OPTIONS, _EMITTERS = "--xla_backend_extra_options", "xla_cpu_disable_new_fusion_emitters"


def uses_xla() -> bool:
    """Compiling takes longer than a very short run's training, so it can be turned off."""
    return os.environ.get("DYNA_DQN_XLA") != "0"


def prepare() -> None:
    """Chooses the code generator, unless the user has. It must run before XLA compiles anything."""
    flags = os.environ.get("XLA_FLAGS", "").strip()
    names_a_file = flags and not flags.startswith("-")
    if not (_OPTIONS in flags or names_a_file):
        os.environ["XLA_FLAGS"] = f"{flags} {_OPTIONS}={_EMITTERS}".strip()
