"""Encoders turn observations into the features that the Q-network reads."""

from .base import Encoder
from .flat import Flat
from .pixels import Impala, Nature

__all__ = ["Encoder", "Flat", "Impala", "Nature"]
