"""Makes `theano` and its submodules other names for croton's, in this process only."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from croton.compat.hints import not_available

_ELSEWHERE = {
    "croton.compile.debugmode": "croton.compile.mode",
    "croton.compile.function_module": "croton.compile.functions",
    "croton.configparser": "croton",
    "croton.scan_module.scan_utils": "croton.scan_module",
    "croton.tensor.basic": "croton.tensor",
    "croton.tensor.nnet.nnet": "croton.tensor.nnet",
    "croton.tensor.nnet.sigm": "croton.tensor.nnet",
    "croton.tensor.sharedvar": "croton.compile.sharedvalue",
    "croton.tensor.type": "croton.tensor",
    "croton.tensor.var": "croton.tensor",
    "croton.updates": "croton.scan_module",
}
"""Theano's modules that croton has no file for, and where their contents are."""


def install() -> None:
    """From now on, `import theano` gives croton. Call this first in a notebook."""
    if any(isinstance(finder, _Aliases) for finder in sys.meta_path):
        return
    if "theano" in sys.modules:
        raise RuntimeError("the real Theano is already imported: call install() before that")
    sys.meta_path.insert(0, _Aliases())
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "croton":
            _answer_for_missing_names(module)


class _Aliases:
    """An import finder and loader that answers `theano.x` with the very module `croton.x`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        root, dot, rest = name.partition(".")
        if root not in ("theano", "croton"):
            return None
        exists = not dot or f"croton.{rest}" in _ELSEWHERE or PathFinder.find_spec(name, path)
        if not exists:
            # `from theano.tensor import absent` comes here too, asking for croton.tensor.absent.
            parent, _, child = name.rpartition(".")
            raise ModuleNotFoundError(not_available(sys.modules[parent], child))
        return ModuleSpec(name, self) if root == "theano" else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        own_name = placeholder.__name__.replace("theano", "croton", 1)
        module = importlib.import_module(_ELSEWHERE.get(own_name, own_name))
        _answer_for_missing_names(module)
        # The import system returns what it finds here, so each class exists only once.
        sys.modules[placeholder.__name__] = module


def _answer_for_missing_names(module: ModuleType) -> None:
    def __getattr__(name: str) -> Any:
        if elsewhere := _ELSEWHERE.get(f"{module.__name__}.{name}"):
            return importlib.import_module(elsewhere)
        raise AttributeError(name if name.startswith("__") else not_available(module, name))

    vars(module).setdefault("__getattr__", __getattr__)
