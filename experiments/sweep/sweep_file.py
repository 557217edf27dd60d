"""Sweep files: seeds, shared settings, games and named arms."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ...errors import UsageError, suggestion
from ...settings import values, yaml_text
from ...settings.schema import FIELDS, Schema
from .. import seed_lists
from ..scoring import Scoring

Choices = dict[str, list[Any]]
"""The values that each setting takes. One with several multiplies the arms."""

PACKAGED = Path(__file__).resolve().parents[2] / "sweeps"
_KEYS = ("seeds", "settings", "games", "arms", "tune")
_NAMES = ("split", "family")
_METRICS = ("success", "return")
_REFERENCE = values.Declaration("a reference score", float, None)


@dataclass(frozen=True)
class GameEntry:
    """One of a sweep's `games`."""

    name: str
    position: int
    settings: Choices
    """With exactly one `game`."""
    scoring: Scoring

    @property
    def id(self) -> str:
        return str(self.settings["game"][0])


@dataclass
class SweepFile:
    seeds: list[int] | None = None
    settings: Choices = field(default_factory=dict)
    games: dict[str, GameEntry] = field(default_factory=dict)
    arms: dict[str, Choices] = field(default_factory=dict)
    games_of: dict[str, list[str]] = field(default_factory=dict)
    """The arms that run on only some of the games."""
    tune: yaml.Node | None = None
    """Left for `tune` to read."""

    def select(self, wanted: Sequence[Any]) -> list[str]:
        """Returns the names of the games that are meant, each by its name or its id."""
        if not wanted:
            raise UsageError("games: needs at least one name")
        names = []
        for each in map(str, wanted):
            by_id = [name for name, game in self.games.items() if game.id == each]
            if not (meant := [each] if each in self.games else by_id):
                hint = suggestion(each, self.games)
                raise UsageError(f"the file has no game {each!r} under `games:`.{hint}")
            names += meant
        return names


def locate(name: str) -> Path:
    """Returns the file, or else the packaged one that `paper` or `sweeps/paper.yaml` names."""
    path = Path(name)
    packaged = (PACKAGED / path.name).with_suffix(".yaml") if path.name else PACKAGED
    ours = path.parent in (Path(), Path("sweeps")) and (not path.suffix or path.parent.name)
    if path.is_file() or not ours:
        return path
    if not packaged.is_file():
        names = ", ".join(sorted(each.stem for each in PACKAGED.glob("*.yaml")))
        raise UsageError(f"cannot read {path}: no such file. The packaged sweeps are {names}.")
    return packaged


def scalars(name: str | None) -> Iterator[tuple[str, str]]:
    """Yields the plain values of a file's settings and arms by name, unchecked."""
    if not name or not (root := yaml_text.read(path := locate(name))):
        return

    def under(node: yaml.Node) -> list[tuple[str, yaml.Node]]:
        mapping = isinstance(node, yaml.MappingNode)
        return [(key, value) for key, value, _ in yaml_text.entries(node, path)] if mapping else []

    def blocks_of(mapping: yaml.Node) -> Iterator[yaml.Node]:
        for key, node in under(mapping):
            if (section := values.canonical(key)) in ("settings", "search"):
                yield node
            elif section in ("games", "arms"):
                yield from (block for _, block in under(node))
            elif section == "tune":
                yield from blocks_of(node)

    blocks = blocks_of(root)
    for key, node in (entry for block in blocks for entry in under(block)):
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        yield from ((key, item.value) for item in items if isinstance(item, yaml.ScalarNode))


def read(path: Path, schema: Schema | None = None) -> SweepFile:
    """Returns the checked contents of a file. Errors name the file and the line."""
    schema = schema or Schema.named_in(scalars(str(path)))
    if not (root := yaml_text.read(path)):
        raise UsageError(f"{path} is empty: a sweep file has {', '.join(_KEYS)}")
    sweep = SweepFile()
    found = {n: (node, where) for n, node, where in sections(root, path, _KEYS, "a sweep file")}
    for name in filter(found.__contains__, _KEYS):  # in this order, since arms refer to games
        node, where = found[name]
        if name == "seeds":
            with at(f"{where}:"):
                sweep.seeds = seed_lists.parse(raw_values(node))
        elif name == "settings":
            sweep.settings = read_choices(node, path, schema)
        elif name == "games":
            sweep.games = _read_games(node, path, schema)
        elif name == "arms":
            _read_arms(node, path, schema, sweep)
        else:
            sweep.tune = node
    if sweep.games and any("game" in own for own in (sweep.settings, *sweep.arms.values())):
        raise UsageError(
            f"{found['games'][1]}: with `games:`, `game` cannot be set elsewhere. "
            "An arm picks some with `games: [NAME, ...]`."
        )
    return sweep


