"""Another name for `encoders.propagation`, which plugins may import."""

from .encoders.propagation import Propagation, spread

__all__ = ["Propagation", "spread"]
