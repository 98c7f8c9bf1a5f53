"""LLVM IR to PTX, by the NVPTX target in llvmlite. The driver makes machine code of that."""

from functools import cache

from llvmlite import binding, ir

from ...cache import cached
from ..planning.plan import Entry
from .entry import emit
from .libdevice import link_libdevice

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
    link_libdevice(module, lambda library: optimise(for_target(library)))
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
