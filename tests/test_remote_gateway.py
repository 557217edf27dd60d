"""The real gateway and links on loopback, between a fake learner and fake explorers."""

import json
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import zmq

from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.errors import RunError
from dyna_dqn.main import main
from dyna_dqn.mp.channels import Channels, new_counter
from dyna_dqn.mp.context import Context
from dyna_dqn.mp.messages import Chunk, Collect, Hello, Reply, RunOver
from dyna_dqn.mp.remote import codec, gateway, keys, protocol, roster, sockets, vetting
from dyna_dqn.mp.remote.address import Address
from dyna_dqn.mp.remote.link import RemoteLink
from dyna_dqn.mp.worker_pool import WorkerPool
from dyna_dqn.specs import Transitions, Weights

pytestmark = pytest.mark.timeout(180)
TASK = Collect(steps=2, episodes=2, epsilon=0.5)


def until(condition):
    while not (result := condition()):
        time.sleep(0.01)
    return result


def first(client, kind):
    return until(lambda: next((m for m in client.receive(0.1) if isinstance(m, kind)), None))


class Run:
    """A gateway in a thread, with the learner's own `WorkerPool` behind it."""

    def __init__(self, stack, folder, **settings):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = Address(*probe.getsockname())
        settings = {"game": "CartPole-v1", "logdir": folder, "listen": str(self.address)} | settings
        self.config, self.stack = Config(**settings, key_file=folder / "run.key"), stack
        self.spec = open_game(self.config).spec
        self.channels = Channels.create(queue.Queue, [])
        self.pool = WorkerPool(self.channels.replies, self.channels.send, in_order=False)
        context = Context("gateway", 0, self.config, self.channels, new_counter(), folder, None, 0)
        self.thread = threading.Thread(target=gateway.run, args=[context], daemon=True)
        self.thread.start()
        stack.callback(self.finish)
        self.hear("Listening")
        self.key_file = keys.path_for(self.config)
        self.key = keys.read(self.key_file)
        self.launch = first(self.client(protocol.Knock("test")), protocol.Welcome).launch

    def finish(self):
        self.channels.orders["gateway"].put(RunOver())
        self.thread.join()

    def hear(self, words):
        while words not in self.channels.reports.get().text:
            pass

    def client(self, greeting):
        return self.stack.enter_context(closing(sockets.Client(self.address, self.key, greeting)))

    def raw(self, end="explorer"):
        """A socket that sends any bytes."""
        raw = self.stack.enter_context(zmq.Context.instance().socket(zmq.DEALER))
        raw.linger = 0
        if end:
            raw.curve_publickey, raw.curve_secretkey = sockets.KeyPair.derive(self.key, end)
            raw.curve_serverkey = sockets.KeyPair.derive(self.key, "gateway").public
        raw.connect(f"tcp://{self.address}")
        return raw

    def explorer(self, name, address=None):
        link = RemoteLink(address or self.address, self.key, self.launch, lambda: None)
        link.send(Hello(name, "explorer", 0))
        self.stack.callback(link.close)
        self.wait(lambda: name in self.pool.names(), link)
        return link

    def wait(self, condition, *working):
        while not (result := condition()):
            for link in working:
                link.beat()
            if not self.pool.listen(block=False):
                time.sleep(0.01)
        return result

    def order(self, version=1):
        self.pool.submit("explorer", TASK, Weights(version, np.float32([version]), None))

    def reply(self, order, mark):
        rows = Transitions.empty(self.spec, order.task.steps)
        rows.reward[:] = mark
        return Reply(order.worker, order.number, Chunk(rows, rows.size, []), 0.1)

    def take(self, *working):
        """Returns the mark on the next chunk that the learner gets."""
        return self.wait(
            lambda: self.pool.take("explorer"), *working
        ).reply.result.transitions.reward[0]


class Cable:
    """Carries TCP to an address, and can lose either direction or be pulled out."""

    def __init__(self, target):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address, self._target, self._ends = Address(*self._listener.getsockname()), target, []
        self.losing = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.create_connection(self._target)
                self._ends += [near, far]
                for way in ((near, far, "up"), (far, near, "down")):
                    threading.Thread(target=self._carry, args=way, daemon=True).start()

    def _carry(self, source, sink, way):
        lost = False
        with suppress(OSError):
            while data := source.recv(65536):
                if not (lost := lost or way in self.losing):
                    sink.sendall(data)

    def replug(self):
        ends, self._ends = self._ends, []
        self.losing = set()
        for end in ends:
            with suppress(OSError), end:
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.close()
        self.replug()


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:
        yield lambda **settings: Run(stack, tmp_path, **settings)


