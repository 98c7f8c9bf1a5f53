"""Translates PTX to LLVM IR for the host.

    void run(regions, registers, distance)

takes each thread of a block in turn up to its next stop: a barrier, an instruction of a whole warp,
or the end. The registers of a thread are a row of 64-bit words, `distance` words from the last.

An address names a region in its high bits, and so a kernel cannot stray from one buffer into
another unnoticed. Row n of `regions` has the start and the size of region n. The rows before the
first region record the first bad access, and take the place of the memory that it asked for.
"""

import re
from functools import partial

import numpy as np
from llvmlite import ir

from ...codegen.values import INT64, POINTER, VOID, Code, Value
from ..chip import THREADS
from ..emitting.block import Memory, as_word, from_word
from .instructions import DTYPES, compute, with_carry
from .parse import ENTRY, Instruction, Program

RUN = "run"
WORD = "uint64"
REGION_BITS, FIRST_REGION = 40, 3
BUILT_IN = STOP, THREAD, BLOCK, CARRY = "%stop", "%tid.x", "%ctaid.x", "%carry"
ORDINARY_NAME = re.compile(r"[\w$]+|%(p|r|rs|rd|f|fd)\d+|%SPL?")
FINISHED = 2**32
STOPS = ("bar.sync", "shfl.", "mma.")
NUMBER = re.compile(r"-?\d+|0[fdx][0-9A-Fa-f]+U?")


def literal(text: str) -> int | None:
    """The bits of an operand that is a number."""
    if not NUMBER.fullmatch(text):
        return None
    return int(text) % 2**64 if text.lstrip("-").isdigit() else int(text[2:].rstrip("U"), 16)


def register_slots(program: Program) -> dict[str, int]:
    """Parameters and the addresses of arrays are registers too, which the launch fills in."""
    names = [*BUILT_IN, *program.parameters, *program.arrays]
    names += [name for each in program.body for operand in each.operands for name in operand]
    known = (name for name in dict.fromkeys(names) if literal(name) is None)
    return {name: slot for slot, name in enumerate(known)}


def translate(program: Program) -> ir.Module:
    module = ir.Module()
    locate = helper(module, "locate", POINTER, [POINTER, INT64, INT64, INT64])
    emit_locate(Code(locate))
    functions = {
        name: helper(module, f"ptx.{name}", VOID, [POINTER, POINTER]) for name in program.spans
    }
    for name, function in functions.items():
        Thread(Code(function), program, name).emit()
    code = Code(ir.Function(module, ir.FunctionType(VOID, [POINTER, POINTER, INT64]), RUN))
    regions, registers, distance = code.function.args

    def one_thread(n: Value) -> None:
        row = Memory(code, registers, WORD) + n * n.like(distance)
        code.builder.call(functions[ENTRY], [regions, row.pointer])

    code.repeat(0, THREADS, one_thread)
    code.builder.ret_void()
    return module


def helper(module: ir.Module, name: str, result: ir.Type, kinds: list[ir.Type]) -> ir.Function:
    function = ir.Function(module, ir.FunctionType(result, kinds), name)
    function.linkage = "internal"
    return function


def emit_locate(code: Code) -> None:
    """`locate(regions, address, size, instruction)` gives the host's address for an access."""
    table, builder = Memory(code, code.function.args[0], WORD), code.builder
    address, size, instruction = (Value(code, arg, WORD, 1) for arg in code.function.args[1:])
    region, offset = address >> REGION_BITS, address & 2**REGION_BITS - 1
    faults, scratch, count = table, table + 2, (table + 4).read()
    exists = ~(region < FIRST_REGION) & (region < count)
    start, length = ((table + exists.select(region, 0) * 2 + n).read() for n in range(2))
    aligned = (start + offset & size - 1).equals(0)
    with builder.if_then((exists & ~(offset + size > length) & aligned).llvm):
        builder.ret(builder.inttoptr((start + offset).llvm, POINTER))
    with builder.if_then(faults.read().equals(0).llvm):
        faults.write(instruction + 1)
        (faults + 1).write(address)
    builder.ret(scratch.pointer)


