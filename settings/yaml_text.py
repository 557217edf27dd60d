"""Bounded, strict YAML reading that keeps line numbers."""

import copy
import difflib
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from ..errors import UsageError

MAX_BYTES = 128 * 1024
MAX_NODES = 20_000  # after aliases are expanded
MAX_DEPTH = 20
_EXPONENT = re.compile(r"[+-]?(\d[\d_]*\.?\d*|\.\d+)[eE][+-]?\d+$")
_MERGE = "tag:yaml.org,2002:merge"
_ODD_SPACE = "[\xa0\u2000-\u200b\u202f\u205f\u3000]"  # as pasted from a web page or a document


class _Loader(yaml.SafeLoader):
    """Unlike YAML 1.1, reads 1e-4 as a number and 16:00 as text. Refuses deep nesting early."""

    depth = 0

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        base_60 = tag.endswith((":int", ":float")) and ":" in value
        return self.DEFAULT_SCALAR_TAG if base_60 else tag

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem="nested too deeply", problem_mark=self.get_mark())
        alias = self.check_event(yaml.AliasEvent)
        try:
            node: Any = super().compose_node(parent, index)
        finally:
            self.depth -= 1
        node.reused = alias
        return node


class _Decoder(yaml.reader.Reader):
    def check_printable(self, data: str) -> None:
        """Leaves control characters to `_compose`, which can name their line."""


class _Dumper(yaml.SafeDumper):
    """Quotes text that `_Loader` would read as a number."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = '"' if "\x85" in data else None  # unescaped, that line break reads back as a space
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
for _class in (_Loader, _Dumper):
    _class.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, list("+-.0123456789"))


def dump(value: Any) -> str:
    """Returns YAML that this module reads back as `value`."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def dump_line(value: Any) -> str:
    """The same, in the form of a flag's value."""
    style: dict[str, Any] = {"default_flow_style": True, "width": 2**30, "sort_keys": False}
    return str(yaml.dump(value, Dumper=_Dumper, allow_unicode=True, **style)).strip()


def as_node(value: Any) -> yaml.Node:
    return _Dumper(io.StringIO(), sort_keys=False).represent_data(value)


def dump_node(node: yaml.Node) -> str:
    return str(yaml.serialize(_unshared(node), Dumper=_Dumper, allow_unicode=True, width=100))


def _unshared(node: Any) -> Any:
    """Returns a copy in which no node appears twice, so that it is written with no aliases."""
    if isinstance(node, list | tuple):
        return [_unshared(each) for each in node]
    if isinstance(node, yaml.Node):
        node = copy.copy(node)
        node.value = _unshared(node.value)
    return node


def read(path: Path) -> yaml.Node | None:
    """Returns the checked node tree of a file, or None if the file says nothing."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is too large: the limit is {MAX_BYTES // 1024} KiB")
    try:
        text = _Decoder(data).prefix(len(data) + 1)[:-1].removeprefix("\ufeff")  # it ends with NUL
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise UsageError(f"{path}, line {line}: not UTF-8 text") from None
    try:
        return _compose(text)
    except ValueError as error:
        raise UsageError(f"{path}, {error}") from None


def load_value(text: str) -> Any:
    """Returns the value of YAML or JSON given as a flag. Raises `ValueError`."""
    node = _compose(text)
    return None if node is None else construct(node)


def construct(node: yaml.Node) -> Any:
    """Returns a node as Python values. Raises `ValueError`."""
    try:
        return _Loader("").construct_document(node)
    except yaml.MarkedYAMLError as error:
        raise ValueError(error.problem) from None


def raw_value(node: yaml.Node) -> Any:
    """Returns a scalar as it was typed, for the setting's own type to interpret."""
    if isinstance(node, yaml.ScalarNode) and node.value:
        if not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
            raise ValueError(f"the tag {node.tag!r} is not supported")
        return node.value
    return construct(node)


def entries(node: yaml.Node, path: Path) -> Iterator[tuple[str, yaml.Node, str]]:
    """Yields a mapping's keys and value nodes, each with its "file, line N" for messages."""
    if not isinstance(node, yaml.MappingNode):
        raise UsageError(
            f"{path}, line {node.start_mark.line + 1}: expected `name: value` lines, "
            "with a space after each colon"
        )
    for key, value in node.value:
        yield key.value, value, f"{path}, line {key.start_mark.line + 1}"


