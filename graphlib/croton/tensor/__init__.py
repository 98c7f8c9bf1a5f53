"""The functions of symbolic tensors, by convention imported as `T`."""

# The imports below are the public names, packed by topic.
# ruff: noqa: F401, F403, F405, I001
# fmt: off
from croton.gradient import Lop, Rop, grad, hessian, jacobian
from croton.graph import Constant, SharedVariable, TensorType, TensorVariable, Variable
from croton.ops import Elementwise as Elemwise, constant, switch
from croton.ops.scalars import *
from croton.tensor import extra_ops, nnet, opt, shared_randomstreams, signal, xlogx
from croton.tensor.arguments import entries
from croton.tensor.arithmetic import (
    add, cast, clip, copy, deg2rad, exp2, inv, iround, isclose, largest, log2, log10, mul, pow, psi,
    rad2deg, round, smallest, sqr,
)
from croton.tensor.creation import (
    alloc, arange, as_tensor_variable, eye, fill, identity_like, ones, ones_like, tri, zeros,
    zeros_like,
)
from croton.tensor.diagonals import diag, diagonal, trace, tril, triu
from croton.tensor.extra_ops import argsort, bincount, cumprod, cumsum, sort
from croton.tensor.indexing import (
    compress, flatnonzero, inc_subtensor, nonzero, nonzero_values, set_subtensor, subtensor, take,
)
from croton.tensor.inputs import (
    tensor, scalar, vector, matrix, tensor3, tensor4, tensor5, row, col,
    bscalar, bvector, bmatrix, btensor3, btensor4, btensor5, brow, bcol,
    wscalar, wvector, wmatrix, wtensor3, wtensor4, wtensor5, wrow, wcol,
    iscalar, ivector, imatrix, itensor3, itensor4, itensor5, irow, icol,
    lscalar, lvector, lmatrix, ltensor3, ltensor4, ltensor5, lrow, lcol,
    fscalar, fvector, fmatrix, ftensor3, ftensor4, ftensor5, frow, fcol,
    dscalar, dvector, dmatrix, dtensor3, dtensor4, dtensor5, drow, dcol,
    scalars, iscalars, lscalars, fscalars, dscalars, rows, cols,
    vectors, ivectors, lvectors, fvectors, dvectors,
    matrices, imatrices, lmatrices, fmatrices, dmatrices,
)
from croton.tensor.joining import (
    concatenate, horizontal_stack, join, repeat, roll, split, stack, tile, vertical_stack,
)
from croton.tensor.products import (
    batched_dot, batched_tensordot, dot, einsum, matmul, nearest, outer, tensordot,
)
from croton.tensor.reductions import (
    all, allclose, any, argmax, argmin, max, max_and_argmax, mean, min, norm, prod, ptp, std, sum,
    var,
)
from croton.tensor.shaping import (
    addbroadcast, dimshuffle, flatten, patternbroadcast, reshape, shape, shape_padaxis,
    shape_padleft, shape_padright, specify_shape, squeeze, swapaxes, transpose, unbroadcast,
)
# fmt: on

# Theano has two names for each of these.
TensorConstant = Constant
as_tensor, stacklists = as_tensor_variable, stack
bitwise_and, bitwise_or, bitwise_xor, bitwise_not = and_, or_, xor, invert
floor_div, power, second, square, where = int_div, pow, fill, sqr, switch
