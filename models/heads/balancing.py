"""An observation's parts reach Q at one width and one scale."""

import keras
from keras import layers

from ...config import Config
from ...settings.part import Part

PART = Part(
    name="Balanced inputs",
    switch="balance_inputs",
    stage="network",
    line="normalise the features of each part of the observation before they are joined",
    equation=r"h_j = \mathrm{ReLU}\big(\mathrm{LayerNorm}(W_j f_j + b_j)\big)",
    text="Here f is what one part's encoder gives. Without the normalisation, an image can drown a "
    "sensor beside it.",
    source="Ba, Kiros and Hinton (2016). Layer normalization. arXiv:1607.06450.",
)


def entry(config: Config) -> keras.Sequential:
    norm = [layers.LayerNormalization()] if config.balance_inputs else []
    return keras.Sequential([layers.Dense(config.size_hidden), *norm, layers.ReLU()])
