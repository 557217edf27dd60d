"""The parts that change what the Q-network puts out, and how that is scored."""
