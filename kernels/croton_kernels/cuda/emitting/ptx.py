"""LLVM IR to PTX, by the NVPTX target in llvmlite. The driver makes machine code of that."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from llvmlite import binding, ir

from ...cache import cached
from ..driver import extra_module
from ..planning.plan import Entry
from .entry import NAME, emit

TRIPLE = "nvptx64-nvidia-cuda"
ARCHITECTURE, PTX_VERSION = "sm_80", "+ptx80"  # the oldest that have tf32; later GPUs accept it


def ptx_for(entry: Entry) -> str:
    return cached(f"{TRIPLE}\n{entry}", lambda: compile_module(emit(entry)).encode()).decode()


@cache
def machine() -> binding.TargetMachine:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding.Target.from_triple(TRIPLE).create_target_machine(ARCHITECTURE, PTX_VERSION, 3)


def compile_module(source: ir.Module) -> str:
    module = for_target(binding.parse_assembly(str(source)))
    module.verify()
    wanted = [f for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")]
    if wanted:
        for function in wanted:
            function.name = f"__nv_{function.name}"
        module = with_libdevice(module)
    optimise(module)
    return machine().emit_assembly(module)


def for_target(module: binding.ModuleRef) -> binding.ModuleRef:
    module.triple, module.data_layout = TRIPLE, str(machine().target_data)
    return module


def optimise(module: binding.ModuleRef) -> None:
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = False
    builder = binding.create_pass_builder(machine(), options)
    builder.getModulePassManager().run(module, builder)


def with_libdevice(module: binding.ModuleRef) -> binding.ModuleRef:
    """Links NVIDIA's C library in, and keeps of it only what is called."""
    path = extra_module("cuda.pathfinder").find_bitcode_lib("device")
    module.link_in(for_target(binding.parse_bitcode(Path(path).read_bytes())))
    for value in (*module.functions, *module.global_variables):
        if value.name != NAME and not value.is_declaration:
            value.linkage = "internal"
    optimise(module)
    # A call would need a stack frame, and would spill the registers of a product around it.
    return binding.parse_assembly(str(module).replace(" noinline", " alwaysinline"))
