"""Where rollouts start, how they act, when they stop, and how far they are trusted."""
