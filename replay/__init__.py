"""The replay buffers. No other package imports cpprb."""
