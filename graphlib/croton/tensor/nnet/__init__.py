"""The parts of neural networks: activations, losses, convolution and batch normalisation."""

# ruff: noqa: F403, I001
from croton.ops.scalars import sigmoid as sigmoid, softplus as softplus
from croton.tensor.nnet import abstract_conv as abstract_conv, bn as bn, conv as conv
from croton.tensor.nnet.activations import *
from croton.tensor.nnet.bn import batch_normalization as batch_normalization
from croton.tensor.nnet.convolution import *
from croton.tensor.nnet.losses import *

ultra_fast_sigmoid = sigmoid
