"""Procgen's 16 games, through envpool."""

from typing import Any

import gymnasium as gym
import numpy as np

from ..errors import UsageError, suggestion
from ..specs import Array
from .game import Arguments, Env, Game

NAMES = (
    *("bigfish", "bossfight", "caveflyer", "chaser", "climber", "coinrun", "dodgeball"),
    *("fruitbot", "heist", "jumper", "leaper", "maze", "miner", "ninja", "plunder", "starpilot"),
)
_IDS = {f"procgen-{name}-v0": name for name in NAMES}
_TEST_LEVELS = 2**28
_VALIDATION_LEVELS = 2**27


class ProcgenEnv(gym.Env[Array, int]):
    """One envpool environment behind Gymnasium's interface."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(self, task: str, render_mode: str | None = None, **arguments: Any) -> None:
        self.render_mode = render_mode
        self._task, self._arguments = task, arguments
        self._pool = self._new_pool(0)
        self.observation_space = gym.spaces.Box(0, 255, (64, 64, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(self._pool.action_space.n)  # type: ignore[assignment]

    def _new_pool(self, seed: int) -> Any:
        return _import_envpool().make_gymnasium(
            self._task, num_envs=1, num_threads=1, seed=seed, channel_first=False, **self._arguments
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        # A pool can be seeded only when it is made, which takes about a millisecond.
        self._pool = self._new_pool(int(self.np_random.integers(2**31 - 1)))
        frames, info = self._pool.reset()
        self._frame: Array = frames[0]
        return self._frame, {"level_seed": int(info["level_seed"][0])}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        frames, reward, terminated, truncated, _ = self._pool.step(np.array([action], np.int32))
        self._frame = frames[0]
        return self._frame, float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}

    def render(self) -> Any:
        return self._frame


class ProcgenGame(Game):
    """`train` is the training levels themselves. `test` follows them, and validation follows it."""

    family = "Procgen"
    limits_itself = True
    library_bytes = 400e6

    @property
    def frames(self) -> int:
        return 2 if self.config.read_as == "objects" else 1

    def build(self, arguments: Arguments) -> Env:
        config = self.config
        if config.game not in _IDS:
            raise UsageError(f"unknown game {config.game!r}.{suggestion(config.game, _IDS)}")
        if config.start_level and not config.num_levels:
            raise UsageError("start_level has no effect when num_levels is 0, which is all levels")
        if self._task not in _import_envpool().list_all_envs():
            raise UsageError(f"procgen_mode: {config.game} has no {config.procgen_mode} mode")
        levels: Arguments = {"num_levels": config.num_levels, "start_level": config.start_level}
        env: Env = ProcgenEnv(self._task, **(levels | arguments))
        limit = config.max_episode_steps
        return gym.wrappers.TimeLimit(env, limit) if limit else env

    def own_splits(self) -> dict[str, Arguments]:
        return {"test": {"start_level": self._after, "num_levels": _TEST_LEVELS}, "train": {}}

    def longest_episode(self) -> int:
        return int(_import_envpool().make_spec(self._task).config.max_episode_steps)

    def validation_split(self) -> Arguments:
        return {"start_level": self._after + _TEST_LEVELS, "num_levels": _VALIDATION_LEVELS}

    def caveats(self, episodes: int) -> list[str]:
        if not (vars(self.config) | self.config.env_kwargs)["num_levels"]:
            return ["with num_levels 0 training draws from all levels, so no split is held out"]
        return []

    @property
    def _task(self) -> str:
        return f"{_IDS[self.config.game].title()}{self.config.procgen_mode.title()}-v0"

    @property
    def _after(self) -> int:
        """The first level after the training ones."""
        levels = vars(self.config) | self.config.env_kwargs
        return int(levels["start_level"] + levels["num_levels"])


def _import_envpool() -> Any:
    try:
        import envpool
        import envpool.procgen
    except ImportError as error:
        if "Qt" in str(error):
            raise UsageError(
                f"Procgen needs the system's Qt 5 ({error}). "
                "On Debian or Ubuntu, run: apt-get install libqt5gui5"
            ) from None
        raise UsageError(
            f"Procgen needs the `procgen` extra ({error}). "
            'In the checkout, run: pip install ".[procgen]"'
        ) from None
    return envpool
