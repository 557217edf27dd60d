"""World models predict the next observation, the reward and termination."""

from .base import WorldModel
from .evidence import REWARD_BINS
from .flat import FlatModel
from .grid import GridModel
from .pixels import PixelModel

__all__ = ["REWARD_BINS", "FlatModel", "GridModel", "PixelModel", "WorldModel"]
