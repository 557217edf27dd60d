"""What may cross the network: the codec, and the checks on a reply."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.collection import Collector
from dyna_dqn.mp.messages import Chunk, Collect, Imagine, Reply, Scores
from dyna_dqn.mp.remote import codec, protocol, vetting
from dyna_dqn.mp.remote.codec import BadMessageError
from dyna_dqn.mp.remote.protocol import FromGateway, ToGateway, Work
from dyna_dqn.specs import Episode, Spec, Transitions, Weights
from tests.agents import fake_actor

SPEC = Spec("discrete", (1,), num_actions=2, classes=(5,))
TASK = Collect(steps=3, episodes=3, epsilon=0.1)
HEAD = f"dyna-dqn protocol {protocol.VERSION}\n".encode()


def reply(seconds=0.5, **changes):
    """An episode of two steps, and the first step of another."""
    rows = Transitions(
        obs=np.int32([[0], [1], [0]]),
        action=np.int32([1, 0, 1]),
        reward=np.float32([0, 1, 0]),
        next_obs=np.int32([[1], [0], [1]]),
        terminated=np.array([False, True, False]),
        truncated=np.zeros(3, bool),
        successor=np.int32([1, 0, 0]),
    )
    rows = rows._replace(**{name: changes.pop(name) for name in rows._fields if name in changes})
    return Reply("a/b", 7, Chunk(rows, 3, [Episode(1.0, 2, True)])._replace(**changes), seconds)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (reply(), ToGateway),
        (Weights(3, np.float32([1.5, 2]), None), FromGateway),
        (Work(1, Imagine(np.ones((2, 3), np.uint8), None, 4, 0.2, float("inf"))), FromGateway),
        (Work(2, Imagine(None, TASK, 4, 0.2, 0.5)), FromGateway),
        (protocol.Enrol("launch", "host/name", "dyna"), ToGateway),
        (protocol.Dismissed(), FromGateway),
    ],
)
def test_a_message_comes_back_with_its_types(message, expected):
    assert repr(codec.decode(codec.encode(message), expected)) == repr(message)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        pickle.dumps(reply()),
        HEAD + b"[" * 100_000,
        HEAD + b'{"Knock": [1]}\n',
        HEAD + b'{"Knock": ["a", "b"]}\n',
        codec.encode(protocol.Dismissed()),
        codec.encode(protocol.Enrol("launch", "host/name", "evaluator")),
        codec.encode(reply())[:-1],
        codec.encode(reply()) + b"x",
        codec.encode(reply()).replace(b"int32", b"object"),
        codec.encode(reply()).replace(b"[3, 1]", b"[-1, 1]"),
        codec.encode(reply()).replace(b"[3, 1]", b"[1000000000000, 1000000000000]"),
        codec.encode(reply(real_steps=True)),
        codec.encode(reply(real_steps=10**30)),
        codec.encode(reply(truncated=np.uint8([0, 2, 0]).view(bool))),
        codec.encode(Reply("a/b", 7, Scores({}, {}, {}, 0.0), 0.5)),
    ],
    ids=lambda data: str(len(data)),
)
def test_malformed_bytes_are_refused(data):
    with pytest.raises(BadMessageError):
        codec.decode(data, ToGateway)


@settings(max_examples=300, deadline=None)
@given(st.data())
def test_a_damaged_reply_is_refused_or_fit_for_replay(draws):
    data = bytearray(codec.encode(reply()))
    start = draws.draw(st.integers(0, len(data) - 1))
    patch = draws.draw(st.binary(max_size=2) | st.sampled_from([b"-", b"9", b"[]", b"null"]))
    data[start : start + draws.draw(st.integers(0, 2))] = patch
    try:
        decoded = codec.decode(bytes(data), Reply)
        vetting.check_reply(decoded, TASK, SPEC)
    except BadMessageError:
        return
    rows = decoded.result.transitions
    assert rows.size == 3 and SPEC.valid(rows.obs).all() and np.isfinite(rows.reward).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"obs": np.zeros((3, 2), np.int32)}, "obs is int32"),
        ({"reward": np.zeros(3)}, "reward is float64"),
        ({"action": np.array(1, np.int32)}, "obs is"),
        ({"reward": np.float32([0, np.nan, 0])}, "not finite"),
        ({"obs": np.int32([[0], [1], [5]])}, "observation"),
        ({"next_obs": np.int32([[1], [0], [-1]])}, "observation"),
        ({"action": np.int32([0, 2, 0])}, "action"),
        ({"action": np.int32([0, -1, 0])}, "action"),
        ({"successor": np.int32([0, 0, 1])}, "outside the chunk"),
        ({"successor": np.int32([0, 0, -1])}, "outside the chunk"),
        ({"successor": np.int32([2, 0, 0])}, "next step"),
        ({"successor": np.int32([1, 1, 0])}, "next step"),
        ({"real_steps": 4}, "fit its order"),
        ({"real_steps": 2}, "fit its order"),
        ({"episodes": []}, "episodes do not match"),
        ({"episodes": [Episode(float("inf"), 2, None)]}, "impossible"),
        ({"episodes": [Episode(1.0, 0, None)]}, "impossible"),
        ({"dropped": 1}, "dropped"),
        ({"seconds": float("nan")}, "duration"),
    ],
)
def test_a_reply_that_no_explorer_could_make_is_refused(changes, cause):
    vetting.check_reply(reply(), TASK, SPEC)
    with pytest.raises(BadMessageError, match=cause):
        vetting.check_reply(reply(**changes), TASK, SPEC)


@pytest.mark.parametrize(
    "chunk",
    [
        Chunk(Transitions.empty(SPEC), 0, []),
        Chunk(Transitions.empty(SPEC, 7), 0, []),
        Chunk(Transitions.empty(SPEC, 7), 0, [], dropped=-2),
        Chunk(Transitions.empty(SPEC, 4), 1, []),
    ],
)
def test_rollouts_must_fit_their_order(chunk):
    task = Imagine(np.int32([[0], [1]]), None, horizon=3, epsilon=0.1, uncertainty_limit=1.0)
    vetting.check_reply(Reply("a/b", 0, Chunk(Transitions.empty(SPEC), 0, [], 2), 0.1), task, SPEC)
    with pytest.raises(BadMessageError, match="fit"):
        vetting.check_reply(Reply("a/b", 0, chunk, 0.1), task, SPEC)


@pytest.mark.parametrize("name", ["RandDistShift-v0", "CartPole-v1", "MiniGrid-Empty-5x5-v0"])
def test_what_real_explorers_make_is_accepted(name):
    config = Config(game=name, size_chunk=100, rollouts_per_order=100, horizon=4)
    game, rng = open_game(config), np.random.default_rng(0)
    spec = game.spec

    def check(task, chunk):
        data = codec.encode(Reply("a/b", 0, chunk, 0.1))
        assert len(data) <= vetting.size_limit(config, spec)
        vetting.check_reply(codec.decode(data, Reply), task, spec)

    def values(obs):
        return rng.random((len(obs), spec.num_actions))

    actor = Collector(game, 3, lambda: {"seed": int(rng.integers(1000))})
    for walk in (Collect(100, 1, 1.0), Collect(100, 100, 1.0)):
        rows, episodes = actor.collect(lambda obs: values(obs).argmax(1), *walk[:2])
        check(walk, Chunk(rows, rows.size, episodes))
    if dynamics := game.true_dynamics():
        rollout = {"horizon": 4, "epsilon": 0.5, "uncertainty_limit": 1.0}
        made = fake_actor(spec, config, dynamics, q_values=values).imagine(rows.obs, 4, 0.5)
        imagined, dropped = made.transitions, made.dropped
        check(Imagine(rows.obs, None, **rollout), Chunk(imagined, 0, [], dropped))
        check(Imagine(None, walk, **rollout), Chunk(imagined, rows.size, episodes, dropped))
