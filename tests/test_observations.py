"""How observations are read: their kinds, their values, stacks and the way back."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces as s
from gymnasium.utils.env_checker import data_equivalence
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX
from minigrid.core.world_object import Key
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper

from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.errors import UsageError
from dyna_dqn.mp import game_checks, preflight
from tests.cues import marked, showing

U8, F32 = np.uint8, np.float32
CAMERA = s.Box(0, 255, (16, 20, 3), U8)


def game_of(space, draw=None, **settings):
    def sample(sign, rng):
        space.seed(int(rng.integers(1000)))
        return space.sample()

    return open_game(Config(game=showing(space, draw or sample), **settings))


def episode(game, steps=3):
    with game.make() as env:
        return [env.reset(seed=0)[0], *(env.step(0)[0] for _ in range(steps))]


def parts(game):
    return [(part.kind, part.shape) for part in game.spec.leaves]


SPACES = [
    (s.Discrete(4, start=-2), [("discrete", (1,))]),
    (s.MultiDiscrete([2, 5]), [("discrete", (2,))]),
    (s.Tuple([s.Discrete(3), s.MultiBinary(2)]), [("discrete", (3,))]),
    (s.Box(0, 1, (5,), np.int8), [("discrete", (5,))]),
    (s.Box(-1, 1, (2, 3)), [("vector", (6,))]),
    (s.Box(-np.inf, np.inf, (30, 20)), [("vector", (600,))]),
    (s.Box(0, 255, (128,), U8), [("vector", (128,))]),
    (s.Box(0, 5, (4, 6), np.int64), [("grid", (4, 6, 1))]),
    (s.Box(-1, 1, (3, 3), np.int8), [("grid", (3, 3, 1))]),
    (s.Box(0, 1, (2, 6, 6), U8), [("grid", (6, 6, 2))]),
    (s.Box(0, 1, (12, 8, 8), bool), [("grid", (8, 8, 12))]),
    (s.Box(0, 1, (3, 5, 7), U8), [("grid", (5, 7, 3))]),
    (s.Box(0, 1, (6, 7, 2), U8), [("grid", (6, 7, 2))]),
    (s.MultiBinary((4, 4, 3)), [("grid", (4, 4, 3))]),
    (s.Box(0, 255, (32, 24, 3), U8), [("pixels", (1, 32, 24, 3))]),
    (s.Box(0, 255, (3, 32, 24), U8), [("pixels", (1, 32, 24, 3))]),
    (s.Box(0, 255, (4, 32, 24), U8), [("pixels", (1, 32, 24, 4))]),
    (s.Box(0, 255, (19, 19, 17), U8), [("pixels", (1, 19, 19, 17))]),
    (s.Box(0, 255, (2, 3, 32, 24), U8), [("pixels", (2, 32, 24, 3))]),
    (s.Box(0, 255, (16, 16, 3), np.int64), [("pixels", (1, 16, 16, 3))]),
    (s.Dict(a=s.Box(0, 1, (2,)), b=s.Discrete(3)), [("vector", (2,)), ("discrete", (1,))]),
    (
        s.Dict(a=s.Discrete(3), b=s.Tuple([s.Box(0, 9, ()), CAMERA]), c=s.Box(0, 2, (3, 3), U8)),
        [("pixels", (1, 16, 20, 3)), ("grid", (3, 3, 1)), ("vector", (1,)), ("discrete", (1,))],
    ),
]


@pytest.mark.parametrize(("space", "expected"), SPACES, ids=str)
@pytest.mark.parametrize("frames", [1, 3])
def test_each_space_is_stored_in_its_own_kind_and_comes_back_whole(space, expected, frames):
    game = game_of(space, frame_stack=frames)
    if frames > 1:
        expected = [
            (kind, (3 * shape[0], *shape[1:]) if kind == "pixels" else (*shape[:-1], 3 * shape[-1]))
            for kind, shape in expected
        ]
    assert parts(game) == expected
    stored = game.encode(own := episode(game))
    assert (stored.shape[1:], stored.dtype) == (game.spec.shape, game.spec.dtype)
    assert game.spec.valid(stored).all()
    assert game.picture(stored[0]).shape[2] == 3
    for back, obs in zip(game.decode(stored, own[::-1]), own, strict=True):
        flat = [s.flatten(game.observation_space, each) for each in (back, obs)]
        assert data_equivalence(*flat) and game.observation_space.contains(back)


def test_a_stack_has_its_newest_frame_first_whoever_made_it():
    space = s.Box(0, 3, (2, 2), U8)
    ours = game_of(space, frame_stack=2)
    theirs = game_of(
        space, wrappers=[{"gymnasium.wrappers:FrameStackObservation": {"stack_size": 2}}]
    )
    assert ours.spec == theirs.spec and ours.spec.frames == 2
    stack = episode(ours)[-1]
    assert np.array_equal(ours.encode([stack])[0], np.stack([stack[1], stack[0]], axis=-1))


@pytest.mark.parametrize(
    ("space", "value", "read_as", "stored"),
    [
        (s.Box(0, 1, (16, 16, 3)), 0.8, "pixels:0:1:strict", 204),
        (s.Box(-1, 1, (3, 16, 16)), 0.6, "pixels:-1:1:strict", 204),
        (s.Box(0, 255, (16, 16, 3)), 0.8, "pixels:0:1:strict", 204),
        (s.Box(0, 1, (16, 16, 3)), 204, "pixels:0:255:strict", 204),
        (s.Box(-np.inf, np.inf, (16, 16, 1)), 0.8, "pixels:0:1:strict", 204),
        (s.Box(0, 1, (2, 6, 6)), 1, "grid_first", 1),
        (s.Box(0, 1, (2, 16, 16)), 1, "grid_first", 1),
        (s.Box(0, 1, (19, 19, 17)), 1, "grid", 1),
        (s.Box(0, 255, (32, 32, 3), U8), 3, "pixels", 3),
        (s.Box(0, 65536, (4, 4), int), 4, "vector", 4),
        (s.Box(0, 1, (3,), np.int8), 6, "vector", 6),
        (s.Box(0, 1, (6, 6)), 0.5, "vector", 0.5),
        (s.Box(0, 255, (6, 6), U8), 3, "grid:32", 3),
        (s.Box(0, 255, (20, 20), U8), 3, "grid:32", 3),
    ],
)
def test_values_settle_what_a_space_leaves_open(space, value, read_as, stored):
    game = game_of(space, marked(space.shape, space.dtype, value))
    assert game.config.read_as == read_as
    assert game.encode(episode(game)).max() == stored


@pytest.mark.parametrize(
    ("space", "draw", "message"),
    [
        (CAMERA, marked(CAMERA.shape, F32, 0.8), "declared as uint8.*float32 value 0.8"),
        (CAMERA, marked(CAMERA.shape, int, 300), "value 300"),
        (s.Box(0, 3, (4, 4), int), marked((4, 4), float, 0.5), "value 0.5"),
        (s.Box(0, 3, (4, 4), U8), marked((4, 4), int, 256), "value 256"),
        (s.Discrete(3), lambda sign, rng: sign / 4, "declared as int64"),
        (s.Discrete(2), lambda sign, rng: sign, "value 2:"),
        (s.Box(0, 1, (3,)), marked((4,), F32), r"shape \(3,\)"),
        (s.Dict(a=s.Discrete(3)), lambda sign, rng: {"b": sign}, "at a"),
        (s.Dict(a=s.Discrete(3), b=s.Sequence(s.Discrete(2))), None, "{b: ignore}"),
    ],
)
def test_values_that_contradict_the_space_are_named_before_any_work(space, draw, message):
    with pytest.raises(UsageError, match=message):
        preflight.check_settings(game_of(space, draw).config)


def test_frames_that_really_shift_are_a_stack():
    def stacked():
        space = s.Box(0, 255, (16, 16), U8)
        inner = showing(space, marked(space.shape, U8, 200))()
        return Times(gym.wrappers.FrameStackObservation(inner, 4), U8(1))

    assert parts(open_game(Config(game=stacked))) == [("pixels", (4, 16, 16, 1))]


@pytest.mark.parametrize("space", [s.Box(0, 1e4, (30, 16)), s.Box(-np.inf, np.inf, (20, 20, 5))])
def test_a_table_of_numbers_is_not_squeezed_into_an_image(space):
    def draw(sign, rng):
        table = np.zeros(space.shape, F32)
        table[..., 0], table.flat[1] = 5000.5, sign
        return table

    assert game_of(space, draw).spec.kind == "vector"


@pytest.mark.parametrize(
    ("space", "draw"),
    [
        (s.Box(0, 2e9, (2,), np.float64), lambda sign, rng: np.array([1.7e9 + sign, rng.random()])),
        (s.Text(3, charset=".@"), lambda sign, rng: "." * sign + "@"),
    ],
)
def test_a_reading_that_erases_what_varies_must_be_asked_for(space, draw):
    game = game_of(space, draw)
    with pytest.raises(UsageError, match="what varies in observation is lost"):
        game_checks.fit_to_game(game.config, game)
    asked = game_of(space, draw, read_as=game.config.read_as)
    game_checks.fit_to_game(asked.config, asked)


def test_a_huge_table_of_states_must_be_asked_for():
    game = game_of(s.Discrete(20_000), lambda sign, rng: 3000 * sign)
    with pytest.raises(UsageError, match=r"one of 20,000 values.*--read_as discrete"):
        game_checks.fit_to_game(game.config, game)
    asked = game_of(s.Discrete(20_000), lambda sign, rng: 3000 * sign, read_as="discrete")
    assert game_checks.fit_to_game(asked.config, asked).read_as == "discrete"


def test_an_image_is_clipped_only_to_a_range_that_was_asked_for():
    space = s.Box(-np.inf, np.inf, (16, 16, 1))
    dim, bright = marked(space.shape, F32, 0.8), np.full(space.shape, 3, F32)
    with pytest.raises(UsageError, match=r"holds 3, .* from 0 to 1.*pixels:LOW:HIGH"):
        game_of(space, dim).encode([bright])
    assert game_of(space, dim, read_as="pixels:0:1").encode([bright]).min() == 255


@pytest.mark.parametrize("wrapper", ["RGBImgPartialObsWrapper", "OneHotPartialObsWrapper"])
def test_minigrids_wrappers_of_the_partial_view_get_that_view(wrapper):
    config = Config(game="MiniGrid-DoorKey-8x8-v0", wrappers=f"minigrid.wrappers:{wrapper}")
    assert not preflight.check_settings(config).spec.main.has_agent


def test_a_setting_overrides_the_reading():
    space = s.Dict(camera=CAMERA, count=s.Box(0, 5, (2,), int), note=s.Text(5))
    game = game_of(space, read_as="{camera: ignore, count: discrete}")
    assert game.config.read_as == {"camera": "ignore", "count": "discrete", "note": "words"}
    assert str(game.encoding) == "count as 2 discrete values; note as words"
    for read_as, message in (
        ("{camra: grid}", "Did you mean camera"),
        ("{count: grd}", "Did you mean grid"),
        ("{count: grid}", "no grid"),
        ("{note: vector}", "is a Text"),
    ):
        with pytest.raises(UsageError, match=message):
            game_of(space, read_as=read_as)


def test_runs_stored_before_the_setting_keep_their_one_part():
    def stored(game):
        added = ("read_as", "action_mask", "normalize", "wrappers", "frame_stack")
        settings = {k: v for k, v in Config(game=game).as_dict().items() if k not in added}
        return open_game(Config.from_stored(settings))

    space = s.Dict(camera=CAMERA, hand=s.Discrete(3))
    game = stored(game_of(space).config.game)
    (obs,) = episode(game, 0)
    assert np.array_equal(game.encode([obs])[0], s.flatten(space, obs))
    assert parts(stored(game_of(s.Box(0, 1, (2, 6, 6), U8)).config.game)) == [("grid", (2, 6, 6))]
    assert parts(stored("Taxi-v4")) == [("discrete", (1,))]
    assert parts(stored("MiniGrid-Fetch-5x5-N2-v0")) == [("grid", (5, 5, 2))]


def test_a_network_of_the_users_own_gets_the_reading_that_any_other_does():
    space, encoder = s.Dict(a=s.Box(0, 1, (2,)), b=s.Discrete(3)), "examples.encoder:Shadows"
    assert parts(game_of(space, type_extractor=encoder, read_as="single")) == [("vector", (5,))]
    assert len(parts(game_of(space, type_extractor=encoder))) == 2


@pytest.mark.parametrize(
    ("wrap", "side", "has_agent"),
    [(ImgObsWrapper, 7, False), (lambda env: ImgObsWrapper(FullyObsWrapper(env)), 16, True)],
)
def test_minigrids_image_alone_is_still_a_grid(wrap, side, has_agent):
    spec = open_game(Config(game=lambda: wrap(gym.make("MiniGrid-Empty-16x16-v0")))).spec
    assert (spec.kind, spec.shape, spec.has_agent) == ("grid", (side, side, 2), has_agent)


@pytest.mark.parametrize("frames", [1, 2])
def test_the_agent_sees_what_it_carries_and_what_the_mission_names(frames):
    game = open_game(Config(game="BabyAI-PutNextLocal-v0", frame_stack=frames))
    with game.make() as env:
        env.reset(seed=0)
        world = env.unwrapped
        world.carrying, moved, fixed = Key("blue"), world.instrs.desc_move, world.instrs.desc_fixed
        obs = env.step(0)[0]
    grid, carried, words = (part[0] for part in game.spec.split(game.encode([obs])))
    assert carried[1] == COLOR_TO_IDX["blue"] and words.sum() >= 5
    image = obs["image"][-1] if frames > 1 else obs["image"]
    for mark, thing in ((1, moved), (2, fixed)):
        named = (image[..., 0] == OBJECT_TO_IDX[thing.type]) & (
            image[..., 1] == COLOR_TO_IDX[thing.color]
        )
        assert named.any() and np.array_equal(grid[..., 2] == mark, named)
    (back,) = game.decode(game.encode([obs]), [obs])
    assert all(np.array_equal(back[key], obs[key]) for key in obs)


def test_wrappers_take_arguments_and_apply_in_order():
    scale = "{tests.test_observations:Times: {factor: 3}}"
    words = f"[{scale}, gymnasium.wrappers:TimeAwareObservation]"
    plain, wrapped = (
        episode(open_game(Config(game="CartPole-v1", wrappers=w)), 2) for w in ([], words)
    )
    assert wrapped[2] == pytest.approx([*3 * plain[2], 2])
    for wrappers, message in (
        ("Times", "module:Class"),
        ("gymnasium.wrappers:TimeLimt", "Did you mean"),
    ):
        with pytest.raises(UsageError, match=message):
            Config(game="CartPole-v1", wrappers=wrappers).settled()


class Times(gym.ObservationWrapper):
    def __init__(self, env, factor):
        super().__init__(env)
        self.observation = lambda obs: factor * obs


def test_true_dynamics_are_withdrawn_when_wrappers_may_change_the_rules():
    with pytest.raises(UsageError, match="needs true dynamics"):
        preflight.check_settings(Config(frame_stack=2, learn_dyna_model=0))
