"""RandDistShift (Zhao et al., 2021): cross a fresh field of lava to the goal."""

import gymnasium as gym

VARIANTS: dict[str, dict[str, bool]] = {
    "RandDistShift-v0": {},
    "RandDistShiftMove-v0": {"turn_and_move": True},
    "RandDistShiftKey-v0": {"turn_and_move": True, "key": True},
    "RandDistShiftColour-v0": {"colours": True},
}

for _name, _rules in VARIANTS.items():
    gym.register(_name, entry_point=f"{__name__}.env:RandDistShift", kwargs=_rules)
