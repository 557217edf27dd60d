"""Another name for `encoders.grids`, which plugins may import."""

from .encoders.grids import Convolutional, Egocentric

__all__ = ["Convolutional", "Egocentric"]
