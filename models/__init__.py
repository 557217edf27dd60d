"""Keras layers: encoders, the Q-network and world models."""
