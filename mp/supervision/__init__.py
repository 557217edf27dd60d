"""The main process: checks before a run, and the starting and watching of its processes."""
