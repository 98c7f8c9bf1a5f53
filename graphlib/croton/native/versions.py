"""The compiled forms of a stretch: for one set of shapes, or for all that some guards admit."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from math import prod

import numpy as np

from croton.graph import Storage, Variable
from croton.graph.variable import assign_together
from croton.lowering.sizes import Point, Sizes, sampled, values_at, varies
from croton.lowering.specialise import Specialised
from croton.lowering.tracer import ASSUMPTION_FAILED, Tracer
from croton_kernels.arrays import allocator
from croton_kernels.cpu.target import Target
from croton_kernels.ir import Buffer, Layout, Routine, Size
from croton_kernels.ir.expr import capacity
from croton_kernels.runnable import Run, Runnable

Arrays = Sequence[np.ndarray]
Place = tuple[int, int]  # the number of an array, and one of its axes or VALUE

VALUE = -1
EXACT_VERSIONS = 2  # as for full minibatches and a last short one, which should run at full speed
MODEST_BUFFER = 2**28  # bytes
MOST_INFLATION = 64  # how many times larger than needed a buffer beyond that may be


class Version:
    """A routine, and what one set of shapes needs around it."""

    def __init__(
        self, made: Specialised, runnable: Runnable, run: Run | None = None, point: Point = ()
    ) -> None:
        self.runnable, self.run, self.fallible = runnable, run or runnable.run, made.fallible
        self.allocators = [
            allocator(values_at(b.sizes, point), np.dtype(b.dtype)) for b in made.routine.results
        ]
        self.replaced = [target.storage for target in made.replaced]
        if self.replaced:
            self.run = partial(run_and_replace, self.run, self.replaced)


def run_and_replace(run: Run, storages: list[Storage], arrays: tuple[np.ndarray, ...]) -> int:
    status = run(arrays)
    if not status:
        assign_together(storages, arrays[-len(storages) :])
    return status


def measure(arrays: Arrays, counts: Collection[int]) -> dict[Place, int]:
    """The length of each axis, and the value of each array whose number is among `counts`."""
    lengths = {(n, axis): size for n, a in enumerate(arrays) for axis, size in enumerate(a.shape)}
    return lengths | {(n, VALUE): int(arrays[n]) for n in counts}


class History:
    """What has differed among the calls that needed a new routine.

    Arrays are numbered with the `inputs` arguments first. `counts` are the numbers of the integer
    scalars on whose values shapes depend.
    """

    def __init__(self, inputs: int, counts: Collection[int]) -> None:
        self.inputs, self.counts = inputs, counts
        self.first: dict[Place, int] = {}
        self.changed: set[Place] = set()
        self.routines = 0

    def open_places(self, arrays: Arrays, refused: bool) -> list[Place]:
        """What the next routine should leave open. `refused`: the shapes alone did not decide."""
        now = measure(arrays, self.counts)
        self.first = self.first or now
        self.changed.update(place for place in now if now[place] != self.first[place])
        self.routines += 1
        if self.routines <= EXACT_VERSIONS:
            return []
        # A shared variable is used where it lies, so its strides must stay.
        places = [(n, a) for n, a in self.changed if a == 0 or (a != VALUE and n < self.inputs)]
        if refused:  # Even a count that never changes must be known, to foresee `x[count:]`.
            places += [(n, VALUE) for n in self.counts]
        return sorted(places)


class Family:
    """One routine for many shapes: the numbers at `places` make its point.

    `examples` holds the arguments and then the shared variables, which have `layouts`.
    """

    made: Specialised
    runnable: Runnable

    def __init__(
        self, places: list[Place], examples: Mapping[Variable, np.ndarray], layouts: list[Layout]
    ) -> None:
        self.places = places
        self.counts = {n: k for k, (n, axis) in enumerate(places) if axis == VALUE}  # k: in a point
        numbers = measure(list(examples.values()), self.counts)
        self.sizes = Sizes([numbers[place] for place in places])
        self.bound = self.closed_part(numbers, layouts)
        extents = {place: self.extent(k) for k, place in enumerate(places) if place[1] != VALUE}
        shapes = [
            tuple(extents.get((n, axis), size) for axis, size in enumerate(array.shape))
            for n, array in enumerate(examples.values())
        ]
        inputs = len(examples) - len(layouts)
        dense = [Layout.dense([*map(capacity, shape)]) for shape in shapes[:inputs]]
        self.passed = dict(zip(examples, zip(shapes, dense + layouts, strict=True), strict=True))

    def closed_part(self, numbers: dict[Place, int], layouts: list[Layout]) -> object:
        """All that must be the same in every call."""
        lengths = [number for place, number in numbers.items() if place not in self.places]
        return lengths, [(layout.strides, layout.padding) for layout in layouts]

    def extent(self, k: int) -> Size:
        """Lengths that are equal now, like those of images and labels, are taken to be one."""
        example, is_length = self.sizes.example, [axis != VALUE for _, axis in self.places]
        twin = next(j for j in range(k + 1) if is_length[j] and example[j] == example[k])
        self.sizes.observe(lambda point: point[k] == point[twin])
        return self.sizes.of(lambda point: point[twin])

    def tracer(self, examples: Mapping[Variable, np.ndarray], cpu: Target | None) -> Tracer:
        tracer, variables = Tracer(examples, cpu, self.sizes), list(examples)
        for n, k in self.counts.items():
            tracer.formulas[variables[n]] = partial(component, k, variables[n].dtype)
        return tracer

    def complete(self, made: Specialised, runnable: Runnable) -> Version:
        self.made, self.runnable = made, runnable
        return self.version_at(self.sizes.example)

    def version_for(self, arrays: Arrays, layouts: list[Layout]) -> Version | None:
        numbers = measure(arrays, self.counts)
        point = tuple(numbers[place] for place in self.places)
        fits = self.closed_part(numbers, layouts) == self.bound and self.sizes.accept(point)
        return self.version_at(point) if fits else None

    def version_at(self, point: Point) -> Version:
        routine, passed, native = self.made.routine, len(self.passed), self.runnable.run
        limits = [np.array(extent.at(point), "int64") for extent in self.sizes.extents.values()]
        counts = [(n, point[k]) for n, k in self.counts.items()]
        buffers = [*list(routine.arguments)[:passed], *routine.results]
        # Only along the first axis can an array be shorter than its buffer and keep its strides.
        # The others travel in the corner of a larger one.
        rooms = {
            n: (*values_at(buffer.sizes[:1], point), *buffer.shape[1:])
            for n, buffer in enumerate(buffers)
            if varies(buffer.sizes[1:])
        }

        def run(arrays: tuple[np.ndarray, ...]) -> int:
            if any(arrays[n] != count for n, count in counts):
                return ASSUMPTION_FAILED
            roomy = list(arrays)
            for n, shape in rooms.items():
                roomy[n] = np.empty(shape, arrays[n].dtype)
                if n < passed:
                    corner(roomy[n], arrays[n])[...] = arrays[n]
            status = native((*roomy[:passed], *limits, *roomy[passed:]))
            for n in rooms:
                if n >= passed:
                    arrays[n][...] = corner(roomy[n], arrays[n])
            return status

        return Version(self.made, self.runnable, run, point)


def component(k: int, dtype: str, point: Point) -> np.ndarray:
    """In its own dtype, so that arithmetic on it wraps around as it does in the kernels."""
    return np.array(point[k]).astype(dtype)


def corner(roomy: np.ndarray, like: np.ndarray) -> np.ndarray:
    return roomy[tuple(map(slice, like.shape))]


def is_wasteful(routine: Routine) -> bool:
    """The room that is left along each open axis multiplies, and can outgrow any machine."""

    def is_inflated(buffer: Buffer) -> bool:
        needed = prod(sampled(buffer.sizes))
        return buffer.nbytes > MODEST_BUFFER and buffer.size > MOST_INFLATION * needed

    used = [buffer for kernel in routine.kernels for buffer in kernel.buffers]
    return any(map(is_inflated, [*routine.arguments, *used]))
