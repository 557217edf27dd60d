"""What a table or figure must say beside its scores: what they leave out, and what is unequal."""

from collections.abc import Iterable, Iterator, Sequence

from . import differences
from .results import Result

_MARK = "(!)"


def marked(text: str, results: Iterable[Result]) -> str:
    """Adds a mark, which `notes` explains, if any of the results lacks seeds or levels."""
    return text if all(result.whole for result in results) else f"{text} {_MARK}"


def counts(results: Sequence[Result]) -> dict[str, int]:
    """Returns what the results lack, as columns of a CSV file."""
    return {
        "seeds_left_out": len({(r.group.label, seed) for r in results for seed in r.left_out}),
        "levels_left_out": sum(result.levels_left_out for result in results),
    }


def notes(results: Sequence[Result]) -> list[str]:
    """Returns the sentences that go with a table or figure of these results."""
    said = []
    for arm in dict.fromkeys(result.group.name for result in results if not result.whole):
        gaps = _gaps([result for result in results if result.group.name == arm])
        said.append(f"{_MARK} {arm} lacks {', and '.join(gaps)}.")
    for group in {result.group.label: result.group for result in results}.values():
        if names := differences.in_the_agent(group.finished):
            said.append(f"The seeds of {group.label} differ in {', '.join(names)}.")
        if plain := sum(bool(run.summary.get("dyna_fell_back")) for run in group.finished):
            said.append(f"{plain} of the runs of {group.label} hardly used their model.")
    unequal = {r.group.game: ", ".join(r.group.unequal) for r in results if r.group.unequal}
    return said + [f"Runs on {game} differ in {names}." for game, names in unequal.items()]


def _gaps(results: Sequence[Result]) -> Iterator[str]:
    seeds, levels = counts(results).values()
    if seeds:
        expected = {(r.group.game, seed) for r in results for seed in r.group.expected}
        empty = ", ".join(dict.fromkeys(r.group.game for r in results if not r.runs))
        yield f"{seeds} of {len(expected)} runs" + f" (none finished on {empty})" * bool(empty)
    if levels:
        played = sum(score["episodes"] for result in results for score in result.scores)
        yield f"{levels:,} of {levels + played:,} levels, whose reset hung"
