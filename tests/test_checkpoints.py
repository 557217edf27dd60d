import errno
import fcntl
import json
import os
import platform
import time
import zipfile

import numpy as np
import pytest

from dyna_dqn.errors import NonFiniteError, RunError, UsageError
from dyna_dqn.store import checkpoints, locking
from dyna_dqn.store.checkpoints import Checkpoint, CheckpointManager, DamagedError
from dyna_dqn.store.metric_rows import read_rows
from dyna_dqn.store.metrics import Metrics
from dyna_dqn.store.run_folder import RunFolder
from tests.runs import tensorboard_steps


def save(shelf, step, value=None):
    policy = np.full(1000, step if value is None else value, np.float32)
    shelf.add(step, {"config": {}, "counters": {"real_steps": step}}, [("policy", policy)], keep=2)


@pytest.fixture
def shelf(tmp_path):
    shelf = CheckpointManager(tmp_path / "checkpoints")
    for step in (9, 10, 200):
        save(shelf, step)
    return shelf


def test_the_last_few_are_kept_and_numpy_reads_them(shelf):
    assert [np.load(path, allow_pickle=False)["policy"][0] for path in shelf.recent()] == [200, 10]
    assert shelf.find("10").counters == {"real_steps": 10}
    with pytest.raises(UsageError, match="no checkpoint '9'"):
        shelf.find("9")


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-30], lambda b: b"", lambda b: b[:999] + b"?" + b[1000:]]
)
def test_a_damaged_checkpoint_falls_back_with_a_warning(shelf, damage, caplog):
    newest = shelf.recent()[0]
    newest.write_bytes(damage(newest.read_bytes()))
    assert shelf.newest().counters["real_steps"] == 10
    assert "damaged" in caplog.text


def test_when_all_are_damaged_nothing_is_silently_restarted(shelf):
    for path in shelf.recent():
        path.write_bytes(b"?")
    with pytest.raises(DamagedError, match="--overwrite 1"):
        shelf.newest()


def test_a_full_disk_leaves_the_last_one_whole(shelf, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = shelf.files()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(RunError, match="No space left"):
        save(shelf, 300)
    assert shelf.files() == before
    assert shelf.newest()["policy"][0] == 200


def test_a_nan_never_reaches_a_checkpoint(shelf):
    with pytest.raises(NonFiniteError, match="policy"):
        save(shelf, 200, np.nan)
    assert shelf.newest()["policy"][0] == 200


def test_a_newer_format_is_refused_by_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.npz", "w") as archive:
        meta = {"format_version": checkpoints.FORMAT_VERSION + 1}
        archive.writestr("meta.json", json.dumps(meta))
    with pytest.raises(UsageError, match="upgrade"):
        Checkpoint.open(tmp_path / "new.npz")


def test_one_process_at_a_time_holds_a_folder(tmp_path):
    folder = RunFolder(tmp_path)
    with folder.lock(), pytest.raises(UsageError, match=f"in use by process {os.getpid()}"):
        folder.lock().__enter__()
    with folder.lock():
        assert (tmp_path / ".lock").exists()


def test_without_flock_a_lease_holds_the_folder(tmp_path, monkeypatch, caplog):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    def leave_lease(owner, age=0):
        (lease,) = tmp_path.glob(".lease.*")
        lease.write_text(owner)
        os.utime(lease, (time.time() - age,) * 2)

    monkeypatch.setattr(fcntl, "flock", unsupported)
    folder = RunFolder(tmp_path)
    with folder.lock(), pytest.raises(UsageError, match=f"in use by process {os.getpid()}"):
        folder.lock().__enter__()
    assert f"{tmp_path} cannot be locked" in caplog.text
    with folder.lock():
        assert [path.name for path in tmp_path.glob(".lease.*")] == [".lease.2"]
    leave_lease("process 1 on another-node")
    with pytest.raises(UsageError, match="another-node, or was in the last 60 s"):
        folder.lock().__enter__()
    for dead in (
        ("process 1 on another-node", 2 * locking.LEASE_SECONDS),
        (f"process {2**22 + 1} on {platform.node()}",),
    ):
        leave_lease(*dead)
        with folder.lock():
            assert len(list(tmp_path.glob(".lease.*"))) == 1


def test_a_live_run_may_prune_what_is_being_read(shelf, monkeypatch):
    opened = shelf.newest()
    for step in (300, 400):
        save(shelf, step)
    assert not opened.path.exists()
    assert opened["policy"][0] == 200

    open_now, later = Checkpoint.open, [500, 600]

    def open_too_late(path):
        while later:
            save(shelf, later.pop(0))
        return open_now(path)

    monkeypatch.setattr(Checkpoint, "open", open_too_late)
    assert shelf.find("last")["policy"][0] == 600
    later += [700, 800]
    with pytest.raises(UsageError, match="no checkpoint '500'"):
        shelf.find("500")


def test_clearing_removes_only_what_a_run_wrote(shelf, tmp_path):
    folder = RunFolder(tmp_path)
    Metrics(folder, 0).close()
    mine = {tmp_path / "notes.txt", shelf.folder / "mine.npz"}
    for path in mine:
        path.write_text("mine")
    folder.clear()
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == mine


def test_metrics_after_a_resume_neither_double_nor_go_back(tmp_path):
    folder = RunFolder(tmp_path)
    for first, steps in ((0, (10, 20, 30)), (21, (25, 30))):
        metrics = Metrics(folder, first)
        for step in steps:
            metrics.scalars(step, {"x": first})
        metrics.close()
        if not first:  # as a kill would leave them
            for path in (folder.metrics_file, *folder.event_files()):
                path.write_bytes(path.read_bytes() + b'{"step": 4')
    rows = read_rows(folder.metrics_file)
    assert [(row["step"], row["x"]) for row in rows] == [(10, 0), (20, 0), (25, 21), (30, 21)]
    assert tensorboard_steps(tmp_path)["x"] == [10, 20, 25, 30]


def test_a_late_evaluation_joins_the_line_of_its_step(tmp_path):
    metrics = Metrics(RunFolder(tmp_path), 0)
    metrics.scalars(5, {"loss": 0})
    metrics.scalars(10, {"loss": 1}, unsettled=10)
    assert not metrics.scalars(20, {"loss": 2}, unsettled=10)
    assert len(read_rows(tmp_path / "metrics.jsonl")) == 3  # a kill now would lose none
    assert metrics.scalars(10, {"score": 3}) == [(10, {"loss": 1, "score": 3}), (20, {"loss": 2})]
    assert read_rows(tmp_path / "metrics.jsonl") == [
        {"step": 5, "loss": 0},
        {"step": 10, "loss": 1, "score": 3},
        {"step": 20, "loss": 2},
    ]
    metrics.close()
