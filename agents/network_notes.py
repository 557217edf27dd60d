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
    "objects": (
        "Each object vanishes, stays or makes one of three moves, which are logistic over whole "
        "pixels and fitted by likelihood. New objects are fitted as a Poisson process.",
        ("Salimans, Karpathy, Chen and Kingma (2017). PixelCNN++. ICLR.",),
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
_READINGS: dict[str, Note] = {
    "objects": (
        "A frame is read as a set of objects: patches of one colour that differ from a learned "
        "background, joined where they touch. Each has a kind, which is its colour, and a box. "
        "Over a stack of frames it has the box's last change too. The one whose movement depends "
        "most on the action has a kind of its own.",
        (
            "Liang, Machado, Talvitie and Bowling (2016). State of the art control of Atari games "
            "using shallow reinforcement learning. AAMAS.",
            "Bellemare, Veness and Bowling (2012). Investigating contingency awareness using Atari "
            "2600 games. AAAI.",
        ),
    ),
    "tiles": (
        "A frame is read as a grid of tiles, each of which takes the nearest code in a fixed "
        "codebook. Codes that drift into each other are one class.",
        (
            "Dedieu et al. (2025). Improving transformer world models for data-efficient RL. "
            "arXiv:2502.01591.",
        ),
    ),
}


def of_reading(config: Config) -> list[Note]:
    return [note for name, note in _READINGS.items() if config.read_as == name]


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
