"""Reads the PTX of one kernel, and of the functions that it calls."""

import re
from dataclasses import dataclass, field

import numpy as np

ENTRY = "entry"
DEFINITION = re.compile(
    r"\.(entry|func) (?:\([^)]*\) )?([\w$]+)[^{;]*\{(.*?)(?=\.visible |\.entry |\.func |$)"
)
DECLARATION = re.compile(
    r"(?:\.extern )?\.(?:global|const|shared|local) \.align \d+ \.[bu](\d+) ([\w$]+)\[(\d*)\]"
    r"(?: = \{([^}]*)\})? ?;"
)
STATEMENT = re.compile(r"([\w$]+):|(?:@(!?)(\S+) )?(\.?\w[^\s;]*) ?([^;]*);")
OPERAND = re.compile(r"\{[^}]*\}|[^,\s][^,]*")


@dataclass(frozen=True)
class Instruction:
    """Each operand is a list of names or numbers: one, the parts of a vector, or an address."""

    text: str
    opcode: str
    operands: list[list[str]]
    guard: str | None
    negated: bool


@dataclass
class Program:
    """`shared` names the dynamic shared memory. `arrays` are the tables and the local memory.

    `body` has the instructions of the entry and of all functions, and `spans` says whose are which.
    """

    parameters: list[str]
    shared: str | None = None
    arrays: dict[str, bytes] = field(default_factory=dict)
    body: list[Instruction] = field(default_factory=list)
    spans: dict[str, range] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)


def parse(ptx: str) -> Program:
    text = " ".join(re.sub(r"//.*", "", ptx).split())
    (head,) = re.findall(r"\.entry [^{]*", text)
    program = Program(re.findall(r"\.param [^,)]*?(\w+) ?[,)]", head))
    for bits, name, length, contents in DECLARATION.findall(text):
        if length:
            array = np.zeros(int(length), f"uint{bits}")
            values = [int(value) % 2 ** int(bits) for value in contents.split(",") if value]
            array[: len(values)] = values
            program.arrays[name] = array.tobytes()
        else:
            program.shared = name
    for kind, name, code in DEFINITION.findall(DECLARATION.sub("", text)):
        first = len(program.body)
        add_statements(program, code if kind == "entry" else as_subroutine(name, code))
        program.spans[ENTRY if kind == "entry" else name] = range(first, len(program.body))
    return program


def as_subroutine(name: str, code: str) -> str:
    """Gives a function registers of its own, and its caller's names for parameters and result."""
    if re.search(r"\bcall\b", code):
        raise NotImplementedError("only the entry may call functions on the emulator")
    code = code.replace(f"{name}_param_", "param").replace("func_retval", "retval")
    return code.replace("%", f"{name}_")


def add_statements(program: Program, code: str) -> None:
    for found in STATEMENT.finditer(code):
        label, negated, guard, opcode, rest = found.groups()
        if label:
            program.labels[label] = len(program.body)
        elif opcode not in (".reg", ".param", ".pragma"):
            operands = [re.findall(r"[^\s,+{}()\[\]]+", each) for each in OPERAND.findall(rest)]
            program.body.append(Instruction(found[0], opcode, operands, guard, bool(negated)))
