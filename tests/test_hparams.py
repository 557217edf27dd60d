"""What TensorBoard's HParams tab is given, read back with TensorBoard's own parser."""

import struct

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams import metadata

from dyna_dqn.store.metric_rows import read_rows
from dyna_dqn.store.metrics import Metrics
from dyna_dqn.store.run_folder import RunFolder


def values(folder):
    for path in folder.event_files():
        data = path.read_bytes()
        while data:
            (size,) = struct.unpack_from("<Q", data)
            yield from Event.FromString(data[12 : 12 + size]).summary.value
            data = data[16 + size :]


def test_a_resumed_run_has_one_row_with_its_latest_settings_and_scores(tmp_path):
    folder = RunFolder(tmp_path)
    settings = {"dueling": True, "steps_max": None, "env_kwargs": {"n": [1, 2]}, "method": "DQN"}
    for first, last, scores in ((0, 100, {}), (101, 200, {"success": None, "return": 7.5})):
        metrics = Metrics(folder, first)
        metrics.settings(first, settings | {"steps_stop": last})
        metrics.final_scores(last, {"train": scores} if scores else {})
        metrics.close()
    session, score = values(folder)
    assert session.tag == metadata.SESSION_START_INFO_TAG
    cells = metadata.parse_session_start_info_plugin_data(session.metadata.plugin_data.content)
    assert {name: getattr(v, v.WhichOneof("kind")) for name, v in cells.hparams.items()} == {
        "dueling": True,
        "env_kwargs": "{n: [1, 2]}",
        "method": "DQN",
        "steps_stop": 200,
    }
    assert (score.tag, score.simple_value) == ("At end/train/return", 7.5)
    assert read_rows(folder.metrics_file) == []
