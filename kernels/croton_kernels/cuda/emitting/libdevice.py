"""The functions of the C library that a kernel calls, from NVIDIA's libdevice."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from llvmlite import binding, ir

from ...codegen.values import Code
from ..driver import extra_module

MOST_INLINED = 4  # calls of one function; some are hundreds of instructions long


def library_calls(function: ir.Function) -> Counter[ir.Function]:
    instructions = (each for block in function.blocks for each in block.instructions)
    callees = (each.callee for each in instructions if isinstance(each, ir.CallInstr))
    return Counter(callee for callee in callees if not callee.name.startswith("llvm."))


def library_for(
    calls: Counter[ir.Function], optimise: Callable[[binding.ModuleRef], None]
) -> binding.ModuleRef:
    """Defines each of those functions, such that it calls no other."""
    bridges = ir.Module()
    for wanted in calls:
        code = Code(ir.Function(bridges, wanted.ftype, wanted.name))
        result = code.call(f"__nv_{wanted.name}", wanted.ftype.return_type, *code.function.args)
        code.builder.ret(result)
    path = extra_module("cuda.pathfinder").find_bitcode_lib("device")
    library = binding.parse_bitcode(Path(path).read_bytes())
    bridges.triple, bridges.data_layout = library.triple, library.data_layout
    library.link_in(binding.parse_assembly(str(bridges)))
    keep_only(library, {wanted.name for wanted in calls})
    optimise(library)
    library = binding.parse_assembly(str(library).replace(" noinline", " alwaysinline"))
    optimise(library)
    for wanted, times in calls.items():
        inlining = "noinline" if times > MOST_INLINED else "alwaysinline"
        library.get_function(wanted.name).add_function_attribute(inlining)
    return library


def keep_only(module: binding.ModuleRef, names: set[str]) -> None:
    """Lets the optimiser drop whatever those do not need."""
    for value in (*module.functions, *module.global_variables):
        if value.name not in names and not value.is_declaration:
            value.linkage = "internal"
