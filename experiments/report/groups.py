"""Sorts the runs under a folder into arms, and says what is wrong with each."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import UsageError
from ...store.run_folder import RunFolder
from .. import manifest, seed_lists
from ..manifest import Ablation, Manifest
from ..scoring import Scoring
from . import differences, records
from .records import Record


@dataclass
class Group:
    """The runs of one arm on one game."""

    game_id: str
    method: str
    comments: str
    folder: Path
    runs: list[Record] = field(default_factory=list)
    manifest: Manifest | None = None
    name: str = ""
    expected: set[int] = field(default_factory=set)
    """Every seed that should count, whether or not it has a run."""
    scoring: Scoring = field(default_factory=Scoring)
    """The same for every arm of a game."""
    label: str = ""
    """The name, and the game too where there are several."""
    unequal: list[str] = field(default_factory=list)
    """The conditions, such as `env_kwargs` or length, that differ among its game's runs."""

    @property
    def game(self) -> str:
        """Its name in the sweep file, which tells two sizes of one environment apart."""
        return (self.manifest and self.manifest.game_name) or self.game_id

    @property
    def ablation(self) -> Ablation | None:
        return self.manifest.ablation if self.manifest else None

    @property
    def seeds(self) -> set[int]:
        return {run.seed for run in self.runs}

    @property
    def finished(self) -> list[Record]:
        """The runs that count: one a seed."""
        by_seed = {run.seed: run for run in reversed(self.runs) if not run.fault}
        return [by_seed[seed] for seed in sorted(by_seed)]

    def why_not(self, seed: int) -> str:
        """Says why a seed has no score."""
        if any(run.seed == seed for run in self.finished):
            return "was not scored this way"
        return next((str(run.fault) for run in self.runs if run.seed == seed), "is missing")

    def warnings(self) -> Iterator[str]:
        counted = self.finished
        if missing := self.expected - self.seeds:
            many = len(missing) > 1
            yield f"seed{'s' * many} {seed_lists.spell(missing)} {'are' if many else 'is'} missing"
        for run in self.runs:
            if run not in counted:
                fault = run.fault or f"has a second run, in {run.path},"
                yield f"seed {run.seed} {fault} and is left out"
        for run in counted:
            lost = (
                run.levels_left_out(b, split) for b, own in run.budgets.items() for split in own
            )
            if levels := sum(lost):
                yield f"seed {run.seed} was scored without {levels:,} of its levels: reset hung"
        yield from differences.within_arm(counted)


def collect(root: Path, seeds: Sequence[int] | None) -> tuple[list[Group], list[str]]:
    """Returns the arms, in their sweep's order, and warnings. `seeds` selects runs."""
    if not root.is_dir():
        raise UsageError(f"{root} {'is not a folder' if root.exists() else 'does not exist'}")
    found, warnings = _find(root)
    if not found:
        why = (
            "it is empty" if not any(root.iterdir()) else "no folder in it has a run's config.yaml"
        )
        raise UsageError(f"there are no runs in {root}: {warnings[0] if warnings else why}")
    groups = _ordered(list(_merge(found)))
    _name(groups)
    warnings += _share_scoring(groups)
    for group in groups:
        group.expected = set(seeds or _expected(group, groups) | group.seeds)
    for group in groups:
        kept = (run for run in group.runs if not seeds or run.seed in seeds)
        group.runs = sorted(kept, key=lambda run: run.seed)
        game = f" on {group.game}" if any(other.game != group.game for other in groups) else ""
        group.label = group.name + game
        warnings += [f"{group.label}: {warning}" for warning in group.warnings()]
    return groups, warnings + list(_compare_conditions(groups))


