"""Runs a script or a module as `python` would, with croton standing in for Theano."""

import os
import runpy
import sys
from collections.abc import Sequence

from croton.compat.aliases import install

_USAGE_ERROR = 2


def run(argv: Sequence[str]) -> int:
    """Run `[SCRIPT, *ARGS]` or `["-m", MODULE, *ARGS]`, and return its exit status.

    The program takes over `sys.argv` and `sys.path`, and its `sys.exit` is passed on.
    """
    is_module = list(argv[:1]) == ["-m"]
    program = list(argv[is_module:])
    if not program:
        return _refuse("give a script, or -m and a module")
    if not is_module and not os.path.exists(program[0]):
        return _refuse(f"there is no file {program[0]}")
    install()
    sys.argv = program
    sys.path.insert(0, os.getcwd() if is_module else os.path.dirname(os.path.realpath(program[0])))
    try:
        if is_module:
            runpy.run_module(program[0], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(program[0], run_name="__main__")
    except Exception as error:
        _report(error)
        return 1
    return 0


def _refuse(reason: str) -> int:
    print(f"croton run: {reason}", file=sys.stderr)
    return _USAGE_ERROR


def _report(error: Exception) -> None:
    """Print the traceback from the program's own first frame."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_globals.get("__name__") in (__name__, runpy.__name__):
        trace = trace.tb_next
    sys.excepthook(type(error), error.with_traceback(trace), trace)
