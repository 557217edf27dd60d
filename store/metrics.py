"""TensorBoard events and metrics.jsonl. No other module writes either."""

import json
import struct
import textwrap
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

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

    def __init__(self, folder: RunFolder, first_step: int) -> None:
        """Drops anything that an earlier launch logged from `first_step` on."""
        self._folder = folder
        self._held: dict[int, dict[str, float]] = {}
        kept = [row for row in read_rows(folder.metrics_file) if row["step"] < first_step]
        atomic.write_text(folder.metrics_file, "".join(json.dumps(row) + "\n" for row in kept))
        earlier = folder.event_files()
        for path in earlier:
            _cut_events(path, first_step)
        with atomic.writing(folder.path):
            # Numbered, or two launches in one second would share a file. Absolute, or
            # tensorboardX would take a folder named like s3://... for a URL.
            prefix = str(folder.path.absolute() / "events")
            self._events = EventsWriter(prefix, f".{len(earlier):04d}.dyna")
        # Tells a TensorBoard that is already open to drop the same steps.
        self._write(first_step, session_log=SessionLog(status=SessionLog.START))

    def scalars(
        self, step: int, values: Mapping[str, float], unsettled: int | None = None
    ) -> Lines:
        """Logs to TensorBoard at once. Returns the lines that this completes.

        An evaluation arrives after later steps have been logged. So that metrics.jsonl has one
        line a step, in order, its lines from the step `unsettled` on are held back.
        """
        self._write_scalars(step, values)
        self._held.setdefault(step, {}).update(values)
        return self.release(unsettled)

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

    def release(self, unsettled: int | None = None) -> Lines:
        """Writes and returns the lines that were held back, up to the step `unsettled`."""
        steps = [step for step in sorted(self._held) if unsettled is None or step < unsettled]
        lines = [(step, self._held.pop(step)) for step in steps]
        path = self._folder.metrics_file
        with atomic.writing(path), path.open("a") as file:
            file.writelines(json.dumps({"step": step, **values}) + "\n" for step, values in lines)
        return lines

    def close(self) -> None:
        self.release()
        with suppress(OSError):  # every event was flushed, or its failure already raised
            self._events.close()

    def _write_scalars(self, step: int, values: Mapping[str, float]) -> None:
        points = [summary.Summary.Value(tag=tag, simple_value=x) for tag, x in values.items()]
        self._write(step, summary=summary.Summary(value=points))

    def _write(self, step: int, **content: Any) -> None:
        with atomic.writing(self._folder.path):
            self._events.write_event(Event(wall_time=time.time(), step=step, **content))
            self._events.flush()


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
        event = Event.FromString(data[start + 12 : end - 4])
        if (event.step < first_step and not hparams.is_session(event)) or event.file_version:
            kept.append(data[start:end])
        start = end
    if sum(map(len, kept)) < len(data):
        with atomic.replacing(path) as file:
            file.writelines(kept)
