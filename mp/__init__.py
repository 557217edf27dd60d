"""The processes of a run: one file a role, and what joins them."""
