"""Logged data: reading it, checking it against a game, and standing in for a game."""
