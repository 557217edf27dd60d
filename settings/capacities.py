"""How many rows each buffer of a run needs. cpprb takes all of a buffer's memory at once."""

import math
from typing import Any

_ORDERS_AHEAD = 4  # a Dyna explorer's open orders, and more to spare


def real(config: Any) -> int:
    """Returns `size_buffer` of a `Config`, or less if the run is too short to fill it."""
    if config.dataset or config.takes_replay:
        return int(config.size_buffer)
    return _at_most(config, config.size_buffer, config.step_limit)


def imagined(config: Any) -> int:
    """The same for `size_buffer_imagined`."""
    if not config.imagines:
        return 1
    ahead = _ORDERS_AHEAD * config.dyna_explorers * config.rollouts_per_order * config.horizon
    steps = config.step_limit + config.offline_updates / config.updates_per_step
    most = math.ceil(config.imagined_per_step * steps) + ahead
    return _at_most(config, config.size_buffer_imagined, most)


def _at_most(config: Any, asked: int, produced: int) -> int:
    """A user's method may store rows of its own, such as demonstrations."""
    return asked if config.method in config.schema.plugins else min(asked, produced)
