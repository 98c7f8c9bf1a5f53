"""A random program is lines of Python, so that one that fails can be read, cut down and rerun."""

import re
from dataclasses import dataclass, replace
from math import prod

import numpy as np

import croton
import croton.tensor as T
from croton.ifelse import ifelse
from croton.tensor.signal.pool import pool_2d

CALLS = 5
SPECIAL_FLOATS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 40.0, -40.0]


@dataclass(frozen=True)
class Leaf:
    """An input, a shared variable or a constant, with the recipe for its values."""

    kind: str
    seed: int
    special: bool = False
    ranges: tuple = ()  # for an index, its bounds in each call

    def __str__(self):
        return f"{self.kind} {self.seed}{' with special values' * self.special} {self.ranges or ''}"


@dataclass(frozen=True)
class Line:
    name: str
    dtype: str
    shapes: tuple  # one for each call
    source: str | Leaf

    def __str__(self):
        return self.name

    @property
    def ndim(self):
        return len(self.shapes[0])

    @property
    def size(self):
        return max(map(prod, self.shapes))

    @property
    def is_float(self):
        return self.dtype.startswith("float")

    @property
    def kind(self):
        return self.source.kind if isinstance(self.source, Leaf) else "expression"

    @property
    def reads(self):
        return re.findall(r"\bv\d+\b", self.source) if self.kind == "expression" else []

    def lengths(self, axis):
        return tuple(shape[axis] for shape in self.shapes)

    def sample(self, call):
        """Floats are multiples of 1/8, so that ties are common and short sums are exact."""
        leaf, shape = self.source, self.shapes[call]
        rng = np.random.default_rng([leaf.seed, 0 if leaf.kind == "constant" else call])
        if leaf.ranges:
            return np.asarray(rng.integers(*leaf.ranges[call], shape)).astype(self.dtype)
        if self.dtype == "bool":
            return np.asarray(rng.random(shape) < 0.5)
        whole = rng.integers(0 if self.dtype[0] == "u" else -12, 13, shape)
        values = np.array(whole / 8 if self.is_float else whole, self.dtype)
        if leaf.special:
            chosen = np.asarray(rng.random(shape) < min(0.2, 4 / max(1, values.size)))
            values[chosen] = rng.choice(special_values(self.dtype), chosen.sum())
        return values

    def build(self, variables):
        if self.kind == "expression":
            with croton.config.change_flags(floatX="float32"):
                return eval(
                    self.source, VOCABULARY | {name: variables[name] for name in self.reads}
                )
        if self.kind == "input":
            return T.TensorType(self.dtype, [False] * self.ndim)(self.name)
        return (croton.shared if self.kind == "shared" else T.constant)(self.sample(0))


@dataclass(frozen=True)
class Program:
    lines: tuple
    outputs: tuple  # names
    updates: tuple  # pairs of names

    def __str__(self):
        lines = [
            f"{n} = {n.source}  # {n.dtype} {' '.join(map(str, n.shapes))}" for n in self.lines
        ]
        updates = ", ".join(f"({target}, {value})" for target, value in self.updates)
        return "\n".join(
            [*lines, f"outputs = [{', '.join(self.outputs)}]", f"updates = [{updates}]"]
        )

    def pruned(self):
        """Without the lines that nothing needs."""
        needed = {*self.outputs, *(name for pair in self.updates for name in pair)}
        for line in reversed(self.lines):
            needed.update(line.reads if line.name in needed else [])
        return replace(self, lines=tuple(line for line in self.lines if line.name in needed))

    def build(self):
        variables = {}
        for line in self.lines:
            variables[line.name] = line.build(variables)
        return variables


def special_values(dtype):
    if dtype.startswith("float"):
        return np.array(SPECIAL_FLOATS, dtype)
    return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0], dtype)


def grad(cost, wrt):
    return T.grad(cost, wrt, disconnected_inputs="ignore")


def scan(*arguments, **options):
    return croton.scan(*arguments, **options)[0]


VOCABULARY = dict(croton=croton, T=T, grad=grad, ifelse=ifelse, pool_2d=pool_2d, scan=scan)
