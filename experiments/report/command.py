"""The `report` command: curves and tables from a folder of runs."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...errors import UsageError
from ...settings.flags import Parser
from ...settings.values import setting
from ...store import atomic
from .. import markup, seed_lists

DESCRIPTION = """\
Finds the runs under DIR, groups them by arm, and writes learning curves and tables with 95%
intervals over seeds. With several games, it compares the arms across them too. Only finished
runs count, and a score that lacks any is marked."""


@dataclass(frozen=True)
class ReportSettings:
    """The report."""

    out: str | None = setting(None, "the folder to write to; None is DIR/report")
    x: Literal["steps", "time"] = setting("steps", "curves against real steps, or wall time")
    metric: Literal["auto", "success", "return"] = setting(
        "auto", "success or return; auto follows the sweep file, or is success if there is one"
    )
    threshold: float | None = setting(
        None, "count the steps to this score; None is 0.9 for success, and none for return"
    )
    planning_curves: bool = setting(True, "draw planning scores too, as dashed lines")


def main(arguments: Sequence[str]) -> int:
    given = _parser().read(arguments)
    root, splits = Path(given.pop("dir")).expanduser(), given.pop("splits")
    seeds = seed_lists.parse(typed) if (typed := given.pop("seeds")) else None
    settings = ReportSettings(**given)

    from .. import drawing  # late, to keep SciPy and Matplotlib out of --help
    from . import ablations, figures, folder, groups, results, suite_figures, suites, tables

    arms, warnings = groups.collect(root, seeds)
    _warn(warnings)
    if not any(arm.finished for arm in arms):
        raise UsageError(f"no run in {root} has finished, so there is nothing to report")
    metric = None if settings.metric == "auto" else settings.metric
    shown, flaws = results.compute(arms, metric, settings.threshold, splits)
    compared, left_out = suites.collect(shown)
    studies, unmatched = ablations.collect(shown)
    left_out += unmatched
    fonts = drawing.Fonts(name for r in shown for name in (r.group.game, r.group.name, r.split))
    _warn([*flaws, *left_out, *fonts.warnings])

    out = Path(settings.out).expanduser() if settings.out else root / "report"
    texts = tables.files(shown, compared, studies, warnings + flaws + left_out)
    drawn = [result for result in shown if settings.planning_curves or not result.budget]
    with folder.replacing(out) as fresh, fonts.in_use():
        for name, text in texts.items():
            atomic.write_text(fresh / name, text)
        pictures = figures.write(drawn, settings.x, fresh)
        pictures += suite_figures.write(compared, figures.styles(shown), fresh)
        pictures += ablations.write(studies, fresh)
    print(tables.overview(shown, compared, studies))
    print(f"In {out}: {', '.join(texts)}, and {len(pictures) // 2} figures as PNG and PDF.")
    return 0


def _parser() -> Parser:
    parser = Parser("dyna-dqn report", DESCRIPTION)
    parser.add_operand("dir", "a folder with runs anywhere under it")
    parser.add_argument(
        "--splits", nargs="+", metavar="NAME", help="the splits to show, in order (default: all)"
    )
    parser.add_argument(
        "--seeds", nargs="+", metavar="N", help="the seeds to expect and use, as 0-9 (default: all)"
    )
    parser.add_settings(ReportSettings)
    return parser


def _warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        print(f"warning: {markup.printable(warning)}", file=sys.stderr)
