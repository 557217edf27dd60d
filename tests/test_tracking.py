"""The encoder for images, and its search for the controlled sprite."""

import numpy as np
import pytest
import scipy.signal
import scipy.stats

from dyna_dqn.config import Config
from dyna_dqn.envs.contingency import dependence
from dyna_dqn.models.encoders import sprite
from dyna_dqn.models.encoders.tracking import Tracking
from dyna_dqn.specs import HEADINGS, Spec, Transitions

SIDE = 32
PLAYER, STRANGER = (250, 40, 40), (160, 250, 90)


def drawn(scene, *things):
    image = scene.copy()
    for (y, x), colour in things:
        image[y - 2 : y + 3, x - 2 : x + 3] = colour[: scene.shape[-1]]
    return image


def studied(channels, obeys):
    """Both things move a pixel at each step, over scenes that differ from one step to the next."""
    spec, rng = Spec("pixels", (1, SIDE, SIDE, channels), 4), np.random.default_rng(0)
    encoder, steps = Tracking(spec, Config()), Transitions.empty(spec, 500)
    for _ in range(sprite.STEPS // steps.size):
        assert not encoder.sprite.numpy().any()
        steps.action[:] = rng.integers(4, size=steps.size)
        for row, action in enumerate(steps.action):
            scene = rng.integers(100, size=spec.shape[1:], dtype=np.uint8)
            places = rng.integers(3, SIDE - 3, size=(2, 2))
            moves = np.array(HEADINGS)[[rng.integers(4), action if obeys else rng.integers(4)]]
            for images, where in ((steps.obs, places), (steps.next_obs, places + moves)):
                images[row] = drawn(scene, *zip(where, (STRANGER, PLAYER), strict=True))
        encoder.study(steps)
    return encoder, steps


@pytest.mark.parametrize("channels", [1, 3])
def test_the_sprite_that_obeys_is_found_and_then_stands(channels):
    encoder, steps = studied(channels, obeys=True)
    scene = np.full((SIDE, SIDE, channels), 50, np.uint8)
    images = [drawn(scene, ((5, 27), PLAYER), ((20, 9), STRANGER)), scene]
    found = sprite.locate(encoder.sprite.value, sprite.colours(np.array(images)))
    assert found.numpy().tolist() == [[5, 27], [16, 16]]

    before = encoder(steps.obs[:3]).numpy()
    encoder.study(steps._replace(obs=255 - steps.obs))
    assert np.array_equal(encoder(steps.obs[:3]), before)

    encoder.background.assign(scene)

    def near(player, stranger):
        image = drawn(scene, (player, PLAYER), (stranger, STRANGER))
        return encoder(image[None, None]).numpy()[0, : 16 * 16 * 8]

    assert np.allclose(near((10, 10), (16, 13)), near((18, 14), (24, 17)), atol=1e-4)
    assert not np.allclose(near((10, 10), (16, 13)), near((18, 14), (12, 17)), atol=1e-2)


def test_no_sprite_is_found_where_nothing_obeys():
    encoder, _ = studied(3, obeys=False)
    assert encoder.studied.numpy() == 1
    assert not encoder.sprite.numpy().any()


def test_patches_are_a_convolution_of_the_image_less_its_background():
    spec, rng = Spec("pixels", (2, 21, 40, 4), 2), np.random.default_rng(0)
    encoder, steps = Tracking(spec, Config()), Transitions.empty(spec, 6)
    steps.obs[:] = rng.integers(256, size=steps.obs.shape)
    for half in (slice(2), slice(2, None)):
        encoder.study(steps.take(half))
    newest, emphasis = steps.obs[:, -1], rng.uniform(0.5, 2, sprite.COLOURS)
    encoder.emphasis.assign(emphasis)
    scaled = (steps.obs[0] - newest.mean(axis=0)) / np.sqrt(newest.var(axis=0).mean())
    scaled *= emphasis[steps.obs[0] // 16 @ [256, 16, 1, 0]][..., None]
    scaled = np.pad(scaled, ((0, 0), (0, 0), (0, 2), (0, 0)))
    kernels = np.moveaxis(encoder.kernel.numpy().reshape(2, 3, 3, 4, -1), -1, 0)
    kernels = kernels - kernels.mean(axis=(2, 3), keepdims=True) / 2
    seen = [scipy.signal.correlate(scaled, k, "valid")[0, ::3, ::3, 0] for k in kernels]
    expected = np.maximum(np.maximum(np.stack(seen, axis=-1), 0) @ encoder.mix.numpy(), 0)
    assert np.allclose(encoder._patches(steps.obs[:1])[0], expected, atol=1e-4)
    assert encoder(steps.obs).shape == (6, 7 * 14 * 8 + 26)


def test_scenery_fades_beside_what_moves_and_the_variance_is_kept():
    """Each level has a plain scene of its own. A fifth of the square's pixels change in a step."""
    spec = Spec("pixels", (1, SIDE, SIDE, 3), 4)
    encoder, steps = Tracking(spec, Config()), Transitions.empty(spec, 200)
    for row in range(steps.size):
        scene = np.full(spec.shape[1:], 200 * (row % 2), np.uint8)
        steps.obs[row], steps.next_obs[row] = (drawn(scene, ((9, x), PLAYER)) for x in (9, 10))
    encoder.study(steps)
    emphasis = encoder.emphasis.numpy()[sprite.colours(steps.obs).numpy()]
    ratio = np.sqrt((1 / 5 + 0.002) / (5 / (SIDE**2 - 25) + 0.002))
    assert emphasis[:2, 0, 9, 9] / emphasis[:2, 0, 0, 0] == pytest.approx([ratio] * 2, rel=0.01)
    centred = steps.obs - steps.obs.mean(axis=0)
    assert np.mean((centred * emphasis[..., None]) ** 2) == pytest.approx(centred.var(), rel=1e-3)


def test_dependence_is_the_g_test():
    counts = np.random.default_rng(0).integers(1, 30, size=(1, 4, 5))
    theirs = scipy.stats.chi2_contingency(counts[0], lambda_="log-likelihood")
    assert np.allclose(np.ravel(dependence(counts)), [theirs.statistic, theirs.dof])