def sections(
    node: yaml.Node, path: Path, keys: Sequence[str], whose: str, home: str = "settings"
) -> Iterator[tuple[str, yaml.Node, str]]:
    """Yields a mapping's entries, which must be among `keys`, or be there only to be merged."""
    seen = set()
    for key, value, where in block(node, path):
        if (name := values.canonical(key)) in seen:
            raise UsageError(f"{where}: duplicate key {key!r}")
        seen.add(name)
        if name in keys:
            yield name, value, where
        elif not yaml_text.is_template(name, value, [*keys, *FIELDS]):
            hint = f" It belongs under `{home}:`." if name in FIELDS else ""
            raise UsageError(
                f"{where}: unknown key {key!r}: {whose} has {', '.join(keys)}."
                f"{hint or suggestion(name, keys)}"
            )


def block(node: yaml.Node, path: Path) -> list[tuple[str, yaml.Node, str]]:
    """Returns the entries of a mapping that may have been left empty."""
    return [] if node.tag.endswith(":null") else list(yaml_text.entries(node, path))


def parse_choices(key: str, raws: list[Any], schema: Schema) -> tuple[str, list[Any]]:
    """Returns a setting's own name and its checked values."""
    if not raws:
        raise UsageError(f"{key}: needs at least one value")
    names, choices = zip(*(schema.parse(key, raw) for raw in raws), strict=True)
    if len(set(map(repr, choices))) < len(choices):
        twice = next(value for value in choices if choices.count(value) > 1)
        raise UsageError(f"{names[0]}: the value {twice} is given twice")
    return names[0], list(choices)


def _read_games(node: yaml.Node, path: Path, schema: Schema) -> dict[str, GameEntry]:
    if isinstance(node, yaml.SequenceNode):
        raise UsageError(
            f"{path}, line {node.start_mark.line + 1}: under `games:`, write a line `NAME:` for "
            "each game, with any settings of its own below it"
        )
    games = {}
    for position, (name, own, where) in enumerate(yaml_text.entries(node, path)):
        settings = read_choices(own, path, schema, besides=(*_NAMES, *_METRICS))
        with at(f"{where}:"):
            schema.parse("comments", name)
            if len(settings.setdefault("game", [schema.parse("game", name)[1]])) > 1:
                raise UsageError("game: needs one value: give each game an entry of its own")
        games[name] = GameEntry(name, position, settings, _read_scoring(own, path))
    return games


def _read_scoring(node: yaml.Node, path: Path) -> Scoring:
    said: dict[str, Any] = {}
    for key, value, where in block(node, path):
        if (name := values.canonical(key)) in _NAMES:
            with at(f"{where}:"):
                said[name] = values.Declaration(name, str, None).parse(yaml_text.raw_value(value))
        elif name in _METRICS:
            if "metric" in said:
                raise UsageError(f"{where}: a game is scored by success or by return, not both")
            with at(f"{where}: {name}:"):
                said |= {"metric": name} | _read_references(value, name)
    return Scoring(**said)


def _read_references(node: yaml.Node, metric: str) -> dict[str, float]:
    usual = {"random": 0.0, "best": 1.0} if metric == "success" else {}
    if node.tag.endswith(":null"):
        return usual
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    typed = {values.canonical(key.value): yaml_text.raw_value(value) for key, value in pairs}
    if not typed or (usual | typed).keys() != {"random", "best"}:
        raise UsageError("expected {random: X, best: Y}, each a number such as 0.5 or 1200")
    ends = {name: float(_REFERENCE.parse(raw)) for name, raw in (usual | typed).items()}
    if ends["random"] >= ends["best"]:
        raise UsageError("random must be below best")
    if usual and not (ends["random"] >= 0 and ends["best"] <= 1):
        raise UsageError("a success rate lies between 0 and 1")
    return ends


def _read_arms(node: yaml.Node, path: Path, schema: Schema, sweep: SweepFile) -> None:
    for name, own, where in yaml_text.entries(node, path):
        with at(f"{where}: an arm's name becomes its"):
            schema.parse("comments", name)
        sweep.arms[name] = read_choices(own, path, schema, besides=["games"])
        for key, value, line in block(own, path):
            if values.canonical(key) == "games":
                with at(f"{line}:"):
                    sweep.games_of[name] = sweep.select(raw_values(value))


def read_choices(
    node: yaml.Node, path: Path, schema: Schema, besides: Iterable[str] = ()
) -> Choices:
    """Returns a block's settings. The keys in `besides` are left to the caller."""
    choices: Choices = {}
    for key, value, where in block(node, path):
        if values.canonical(key) in besides:
            continue
        with at(f"{where}:"):
            if values.canonical(key) in ("seed", "seeds"):
                raise UsageError("seeds go at the top of the file, as in `seeds: 0-4`")
            raws, setting = raw_values(value), schema.find(key)
            if setting and setting.is_list and not any(isinstance(raw, list) for raw in raws):
                raws = [raws]  # one value; a list of lists multiplies the arm
            name, parsed = parse_choices(key, raws, schema)
            if name in choices:
                raise UsageError(f"duplicate key {key!r}: {name} is already set")
        choices[name] = parsed
    return choices


def raw_values(node: yaml.Node) -> list[Any]:
    nodes = node.value if isinstance(node, yaml.SequenceNode) else [node]
    return [yaml_text.raw_value(each) for each in nodes]


@contextmanager
def at(where: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{where} {error}") from None
