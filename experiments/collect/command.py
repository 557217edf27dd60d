"""The `collect` command: writes a Minari dataset from a run."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import UsageError
from ...settings.flags import Parser
from ...settings.values import setting
from ...store import atomic
from ..saved_run import SavedRun, SavedRunSettings

if TYPE_CHECKING:
    from .episodes import Logged

DESCRIPTION = """\
Writes a Minari dataset, which --dataset takes: steps that a checkpoint's policy plays on training
levels, or those in its replay."""


@dataclass(frozen=True)
class CollectSettings:
    """The dataset."""

    out: str | None = setting(None, "the folder to make")
    steps: int | None = setting(None, "how many steps; from replay, None is all", least=1)
    checkpoint: str = setting("last", "last, best, a step, or a file")
    epsilon: float = setting(0.0, "the chance of a random action", least=0, most=1)
    seed: int = setting(0, "chooses the levels and the random actions", least=0)
    from_replay: bool = setting(False, "take the steps in its replay, the oldest first")


def main(arguments: Sequence[str]) -> int:
    parser = Parser("dyna-dqn collect", DESCRIPTION)
    parser.add_operand("run", "a run's folder, or a checkpoint file")
    parser.add_settings(CollectSettings)
    given = parser.read(arguments)
    run, settings = given.pop("run"), CollectSettings(**given)
    if not (settings.out and (settings.steps or settings.from_replay)):
        raise UsageError("collect needs --out FOLDER, and --steps N or --from_replay 1")
    if settings.from_replay and (unused := given.keys() & {"epsilon", "seed"}):
        raise UsageError(f"--{min(unused)} cannot change the steps that are in replay")
    out = Path(settings.out).expanduser().absolute()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"out: {out} exists, and is no empty folder")

    from ...envs.logged.sources import import_minari  # late, to keep Gymnasium out of --help
    from . import episodes

    import_minari()
    saved = SavedRun(run, SavedRunSettings(checkpoint=settings.checkpoint))
    if settings.from_replay:
        how, found = "from replay", episodes.from_replay(saved, settings.steps)
    else:
        saved.require_game()
        how = f"with epsilon {settings.epsilon}"
        found = episodes.played(saved, settings.steps or 0, settings.epsilon, settings.seed)
    step = saved.checkpoint.counters["real_steps"]
    print(_write(out, saved, found, f"{saved.config.game}, after {step} real steps, {how}"))
    return 0


def _write(out: Path, saved: SavedRun, found: Iterable["Logged"], description: str) -> str:
    """The folder appears whole or not at all."""
    import minari
    from minari.dataset.minari_storage import MinariStorage

    from .episodes import as_buffer, storable

    spaces = storable(saved.game.observation_space), saved.game.declared.actions
    name, returns = re.sub(r"[^\w-]", "_", out.name), []
    with atomic.writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
            (fresh := Path(scratch, "new")).mkdir()
            storage = MinariStorage.new(fresh / "data", *spaces, jpeg_encoding=False)

            def buffers() -> Iterable[object]:
                for episode in found:
                    returns.append(sum(episode.rewards))
                    yield as_buffer(episode, *spaces)

            storage.update_episodes(buffers())
            storage.update_metadata(
                {
                    "dataset_id": name if re.search(r"-v\d+$", name) else f"{name}-v0",
                    "minari_version": minari.__version__,
                    "algorithm_name": f"dyna-dqn {saved.config.method}",
                    "description": description,
                }
            )
            steps = storage.total_steps
            fresh.replace(out)
    mean = sum(returns) / len(returns)
    return f"Wrote {steps:,} steps to {out}: {len(returns):,} episodes, of mean return {mean:.4g}."