def is_template(key: str, node: yaml.Node, known: Iterable[str]) -> bool:
    """Says whether an entry is there only to be merged, as `base: &base` is by `<<: *base`.

    A `known` key is not, even if it is misspelt.
    """
    meant = difflib.get_close_matches(key.lower(), list(known), cutoff=0.8)
    return isinstance(node, yaml.MappingNode) and getattr(node, "reused", False) and not meant


def _compose(text: str) -> yaml.Node | None:
    # YAML forbids tabs around a value, but there they can mean nothing else.
    text = re.sub(
        r"(?<=:)[ \t]+|[ \t]+(?=#|\r?$)", lambda m: m[0].replace("\t", " "), text, flags=re.M
    )
    try:
        node: yaml.Node | None = yaml.compose(text, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        _blame_spaces(text, [each.line for each in (error.problem_mark, mark) if each])
        cause = " ".join(filter(None, (error.context, error.problem)))
        raise ValueError(f"line {mark.line + 1 if mark else 1}: bad YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise ValueError(f"line {line}: holds a control character, or is not UTF-8 text") from None
    if node is None or node.tag.endswith(":null"):
        return None
    _check_spaces(text)
    _check_tree(node)
    _merge(node)
    return node


def _blame_spaces(text: str, lines: list[int]) -> None:
    """Names what cannot be seen, if it is on or just before a line that the parser refused."""
    for number, line in enumerate(text.splitlines()):
        near = lines and min(lines) - 1 <= number <= max(lines)
        syntax = re.sub(r"(^| )#.*|\"[^\"]*\"|'[^']*'", "", line)
        if near and (found := re.search(f"\t|{_ODD_SPACE}", syntax)):
            raise _bad_space(found[0], number) from None


def _check_spaces(text: str) -> None:
    """To YAML a no-break space is a letter, so in place of a space it changes a file's meaning."""
    pattern = f"(?:^-|:)({_ODD_SPACE})|({_ODD_SPACE})#"
    before = None
    for token in yaml.scan(text, Loader=_Loader):
        if isinstance(token, yaml.ScalarToken) and token.plain:
            assert token.start_mark and token.end_mark
            typed = text[token.start_mark.index : token.end_mark.index]
            leading = "" if isinstance(before, yaml.ValueToken) else f"|^({_ODD_SPACE})"
            if found := re.search(f"{pattern}|\n *({_ODD_SPACE}){leading}", typed):
                at = found.start(found.lastindex or 0)
                raise _bad_space(typed[at], token.start_mark.line + typed.count("\n", 0, at))
        before = token


def _bad_space(letter: str, index: int) -> ValueError:
    name = "tab" if letter == "\t" else f"{unicodedata.name(letter).lower()} (U+{ord(letter):04X})"
    return ValueError(f"line {index + 1}: YAML allows no {name} here: use ordinary spaces")


def _merge(node: yaml.Node) -> None:
    """Replaces each `<<` with the entries that it names. A mapping's own entries win."""
    if isinstance(node, yaml.SequenceNode):
        for child in node.value:
            _merge(child)
    if not isinstance(node, yaml.MappingNode):
        return
    own, inherited = [], []
    for key, value in node.value:
        _merge(value)
        if key.tag != _MERGE:
            own.append((key, value))
            continue
        for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
            if not isinstance(source, yaml.MappingNode):
                line = key.start_mark.line + 1
                raise ValueError(f"line {line}: `<<` takes a mapping, as in `<<: *base`")
            inherited += source.value
    taken, node.value = {key.value.replace("-", "_") for key, _ in own}, []
    for key, value in inherited:
        if (name := key.value.replace("-", "_")) not in taken:
            taken.add(name)
            node.value.append((key, value))
    node.value += own


def _check_tree(root: yaml.Node) -> None:
    """Walks the tree as if aliases were expanded, giving up at the limits."""
    stack, seen = [(root, 0)], 1
    while stack:
        node, depth = stack.pop()
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            _check_keys(node)
            children = [value for _, value in node.value]
        seen += len(children)
        if seen > MAX_NODES or depth > MAX_DEPTH:
            line = node.start_mark.line + 1
            raise ValueError(f"line {line}: too large or deep once its aliases are expanded")
        stack.extend((child, depth + 1) for child in children)


def _check_keys(node: yaml.MappingNode) -> None:
    lines: dict[str, int] = {}
    for key, _ in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise ValueError(f"line {line}: a key must be a plain name")
        if key.value in lines:
            raise ValueError(
                f"line {line}: duplicate key {key.value!r}, first set on line {lines[key.value]}"
            )
        lines[key.value] = line
