"""Q's weights shrink unless the data keeps them up."""

from typing import Any

from ...models.adam import Adam
from ...settings.part import Part

PART = Part(
    name="Weight decay",
    switch="weight_decay",
    stage="update",
    line="shrink Q's matrices by {weight_decay} times the learning rate",
    equation=r"W \leftarrow (1 - \eta \, \lambda_W) \, W",
    text="Where no state comes twice, Q can learn each step's luck by heart, and its maximum then "
    "adds the luck up. Decay keeps only what many steps agree on. Only layers' kernels decay.",
    source="Loshchilov and Hutter (2019). Decoupled weight decay regularization. ICLR.",
    symbols={"weight_decay": r"\lambda_W"},
)


def optimizer(weights: list[Any], lr: float, weight_decay: float) -> Adam:
    adam = Adam(lr, epsilon=1e-6, weight_decay=weight_decay or None)
    adam.exclude_from_weight_decay([each for each in weights if each.name != "kernel"])
    adam.build(weights)
    return adam
