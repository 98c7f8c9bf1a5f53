"""The threads that help with every routine of this process."""

from __future__ import annotations

import ctypes
import os
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from ..arrays import aligned_empty
from ..runnable import Run
from . import jit
from .records import WORD, Seat, Team
from .target import supported_targets

TAKES_ONE_OBJECT = 8  # CPython's METH_O


def immortal(thing: Any) -> Any:
    """Keeps code or memory for helpers that are still awake while Python shuts down."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
    return thing


def runner_source(name: str) -> str:
    return import_module(".runner", __package__).source(name)  # imports Numba, which is slow


@cache
def runner_address(name: str) -> int:
    *_, baseline = supported_targets().values()
    identity = f"{name} for objects of {object.__basicsize__} and {tuple.__basicsize__} bytes"
    return immortal(jit.load(identity, partial(runner_source, name), baseline, [name]))[name]


@cache
def run_definition() -> ctypes.Array[ctypes.c_void_p]:
    """A PyMethodDef: a name, a C function, its flags, and no docstring."""
    name = immortal(ctypes.create_string_buffer(b"run"))
    fields = ctypes.addressof(name), runner_address("run"), TAKES_ONE_OBJECT, None
    return immortal((ctypes.c_void_p * 4)(*fields))


def bind(plan: np.ndarray) -> Run:
    """`runner.run` as a built-in method of `plan`, which is far cheaper to call than ctypes."""
    pointer, thing = ctypes.c_void_p, ctypes.py_object
    new = ctypes.PYFUNCTYPE(thing, pointer, thing, pointer)(("PyCFunction_NewEx", ctypes.pythonapi))
    return new(run_definition(), plan, None)


def address_of(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Helpers:
    """CPython's own locks and threads are portable, and work without the GIL."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.words = immortal(aligned_empty([Team.SEATS + size * Seat.LENGTH], np.dtype("int64")))
        self.address = self.words.ctypes.data
        self.start()
        os.register_at_fork(after_in_child=self.start)

    def start(self) -> None:
        python, pointer = ctypes.pythonapi, ctypes.c_void_p
        new_lock = ctypes.CFUNCTYPE(pointer)(("PyThread_allocate_lock", python))
        self.words[:] = 0
        self.words[Team.YIELD] = address_of(ctypes.CDLL(None).sched_yield)
        self.words[Team.WAIT] = address_of(python.PyThread_acquire_lock)
        self.words[Team.RING] = address_of(python.PyThread_release_lock)
        for number in range(1, self.size):
            first = Team.SEATS + number * Seat.LENGTH
            seat, bell = self.words[first:], new_lock()
            seat[[Seat.BELL, Seat.TEAM, Seat.NUMBER]] = bell, self.address, number
            python.PyThread_acquire_lock(pointer(bell), 1)
            serve = pointer(runner_address("serve"))
            python.PyThread_start_new_thread(serve, pointer(self.address + WORD * first))


@cache
def helpers(size: int) -> Helpers:
    return Helpers(size)
