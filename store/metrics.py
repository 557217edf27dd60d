"""TensorBoard events and metrics.jsonl. No other module writes either."""

import json
import struct
import textwrap
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog

from ..specs import Array
from . import atomic, hparams
from .metric_rows import read_rows
from .run_folder import RunFolder

Lines = list[tuple[int, dict[str, float]]]


class Metrics:
    """Writes synchronously: tensorboardX's background writer would hide a full disk."""

    def __init__(self, folder: RunFolder, first_step: int, recent: Lines | None = None) -> None:
        """Drops anything that an earlier launch logged from `first_step` on.

        `recent` is what the learner last sent, which a kill may have caught on its way here.
        """
        self._folder = folder
        kept = [row for row in read_rows(folder.metrics_file) if row["step"] < first_step]
        self._open: dict[int, dict[str, float]] = {}  # the lines that may yet gain an evaluation
        missed = _fill_in(kept, [line for line in recent or () if line[0] < first_step])
        text = "".join(json.dumps(row) + "\n" for row in kept)
        atomic.write_text(folder.metrics_file, text)
        self._settled_bytes = len(text)  # of the lines before the open ones
        earlier = folder.event_files()
        for path in earlier:
            _cut_events(path, first_step)
        with atomic.writing(folder.path):
            # Numbered, or two launches in one second would share a file. Absolute, or
            # tensorboardX would take a folder named like s3://... for a URL.
            prefix = str(folder.root.absolute() / "events")
            self._events = EventsWriter(prefix, f".{len(earlier):04d}.dyna")
        for step, values in missed:
            self._write_scalars(step, values)
        # Tells a TensorBoard that is already open to drop the same steps.
        self._write(first_step, session_log=SessionLog(status=SessionLog.START))

    def scalars(
        self, step: int, values: Mapping[str, float], unsettled: int | None = None
    ) -> Lines:
        """Writes both files at once. Returns the lines that this completes.

        An evaluation, of the step `unsettled` at the earliest, arrives after later steps have
        been logged. So that metrics.jsonl has one line a step, its end is then written again.
        """
        path, is_late = self._folder.metrics_file, step <= max(self._open, default=-1)
        self._open.setdefault(step, {}).update(values)
        with atomic.writing(path), path.open("a+b") as file:
            if is_late:
                file.seek(0)
                with atomic.replacing(path) as new:
                    new.write(file.read(self._settled_bytes) + _text(sorted(self._open.items())))
            else:
                file.write(_text([(step, self._open[step])]))
        self._write_scalars(step, values)
        return self.settle(unsettled)

    def picture(self, step: int, tag: str, image: Array) -> None:
        self._write(step, summary=summary.image(tag, image, dataformats="HWC"))

    def text(self, step: int, tag: str, text: str) -> None:
        # TensorBoard renders Markdown, in which an indented block is shown as it is.
        self._write(step, summary=summary.text(tag, textwrap.indent(text, "    ")))

    def settings(self, step: int, settings: Mapping[str, Any]) -> None:
        self._write(step, summary=hparams.session(settings))

    def final_scores(self, step: int, scores: Mapping[str, Mapping[str, Any]]) -> None:
        """For the HParams tab. metrics.jsonl has the same numbers under their usual tags."""
        self._write_scalars(step, hparams.final_scores(scores))

    def settle(self, unsettled: int | None = None) -> Lines:
        """Returns the lines before the step `unsettled` that were still open to an evaluation."""
        steps = [step for step in sorted(self._open) if unsettled is None or step < unsettled]
        lines = [(step, self._open.pop(step)) for step in steps]
        self._settled_bytes += len(_text(lines))
        return lines

    def close(self) -> None:
        with suppress(OSError):  # every event was flushed, or its failure already raised
            self._events.close()

    def _write_scalars(self, step: int, values: Mapping[str, float]) -> None:
        points = [summary.Summary.Value(tag=tag, simple_value=x) for tag, x in values.items()]
        self._write(step, summary=summary.Summary(value=points))

    def _write(self, step: int, **content: Any) -> None:
        with atomic.writing(self._folder.path):
            self._events.write_event(Event(wall_time=time.time(), step=step, **content))
            self._events.flush()


def _text(lines: Lines) -> bytes:
    return "".join(json.dumps({"step": step, **values}) + "\n" for step, values in lines).encode()


def _fill_in(rows: list[dict[str, Any]], lines: Lines) -> Lines:
    """Adds to `rows` the values in `lines` that they lack, and returns those."""
    by_step, missed = {row["step"]: row for row in rows}, []
    for step, values in lines:
        row = by_step.setdefault(step, {"step": step})
        if lacking := {tag: x for tag, x in values.items() if tag not in row}:
            row.update(lacking)
            missed.append((step, lacking))
    rows[:] = [by_step[step] for step in sorted(by_step)]
    return missed


def _cut_events(path: Path, first_step: int) -> None:
    """Removes events from `first_step` on, and a torn last record.

    A purge marker would hide them from TensorBoard, but not from scripts that read the files.
    The settings go too, since the HParams tab would show a run's first and not its latest.
    """
    data, kept, start = path.read_bytes(), [], 0
    while start + 12 <= len(data):
        end = start + 16 + struct.unpack_from("<Q", data, start)[0]  # length, CRC, event, CRC
        if end > len(data) or end == start + 16:
            break
        try:
            event = Event.FromString(data[start + 12 : end - 4])
        except DecodeError:
            break
        if (event.step < first_step and not hparams.is_session(event)) or event.file_version:
            kept.append(data[start:end])
        start = end
    if sum(map(len, kept)) < len(data):
        with atomic.replacing(path) as file:
            file.writelines(kept)
