"""Tables as Markdown, LaTeX and CSV, in which whatever a user typed stays plain text."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tabulate import tabulate

_LATEX = {letter: "\\" + letter for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    names: int
    """How many columns, on the left, hold names and not numbers."""
    notes: Sequence[str] = ()
    """Sentences without which the numbers would mislead."""


def number_format(column: Iterable[float]) -> Callable[[float], str]:
    """Returns one format for a whole column, with enough digits for its largest number."""
    largest = max((abs(value) for value in column if math.isfinite(value)), default=0) or 1
    decimals = 1 if largest >= 10 else max(3, 1 - math.floor(math.log10(largest)))
    return lambda value: "-" if math.isnan(value) else f"{value:z.{decimals}f}"


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def markdown_text(text: str) -> str:
    """Escapes only what could be markup, so that Dyna* and DQN_Dyna read well unrendered."""
    special = r"[\\`<>|~&$]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])"
    if text.count("*") > 1:
        special += r"|\*"
    return re.sub(special, r"\\\g<0>", printable(text))


def markdown_item(text: str) -> str:
    """Returns one line of a list. There, text could also begin a heading or another list."""
    return "- " + re.sub(r"^(\d*)([#*+\-.)])", r"\1\\\2", markdown_text(text.strip()))


def markdown(table: Table) -> str:
    header, *rows = ([markdown_text(cell) for cell in row] for row in (table.header, *table.rows))
    sides = ["left"] * table.names + ["right"] * (len(header) - table.names)
    body = tabulate(rows, header, "pipe", disable_numparse=True, colalign=sides)
    notes = "".join(f"\n{markdown_text(note)}\n" for note in table.notes)
    return f"## {markdown_text(table.title)}\n\n{body}\n{notes}"


def latex_text(text: str) -> str:
    escaped = "".join(_LATEX.get(letter, letter) for letter in printable(text))
    escaped = re.sub(r"-(?=-)", "-{}", escaped)  # or two would make a dash
    return "{}" + escaped if escaped.lstrip().startswith(("[", "*")) else escaped  # as in \\[


def latex(table: Table) -> str:
    """Returns a `table` environment, which needs the booktabs package."""
    header, *rows = (
        " & ".join(map(latex_text, row)) + r" \\" for row in (table.header, *table.rows)
    )
    columns = "l" * table.names + "r" * (len(table.header) - table.names)
    caption = " ".join([f"{table.title}.", *table.notes]) if table.notes else table.title
    lines = (
        *(r"\begin{table}", r"\centering\small", rf"\caption{{{latex_text(caption)}}}"),
        *(rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows),
        *(r"\bottomrule", r"\end{tabular}", r"\end{table}"),
    )
    return "\n".join(lines) + "\n"


def comma_separated(rows: Sequence[Mapping[str, Any]]) -> str:
    """Has a column for every name in any row."""
    text, names = io.StringIO(), dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(text, list(names), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):  # a spreadsheet would run these as formulas
        return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)
    if isinstance(value, float):
        return f"{value:.10g}" if math.isfinite(value) else ""
    return value
