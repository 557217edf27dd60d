"""The Q update, and the parts that pace and scale it."""
