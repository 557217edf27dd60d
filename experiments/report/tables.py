"""A report's tables."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from .. import markup
from ..markup import Table
from ..statistics import Estimate
from .records import COSTS
from .results import Result

_KEY = (
    "Brackets hold 95% bootstrap intervals over seeds, and IQM is the interquartile mean. Steps to "
    "a threshold are the median over seeds, with how many seeds reached it."
)


def files(results: Sequence[Result], warnings: Sequence[str]) -> dict[str, str]:
    """Returns the text of each file, by name."""
    summaries = [table for own in _by_game(results) for table in _summaries(own)]
    seeds = [_each_seed(own) for own in _by_game(results)]
    sections = [*map(markup.markdown, summaries), _KEY + "\n", *map(markup.markdown, seeds)]
    if warnings:
        items = "".join(markup.markdown_item(warning) + "\n" for warning in warnings)
        sections.insert(0, f"## Warnings\n\n{items}")
    notes = ("Needs \\usepackage{booktabs}.", _KEY, *(f"Warning: {each}" for each in warnings))
    preamble = "".join(f"% {markup.printable(note).replace('^^', '^ ^')}\n" for note in notes)
    return {
        "table.md": "\n".join(sections),
        "table.tex": "\n".join([preamble, *map(markup.latex, summaries)]),
        "table.csv": markup.comma_separated([_numbers(result) for result in results]),
        "seeds.csv": markup.comma_separated([row for each in results for row in _seed_rows(each)]),
    }


def overview(results: Sequence[Result]) -> str:
    """Returns the tables that are worth printing."""
    return "\n".join(markup.markdown(t) for own in _by_game(results) for t in _summaries(own))


def _by_game(results: Sequence[Result]) -> list[list[Result]]:
    return [list(own) for _, own in itertools.groupby(results, lambda each: each.group.game)]


def _summaries(results: Sequence[Result]) -> Iterator[Table]:
    for _, own in itertools.groupby(results, lambda result: result.budget):
        yield _scores(list(own))
    yield _costs(results)


def _scores(results: Sequence[Result]) -> Table:
    first = results[0]
    header = ["Split", "Arm", "Seeds", "Mean", "IQM"]
    header += [] if first.threshold is None else [f"Steps to {first.threshold:g}"]
    splits = list(dict.fromkeys(result.split for result in results))
    rows = [
        [each.split, each.group.name, _seed_count(each), _shown(each.mean)]
        + [_shown(each.interquartile_mean)]
        + ([] if each.threshold is None else [_steps(each)])
        for each in sorted(results, key=lambda result: splits.index(result.split))
    ]
    policy = f"planning with {first.budget} expansions" if first.budget else "greedy policy"
    return Table(f"{first.group.game}: final {first.metric}, {policy}", header, rows, names=2)


def _costs(results: Sequence[Result]) -> Table:
    header = ["Arm", "Real steps", "Imagined steps", "Updates", "Seconds"]
    one_an_arm: dict[str, Result] = {}
    for result in results:
        one_an_arm.setdefault(result.group.name, result)
    rows = [[name, *(f"{each.cost(c):,.0f}" for c in COSTS)] for name, each in one_an_arm.items()]
    return Table(f"{results[0].group.game}: mean cost of a run", header, rows, names=1)


def _each_seed(results: Sequence[Result]) -> Table:
    splits = list(dict.fromkeys(result.split for result in results))
    cells: dict[tuple[str, str, str], dict[str, str]] = {}
    for result in results:
        for run, final in zip(result.runs, result.finals, strict=True):
            key = result.group.name, result.policy, str(run.seed)
            cells.setdefault(key, {})[result.split] = _number(final)
    rows = [[*key, *(own.get(split, "-") for split in splits)] for key, own in cells.items()]
    title = f"{results[0].group.game}: final {results[0].metric} of each seed"
    return Table(title, ["Arm", "Policy", "Seed", *splits], rows, names=2)


def _identity(result: Result) -> dict[str, Any]:
    group = result.group
    return {"game": group.game, "arm": group.name, "policy": result.policy, "split": result.split}


def _numbers(result: Result) -> dict[str, Any]:
    steps, reached = result.steps_to_threshold
    return {
        **_identity(result),
        "metric": result.metric,
        "seeds": len(result.runs),
        "seeds_left_out": _expected(result) - len(result.runs),
        **dict(zip(("mean", "mean_low", "mean_high"), result.mean, strict=True)),
        **dict(zip(("iqm", "iqm_low", "iqm_high"), result.interquartile_mean, strict=True)),
        "threshold": result.threshold,
        "steps_to_threshold": steps,
        "seeds_reaching_threshold": None if result.threshold is None else reached,
        **{name: result.cost(name) for name in COSTS},
    }


def _seed_rows(result: Result) -> Iterator[dict[str, Any]]:
    for run in result.runs:
        score = run.budgets[result.budget][result.split]
        yield {
            **_identity(result),
            "seed": run.seed,
            **{name: score.get(name) for name in ("success", "return", "episodes")},
            **{name: run.summary[name] for name in COSTS},
        }


def _expected(result: Result) -> int:
    return len(result.group.expected | result.group.seeds)


def _seed_count(result: Result) -> str:
    counted, expected = len(result.runs), _expected(result)
    return str(counted) if counted == expected else f"{counted} of {expected}"


def _number(value: float) -> str:
    return f"{value:.3f}" if abs(value) < 10 else f"{value:.1f}"


def _shown(estimate: Estimate) -> str:
    value, low, high = map(_number, estimate)
    return value if math.isnan(estimate.low) else f"{value} [{low}, {high}]"


def _steps(result: Result) -> str:
    steps, reached = result.steps_to_threshold
    median = f"{steps:,.0f}" if math.isfinite(steps) else "not reached"
    return f"{median} ({reached}/{len(result.runs)})"
