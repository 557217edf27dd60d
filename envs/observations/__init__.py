"""From a game's own observations to the arrays that replay stores, and back."""
