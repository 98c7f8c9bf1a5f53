"""LLVM IR to object code, and object code into this process."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import count
from weakref import WeakValueDictionary

from llvmlite import binding

from ..cache import cached
from ..codegen.library import vector_library
from .target import Target

LIBRARIES_PER_LINKER = 256

_numbers = count()
_loaded: WeakValueDictionary[bytes, binding.ResourceTracker] = WeakValueDictionary()


@cache
def machine(target: Target) -> binding.TargetMachine:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=2, reloc="pic", codemodel="small"
    )


def optimise(source: str, target: Target) -> binding.ModuleRef:
    module = binding.parse_assembly(source)
    module.triple, module.data_layout = target.triple, str(machine(target).target_data)
    module.verify()
    # Tiles, vectors and unrolling are already explicit, and LLVM's own would only add code.
    passes = binding.create_new_module_pass_manager()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_new_gvn_pass()
    options = binding.create_pipeline_tuning_options(speed_level=1)
    passes.run(module, binding.create_pass_builder(machine(target), options))
    return module


def object_code(source: str, target: Target) -> bytes:
    return machine(target).emit_object(optimise(source, target))


def assembly(source: str, target: Target) -> str:
    return machine(target).emit_assembly(optimise(source, target))


@lru_cache(maxsize=1)
def linker(generation: int) -> binding.LLJIT:
    """A linker keeps some kilobytes of each library for ever, but dies with the last of them."""
    vector_library()
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.create_lljit_compiler(use_jit_link=True)


def compiled(identity: str, source: Callable[[], str], target: Target) -> bytes:
    """Object code, from the disk cache if `identity` has been compiled before."""
    return cached(f"{target}\n{target.triple}\n{identity}", lambda: object_code(source(), target))


def link(code: bytes, symbols: Sequence[str]) -> binding.ResourceTracker:
    """A library, indexed by symbol, that stays in memory for as long as it is referred to."""
    library = _loaded.get(code)
    if library is None:
        builder = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
        for symbol in symbols:
            builder.export_symbol(symbol)
        generation, number = divmod(next(_numbers), LIBRARIES_PER_LINKER)
        library = _loaded[code] = builder.link(linker(generation), f"library{number}")
    return library


def load(
    identity: str, source: Callable[[], str], target: Target, symbols: Sequence[str]
) -> binding.ResourceTracker:
    return link(compiled(identity, source, target), symbols)
