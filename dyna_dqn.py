"""Makes the checkout importable as the package `dyna_dqn`, as the wheel is."""

__path__ = [__import__("os").path.dirname(__import__("os").path.abspath(__file__))]