def _find(root: Path) -> tuple[list[Group], list[str]]:
    """Returns a group for each arm in each folder."""
    groups: dict[tuple[str, str, str, Path], Group] = {}
    warnings = []
    for path in records.folders(root):
        if listed := manifest.read(path):
            key = listed.game, listed.method, listed.comments, path
            groups[key] = Group(*key, manifest=listed, expected=set(listed.seeds))
        if run := records.read(path):
            game, method, comments = (str(run.settings[n]) for n in ("game", "method", "comments"))
            key = game, method, comments, path.parent
            groups.setdefault(key, Group(*key)).runs.append(run)
        elif RunFolder(path).metrics_file.exists():
            warnings.append(f"{path} has no readable config.yaml and is left out")
    return list(groups.values()), warnings


def _merge(found: Sequence[Group]) -> Iterator[Group]:
    """Joins an arm that is spread over several folders, unless they repeat a seed."""
    alike = defaultdict(list)
    for group in found:
        alike[group.game_id, group.method, group.comments].append(group)
    for first, *others in alike.values():
        seeds = [seed for group in (first, *others) for seed in group.seeds]
        if len(seeds) > len(set(seeds)):
            yield from (first, *others)
            continue
        for other in others:
            first.runs += other.runs
            first.expected |= other.expected
            first.manifest = first.manifest or other.manifest
        yield first


def _ordered(groups: Sequence[Group]) -> list[Group]:
    """Sorts games, and each one's arms, as their sweep lists them, and otherwise by name."""
    places = {g.game: g.manifest.game_position for g in groups if g.manifest}

    def place(group: Group) -> tuple[float, str, float]:
        arm = group.manifest.position if group.manifest else math.inf
        return places.get(group.game, 0), group.game, arm

    return sorted(groups, key=place)


def _share_scoring(groups: Sequence[Group]) -> Iterator[str]:
    """Scores all the arms of a game alike, even if they were swept from different files."""
    for game in dict.fromkeys(group.game for group in groups):
        own = [group for group in groups if group.game == game]
        said = {g.name: g.manifest.scoring for g in own if g.manifest and g.manifest.game_name}
        for group in own:
            group.scoring = next(iter(said.values()), Scoring())
        if len(set(said.values())) > 1:
            yield (
                f"{game}: its arms were swept with different references, metrics, splits or "
                "families, "
                f"and those of {next(iter(said))} are used for all"
            )


def _compare_conditions(groups: Sequence[Group]) -> Iterator[str]:
    for game in dict.fromkeys(group.game for group in groups):
        own = [group for group in groups if group.game == game]
        unequal = differences.in_conditions([run for group in own for run in group.finished])
        for group in own:
            group.unequal = unequal
        arms = {group.name: group.finished for group in own}
        yield from (f"{game}: {warning}" for warning in differences.between_arms(arms))


def _name(groups: Sequence[Group]) -> None:
    """Gives each arm the shortest name that no other has, on any game.

    Scores are pooled across games by name, so a name must stand for one method and `comments`.
    """

    def identity(group: Group) -> tuple[str, str]:
        return group.method, _without(group.game, group.comments) or "default"

    def candidates(group: Group) -> list[str]:
        method, comments = identity(group)
        own = method if comments == "default" else comments
        given = _without(group.game, group.manifest.name) if group.manifest else ""
        return [given or own, own, f"{method},{comments}", str(group.folder)]

    unnamed = list(groups)
    for level in range(4):
        for group in unnamed:
            group.name = candidates(group)[level]
        uses = Counter((group.game, group.name) for group in groups)
        meanings = Counter(name for name, _ in {(g.name, identity(g)) for g in groups})
        unnamed = [g for g in unnamed if uses[g.game, g.name] > 1 or meanings[g.name] > 1]


def _without(game: str, name: str) -> str:
    return f",{name},".replace(f",{game},", ",", 1)[1:-1]


def _expected(group: Group, groups: Sequence[Group]) -> set[int]:
    """With no sweep to say, an arm should have its rivals' seeds, and no gaps in a range."""
    if group.expected:
        return group.expected
    seeds = {seed for other in groups if other.game == group.game for seed in other.seeds}
    span = range(min(seeds, default=0), max(seeds, default=0) + 1)
    return set(span) if len(span) < 2 * len(seeds) else seeds
