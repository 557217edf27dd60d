"""What a person sees of a search: overall progress, and how each trial ended."""

from collections.abc import Sequence

from ...mp.progress import tell
from ..sweep.arms import spell
from ..sweep.jobs import Job
from ..sweep.progress import SweepProgress
from .searches import Search
from .trials import Trial, ranked


class TuneProgress(SweepProgress):
    def finish(self, job: Job) -> None:
        """Says nothing, since a sweep would give the run's score on the reported levels."""
        self.finished += 1

    def end_trial(
        self, search: Search, trial: Trial, trials: Sequence[Trial], share: float
    ) -> None:
        if trial.state == "complete":
            outcome = f"scored {trial.score:.3f}, and the best is {ranked(trials)[0].score:.3f}"
        else:
            outcome = f"failed: {trial.cause}" if trial.cause else f"was pruned at {share:.0%}"
        tell(f"{search}, trial {trial.number} ({spelt(trial)}) {outcome}")

    def _counts(self) -> str:
        stopped = self.dropped + len(self.failures)
        return f"{self.finished} of {self._runs} runs finished, {stopped} pruned or failed"


def spelt(trial: Trial) -> str:
    return ", ".join(f"{name} {spell(value)}" for name, value in trial.params.items())
