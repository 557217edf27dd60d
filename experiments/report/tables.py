"""A report's tables."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from .. import markup
from ..markup import Table
from . import ablations, caveats, columns, phases, suite_tables
from .ablations import Study
from .records import COSTS
from .results import Result, by_game
from .suites import Suite
from .wording import estimates, whole_number

_KEY = (
    "Brackets hold 95% intervals over seeds, and IQM is the interquartile mean. Steps to a "
    "threshold are the median over seeds, with how many seeds reached it. Starts seen are the "
    "scored episodes whose first observation training met."
)


def files(
    results: Sequence[Result],
    suites: Sequence[Suite],
    studies: Sequence[Study],
    warnings: Sequence[str],
) -> dict[str, str]:
    """Returns the text of each file, by name."""
    summaries = [*_comparisons(suites, studies), *_summaries(results)]
    seeds = [_each_seed(own) for own in by_game(results)]
    key = _KEY + f" {suite_tables.KEY}" * bool(suites) + f" {ablations.KEY}" * bool(studies)
    changes = phases.collect(results)
    key += f" {phases.KEY}" * bool(changes)
    sections = [*map(markup.markdown, summaries), key + "\n", *map(markup.markdown, seeds)]
    if warnings:
        items = "".join(markup.markdown_item(warning) + "\n" for warning in warnings)
        sections.insert(0, f"## Warnings\n\n{items}")
    latex = "\n".join(map(markup.latex, summaries))
    needs = "Needs \\usepackage{booktabs}"
    needs += "." if latex.isascii() else ", and XeLaTeX or LuaLaTeX with a font for every name."
    notes = (needs, key, *(f"Warning: {each}" for each in warnings))
    preamble = "".join(f"% {markup.printable(note).replace('^^', '^ ^')}\n" for note in notes)
    varied = columns.varied(list({r.path: r for each in results for r in each.runs}.values()))
    # Scored seeds go first, since the first row orders the columns.
    seed_rows = [row for result in results for row in _seed_rows(result, varied)]
    seed_rows.sort(key=lambda row: bool(row["left_out"]))
    return {
        "table.md": "\n".join(sections),
        "table.tex": f"{preamble}\n{latex}",
        "table.csv": markup.comma_separated([_numbers(result, varied) for result in results]),
        "seeds.csv": markup.comma_separated(seed_rows),
        **suite_tables.files(suites),
        **ablations.files(studies),
        **phases.files(changes),
    }


def overview(results: Sequence[Result], suites: Sequence[Suite], studies: Sequence[Study]) -> str:
    """Returns the tables that are worth printing. Those across games come last, to stay in view."""
    return "\n".join(map(markup.markdown, [*_summaries(results), *_comparisons(suites, studies)]))


def _comparisons(suites: Sequence[Suite], studies: Sequence[Study]) -> list[Table]:
    return [*suite_tables.summaries(suites), *ablations.summaries(studies)]


def _summaries(results: Sequence[Result]) -> Iterator[Table]:
    for of_game in by_game(results):
        for _, own in itertools.groupby(of_game, lambda result: result.budget):
            yield _scores(list(own))
        yield from phases.summaries(phases.collect(of_game))
        yield _costs(of_game)


def _scores(results: Sequence[Result]) -> Table:
    first = results[0]
    header = ["Split", "Arm", "Seeds", "Mean", "IQM"]
    header += [] if first.threshold is None else [f"Steps to {first.threshold:g}"]
    splits = list(dict.fromkeys(result.split for result in results))
    ordered = sorted(results, key=lambda result: splits.index(result.split))
    means = estimates([each.mean for each in ordered])
    iqms = estimates([each.interquartile_mean for each in ordered])
    rows = [
        [each.split, caveats.marked(each.group.name, [each]), _seed_count(each), mean, iqm]
        + ([] if each.threshold is None else [_steps(each)])
        for each, mean, iqm in zip(ordered, means, iqms, strict=True)
    ]
    if any(each.seen is not None for each in ordered):
        header.append("Starts seen")
        for row, each in zip(rows, ordered, strict=True):
            row.append("-" if each.seen is None else f"{each.seen:.0%}")
    policy = f"planning with {first.budget} expansions" if first.budget else "greedy policy"
    title = f"{first.group.game}: final {first.metric}, {policy}"
    return Table(title, header, rows, 2, caveats.notes(results))


def _costs(results: Sequence[Result]) -> Table:
    names = ("Real steps", "Logged steps", "Imagined steps", "Updates", "Seconds")
    shown = dict(zip(COSTS, names, strict=True))
    if not any(result.cost("logged_steps") > 0 for result in results):
        del shown["logged_steps"]
    header = ["Arm", "Seeds", *shown.values()]
    one_an_arm: dict[str, Result] = {}
    for result in results:
        one_an_arm.setdefault(result.group.name, result)
    rows = [
        [name, _seed_count(each), *(whole_number(each.cost(c)) for c in shown)]
        for name, each in one_an_arm.items()
    ]
    return Table(f"{results[0].group.game}: mean cost of a run", header, rows, names=1)


def _each_seed(results: Sequence[Result]) -> Table:
    splits = list(dict.fromkeys(result.split for result in results))
    shown = markup.number_format(final for result in results for final in result.finals)
    cells: dict[tuple[str, str], dict[int, dict[str, str]]] = {}
    for result in results:
        seeds = cells.setdefault((result.group.name, result.policy), {})
        for run, final in zip(result.runs, result.finals, strict=True):
            lost = run.levels_left_out(result.budget, result.split)
            text = shown(final) + f" ({lost:,} hung)" * bool(lost)
            seeds.setdefault(run.seed, {})[result.split] = text
        for seed in result.left_out:
            seeds.setdefault(seed, {})[result.split] = "left out"
    rows = [
        [*key, str(seed), *(seeds[seed].get(split, "-") for split in splits)]
        for key, seeds in cells.items()
        for seed in sorted(seeds)
    ]
    title = f"{results[0].group.game}: final {results[0].metric} of each seed"
    return Table(title, ["Arm", "Policy", "Seed", *splits], rows, names=2)


def _identity(result: Result) -> dict[str, Any]:
    game, arm = result.group.game_id, result.group.name
    return {"game": game, "arm": arm, "policy": result.policy, "split": result.split}


def _numbers(result: Result, varied: Sequence[str]) -> dict[str, Any]:
    steps, reached = result.steps_to_threshold
    row = {
        **_identity(result),
        "metric": result.metric,
        "seeds": len(result.runs),
        **caveats.counts([result]),
        **dict(zip(("mean", "mean_low", "mean_high"), result.mean, strict=True)),
        **dict(zip(("iqm", "iqm_low", "iqm_high"), result.interquartile_mean, strict=True)),
        "threshold": result.threshold,
        "steps_to_threshold": steps,
        "seeds_reaching_threshold": None if result.threshold is None else reached,
        **{name: result.cost(name) for name in COSTS},
        "seeds_with_curves": len(result.traces),
        "game_name": result.group.game,
        "starts_seen": result.seen,
    }
    return columns.beside(row, columns.shared(result.runs, varied))


def _seed_rows(result: Result, varied: Sequence[str]) -> Iterator[dict[str, Any]]:
    group = result.group
    for run, score in zip(result.runs, result.scores, strict=True):
        row = {
            **_identity(result),
            "seed": run.seed,
            **{name: score.get(name) for name in ("success", "return", "episodes")},
            **{name: run.cost(name) for name in COSTS},
            "normalised": group.scoring.normalise(score[result.metric], result.metric),
            "game_name": group.game,
            "levels_left_out": run.levels_left_out(result.budget, result.split),
            "left_out": None,
            "starts_seen": run.budgets[0][result.split].get("seen"),
        }
        yield columns.beside(row, columns.shared([run], varied))
    for seed in result.left_out:
        why = group.why_not(seed)
        yield {**_identity(result), "seed": seed, "game_name": group.game, "left_out": why}


def _seed_count(result: Result) -> str:
    return str(len(result.runs)) + f" of {len(result.group.expected)}" * bool(result.left_out)


def _steps(result: Result) -> str:
    if not result.traces:
        return "unknown"
    steps, reached = result.steps_to_threshold
    median = f"{steps:,.0f}" if math.isfinite(steps) else "not reached"
    return f"{median} ({reached}/{len(result.traces)})"
