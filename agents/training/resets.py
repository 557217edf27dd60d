"""Q forgets now and then, and learns again from replay."""

import math

from ...models.q_network import QNetwork
from ...settings.part import Part

_KEPT = 0.5
PART = Part(
    name="Resets",
    switch="resets",
    stage="update",
    line="at {resets} evenly spaced points of the run, move Q towards fresh weights",
    equation=r"\theta \leftarrow \kappa \, \theta + (1 - \kappa) \, \theta_0 \text{ at } "
    r"p = \frac{i}{R + 1}, \quad 1 \le i \le R",
    text="Many updates on few steps fit the first steps too well to learn from later ones. kappa "
    f"is {_KEPT} for the encoder and the first hidden layer, and 0 for all after them.",
    source="D'Oro, Schwarzer, Nikishin, Bacon, Bellemare and Courville (2023). Sample-efficient "
    "reinforcement learning by breaking the replay ratio barrier. ICLR.",
    symbols={"resets": "R"},
)


def is_due(resets: int, before: float, progress: float) -> bool:
    return math.floor(before * (resets + 1)) < min(math.floor(progress * (resets + 1)), resets)


def reset(network: QNetwork, fresh: QNetwork) -> None:
    early = [network.encoder, *network.side_encoders, *network.entries]
    early += [*network.hidden[:1], *network.norms[:1]]
    kept = {id(weight) for layer in early for weight in layer.weights}
    for own, new in zip(network.trainable_weights, fresh.trainable_weights, strict=True):
        share = _KEPT * (id(own) in kept)
        own.assign(share * own + (1 - share) * new)
