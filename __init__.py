"""Model-based Dyna DQN for research. `dyna_dqn.api` trains and loads runs."""

from dyna_dqn.version import __version__

__all__ = ["__version__"]
