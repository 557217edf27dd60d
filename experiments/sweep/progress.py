"""What a person sees of a sweep: overall progress, and how each run ended."""

import time
from collections.abc import Iterable

from tqdm import tqdm

from ...mp.progress import new_bar, say, tell
from ..scoring import headline_first
from .jobs import Job

_BAR_SECONDS = 2.0
_LINE_SECONDS = 30.0


class SweepProgress:
    def __init__(self, runs: int) -> None:
        self.finished = 0
        self.dropped = 0
        self.failures: list[tuple[Job, str]] = []
        self._runs = runs
        self._shown_at = time.monotonic()
        self._origin: tuple[float, float] | None = None
        self._bar = new_bar()

    def finish(self, job: Job) -> None:
        self.finished += 1
        summary = job.folder.summary() or {}
        scores = summary.get("eval") or {"train": {}}
        score = scores[split := headline_first(scores)[0]]
        metric = "return" if score.get("success") is None else "success"
        said = f", {split} {metric} {score[metric]:.3f}" if score else ""
        tell(f"finished: {job}{said}" + " (!) without hung levels" * ("levels_left_out" in summary))

    def fail(self, job: Job, cause: str) -> None:
        self.failures.append((job, cause))
        tell(f"failed: {job}: {cause}")

    def show(self, active: Iterable[Job]) -> None:
        """Shows progress, if it is time to."""
        now = time.monotonic()
        if now - self._shown_at < (_LINE_SECONDS if self._bar is None else _BAR_SECONDS):
            return
        self._shown_at = now
        shares = [job.progress() for job in active]
        done = (self.finished + self.dropped + len(self.failures) + sum(shares)) / self._runs
        then, done_then = self._origin = self._origin or (now, done)
        text = f"{self._counts()}, {len(shares)} under way"
        if done_then < done < 1:
            text += f", {tqdm.format_interval((1 - done) * (now - then) / (done - done_then))} left"
        if self._bar is None:
            say(f"{done:4.0%}  {text}")
        else:
            self._bar.n = done
            self._bar.set_description_str(text)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.leave = False
            self._bar.close()
        say(f"\n{self._counts()}.")
        for job, cause in self.failures:
            say(f"  {job}: {cause}\n    see {job.console_file}")

    def _counts(self) -> str:
        return f"{self.finished} of {self._runs} finished, {len(self.failures)} failed"
