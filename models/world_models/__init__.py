"""World models predict the next observation, the reward and termination."""

from .base import WorldModel
from .flat import FlatModel
from .grid import GridModel
from .pixels import PixelModel

__all__ = ["FlatModel", "GridModel", "PixelModel", "WorldModel"]
