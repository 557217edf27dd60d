"""What a process is handed when it starts."""

import ctypes
from dataclasses import dataclass, field
from pathlib import Path

from .. import runtime, seeds
from ..config import Config
from .channels import Channels, CountingLink, Link, QueueLink, new_counter
from .messages import Role

LEARNER = "learner"
ENV_GENERATOR = "env-generator"


def workers(config: Config) -> dict[str, Role]:
    """Returns the name and role of each process that takes orders from the learner."""
    named: dict[str, Role] = {f"explorer-{i}": "explorer" for i in range(config.real_explorers)}
    named |= {f"dyna-{i}": "dyna" for i in range(config.dyna_explorers)}
    return named | {"evaluator": "evaluator"}


@dataclass(frozen=True)
class Context:
    name: str
    epoch: int  # how many times this process has been restarted
    config: Config
    channels: Channels
    heartbeat: ctypes.c_int64
    folder: Path
    resume_from: Path | None
    first_step: int
    delivered: ctypes.c_int64 = field(default_factory=new_counter)
    resetting: ctypes.c_int64 = field(default_factory=new_counter)  # 1 + the seed, during a reset
    stuck_levels: tuple[int, ...] = ()  # seeds at which an earlier process of this role stalled

    @property
    def seed(self) -> int:
        """Differs after a restart or a resume, so that the same levels are not played again."""
        return seeds.derive(self.config.seed, self.name, self.first_step, self.epoch)

    def beat(self) -> None:
        """Shows the supervisor that this process is making progress."""
        self.heartbeat.value += 1
        if self.channels.dismissed.value:
            raise SystemExit  # which closes its environments on the way out

    def note_reset(self, seed: int) -> None:
        self.resetting.value = seed + 1

    def link(self) -> Link:
        link = QueueLink(self.channels.orders[self.name], self.channels.replies, self.beat)
        return CountingLink(link, self.delivered)

    def set_up_tensorflow(self, *, gpu: bool, threads: int = 1) -> None:
        runtime.set_up_tensorflow(
            self.seed, threads=threads, gpu=gpu, deterministic=self.config.deterministic
        )
