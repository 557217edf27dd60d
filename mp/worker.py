"""What every worker does: take an order, carry it out, reply."""

import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from .. import runtime
from ..agents import weights
from ..agents.methods import make_actor
from ..config import Config
from ..envs import open_game
from ..envs.collection import Watch
from .channels import Link
from .context import Context, workers
from .dyna_explorer import DynaExplorer
from .env_generator import LevelSource
from .evaluator import Evaluator
from .explorer import Explorer
from .messages import Hello, Order, Reply
from .notebook import Notebook


class Worker:
    """An explorer, a Dyna explorer or the evaluator, wherever it runs."""

    def __init__(
        self,
        hello: Hello,
        config: Config,
        seed: int,
        beat: Callable[[], None],
        context: Context | None = None,
    ) -> None:
        """With a `context`, the env generator draws its levels."""
        self.hello, self.game = hello, open_game(config)
        self.agent = make_actor(self.game, config, seed, beat)
        levels = LevelSource(self.game, context)
        told = (context.note_reset, context.stuck_levels) if context else ()
        watch = Watch(config.stall_timeout, beat, *told)
        self.role: Any
        if hello.role == "evaluator":
            notebook = Notebook(context.channels.notes, context.delivered) if context else None
            self.role = Evaluator(self.game, self.agent, levels, watch, notebook)
        else:
            kind = DynaExplorer if hello.role == "dyna" else Explorer
            self.role = kind(self.game, self.agent, levels, seed, watch)

    @property
    def device(self) -> str:
        return self.agent.policy.device

    def carry_out(self, order: Order) -> Reply:
        """The first order always carries weights, so no worker acts on weights of its own."""
        started = time.perf_counter()
        if order.weights:
            weights.load(self.agent, order.weights)
        result = self.role.work(order.task)
        return Reply(self.hello.worker, order.number, result, time.perf_counter() - started)

    def serve(self, link: Link) -> None:
        """Returns, or raises, with every environment closed."""
        with closing(self.role):
            link.send(self.hello)
            # The learner can do nothing without real steps, so an explorer's first go before.
            if ready := self.hello.role != "explorer":
                self.role.get_ready()
            while order := link.receive():
                if order.epoch == self.hello.epoch:
                    link.send(self.carry_out(order))
                if not ready:
                    ready = True
                    self.role.get_ready()


def run(context: Context) -> None:
    config = context.config
    hello = Hello(context.name, workers(config)[context.name], context.epoch)
    runtime.give_way()
    context.set_up_tensorflow(
        gpu=config.gpu_evaluator if hello.role == "evaluator" else config.gpu_explorer
    )
    Worker(hello, config, context.seed, context.beat, context).serve(context.link())
