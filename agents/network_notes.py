"""What a description says of a run's networks."""

import inspect
from collections.abc import Iterator, Sequence

from ..config import Config
from ..models import registry
from ..models.encoders import Encoder
from ..models.world_models import WorldModel
from ..specs import Spec

Note = tuple[str, Sequence[str]]
"""A paragraph, and the works that it cites."""

_CATEGORIES: Note = "Classes are fitted by likelihood.", ()
_FITTING: dict[str, Note] = {
    "grid": _CATEGORIES,
    "discrete": _CATEGORIES,
    "vector": (
        "A vector's change is a mixture of Gaussians. The one with the nearest mean is fitted to a "
        "step, by its log-likelihood times its deviation, and the mixture's odds by cross-entropy "
        "on which that was.",
        (
            "Rupprecht et al. (2017). Learning in an uncertain world: representing ambiguity "
            "through multiple hypotheses. ICCV.",
            "Seitzer, Tavakoli, Antic and Martius (2022). On the pitfalls of heteroscedastic "
            "uncertainty estimation with probabilistic neural networks. ICLR.",
        ),
    ),
    "pixels": ("A frame is fitted by squared error, so the model gives its mean and no draw.", ()),
}
_OF_ENCODERS = {
    "centred": "Ye, Khalifa, Bontrager and Togelius (2020). Rotation, translation, and cropping "
    "for zero-shot generalization. IEEE Conference on Games.",
    "impala": "Espeholt et al. (2018). IMPALA: scalable distributed deep-RL with importance "
    "weighted actor-learner architectures. ICML.",
}
_DRAWING = (
    "It draws the next observation, then the ending, then the reward, and only what real steps "
    "could have shown: nothing whose odds are under one in all those steps, no reward from a bin "
    "that none fell in, and no entry of a vector beyond their range. The ending and the reward's "
    "bins are fitted by cross-entropy. Unused components of a mixture are pulled towards the steps "
    "that all of them miss. Its Adam has a beta_2 that rises from 0.99 to 0.999."
)


def of(config: Config, spec: Spec) -> Iterator[Note]:
    main, *others = spec.unmasked.leaves
    encoder = registry.load("type_extractor", config.type_extractor, Encoder)
    text = f"Q reads {main.kind} observations with the encoder {config.type_extractor}. "
    text += _summary(encoder)
    depth = max(encoder.hidden_layers - 1, 1) if others else encoder.hidden_layers
    if others:
        kinds = ", ".join(part.kind for part in others)
        text += f" The other parts ({kinds}) are flattened, or if images read by the encoder "
        text += "nature. Each part has one dense layer of its own, and then they are joined."
    layers = "One dense layer follows," if depth == 1 else f"{depth} dense layers follow, each"
    yield (
        f"{text} {layers} of {config.size_hidden} units.",
        [_OF_ENCODERS.get(config.type_extractor, "")],
    )
    if config.learns_model:
        model = registry.load("world_model", config.world_model, WorldModel)
        yield f"The world model is {config.world_model}. {_summary(model)}", ()
        if ":" not in config.world_model or model.row_losses is WorldModel.row_losses:
            yield from dict.fromkeys(_FITTING[part.kind] for part in (main, *others))
            yield _DRAWING, ()


def _summary(network: type) -> str:
    """The first paragraph of its own docstring."""
    text = inspect.cleandoc(vars(network).get("__doc__") or "").partition("\n\n")[0]
    return " ".join(text.replace("`", "").split())
