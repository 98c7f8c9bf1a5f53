"""The functions of the C library that a kernel calls, from NVIDIA's libdevice."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path

from llvmlite import binding

from ..driver import extra_module

MOST_INLINED = 4  # calls of one function; some are hundreds of instructions long


def link_libdevice(module: binding.ModuleRef, prune: Callable[[binding.ModuleRef], None]) -> None:
    """Defines the functions that `module` calls, such that they call no others."""
    wanted = [f for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")]
    if not wanted:
        return
    for function in wanted:
        function.name = f"__nv_{function.name}"
    calls = Counter(re.findall(r"call .*@(__nv_\w+)", str(module)))
    path = extra_module("cuda.pathfinder").find_bitcode_lib("device")
    library = binding.parse_bitcode(Path(path).read_bytes())
    keep_only(library, calls)
    prune(library)
    # llvmlite can add an attribute, but not remove one.
    library = binding.parse_assembly(re.sub(" (noinline|alwaysinline)", "", str(library)))
    for function in library.functions:
        is_common = calls[function.name] > MOST_INLINED
        function.add_function_attribute("noinline" if is_common else "alwaysinline")
    own = [function.name for function in module.functions if not function.is_declaration]
    module.link_in(library)
    keep_only(module, own)


def keep_only(module: binding.ModuleRef, names: Collection[str]) -> None:
    """Lets the optimiser drop whatever those do not need."""
    for value in (*module.functions, *module.global_variables):
        if value.name not in names and not value.is_declaration:
            value.linkage = "internal"
