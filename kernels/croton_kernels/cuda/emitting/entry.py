"""A launch becomes one LLVM function, in which each block picks its chain by its number."""

from llvmlite import ir

from ...codegen.values import INT64, VOID, Code, Value
from ...ir.expr import volume
from ..chip import THREADS
from ..planning.cut import Task
from ..planning.launches import Launch, blocks_of
from ..planning.plan import Entry
from ..planning.spread import Spread
from .block import GLOBAL_POINTER, Block, Memory, from_word
from .products import TiledProduct
from .scope import Scope
from .teams import emit_spread

NAME = "launch"
SETTINGS = {
    "nvvm.maxntid": THREADS,
    "nvvm.minctasm": 1,  # or ptxas would spill registers, to fit more blocks on a multiprocessor
    "no-jump-tables": "true",  # a few comparisons need no table to be loaded
}


class Attributes(ir.FunctionAttributes):
    """llvmlite knows of no attributes that are particular to a target."""

    _known = frozenset({"nounwind", *(f'"{name}"="{value}"' for name, value in SETTINGS.items())})


def emit(entry: Entry) -> ir.Module:
    module = ir.Module()
    kinds = [INT64] * len(entry.scalars) + [GLOBAL_POINTER] * len(entry.buffers)
    function = ir.Function(module, ir.FunctionType(VOID, kinds), NAME)
    function.calling_convention, function.attributes = "ptx_kernel", Attributes(Attributes._known)
    Body(Code(function), entry).emit()
    return module


def counter_for(launch: Launch) -> str:
    kernels = [task.kernel for task in launch.tasks]
    counts = [buffer.size for buffer in launch.buffers] + [volume(k.axes) for k in kernels]
    counts += [volume(reduction.over) for kernel in kernels for reduction in kernel.reductions]
    return "uint32" if max(counts) < 2**31 else "uint64"


class Body:
    def __init__(self, code: Code, entry: Entry) -> None:
        self.launch, self.block = entry.launch, Block(code, counter_for(entry.launch))
        args, count = code.function.args, len(entry.scalars)
        self.scalars = {
            buffer: from_word(Value(code, word, "uint64", 1), buffer.dtype)
            for buffer, word in zip(entry.scalars, args[:count], strict=True)
        }
        self.arrays = {}
        for buffer, pointer in zip(entry.buffers, args[count:], strict=True):
            self.arrays[buffer] = Memory(code, pointer, buffer.dtype)
            # Said of a buffer that is written, this would let LLVM move accesses across barriers.
            if buffer not in self.launch.written:
                pointer.add_attribute("noalias")

    def emit(self) -> None:
        block, first = self.block, 0
        with block.only_if((block.number | block.thread).equals(0)):
            for buffer, value in self.scalars.items():
                if buffer in self.arrays:
                    self.arrays[buffer].write(value)
        for chain in self.launch.chains:
            number = block.number - first
            with block.only_if(number < blocks_of(chain)):
                for task in chain:
                    if task is not chain[0]:
                        block.barrier()
                    self.emit_task(task, number)
                block.code.builder.ret_void()
            first += blocks_of(chain)
        block.code.builder.ret_void()

    def emit_task(self, task: Task, number: Value) -> None:
        block = self.block
        scope = Scope(block, task.kernel, self.arrays, self.scalars)
        status = self.arrays[task.gate].read() if task.gate else block.count(0)
        with block.only_if(status.equals(0)):
            if isinstance(task.schedule, Spread):
                emit_spread(scope, task.schedule, number)
            else:
                TiledProduct(scope, task.schedule, number).emit()
