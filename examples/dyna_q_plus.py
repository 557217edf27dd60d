"""Dyna-Q+ (Sutton, 1990): an imagined step pays more the longer it has not really been tried.

dyna-dqn --game DynaMaze-v0 --method dyna_dqn.examples.dyna_q_plus:DynaQPlus \
    --phases '[{steps: 6000, env_kwargs: {gap: left}}, {steps: 12000, env_kwargs: {gap: both}}]'
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dyna_dqn.agents.dyna import Dyna
from dyna_dqn.api import setting
from dyna_dqn.specs import Array, Transitions

_SLOTS = 2**16


class DynaQPlus(Dyna):
    @dataclass(frozen=True)
    class Settings:
        kappa: float = setting(1e-3, "the bonus for each root of a step waited", least=0, off=0.0)

    def setup(self) -> None:
        self.last_tried = np.zeros(_SLOTS, int)

    def observe(self, transitions: Transitions) -> None:
        self.last_tried[self._slots(transitions)] = self.counters.real_steps
        super().observe(transitions)

    def observe_imagined(self, transitions: Transitions, dropped: int) -> None:
        waited = self.counters.real_steps - self.last_tried[self._slots(transitions)]
        bonus = self.config.kappa * np.sqrt(waited, dtype=np.float32)
        self.log("DynaQPlus/bonus", bonus)
        super().observe_imagined(transitions._replace(reward=transitions.reward + bonus), dropped)

    def state(self) -> dict[str, Any]:
        return {"last_tried": self.last_tried}

    def load_state(self, state: Mapping[str, Array]) -> None:
        self.last_tried = state["last_tried"].copy()

    def _slots(self, steps: Transitions) -> Array:
        pairs = zip(self.spec.observed(steps.obs), steps.action, strict=True)
        return np.array([zlib.crc32(s.tobytes() + a.tobytes()) % _SLOTS for s, a in pairs], int)
