"""A run's row in TensorBoard's HParams tab.

No run declares the tab's columns, since TensorBoard would take one run's word for all. It then
finds them itself, plugins' settings too, and puts first those that differ between runs.
"""

from collections.abc import Mapping
from typing import Any

from tensorboardX import summary
from tensorboardX.proto.event_pb2 import Event

from ..settings import yaml_text


def session(settings: Mapping[str, Any]) -> summary.Summary:
    _, start, _ = summary.hparams({name: _cell(value) for name, value in settings.items()}, {})
    return start


def is_session(event: Event) -> bool:
    return any(value.tag.startswith("_hparams_/") for value in event.summary.value)


def final_scores(scores: Mapping[str, Mapping[str, Any]]) -> dict[str, float]:
    """The tab opens on the first few tags in alphabetical order, so these are named to be them."""
    return {
        f"At end/{split}/{metric}": score[metric]
        for split, score in scores.items()
        for metric in ("return", "success")
        if score[metric] is not None
    }


def _cell(value: Any) -> Any:
    """None stays an empty cell. As text, it would turn a column of numbers into one of text."""
    return yaml_text.dump_line(value) if isinstance(value, dict | list | tuple) else value
