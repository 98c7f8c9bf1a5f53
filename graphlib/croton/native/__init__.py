"""The default mode: graphs become fused native kernels."""

from __future__ import annotations

from croton.compile.graph import Graph, Program
from croton.native.rules import has_kernel
from croton.native.stages import Stages
from croton.native.stretch import Builder, Run, Stretch
from croton_kernels.cpu.executable import Executable
from croton_kernels.ir import Routine


def compile_graph(
    graph: Graph, profile: bool = False, device: str = "cpu", check: bool = False
) -> Program:
    def build(routine: Routine) -> Run:
        executable = Executable(routine)
        executable.run.owner = executable
        return executable.run

    def native(part: Graph) -> Program:
        return Stretch(part, build)

    def backend(whole: Graph) -> Program:
        return native(whole) if all(map(has_kernel, whole.toposort())) else Stages(whole, native, backend)

    return backend(graph)
