"""The agent's state along an episode that is being played."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from ..specs import START, Array, States, Transitions


class Trail:
    """A long episode's memory is worked out from the same windows as in replay.

    One that ran on from the episode's start would be unlike any that Q has trained on.
    """

    def __init__(self, to_states: States) -> None:
        self._to_states, window = to_states, to_states.window
        self._state = Transitions.empty(to_states.spec, 1).obs
        self._action, self._age = START, 0
        self._recent: deque[tuple[int, Array]] = deque(maxlen=window - window // 2 + 1)

    def see(self, obs: Array) -> Array:
        """Takes a batch of one observation."""
        return Trail.see_each([self], obs)

    def took(self, action: int, *, terminated: bool = False) -> None:
        """A lost life ends a memory, as it does in replay. `START` also begins afresh."""
        self._action = START if terminated else action

    @staticmethod
    def see_each(trails: Sequence["Trail"], obs: Array) -> Array:
        """Returns the states of several episodes, from one call of the memory."""
        if not (to_states := trails[0]._to_states).spec.memory:
            return obs
        before = np.concatenate([trail._state for trail in trails])
        states = to_states.following(before, np.array([trail._action for trail in trails]), obs)
        for trail, seen, state in zip(trails, obs, states, strict=True):
            trail._keep(seen, state)
        return states

    def _keep(self, obs: Array, state: Array) -> None:
        """Where a window takes over, it replaces the memory in `state`."""
        self._age = 0 if self._action == START else self._age + 1
        self._recent.append((self._action, obs.copy()))
        window = self._to_states.window
        if self._age >= window > 0 and not (self._age - window) % (window // 2):
            actions, seen = map(np.array, zip(*self._recent, strict=True))
            actions[0] = START
            memory = self._to_states.along(actions.astype(np.int32)[None], seen[None])[-1]
            state[-len(memory) :] = memory
        self._state = state[None].copy()
