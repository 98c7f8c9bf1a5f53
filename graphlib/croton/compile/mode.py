"""The ways to turn a closed graph into something that runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from croton.compile.branches import enclose_branches
from croton.compile.graph import Graph, Program
from croton.compile.interpreter import Interpreter
from croton.compile.nanguard import NanGuard
from croton.configuration import config
from croton.rewrites import optimise, prune

if TYPE_CHECKING:
    from croton.native import Profile


class Mode:
    """FAST_RUN: rewrite the graph, then generate native code.

    `optimizer=None` or "fast_compile" gives FAST_COMPILE, which interprets the graph as written.
    """

    check = False

    def __init__(self, linker: Any = None, optimizer: Any = "fast_run") -> None:
        self.interprets = optimizer in (None, "None", "fast_compile")

    def compile(self, graph: Graph, profile: Profile | None, device: str) -> Program:
        if self.interprets:
            return Interpreter(_runnable(graph))
        graph = _runnable(optimise(graph))
        from croton.native import compile_graph  # loads LLVM, which `import croton` should not

        return compile_graph(graph, profile, device, self.check)

    def including(self, *rewrites: str) -> Mode:
        """This mode itself: croton has none of the rewrites that Theano names."""
        return self

    excluding = requiring = including


class DebugMode(Mode):
    """As FAST_RUN, and checks what the native code computes against the interpreter."""

    check = True

    def __init__(self, **checks: Any) -> None:
        super().__init__()


class NanGuardMode(Mode):
    """Interprets the rewritten graph, and raises AssertionError at the first bad number."""

    def __init__(
        self, nan_is_error: bool = True, inf_is_error: bool = True, big_is_error: bool = True
    ) -> None:
        super().__init__()
        self.errors = nan_is_error, inf_is_error, big_is_error

    def compile(self, graph: Graph, profile: Profile | None, device: str) -> Program:
        graph = _runnable(optimise(graph))
        return Interpreter(graph, NanGuard(graph, *self.errors))


def _runnable(graph: Graph) -> Graph:
    """Every mode needs these: branches must be lazy, and loops must not record all they could."""
    return enclose_branches(prune(graph))


FAST_RUN, FAST_COMPILE = Mode(), Mode(optimizer="fast_compile")

MODES = {
    "FAST_RUN": FAST_RUN,
    "Mode": FAST_RUN,
    "FAST_COMPILE": FAST_COMPILE,
    "DebugMode": DebugMode(),
    "DEBUG_MODE": DebugMode(),
    "NanGuardMode": NanGuardMode(),
}


def get_mode(mode: str | Mode | None) -> Mode:
    """A mode, the mode of a name, or for None that of `config.mode`."""
    mode = config.mode if mode is None else mode
    if isinstance(mode, Mode):
        return mode
    if not isinstance(mode, str) or mode not in MODES:
        raise ValueError(f"mode must be one of {', '.join(MODES)}, not {mode!r}")
    return MODES[mode]


def get_default_mode() -> Mode:
    return get_mode(None)
