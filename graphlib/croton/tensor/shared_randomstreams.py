"""Random tensors.

A draw is ordinary arithmetic: SplitMix64 of a shared 64-bit state and each element's position. So
it fuses with its neighbours, and gives the same numbers on any device and any number of threads.
"""

from __future__ import annotations

import hashlib
import math
import os
from typing import Any

import numpy as np

from croton import ops
from croton.compile.sharedvalue import shared
from croton.graph import SharedVariable, Variable, dtype_name, pickling
from croton.ops import as_variable, length, sizes
from croton.ops.scalars import cos, eq, log, minimum, sqrt
from croton.tensor.arguments import as_shape
from croton.tensor.arithmetic import cast, mul
from croton.tensor.creation import arange
from croton.tensor.extra_ops import argsort, cumsum
from croton.tensor.shaping import shape_padright

_GAMMA = 0x9E3779B97F4A7C15
# A call moves the state on by GAMMA positions, which spreads the calls evenly over the period.
_NEXT_CALL = _GAMMA * _GAMMA % 2**64


class RandomStreams:
    """A source of random variables. Each has one value within a call, and a new one in the next.

    `size` is a shape, which may be symbolic. Without one, a draw has the shape of its parameters.
    """

    def __init__(self, seed: Any = None) -> None:
        self._states: list[SharedVariable] = []
        self.seed(seed)

    def seed(self, seed: Any = None) -> None:
        """Restart every variable made so far, also inside compiled functions."""
        self._seed = os.urandom(16).hex() if seed is None else str(np.asarray(seed).tolist())
        for number, state in enumerate(self._states):
            state.set_value(self._first_state(number))

    def updates(self) -> list[tuple[SharedVariable, Variable | None]]:
        """Each state with its next value. Functions apply these by default."""
        return [(state, state.default_update) for state in self._states]

    state_updates = property(updates)

    def uniform(
        self,
        size: Any = None,
        low: Any = 0.0,
        high: Any = 1.0,
        ndim: int | None = None,
        dtype: Any = None,
        nstreams: Any = None,
    ) -> Variable:
        """Floats from `low` up to `high`."""
        unit = self._unit(_shape(size, ndim, low, high), dtype)
        return _scaled(unit, as_variable(high) - low, low)

    def normal(
        self,
        size: Any = None,
        avg: Any = 0.0,
        std: Any = 1.0,
        ndim: int | None = None,
        dtype: Any = None,
        nstreams: Any = None,
    ) -> Variable:
        """Gaussian floats, by the Box-Muller transform."""
        shape = _shape(size, ndim, avg, std)
        radius = sqrt(-2 * log(1 - self._unit(shape, dtype)))
        return _scaled(radius * cos(2 * math.pi * self._unit(shape, dtype)), std, avg)

    def binomial(
        self,
        size: Any = None,
        n: Any = 1,
        p: Any = 0.5,
        ndim: int | None = None,
        dtype: Any = "int64",
        nstreams: Any = None,
    ) -> Variable:
        """The number of successes in `n` trials, each with probability `p`."""
        shape, n, p = _shape(size, ndim, n, p), as_variable(n), as_variable(p)
        single = dtype_name(dtype) == "float32" if p.weak else p.dtype == "float32"
        precision = "float32" if single else "float64"
        if ops.constant_value(n) == 1:
            return cast(self._unit(shape, precision) < p, dtype)
        most = ops.as_size(n.max())
        successes = self._unit([*shape, most], precision) < shape_padright(p)
        return cast((successes & (arange(most) < shape_padright(n))).sum(axis=-1), dtype)

    def multinomial(
        self,
        size: Any = None,
        n: Any = 1,
        pvals: Any = (0.5, 0.5),
        ndim: int | None = None,
        dtype: Any = "int64",
        nstreams: Any = None,
    ) -> Variable:
        """How often each class along the last axis of `pvals` comes up in `n` trials."""
        pvals = as_variable(pvals)
        shape = sizes(pvals)[:-1] if size is None else as_shape(size, ndim)
        chosen = self._classes([ops.as_size(n), *shape], pvals)
        return cast(eq(shape_padright(chosen), arange(length(pvals, -1))).sum(axis=0), dtype)

    def random_integers(
        self,
        size: Any = None,
        low: Any = 0,
        high: Any = 1,
        ndim: int | None = None,
        dtype: Any = "int64",
    ) -> Variable:
        """Integers from `low` to `high`, both included."""
        span = cast(cast(high, "int64") - low + 1, "uint64")
        return cast(cast(self._bits(_shape(size, ndim, low, high)) % span, "int64") + low, dtype)

    def permutation(
        self, size: Any = None, n: Any = 1, ndim: int | None = None, dtype: Any = "int64"
    ) -> Variable:
        """Orderings of 0 to `n - 1`, along a new last axis."""
        return cast(argsort(self._bits([*_shape(size, ndim), ops.as_size(n)])), dtype)

    def shuffle_row_elements(self, input: Any) -> Variable:
        """`input` with each line along its last axis in an order of its own."""
        x = as_variable(input)
        return ops.take_along_axis(x, argsort(self._bits(sizes(x))), x.ndim - 1)

    def choice(
        self,
        size: Any = None,
        a: Any = 2,
        replace: bool = True,
        p: Any = None,
        ndim: int | None = None,
        dtype: Any = "int64",
    ) -> Variable:
        """Elements of the vector `a`, or of `arange(a)`, with probabilities `p` or equal ones."""
        a, shape = as_variable(a), _shape(size, ndim)
        pool = a if a.ndim else arange(a, dtype=dtype)
        weights = pool.ones_like("float64") if p is None else as_variable(p)
        if replace:
            return pool[self._classes(shape, weights)]
        # The first arrivals of a race with exponential waiting times, one runner for each element.
        waits = -log(1 - self._unit(sizes(pool), "float64")) / weights
        return pool[ops.Reshape()(argsort(waits)[: mul(*shape)], *shape)]

    def _classes(self, shape: list[Variable], weights: Variable) -> Variable:
        """Indices into the last axis of `weights`, each as likely as its weight."""
        edges = cumsum(cast(weights, "float64"), axis=-1)
        darts = shape_padright(self._unit(shape, "float64")) * edges[..., -1:]
        return minimum((edges <= darts).sum(axis=-1), length(weights, -1) - 1)

    def _unit(self, shape: list[Variable], dtype: Any) -> Variable:
        """Floats in [0, 1), with as many random bits as `dtype` can hold."""
        dtype = dtype_name(dtype)
        if dtype not in _SIGNIFICANDS:
            raise TypeError(f"this distribution gives floats, not {dtype}")
        digits, integer = _SIGNIFICANDS[dtype]
        return cast(cast(self._bits(shape) >> (64 - digits), integer), dtype) * 2.0**-digits

    def _bits(self, shape: list[Variable]) -> Variable:
        state = shared(self._first_state(len(self._states)), name="random state")
        state.default_update = state + np.uint64(_NEXT_CALL)
        self._states.append(state)
        position = ops.Reshape()(ops.Iota()(mul(*shape)), *shape)
        z = state + cast(position, "uint64") * np.uint64(_GAMMA)
        z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
        return z ^ (z >> 31)

    def _first_state(self, number: int) -> np.uint64:
        digest = hashlib.blake2b(f"{self._seed}/{number}".encode(), digest_size=8).digest()
        return np.uint64(int.from_bytes(digest, "little"))

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.record("streams", self._seed, self._states)

    @classmethod
    def restore(cls, seed: str, states: list[SharedVariable]) -> RandomStreams:
        streams = cls()
        streams._seed, streams._states = seed, states
        return streams


# Signed integers, because vector units convert those to floats in one instruction.
_SIGNIFICANDS = {"float32": (24, "int32"), "float64": (53, "int64")}


def _shape(size: Any, ndim: int | None, *parameters: Any) -> list[Variable]:
    if size is not None:
        return as_shape(size, ndim)
    return sizes(mul(*parameters))


def _scaled(draw: Variable, factor: Any, offset: Any) -> Variable:
    """`draw * factor + offset` in the dtype of `draw`, without the steps that would do nothing."""
    factor, offset = as_variable(factor), as_variable(offset)
    result = draw if ops.constant_value(factor) == 1 else draw * factor
    return cast(result if ops.constant_value(offset) == 0 else result + offset, draw.dtype)
