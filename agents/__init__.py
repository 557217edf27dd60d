"""The algorithms. Nothing here knows of processes, replay buffers or TensorBoard."""
