"""A remote explorer's process: the same worker, behind a `RemoteLink`."""

import os

from ... import runtime
from ..channels import CountingLink
from ..worker import Worker
from .group import Assignment
from .link import RemoteLink


def run(assignment: Assignment) -> None:
    if assignment.core is not None:
        os.sched_setaffinity(0, {assignment.core})
    runtime.set_up_tensorflow(assignment.seed, threads=1, gpu=assignment.gpu, deterministic=False)
    link = RemoteLink(assignment.address, assignment.key, assignment.launch, assignment.beat)
    worker = Worker(assignment.hello, assignment.config, assignment.seed, link.beat)
    worker.serve(CountingLink(link, assignment.delivered))
