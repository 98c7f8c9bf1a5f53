"""Calls that update the same shared variable take turns, so that threads lose no update."""

import os
import threading
from collections.abc import Iterable
from weakref import WeakKeyDictionary

import numpy as np

from croton.compile.graph import Program
from croton.graph import Storage


class _Turn:
    """The right to update some storages. Those first updated together share one, for speed."""

    def __init__(self) -> None:
        self.lock = threading.RLock()


_turns: WeakKeyDictionary[Storage, _Turn] = WeakKeyDictionary()


def in_turn(program: Program, updated: Iterable[Storage]) -> Program:
    fresh = _Turn()
    # Every program takes them in one order, so none waits for another that waits for it.
    for turn in sorted({_turns.setdefault(storage, fresh) for storage in updated}, key=id):
        program = _holding(turn, program)
    return program


def _holding(turn: _Turn, program: Program) -> Program:
    def run(*arguments: np.ndarray) -> list[np.ndarray]:
        with turn.lock:
            return program(*arguments)

    return run


def _unlock_in_child() -> None:
    """The threads that held these locks were not forked."""
    for turn in _turns.values():
        turn.lock = threading.RLock()


os.register_at_fork(after_in_child=_unlock_in_child)