@pytest.fixture
def run(start):
    return start()


@pytest.fixture
def short_grace(monkeypatch):
    monkeypatch.setattr(roster, "GRACE_SECONDS", 0.0)


def test_only_new_weights_are_sent_and_the_end_dismisses(run):
    link, seen = run.explorer("a/0"), []
    for mark, version in enumerate([5, 5, 9, 5]):  # the last is as a reissued order would be
        run.order(version)
        order = link.receive()
        seen.append(order.weights and order.weights.policy[0])
        link.send(run.reply(order, mark))
        assert run.take() == mark and order.task == TASK
    assert seen == [5, None, 9, None]
    run.finish()
    assert link.receive() is None and run.channels.refused.value == 0


def test_a_death_loses_no_acknowledged_chunk_and_doubles_none(run, short_grace):
    doomed = run.client(protocol.Enrol(run.launch, "a/0", "explorer"))
    first(doomed, protocol.Admitted)
    run.wait(run.pool.names)
    run.order()
    work = first(doomed, protocol.Work)
    run.order()
    for _ in range(2):
        doomed.send(run.reply(SimpleNamespace(worker="a/0", **work._asdict()), mark=1))
    assert first(doomed, protocol.Ack).number == work.number
    until(lambda: run.channels.refused.value == 1)  # the repeat
    doomed.close()
    run.hear("a/0 died or lost its link")

    heir = run.explorer("b/0")
    order = heir.receive()
    assert order.weights.version == 1
    heir.send(run.reply(order, mark=2))
    assert [run.take(), run.take()] == [1, 2]
    assert not run.pool.jobs("explorer") and run.pool.names() == ["b/0"]


@pytest.mark.parametrize("lost", ["up", "down"])
def test_a_reconnection_makes_good_whatever_was_lost(run, monkeypatch, lost):
    """Up, the reply is lost. Down, its acknowledgement is, and the next order and its weights."""
    monkeypatch.setattr(roster, "GRACE_SECONDS", 1000.0)
    cable = run.stack.enter_context(closing(Cable(run.address)))
    link = run.explorer("a/0", cable.address)
    run.order(version=1)
    order = link.receive()
    cable.losing = {lost}
    run.order(version=2)
    link.send(run.reply(order, mark=1))
    if lost == "down":
        until(run.channels.replies.qsize)
    cable.replug()
    assert run.take(link) == 1
    order = link.receive()
    assert order.weights.version == 2
    link.send(run.reply(order, mark=2))
    assert run.take(link) == 2
    assert run.channels.replies.empty() and run.channels.reports.qsize() == 1  # that it joined


def test_a_silent_link_is_dead_but_a_silent_explorer_is_not(start, monkeypatch, short_grace):
    monkeypatch.setattr(sockets, "DEAD_LINK_SECONDS", 2)
    run = start()
    cable = run.stack.enter_context(closing(Cable(run.address)))
    busy = run.explorer("busy/0")
    run.order()
    order = busy.receive()
    cut = run.explorer("cut/0", cable.address)
    cable.losing = {"up", "down"}
    run.wait(lambda: "cut/0" not in run.pool.names())
    busy.send(run.reply(order, mark=1))  # it has been silent for longer than the other
    assert run.take() == 1
    cable.replug()
    run.wait(lambda: run.pool.names() == ["busy/0", "cut/0"], cut)


def test_a_stalled_explorer_loses_its_order_but_a_slow_one_does_not(start):
    run = start(stall_timeout=2)
    slow = run.explorer("slow/0")
    run.order()
    slow_order = slow.receive()
    stalled = run.explorer("stalled/0")
    run.order()
    stalled_order = stalled.receive()
    run.wait(lambda: run.pool.names() == ["slow/0"], slow)
    slow.send(run.reply(slow_order, mark=1))
    slow.send(run.reply(slow.receive(), mark=2))
    stalled.send(run.reply(stalled_order, mark=3))
    assert [run.take(), run.take()] == [1, 2]
    run.wait(lambda: "stalled/0" in run.pool.names(), stalled)
    assert not run.pool.jobs("explorer")


