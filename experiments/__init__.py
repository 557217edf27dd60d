"""The commands that work on runs: evaluate, play, sweep and report."""
