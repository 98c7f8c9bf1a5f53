"""The compiled forms of a stretch: for one set of shapes, or for all that some guards admit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np

from croton.graph import Storage, Variable
from croton.native.sizes import Point, Sizes, values_at, varies
from croton.native.specialise import Specialised
from croton.native.tracer import ASSUMPTION_FAILED, Tracer
from croton_kernels.ir import Layout
from croton_kernels.ir.expr import capacity
from croton_kernels.runnable import Run, Runnable

Arrays = Sequence[np.ndarray]
Place = tuple[int, int]  # the number of an array, and one of its axes or VALUE

VALUE = -1
EXACT_VERSIONS = 2  # as for full minibatches and a last short one, which should run at full speed


class Version:
    """A routine, and what one set of shapes needs around it."""

    def __init__(
        self, made: Specialised, runnable: Runnable, run: Run | None = None, point: Point = ()
    ) -> None:
        self.runnable, self.run, self.fallible = runnable, run or runnable.run, made.fallible
        self.results = [
            (values_at(b.sizes, point), np.dtype(b.dtype)) for b in made.routine.results
        ]
        self.resized = [target.storage for target in made.resized]
        if self.resized:
            self.run = partial(run_and_resize, self.run, self.resized)


def run_and_resize(run: Run, storages: list[Storage], arrays: tuple[np.ndarray, ...]) -> int:
    """Chained iterators run no bytecode, so Ctrl-C cannot come between the two kinds of update."""
    resizing = map(setattr, storages, repeat("array"), arrays[-len(storages) :])
    return next(filter(None, chain(map(run, [arrays]), resizing)), 0)


def measure(arrays: Arrays, inputs: int) -> dict[Place, int]:
    """The length of each axis, and the value of each integer argument."""
    found = {(n, axis): size for n, a in enumerate(arrays) for axis, size in enumerate(a.shape)}
    scalars = [n for n, a in enumerate(arrays[:inputs]) if not a.shape and a.dtype.kind == "i"]
    return found | {(n, VALUE): int(arrays[n]) for n in scalars}


class History:
    """What has differed among the calls that needed a new routine."""

    def __init__(self, inputs: int, updated: int) -> None:
        self.inputs, self.updated = inputs, updated
        self.first: dict[Place, int] = {}
        self.changed: set[Place] = set()
        self.routines = 0

    def open_places(self, arrays: Arrays, refused: bool) -> list[Place]:
        """What the next routine should leave open. `refused`: the shapes alone did not decide."""
        now = measure(arrays, self.inputs)
        self.first = self.first or now
        self.changed.update(place for place in now if now[place] != self.first[place])
        self.routines += 1
        # A shared variable is used where it lies, so its strides must stay, and an updated one all.
        return [
            (n, axis)
            for n, axis in sorted(self.changed)
            if self.routines > EXACT_VERSIONS
            and (refused or axis != VALUE)
            and (n < self.inputs or (axis == 0 and n >= self.inputs + self.updated))
        ]


class Family:
    """One routine for many shapes: the numbers at `places` make its point."""

    made: Specialised
    runnable: Runnable

    def __init__(
        self, places: list[Place], examples: Mapping[Variable, np.ndarray], layouts: list[Layout]
    ) -> None:
        self.places, self.examples = places, dict(examples)
        self.inputs = len(examples) - len(layouts)
        arrays = list(examples.values())
        numbers = measure(arrays, self.inputs)
        self.sizes = Sizes([numbers[place] for place in places])
        self.bound = self.rest(numbers, layouts)
        extents = {place: self.extent(n) for n, place in enumerate(places) if place[1] != VALUE}
        shapes = [
            tuple(extents.get((n, axis), size) for axis, size in enumerate(array.shape))
            for n, array in enumerate(arrays)
        ]
        dense = [Layout.dense([*map(capacity, shape)]) for shape in shapes[: self.inputs]]
        self.passed = dict(zip(examples, zip(shapes, dense + layouts, strict=True), strict=True))

    def rest(self, numbers: dict[Place, int], layouts: list[Layout]) -> Any:
        """All that must be the same in every call."""
        lengths = [
            n for place, n in numbers.items() if place[1] != VALUE and place not in self.places
        ]
        return lengths, [(layout.strides, layout.padding) for layout in layouts]

    def extent(self, n: int) -> Any:
        """Lengths that are equal now, like those of images and labels, are taken to be one."""
        example, is_length = self.sizes.example, [axis != VALUE for _, axis in self.places]
        twin = next(k for k in range(n + 1) if is_length[k] and example[k] == example[n])
        self.sizes.observe(lambda point: point[n] == point[twin])
        return self.sizes.of(lambda point: point[twin])

    def tracer(self, lanes: int) -> Tracer:
        tracer, variables = Tracer(self.examples, lanes, self.sizes), list(self.examples)
        self.examples = {}  # they may be large, and are needed no longer than the trace
        for k, (n, axis) in enumerate(self.places):
            if axis == VALUE:
                tracer.formulas[variables[n]] = partial(component, k)
        return tracer

    def complete(self, made: Specialised, runnable: Runnable) -> Version:
        self.made, self.runnable = made, runnable
        return self.version_at(self.sizes.example)

    def version_for(self, arrays: Arrays, layouts: list[Layout]) -> Version | None:
        numbers = measure(arrays, self.inputs)
        point = tuple(numbers[place] for place in self.places)
        fits = self.rest(numbers, layouts) == self.bound and self.sizes.accept(point)
        return self.version_at(point) if fits else None

    def version_at(self, point: Point) -> Version:
        routine, passed, native = self.made.routine, len(self.passed), self.runnable.run
        limits = [np.array(extent.at(point), "int64") for extent in self.sizes.extents.values()]
        values = [(n, point[k]) for k, (n, axis) in enumerate(self.places) if axis == VALUE]
        buffers = [*list(routine.arguments)[:passed], *routine.results]
        # Only along the first axis can an array be shorter than its buffer and keep its strides.
        rooms = {
            n: (*values_at(b.sizes[:1], point), *b.shape[1:])
            for n, b in enumerate(buffers)
            if varies(b.sizes[1:])
        }

        def run(arrays: tuple[np.ndarray, ...]) -> int:
            if any(arrays[n] != value for n, value in values):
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


def component(n: int, point: Point) -> np.ndarray:
    return np.array(point[n])


def corner(roomy: np.ndarray, like: np.ndarray) -> np.ndarray:
    return roomy[tuple(map(slice, like.shape))]
