"""What an evaluation split must be: well named, and fit for the network that training makes."""

import re
from collections.abc import Mapping
from typing import Any

from ..errors import UsageError
from ..specs import Spec

VALIDATION = "validation"


def check_names(splits: Mapping[str, Any]) -> None:
    for name, arguments in splits.items():
        if name in ("train", VALIDATION) or not re.fullmatch(r"\w[\w.+-]{0,63}", name):
            raise UsageError(
                f"eval_splits: {name!r} cannot name a split: use letters, digits and ._+-, "
                f"and not train or {VALIDATION}"
            )
        if not isinstance(arguments, dict):
            raise UsageError(f"eval_splits: {name} must map argument names to values")


def check_fit(split: Spec, training: Spec) -> None:
    theirs, ours = (
        f"{spec.num_actions} actions and observations "
        + ", ".join(f"{part.shape} of classes {part.classes}" for part in spec.leaves)
        for spec in (split, training)
    )
    if theirs != ours:
        raise UsageError(f"it has {theirs}, but training has {ours}")
