"""The loop of every worker: take an order, do it, reply."""

import time
from collections.abc import Callable
from typing import Any

from ..specs import Weights
from .channels import Link
from .messages import Chunk, Hello, Reply, Scores


def serve(
    link: Link,
    hello: Hello,
    load: Callable[[Weights], None],
    work: Callable[[Any], Chunk | Scores],
) -> None:
    """The first order always carries weights, so no worker acts on weights of its own."""
    link.send(hello)
    while order := link.receive():
        if order.epoch != hello.epoch:
            continue
        started = time.perf_counter()
        if order.weights:
            load(order.weights)
        result = work(order.task)
        link.send(Reply(hello.worker, order.number, result, time.perf_counter() - started))
