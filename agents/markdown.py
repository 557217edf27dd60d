"""A description as Markdown. Run as a module, it prints the manual's page of all the parts."""

import re
from typing import get_args

from ..settings.part import Part, Stage
from ..settings.schema import FIELDS
from .description import Description, as_text
from .parts import PARTS

_CATALOGUE = """\
Each part is one departure from [the textbook algorithm](algorithm.md), in that page's notation.
`dyna-dqn describe` lists those that a run uses. This page is made from the same source:
`python -m dyna_dqn.agents.markdown > docs/parts.md`."""


def markdown(described: Description) -> str:
    blocks = [f"# {_text(described.title)}", *map(_text, described.notes)]
    blocks += ["\n".join(["```text", *described.pseudocode, "```"]), "## Parts"]
    for part, settings in described.parts:
        given = (f"${sign}$ = " * bool(sign) + f"`{name}` = {x}" for name, sign, x in settings)
        blocks += _blocks(part, "; ".join(given))
    blocks += ["None: this is the textbook's algorithm."] * described.is_textbook
    blocks += ["## Networks", *map(_text, described.networks), "## Other settings"]
    rows = (f"| `{name}` | {_text(value)} |" for name, value in described.settings.items())
    blocks += ["\n".join(["| Setting | Value |", "|---|---|", *rows]), "## References"]
    return "\n\n".join([*blocks, "\n".join(f"- {each}" for each in described.references)]) + "\n"


def catalogue() -> str:
    """Returns the manual's page of all the parts."""
    blocks = ["# Parts", _CATALOGUE]
    for stage in get_args(Stage):
        blocks.append(f"## Stage: {stage}")
        for part in (part for part in PARTS if part.stage == stage):
            signs = (f"; ${sign}$ is `{name}`" for name, sign in part.symbols.items())
            off = f"`--{part.switch} {as_text(FIELDS[part.switch].off)}` turns it off"
            blocks += _blocks(part, off + "".join(signs))
    return "\n\n".join(blocks) + "\n"


def _blocks(part: Part, settings: str) -> list[str]:
    source = f" Source: {part.source}" * bool(part.source)
    return [
        f"### {part.name}",
        f"$$\n{part.equation}\n$$",
        _text(part.text),
        f"{settings}.{source}",
    ]


def _text(text: str) -> str:
    return re.sub(r"[\\`*<>|$\[]|(?<!\w)_", r"\\\g<0>", text)


if __name__ == "__main__":
    print(catalogue(), end="")