class Thread:
    """Within a stretch of straight code, registers are values. They are saved only if needed."""

    def __init__(self, code: Code, program: Program, name: str) -> None:
        self.code, self.builder, self.program = code, code.builder, program
        self.span, self.is_entry = program.spans[name], name == ENTRY
        self.regions, self.file = code.function.args[0], Memory(code, code.function.args[1], WORD)
        self.slots = register_slots(program)
        self.starts: dict[int, ir.Block] = {}
        self.values: dict[str, Value] = {}
        self.written: dict[ir.Block, dict[str, Value]] = {}
        self.needed = {STOP}

    def start_at(self, number: int) -> ir.Block:
        if number not in self.starts:
            self.starts[number] = self.builder.append_basic_block()
        return self.starts[number]

    def emit(self) -> None:
        builder = self.builder
        resume = builder.switch(self.read(STOP, WORD).llvm, self.start_at(self.span.start))
        for number in self.program.labels.values():
            if number in self.span:
                self.start_at(number)
        for number in self.span:
            instruction = self.program.body[number]
            if number in self.starts or builder.block.is_terminated:
                if not builder.block.is_terminated:
                    builder.branch(self.start_at(number))
                builder.position_at_end(self.start_at(number))
                self.values = {}
            if instruction.opcode.startswith(STOPS):
                self.needed.update(name for operand in instruction.operands for name in operand)
                self.stop(number + 1)
                resume.add_case(INT64(number + 1), self.start_at(number + 1))
            else:
                self.translate(instruction, number)
        for block, values in self.written.items():
            builder.position_before(block.terminator)
            for name, value in values.items():
                if name in self.needed:
                    (self.file + self.slots[name]).write(widened(value))

    def stop(self, resume_at: int) -> None:
        self.write(STOP, self.code.constant(resume_at, WORD))
        self.builder.ret_void()

    def read(self, name: str, dtype: str) -> Value:
        if (bits := literal(name)) is not None:
            return from_word(self.code.constant(bits, WORD), dtype)
        if name not in self.values:
            if name not in BUILT_IN and not ORDINARY_NAME.fullmatch(name):
                raise NotImplementedError(f"the emulator does not know the register {name}")
            self.needed.add(name)
            self.values[name] = (self.file + self.slots[name]).read()
        value = self.values[name]
        return value if value.dtype == dtype else from_word(widened(value), dtype)

    def write(self, name: str, value: Value) -> None:
        self.values[name] = self.written.setdefault(self.builder.block, {})[name] = value

    def translate(self, instruction: Instruction, number: int) -> None:
        name, *modifiers = instruction.opcode.split(".")
        if name == "bra":
            self.branch(instruction, number)
        elif instruction.guard:
            raise NotImplementedError(f"the emulator guards only branches: {instruction.text}")
        elif name == "ret" and self.is_entry:
            self.stop(FINISHED)
        elif name == "ret":
            self.builder.ret_void()
        elif name == "call":
            self.call(instruction, number)
        elif name in ("ld", "st") and modifiers[0] != "param":
            self.access(instruction, number)
        elif name in ("mov", "ld", "st"):
            if name == "st":
                self.needed.update(instruction.operands[0])
            self.move(instruction, DTYPES[modifiers[-1]])
        elif name in ("addc", "subc", "madc") or "cc" in modifiers:
            self.carry(instruction)
        else:
            (target,), *sources = instruction.operands
            readers = [partial(self.read, source[0]) for source in sources]
            self.write(target, compute(instruction.opcode, readers))

    def branch(self, instruction: Instruction, number: int) -> None:
        target = self.start_at(self.program.labels[instruction.operands[0][0]])
        if instruction.guard:
            taken = self.read(instruction.guard, "bool") ^ instruction.negated
            self.builder.cbranch(taken.llvm, target, self.start_at(number + 1))
        else:
            self.builder.branch(target)

    def call(self, instruction: Instruction, number: int) -> None:
        """In a block of its own, so that arguments are saved before it, and the result read."""
        block = self.builder.append_basic_block()
        self.builder.branch(block)
        self.builder.position_at_end(block)
        self.code.call(f"ptx.{instruction.operands[1][0]}", VOID, *self.code.function.args)
        self.builder.branch(self.start_at(number + 1))

    def access(self, instruction: Instruction, number: int) -> None:
        loads, dtype = instruction.opcode[0] == "l", DTYPES[instruction.opcode.rpartition(".")[2]]
        names, address = instruction.operands if loads else instruction.operands[::-1]
        size = INT64(len(names) * np.dtype(dtype).itemsize)
        where = sum(map(partial(self.read, dtype=WORD), address[1:]), self.read(address[0], WORD))
        pointer = self.code.call("locate", POINTER, self.regions, where.llvm, size, INT64(number))
        for n, name in enumerate(names):
            place = Memory(self.code, pointer, dtype) + n
            if loads:
                self.write(name, place.read())
            else:
                place.write(self.read(name, dtype))

    def move(self, instruction: Instruction, dtype: str) -> None:
        """A vector on either side is the parts of the value, the lowest first."""
        targets, sources = instruction.operands
        part = 8 * np.dtype(dtype).itemsize // max(len(targets), len(sources))
        whole = self.read(sources[0], dtype if len(sources) == 1 else f"uint{part}").cast(dtype)
        for n, name in enumerate(sources[1:], start=1):
            whole |= self.read(name, f"uint{part}").cast(dtype) << n * part
        for n, name in enumerate(targets):
            self.write(name, whole >> n * part if n else whole)

    def carry(self, instruction: Instruction) -> None:
        (target,), *sources = instruction.operands
        values = [self.read(name, f"uint{instruction.opcode[-2:]}") for (name,) in sources]
        result, carry = with_carry(instruction.opcode, values, self.read(CARRY, "bool"))
        self.write(target, result)
        if ".cc." in instruction.opcode:
            self.write(CARRY, carry)


def widened(value: Value) -> Value:
    """A narrow signed value fills a wider register with its sign."""
    return value.cast("int64").cast(WORD) if value.is_signed else as_word(value)
