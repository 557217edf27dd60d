"""Games as people write them. Each shows a sign from 0 to 2, and pays for naming it."""

import signal
import time
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces as s

STEPS = 5


class Signs(gym.Env):
    """`draw(sign, rng)` makes the observation. The best return is 5 times `prize`."""

    action_space = s.Discrete(3)

    def __init__(self, space=None, draw=None, prize=1.0):
        self.observation_space = space or s.Discrete(3)
        self.draw, self.prize = draw or (lambda sign, rng: sign), prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = STEPS
        return self.next_sign(), {}

    def next_sign(self):
        self.sign = int(self.np_random.integers(3))
        return self.draw(self.sign, self.np_random)

    def step(self, action):
        reward, self.left = self.prize * (action == self.sign), self.left - 1
        return self.next_sign(), reward, not self.left, False, {}


def showing(space, draw, **more):
    return lambda: Signs(space, draw, **more)


def marked(shape, dtype, value=1):
    """Returns a `draw` that sets one place, which depends on the sign."""

    def draw(sign, rng):
        picture = np.zeros(shape, dtype)
        picture.flat[sign] = value
        return picture

    return draw


class Seats(gym.Env):
    """Each of four seats may be taken once, and pays more if it is taken in its turn."""

    action_space = s.Discrete(4)

    def __init__(self, where="info"):
        self.where, self.observation_space = where, s.MultiBinary(4)
        if where == "observation":
            self.observation_space = s.Dict(free=s.MultiBinary(4), action_mask=s.Box(0, 1, (4,)))
        if where == "method":
            self.action_masks = lambda: [bool(seat) for seat in self.free]

    def show(self):
        free = self.free.copy()
        obs = (
            {"free": free, "action_mask": np.float32(free)} if self.where == "observation" else free
        )
        return obs, {"action_mask": free} if self.where == "info" else {}

    def reset(self, *, seed=None, options=None):
        self.free = np.ones(4, np.int8)
        return self.show()

    def step(self, action):
        assert self.free[action], "that seat is taken"
        reward = float(action == 4 - self.free.sum()) - 2  # so a seat never tried looks best
        self.free[action] = 0
        obs, info = self.show()
        return obs, reward, not self.free.any(), False, info


class Licensed(Signs):
    """Holds a file in `folder` while it is open. With `alone`, a second copy is refused."""

    def __init__(self, folder, alone=False):
        super().__init__()
        self.licence = Path(folder) / ("licence" if alone else f"{time.time_ns()}-{id(self)}")
        self.licence.touch(exist_ok=False)

    def close(self):
        self.licence.unlink(missing_ok=True)


class Stuck(Signs):
    """`reset` never returns for the seeds in `seeds`. If `deaf`, no signal interrupts it."""

    def __init__(self, seeds=(), deaf=False):
        super().__init__()
        self.seeds, self.deaf = seeds, deaf

    def reset(self, *, seed=None, options=None):
        while seed in self.seeds:
            if self.deaf:
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
            with suppress(Exception):
                time.sleep(1)
        return super().reset(seed=seed)
