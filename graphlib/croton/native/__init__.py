"""The default mode: calls a graph as native code, which is made for the shapes that it meets."""

from __future__ import annotations

import os

from croton.compile.graph import Graph, Program
from croton.lowering.loops import is_native
from croton.lowering.rules import has_kernel
from croton.native.checked import Checked
from croton.native.profile import Profile
from croton.native.stages import Stages
from croton.native.stretch import Stretch
from croton_kernels.cpu.executable import Executable
from croton_kernels.cpu.guarded import Guarded
from croton_kernels.cpu.target import current_target
from croton_kernels.ir import Routine
from croton_kernels.runnable import Runnable

__all__ = ["Profile", "compile_graph"]


def compile_graph(
    graph: Graph, profile: Profile | None = None, device: str = "cpu", check: bool = False
) -> Program:
    """Kernels are made when the program is called, for the shapes that it is called with."""
    if device != "cpu":
        from croton.native.device import DeviceStretch, open_device

        gpu = open_device(device)

    def build(routine: Routine) -> Runnable:
        executable = (Guarded if os.environ.get("CROTON_CHECK_MEMORY") else Executable)(routine)
        return profile.watch(executable) if profile else executable

    def native(part: Graph) -> Program:
        if device == "cpu":
            stretch = Stretch(part, build, current_target())
        else:
            stretch = DeviceStretch(part, gpu, profile)
        return Checked(part, stretch) if check else stretch

    def backend(whole: Graph) -> Program:
        test = is_native if device == "cpu" else has_kernel
        if all(map(test, whole.toposort())):
            return native(whole)
        return Stages(whole, native, backend, test)

    return backend(graph)
