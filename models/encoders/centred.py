"""The general encoder for grids: a window around whatever the agent controls."""

import numpy as np
import tensorflow as tf

from ...config import Config
from ...specs import Array, Spec, Transitions
from ..inputs import features, flattened
from . import controlled
from .base import Encoder

_RADIUS = 5
_SECTOR_EDGES = (-3.5, -0.5, 0.5, 3.5)
_LEAST_STEPS = 200


class Centred(Encoder):
    """Centres the grid on the controlled object (Ye et al., 2020), without rotating it.

    Beside the window it gives the object's place, and which classes lie in each direction. Until
    such an object is found, or if there is none, the centre is the grid's own, and all is seen.
    """

    hidden_layers = 2
    xla = True

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        self.object = self.add_weight((sum(spec.classes),), "zeros", trainable=False)  # its planes
        self._table = np.zeros(
            (len(controlled.candidates(spec)), spec.num_actions, controlled.OUTCOMES)
        )
        # Of a channel that is on or off, one plane says it all.
        starts = np.cumsum([0, *spec.classes])
        self._shown = [
            p
            for s, n in zip(starts, spec.classes, strict=False)
            for p in range(s + (n == 2), s + n)
        ]

    def study(self, transitions: Transitions) -> None:
        """The first finding stands: another centre would change the meaning of every input."""
        if self.object.numpy().any():
            return
        if self.spec.has_agent:
            planes = np.arange(len(self.object.numpy()))
            self.object.assign(
                (planes >= self.spec.first_agent_class) & (planes < self.spec.classes[0])
            )
            return
        steps = transitions.take(~transitions.terminated)
        # Later, a policy that reacts to an object would make that object seem controlled.
        if steps.size and self._table[0].sum() < max(self.config.learning_starts, 2 * _LEAST_STEPS):
            self._table += controlled.tabulate(self.spec, steps.obs, steps.action, steps.next_obs)
            if (
                self._table[0].sum() >= _LEAST_STEPS
                and (found := controlled.choose(self._table)) is not None
            ):
                self.object.assign(controlled.candidates(self.spec)[found])

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        planes, sides = features(self.spec, obs), self.spec.shape[:2]
        mass = tf.tensordot(planes, tf.cast(self.object > 0, tf.float32), 1)  # averaging blurs it
        places = [_place(tf.reduce_sum(mass, axis=other)) for other in (2, 1)]
        shown = tf.gather(planes, self._shown, axis=-1)
        inside = tf.concat([shown, tf.ones_like(shown[..., :1])], axis=-1)
        seen = [*places, _view(inside, places, [_window(side) for side in sides])]
        if max(sides) > _RADIUS + 1:
            seen.append(tf.minimum(_view(shown, places, [_sectors(side) for side in sides]), 1))
        if max(sides) > 2 * _RADIUS + 1:
            seen.append(shown * tf.cast(tf.reduce_max(self.object) <= 0, tf.float32))
        return tf.concat([flattened(each) for each in seen], axis=1)


def _place(mass: tf.Tensor) -> tf.Tensor:
    """[batch, side] -> one-hot [batch, side], at the centre of mass, or else in the middle."""
    side = mass.shape[1]
    mass += 1e-6
    mean = tf.reduce_sum(mass * tf.range(side, dtype=tf.float32), 1) / tf.reduce_sum(mass, 1)
    return tf.one_hot(tf.cast(mean + 0.25, tf.int32), side)


def _view(planes: tf.Tensor, places: list[tf.Tensor], tables: list[Array]) -> tf.Tensor:
    """Each axis has a table: [the centre's place, a place in the view, a place in the grid]."""
    across, down = (tf.tensordot(p, t, 1) for p, t in zip(places, tables, strict=True))
    return tf.einsum("bjy,biyc->bijc", down, tf.einsum("bix,bxyc->biyc", across, planes))


def _offsets(side: int) -> Array:
    return (np.arange(side) - np.arange(side)[:, None])[:, None]


def _window(side: int) -> Array:
    radius = min(side - 1, _RADIUS)
    return np.asarray(_offsets(side) == np.arange(-radius, radius + 1)[:, None], np.float32)


def _sectors(side: int) -> Array:
    sector = np.digitize(_offsets(side), _SECTOR_EDGES)
    return np.asarray(sector == np.arange(len(_SECTOR_EDGES) + 1)[:, None], np.float32)
