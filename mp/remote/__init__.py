"""Explorers on other machines. Importing this package does not need pyzmq."""

import importlib.util

from ...config import Config
from ...errors import UsageError
from . import keys
from .address import Address


def require_extra() -> None:
    if not importlib.util.find_spec("zmq"):
        raise UsageError(
            "remote explorers need the `remote` extra (pyzmq is missing). "
            'In the checkout, run: pip install ".[remote]"'
        )


def check(config: Config) -> None:
    """Raises `UsageError` if the run could not listen as `config` asks. Creates nothing."""
    assert config.listen
    address = Address.parse(config.listen, "listen")
    require_extra()
    keys.check(keys.path_for(config))
    address.check_free()
