"""The parts of neural networks: activations, losses, convolution and batch normalisation."""

from croton.ops.scalars import sigmoid, softplus
from croton.tensor.nnet import abstract_conv, bn, conv
from croton.tensor.nnet.activations import (
    elu,
    hard_sigmoid,
    logsoftmax,
    relu,
    selu,
    softmax,
    softsign,
)
from croton.tensor.nnet.bn import batch_normalization
from croton.tensor.nnet.convolution import conv2d, conv2d_transpose, conv3d
from croton.tensor.nnet.losses import (
    binary_crossentropy,
    categorical_crossentropy,
    confusion_matrix,
    sigmoid_binary_crossentropy,
)

ultra_fast_sigmoid = sigmoid

__all__ = [
    "abstract_conv",
    "batch_normalization",
    "binary_crossentropy",
    "bn",
    "categorical_crossentropy",
    "confusion_matrix",
    "conv",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "elu",
    "hard_sigmoid",
    "logsoftmax",
    "relu",
    "selu",
    "sigmoid",
    "sigmoid_binary_crossentropy",
    "softmax",
    "softplus",
    "softsign",
    "ultra_fast_sigmoid",
]