def test_a_bad_reply_is_counted_and_its_order_goes_to_another(run):
    bad = run.explorer("bad/0")
    run.order()
    bad.send(run.reply(bad.receive(), mark=np.nan))
    with pytest.raises(RunError, match="reward is not finite"):
        bad.receive()
    good = run.explorer("good/0")
    good.send(run.reply(good.receive(), mark=1))
    assert run.take() == 1 and run.channels.refused.value == 1


def test_bad_messages_are_refused_by_name_and_counted(run):
    limit, raw = vetting.size_limit(run.config, run.spec), run.raw()
    cases = {
        b"\x80\x04junk": "not a dyna-dqn message",
        codec.encode(protocol.Knock(3)): "malformed",
        codec.encode(protocol.Knock("x" * limit)): "size limit",
        b"dyna-dqn protocol 999\n{}\n": f"protocol version 999, and this end {protocol.VERSION}",
        codec.encode(protocol.Enrol(run.launch, "evaluator", "explorer")): "not host/name",
    }
    for data, cause in cases.items():
        raw.send(data)
        assert cause in codec.decode(raw.recv(), protocol.Refusal).reason
    assert run.channels.refused.value == len(cases) and run.channels.replies.empty()
    run.explorer("still/served")


def test_a_huge_message_closes_its_connection_unread(run):
    raw = run.raw()
    with raw.get_monitor_socket(zmq.EVENT_DISCONNECTED) as disconnections:
        raw.send(bytes(2**25))
        assert disconnections.poll(60_000) and not raw.poll(0)
        raw.disable_monitor()
    run.explorer("still/served")


@pytest.mark.parametrize("end", ["stranger", None])
def test_a_stranger_gets_nothing_even_with_the_public_key(run, end):
    raw = run.raw(end)
    raw.send(codec.encode(protocol.Enrol(run.launch, "a/0", "explorer")))
    run.hear("did not have this run's key")
    assert run.channels.refused.value and run.channels.replies.empty() and not raw.poll(0)


def test_each_join_gets_the_settings_and_a_safe_name_of_its_own(run):
    hosts = ("node-1", "node-1", "../a b\x1b", "local")
    welcomes = [first(run.client(protocol.Knock(host)), protocol.Welcome) for host in hosts]
    assert [w.team for w in welcomes] == ["node-1/2", "node-1/3", "_._a_b_/4", "local_/5"]
    assert Config(**json.loads(welcomes[0].settings)) == run.config


def test_join_with_a_wrong_key_is_refused(run, tmp_path, capsys):
    keys.read_or_make(other := tmp_path / "other.key")
    assert main(["join", str(run.address), "--key_file", str(other)]) == 2
    assert "the key is not that run's" in capsys.readouterr().err
    run.hear("did not have this run's key")


def test_join_names_a_different_protocol(run, monkeypatch, capsys):
    ours, encode = f"protocol {protocol.VERSION}\n".encode(), codec.encode
    monkeypatch.setattr(codec, "encode", lambda m: encode(m).replace(ours, b"protocol 999\n"))
    assert main(["join", str(run.address), "--key_file", str(run.key_file)]) == 1
    assert "protocol version 999" in capsys.readouterr().err


def test_join_gives_up_when_no_run_answers(run, capsys):
    run.finish()
    assert main(["join", str(run.address), f"--key_file={run.key_file}", "--timeout=0.3"]) == 1
    assert f"no answer from a run at {run.address} in 0.3 s" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="pins to a core")
@pytest.mark.slow
def test_ctrl_c_twice_stops_all_of_a_joins_pinned_explorers(run):
    core = min(os.sched_getaffinity(0))
    command = [sys.executable, Path(__file__).parents[1] / "main.py", "join", str(run.address)]
    command += [f"--key_file={run.key_file}", "--num_explorers=2", f"--cores={core}"]
    join = run.stack.enter_context(subprocess.Popen(command, start_new_session=True))
    run.stack.callback(join.kill)
    run.wait(lambda: len(run.pool.names()) == 2 or join.poll() is not None)
    family = psutil.Process(join.pid).children(recursive=True)
    assert [p.cpu_affinity() for p in family if "explorer" in p.name()] == [[core], [core]]
    for _ in range(2):
        os.killpg(join.pid, signal.SIGINT)
        time.sleep(0.02)  # or the kernel would merge them
    assert join.wait() == 130
    assert all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in family)
    run.hear("left (remote explorers: 0)")
