"""A program while it is being written. Each line is evaluated at once, so its shapes are known."""

from math import prod

from .evaluation import evaluate
from .program import CALLS, Leaf, Line

FLOATS = ["float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = [*FLOATS, *INTEGERS, "bool"]

TILE_EDGES = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 15, 16, 17, 23, 24, 25, 31, 32, 33, 47, 48, 49]
LONG_LENGTHS = [63, 64, 65, 96, 127, 128, 129, 200, 257, 513, 1000, 4097, 20_001, 140_003]


class Draft:
    def __init__(self, rng):
        self.rng, self.lines, self.variables = rng, [], {}
        self.values = [{} for _ in range(CALLS)]
        self.room = rng.choice([300, 3000, 3000, 20_000, 150_000])  # elements in one tensor
        self.float = rng.choice(["float32", "float32", "float64"])
        self.special, self.mixed = self.chance(0.25), self.chance(0.35)
        self.ragged = rng.choice([0, 0, 0, 0, 1, 2])  # how many more lengths may vary between calls

    def chance(self, probability):
        return self.rng.random() < probability

    def one_of(self, *options):
        return self.rng.choice(options)

    def dtype(self):
        return self.rng.choice(DTYPES) if self.mixed and self.chance(0.6) else self.float

    def length(self, most):
        """The length of a new axis in each call."""
        options = [n for n in TILE_EDGES + LONG_LENGTHS if n <= max(1, most)]
        options = options[-6:] if self.chance(0.4) else options
        return self.in_each_call(lambda: 0 if self.chance(0.01) else self.rng.choice(options))

    def in_each_call(self, draw):
        """The first two calls agree, so that the second meets what the first has left behind."""
        first = draw()
        if self.ragged and self.chance(0.5):
            self.ragged -= 1
            return (first, first, *(draw() for _ in range(CALLS - 2)))
        return fixed(first)

    def lengths(self, ndim, room=None):
        axes = []
        for left in range(ndim, 0, -1):
            free = (room or self.room) / max(1, prod(map(max, axes)))
            axes.append(self.length(free ** min(1, self.rng.uniform(1, 1.5) / left)))
        return self.rng.sample(axes, ndim)

    def leaf(self, axes, dtype=None, kind=None, ranges=()):
        """`axes` holds each axis's length in each call."""
        shapes = tuple(tuple(axis[call] for axis in axes) for call in range(CALLS))
        if max(map(prod, shapes)) > 4 * self.room:
            raise ValueError("too large")
        # The lengths of inputs are the ones that a routine can leave open.
        kinds = ["input"] * 4 + (
            ["shared"] * 3 + ["constant"] if len(set(shapes)) == 1 else ["shared"]
        )
        leaf = Leaf(kind or self.rng.choice(kinds), self.rng.randrange(1000), self.special, ranges)
        line = Line(f"v{len(self.lines)}", dtype or self.dtype(), shapes, leaf)
        variable = line.build(self.variables)
        for call, values in enumerate(self.values):
            values[variable] = line.sample(call)
        return self.add(line, variable)

    def index(self, axes, lengths, wrap=True):
        """An input of valid positions along an axis with these lengths."""
        if not all(lengths):
            raise IndexError("no position is valid")
        dtype = self.one_of("int32", "int64", "int8", "uint8", "uint64")
        lengths = [min(n, 127) if "8" in dtype else n for n in lengths]
        ranges = tuple((-n if wrap and dtype[0] == "i" else 0, n) for n in lengths)
        return self.leaf(axes, dtype, "input", ranges)

    def let(self, source):
        """Raises what the interpreter raises, if the line is not valid in every call."""
        name = f"v{len(self.lines)}"
        variable = Line(name, "", (), source).build(self.variables)
        shapes = tuple(evaluate([variable], values)[0].shape for values in self.values)
        line = Line(name, variable.dtype, shapes, source)
        if line.size > 4 * self.room or line.ndim > 6:
            raise ValueError("too large")
        return self.add(line, variable)

    def add(self, line, variable):
        self.lines.append(line)
        self.variables[line.name] = variable
        return line

    def pick(self, suits=lambda line: True):
        """An earlier line, most often the latest, or None."""
        lines = [line for line in self.lines if suits(line)]
        return (lines[-1] if self.chance(0.75) else self.rng.choice(lines)) if lines else None

    def tensor(self, ndims=(1, 2, 3, 4), floats=False):
        """An earlier line, brought to one of these ranks."""
        x = self.pick()
        if x.ndim not in ndims:
            ndim = min(ndims, key=lambda n: abs(n - x.ndim))
            padded = f"T.shape_padleft({x}, {ndim - x.ndim})"
            x = self.let(f"{x}.flatten({ndim})" if ndim < x.ndim else padded)
        return self.let(f"{x}.astype('{self.float}')") if floats and not x.is_float else x

    def partner(self, x, dtype=None):
        """Something that broadcasts to the shape of `x`."""
        found = self.pick(
            lambda line: line is not x and line.shapes == x.shapes and dtype in (None, line.dtype)
        )
        if found and self.chance(0.6):
            return found
        axes = [fixed(1) if self.chance(0.2) else axis for axis in axes_of(x)]
        return self.leaf(axes[self.rng.randint(0, x.ndim) * self.chance(0.3) :], dtype)

    def axis(self, x):
        return self.rng.randrange(x.ndim)

    def some_axes(self, x):
        return sorted(self.rng.sample(range(x.ndim), self.one_of(1, self.rng.randint(1, x.ndim))))


def fixed(length):
    return (length,) * CALLS


def axes_of(line):
    return [line.lengths(axis) for axis in range(line.ndim)]
