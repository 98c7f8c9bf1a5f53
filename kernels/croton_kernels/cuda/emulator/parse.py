"""Reads the PTX of one kernel that calls no functions."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np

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
    """`shared` names the dynamic shared memory. `arrays` are the tables and the local memory."""

    parameters: list[str]
    shared: str | None = None
    arrays: dict[str, bytes] = field(default_factory=dict)
    body: list[Instruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)


def parse(ptx: str) -> Program:
    text = " ".join(re.sub(r"//.*", "", ptx).split())
    if text.count(".entry") != 1 or ".func" in text:
        raise NotImplementedError("the emulator takes one entry, and no functions")
    program = Program(re.findall(r"\.param [^,)]*?(\w+) ?[,)]", text))
    for bits, name, length, contents in DECLARATION.findall(text):
        if length:
            array = np.zeros(int(length), f"uint{bits}")
            values = [int(value) % 2 ** int(bits) for value in contents.split(",") if value]
            array[: len(values)] = values
            program.arrays[name] = array.tobytes()
        else:
            program.shared = name
    body = DECLARATION.sub("", text).partition(".entry")[2].partition("{")[2]
    for found in STATEMENT.finditer(body):
        label, negated, guard, opcode, rest = found.groups()
        if label:
            program.labels[label] = len(program.body)
        elif opcode not in (".reg", ".pragma"):
            operands = [re.findall(r"[^\s,+{}\[\]]+", each) for each in OPERAND.findall(rest)]
            program.body.append(Instruction(found[0], opcode, operands, guard, bool(negated)))
    return program
