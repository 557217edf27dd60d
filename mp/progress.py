"""What a person sees of a run: a progress bar or plain lines, and the table at the end."""

import logging
import shlex
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..config import Config
from ..settings.variables import conceal

_LINE_SECONDS = 10.0
_RATE_TICKS = 100  # the speed shown is that of about the last 20 s

tqdm.set_lock(threading.RLock())  # its own is a named semaphore, which SIGKILL would leave behind


class Console(logging.Handler):
    """Prints warnings above the progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def warn(text: str) -> None:
    with suppress(OSError):
        tqdm.write(f"warning: {conceal(text)}", sys.stderr)


def say(text: str) -> None:
    with suppress(OSError):  # a closed pipe, as after `| head`, must not cost the run
        print(text, flush=True)


def tell(text: str) -> None:
    """Prints above the progress bar."""
    with tqdm.external_write_mode(sys.stdout):
        say(text)


def new_bar() -> "tqdm[Any] | None":
    """Returns a bar that runs from 0 to 1, if the output is a terminal."""
    if not sys.stdout.isatty():
        return None
    layout = "{percentage:3.0f}%|{bar}| {desc}"
    return tqdm(total=1.0, bar_format=layout, file=sys.stdout, dynamic_ncols=True)


class Progress:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._bar = new_bar()
        self._history: deque[tuple[float, int, float]] = deque(maxlen=_RATE_TICKS)
        self._score = "success -"
        self._printed_at = -_LINE_SECONDS

    def note(self, values: Mapping[str, float]) -> None:
        """Shows the greedy policy's latest score."""
        if "Success/eval_train" in values:
            self._score = f"success {values['Success/eval_train']:.2f}"
        elif "Performance/eval" in values:
            self._score = f"return {values['Performance/eval']:.4g}"

    def show(self, counters: Mapping[str, int], memory: int) -> None:
        now, steps = time.monotonic(), counters["real_steps"]
        done = self._config.progress(steps, counters["episodes"], counters["updates"])
        if len(self._history) == 1 and self._history[0][2] == done:
            self._history.clear()  # still starting
        self._history.append((now, steps, done))
        then, steps_then, done_then = self._history[0]
        if now - then < 1 and done < 1 and self._bar is None:  # too soon to know the speed
            return
        left = "evaluating" if done == 1 else "starting" if now == then else "waiting"
        if done_then < done < 1:
            left = tqdm.format_interval((1 - done) * (now - then) / (done - done_then)) + " left"
        speed = (steps - steps_then) / max(now - then, 1e-9)
        text = f"step {steps:,}/{self._config.step_limit:,}  {speed:,.0f} steps/s"
        if not steps and (offline := self._config.offline_updates):
            text = f"offline update {min(counters['updates'], offline):,}/{offline:,}"
        text += f"  {self._score}  {memory / 1e9:.1f} GB  {left}"
        if self._bar is not None:
            self._bar.n = done
            self._bar.set_description_str(text)
        elif now - self._printed_at >= _LINE_SECONDS:
            self._printed_at = now
            say(text)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def results(summary: Mapping[str, Any], folder: Path) -> str:
    """Returns the table of a finished run, and how to see its curves."""
    lines = _estimates(summary) if "estimate" in summary else _table(summary)
    curves = f"To see the curves: tensorboard --logdir {shlex.quote(str(folder))}"
    return "\n".join(["", *lines, "", _totals(summary), curves])


def _estimates(summary: Mapping[str, Any]) -> list[str]:
    estimate, model = summary["estimate"], summary.get("model_eval", {}).get("held_out")
    lines = ["There is no game to score the policy in, so these are only estimates."]
    if estimate["return"] is not None:
        lines.append(f"Estimated return, from rollouts in the model: {estimate['return']:.4g}")
    if estimate["q_value"] is not None:
        lines.append(f"Q's value of the starts, biased by any caution: {estimate['q_value']:.4g}")
    if model:
        lines.append(
            f"The model's error on {model['transitions']:,} steps of held-out episodes is "
            f"{model['observation_error']:.4f}, where predicting no change has 1."
        )
    return lines


def _table(summary: Mapping[str, Any]) -> list[str]:
    planning, model = summary.get("eval_planning"), summary.get("model_eval", {})
    width = max(len(split) for split in (*summary["eval"], "split"))
    lines = [f"{'split':{width}}  success     return  episodes"]
    if has_seen := any(each.get("seen") is not None for each in summary["eval"].values()):
        lines[0] += "  starts seen"
    if model:
        lines[0] += "  model exact" if "exact" in model["train"] else "  model error"
    if planning:
        lines[0] += f"  planning {planning['budget']}: success     return"
    for split, scores in summary["eval"].items():
        line = f"{split:{width}}  {_scores(scores)}  {scores['episodes']:8d}"
        if has_seen:
            line += f"  {scores['seen']:11.1%}"
        if model:
            line += f"  {model[split].get('exact', model[split]['observation_error']):11.4f}"
        if planning:
            line += " " * len(f"  planning {planning['budget']}: ") + _scores(
                planning["eval"][split]
            )
        lines.append(line)
    lines += achievement_lines(summary["eval"])
    if hung := summary.get("levels_left_out"):
        lines.append(f"(!) These scores lack {hung:,} levels, whose reset hung.")
    return lines


def achievement_lines(cards: Mapping[str, Any]) -> list[str]:
    return [
        f"The score in {split} is {card['score']:.1f}%. Unlocked: "
        + (", ".join(f"{n} {x:.0f}%" for n, x in card["achievements"].items() if x) or "nothing")
        for split, card in cards.items()
        if "score" in card
    ]


def _totals(summary: Mapping[str, Any]) -> str:
    logged = f"{steps:,} logged steps, " if (steps := summary.get("logged_steps")) else ""
    totals = (
        f"{logged}{summary['real_steps']:,} real steps, "
        f"{summary['imagined_steps']:,} imagined steps and "
        f"{summary['updates']:,} updates in {summary['wall_seconds']:.0f} s."
    )
    if (share := summary.get("imagined_share")) is not None:
        kept = summary["imagined_steps"] - summary["dropped_steps"]
        totals += (
            f"\n{kept:,} imagined steps were kept. Updates drew on them "
            f"{summary['imagined_used']:,} times, for {share:.1%} of their batches."
        )
    if not summary["updates"]:
        totals += "\nQ was never updated: to train it, raise steps_stop or lower learning_starts."
    if cause := summary.get("dyna_fell_back"):
        totals += f"\nDyna ran as plain DQN, because {cause}."
    return totals


def _scores(scores: Mapping[str, Any]) -> str:
    success = "-" if scores["success"] is None else f"{scores['success']:.3f}"
    usual = not scores["return"] or 1e-3 <= abs(scores["return"]) < 1e5
    return f"{success:>7}  {scores['return']:{'9.3f' if usual else '9.3g'}}"
