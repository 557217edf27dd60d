"""The settings: what they are, and how flags, files and plugins give them."""
