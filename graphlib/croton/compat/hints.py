"""What to tell a program that asks for a part of Theano that croton lacks."""

import difflib
import importlib
import pkgutil
from types import ModuleType

_GPU = "to use a GPU, set CROTON_DEVICE=cuda and leave the program as it is"
_NUMPY = "wrap NumPy's or SciPy's function with theano.compile.ops.as_op, or in a theano.Op"
_ADVICE = {
    "cuda": _GPU,
    "gpuarray": _GPU,
    "d3viz": "the nearest is theano.printing.pydotprint",
    "fft": _NUMPY,
    "linalg": _NUMPY,
    "nlinalg": _NUMPY,
    "slinalg": _NUMPY,
    "sparse": "use dense tensors, with integer indexing for look-ups",
}
_SEARCHED = (
    "croton",
    "croton.gradient",
    "croton.tensor",
    "croton.tensor.extra_ops",
    "croton.tensor.nnet",
    "croton.tensor.signal.pool",
)


def not_available(module: ModuleType, name: str) -> str:
    """A message that `module` has no `name`, with the nearest thing that croton has."""
    wanted = f"{_as_theano(module)}.{name}"
    if name in _submodules(module):
        return f"{wanted} is a module that must be imported first: import {wanted}"
    return f"{wanted} is not in croton, which stands in for Theano here; {_advice(module, name)}"


def _advice(module: ModuleType, name: str) -> str:
    if name in _ADVICE:
        return _ADVICE[name]
    homes = {
        candidate: home
        for home in [*map(importlib.import_module, _SEARCHED), module]
        for candidate in [*getattr(home, "__all__", vars(home)), *_submodules(home)]
        if not candidate.startswith("_")
    }
    (nearest,) = difflib.get_close_matches(name, homes, n=1, cutoff=0)
    return f"the nearest name is {_as_theano(homes[nearest])}.{nearest}"


def _submodules(module: ModuleType) -> list[str]:
    return [found.name for found in pkgutil.iter_modules(vars(module).get("__path__", []))]


def _as_theano(module: ModuleType) -> str:
    return module.__name__.replace("croton", "theano", 1)
