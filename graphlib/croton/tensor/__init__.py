"""The functions of symbolic tensors, by convention imported as `T`."""

# Each module lists its public names in `__all__`. `a as a` tells type checkers that `a` is public.
# ruff: noqa: F403, F405, I001
from croton import ops as _ops
from croton.gradient import Lop as Lop, Rop as Rop, grad as grad
from croton.gradient import hessian as hessian, jacobian as jacobian
from croton.graph import Constant as Constant, SharedVariable as SharedVariable
from croton.graph import TensorType as TensorType, TensorVariable as TensorVariable
from croton.graph import Variable as Variable
from croton.ops import constant as constant, switch as switch
from croton.ops.scalars import *
from croton.tensor import extra_ops as extra_ops, nnet as nnet, opt as opt, signal as signal
from croton.tensor import shared_randomstreams as shared_randomstreams, xlogx as xlogx
from croton.tensor.arguments import entries as entries
from croton.tensor.extra_ops import argsort as argsort, bincount as bincount, sort as sort
from croton.tensor.extra_ops import cumprod as cumprod, cumsum as cumsum
from croton.tensor.arithmetic import *
from croton.tensor.creation import *
from croton.tensor.diagonals import *
from croton.tensor.indexing import *
from croton.tensor.inputs import *
from croton.tensor.joining import *
from croton.tensor.products import *
from croton.tensor.reductions import *
from croton.tensor.shaping import *

# Theano has two names for each of these.
Elemwise, TensorConstant = _ops.Elementwise, Constant
as_tensor, stacklists = as_tensor_variable, stack
bitwise_and, bitwise_or, bitwise_xor, bitwise_not = and_, or_, xor, invert
floor_div, power, second, square, where = int_div, pow, fill, sqr, switch
