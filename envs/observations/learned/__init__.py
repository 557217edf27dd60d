"""Readings of an image as symbols, which a run learns from its first frames."""
