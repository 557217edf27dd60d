"""World models predict the next observation, the reward and termination."""

from .base import REWARD_BINS, WorldModel
from .flat import FlatModel
from .grid import GridModel
from .pixels import PixelModel

__all__ = ["REWARD_BINS", "FlatModel", "GridModel", "PixelModel", "WorldModel"]
