"""What encoders and world models have in common."""

from typing import Any

from keras import layers

from .. import logger
from ..config import Config
from ..specs import Spec


class Network(layers.Layer):
    """A part that a user may replace. It may declare a nested dataclass `Settings`."""

    xla = False
    """Whether to compile with XLA. On a CPU it speeds dense layers up and slows convolutions."""

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(autocast=False)
        self.spec, self.config = spec, config

    def build(self, input_shape: tuple[int, ...]) -> None:
        """The layers build themselves in the first call."""

    def log(self, tag: str, value: Any) -> None:
        """Adds the mean of a tensor to the run's metrics. Outside an update it does nothing."""
        logger.log_in_update(tag, value)
