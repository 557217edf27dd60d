"""Makes the checkout importable as the package `dyna_dqn`, as the wheel is."""

__path__ = [__import__("os").path.dirname(__import__("os").path.abspath(__file__))]

from dyna_dqn.version import __version__

__all__ = ["__version__"]
