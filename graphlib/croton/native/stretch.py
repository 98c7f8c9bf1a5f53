"""A graph that runs as one native call, with a version for each set of shapes that it meets."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from operator import call
from typing import NoReturn
from weakref import WeakSet

import numpy as np

from croton.compile.graph import Graph
from croton.graph import SharedVariable, Variable, leaves
from croton.lowering.deciding import deciding_shapes
from croton.lowering.specialise import Specialised, specialise
from croton.lowering.tracer import ASSUMPTION_FAILED, FIRST_ERROR, Tracer
from croton.native.residents import make_resident, shared_layout
from croton.native.versions import Family, History, Place, Version, is_wasteful
from croton_kernels.arrays import layout_of
from croton_kernels.compiling import compiling
from croton_kernels.cpu.target import Target
from croton_kernels.ir import Layout, Routine
from croton_kernels.runnable import Runnable

Builder = Callable[[Routine], Runnable]

MOST_VERSIONS = 64
MOST_SHAPES = 256

_stretches: WeakSet[Stretch] = WeakSet()


class Stretch:
    """A `Program` for a graph in which every node has a kernel. Its inputs need not be leaves."""

    def __init__(self, graph: Graph, build: Builder, cpu: Target | None = None) -> None:
        self.graph, self.build, self.cpu = graph, build, cpu
        self.updated = [target for target, _ in graph.updates]
        read = [v for v in leaves(graph.roots, set(graph.inputs)) if isinstance(v, SharedVariable)]
        self.shared = list(dict.fromkeys([*self.updated, *read]))
        self.versions: dict[Hashable, list[Version]] = {}
        self.families: list[Family] = []
        counts = counts_among([*graph.inputs, *self.shared], graph)
        self.history = History(len(graph.inputs), counts)
        self.lock = threading.RLock()
        _stretches.add(self)
        self.bind()

    def bind(self) -> None:
        """Takes note of the arrays that the shared variables hold now."""
        for variable in self.updated:
            make_resident(variable.storage)
        self.written = {id(variable.storage.array.base) for variable in self.updated}
        for variable in self.shared[len(self.updated) :]:
            array = variable.storage.array
            if layout_of(array) is None or self.is_overwritten(array):
                variable.storage.array = np.array(array, order="C")
        bound = [(variable.storage, variable.storage.array) for variable in self.shared]
        self.state = tuple(array for _, array in bound)
        self.layouts = [shared_layout(storage) for storage, _ in bound]
        self.state_key = tuple(zip([a.shape for a in self.state], self.layouts, strict=True))
        self.shapes: list[tuple[int, ...]] | None = None
        self.bound = bound  # last, so that if this is interrupted the next call does it again

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        """Runs at every training step, so what would read better as calls is written out."""
        with self.lock:
            for storage, array in self.bound:
                if storage.array is not array:
                    self.bind()
                    break
            shapes = []
            for array in arguments:
                if array.base is not None or not array.flags.c_contiguous:
                    arguments = tuple(map(self.readable, arguments))
                    shapes = [array.shape for array in arguments]
                    break
                shapes.append(array.shape)
            if shapes != self.shapes:
                self.select(shapes)
            for version in self.candidates:
                results = [*map(call, version.allocators)]
                status = version.run((*arguments, *self.state, *results))
                if status != ASSUMPTION_FAILED:
                    break
            else:
                for version in self.further_versions(arguments):
                    results = [*map(call, version.allocators)]
                    status = version.run((*arguments, *self.state, *results))
                    if status != ASSUMPTION_FAILED:
                        break
                self.candidates[:] = [*self.candidates[-MOST_VERSIONS:], version]
            if status:
                self.fail(version, status, arguments)
            if version.replaced:
                del results[-len(version.replaced) :]
            return results

    def readable(self, array: np.ndarray) -> np.ndarray:
        """The argument, or a dense copy if it is strided or a view of what is being updated."""
        is_safe = array.flags.c_contiguous and not self.is_overwritten(array)
        return array if is_safe else np.array(array, order="C")

    def is_overwritten(self, array: np.ndarray) -> bool:
        base = array.base
        if base is None or not self.written or (type(base) is np.ndarray and base.base is None):
            return id(base) in self.written
        # A memoryview, or another library's array, hides whose memory it is.
        return any(np.may_share_memory(array, v.storage.array) for v in self.updated)

    def select(self, shapes: list[tuple[int, ...]]) -> None:
        key, self.shapes = (tuple(shapes), self.state_key), None  # in case this is interrupted
        self.candidates = self.versions[key] = self.versions.pop(key, [])  # now the most recent
        self.shapes = shapes
        if len(self.versions) > MOST_SHAPES:
            del self.versions[next(iter(self.versions))]

    def examples(self, arguments: Sequence[np.ndarray]) -> dict[Variable, np.ndarray]:
        return dict(zip([*self.graph.inputs, *self.shared], [*arguments, *self.state], strict=True))

    def specialise(self, arguments: Sequence[np.ndarray], cpu: Target | None) -> Specialised:
        """The routine for exactly these shapes."""
        examples = self.examples(arguments)
        layouts = [*(Layout.dense(array.shape) for array in arguments), *self.layouts]
        pairs = zip(examples.items(), layouts, strict=True)
        passed = {v: (array.shape, layout) for (v, array), layout in pairs}
        return specialise(self.graph, Tracer(examples, cpu), passed)

    def further_versions(self, arguments: Sequence[np.ndarray]) -> Iterator[Version]:
        """Those of routines that leave sizes open, and last a new one."""
        arrays, refused = (*arguments, *self.state), bool(self.candidates)
        for family in self.families:
            if version := family.version_for(arrays, self.layouts):
                yield version
                refused = True
        with compiling:
            places = self.history.open_places(arrays, refused) if self.cpu else []
            version = self.open_version(arguments, places) if places else None
            if version is None:
                made = self.specialise(arguments, self.cpu)
                version = Version(made, self.build(made.routine))
        yield version

    def open_version(self, arguments: Sequence[np.ndarray], places: list[Place]) -> Version | None:
        """A version of a new routine that leaves `places` open, if memory allows one."""
        examples = self.examples(arguments)
        family = Family(places, examples, self.layouts)
        made = specialise(self.graph, family.tracer(examples, self.cpu), family.passed)
        if is_wasteful(made.routine):
            return None
        try:
            version = family.complete(made, self.build(made.routine))
        except MemoryError:
            return None
        self.families[:] = [*self.families[-MOST_VERSIONS:], family]
        return version

    def fail(self, version: Version, status: int, arguments: Sequence[np.ndarray]) -> NoReturn:
        """Nothing has been changed, so NumPy can repeat the step that failed and say why."""
        if status >= FIRST_ERROR:
            node = version.fallible[status - FIRST_ERROR]
            Tracer(self.examples(arguments)).peek(node.outputs[0])
        raise ValueError(
            "an index or a size is computed from floats, and depends on their rounding"
        )


def counts_among(passed: Sequence[Variable], graph: Graph) -> list[int]:
    """The positions of the integer scalars on whose values shapes depend."""
    deciding = deciding_shapes(graph)
    return [n for n, v in enumerate(passed) if v in deciding and not v.ndim and "int" in v.dtype]


def unlock_in_child() -> None:
    """The threads that held these locks were not forked."""
    for stretch in _stretches:
        stretch.lock = threading.RLock()


os.register_at_fork(after_in_child=unlock_in_child)
