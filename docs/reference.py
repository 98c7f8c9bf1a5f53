"""Writes reference.md from the docstrings of the public names: `make docs`."""

import inspect
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import croton

PAGE = Path(__file__).with_suffix(".md")
INTRODUCTION = """# Reference

Written from the docstrings by `make docs`. The [guide](guide.md) shows how the parts fit together.
Arguments that only tuned Theano's compiler, such as `inplace` and `nstreams`, do nothing."""

# Each module, and its public names if they are not all that it offers.
MODULES = {
    "croton": "function Function In Out shared SharedVariable Variable clone scan map reduce "
    "foldl foldr OrderedUpdates Op as_op change_flags",
    "croton.scan_module": "until",
    "croton.ifelse": "ifelse",
    "croton.gradient": "",
    "croton.tensor": "",
    "croton.tensor.extra_ops": "",
    "croton.tensor.xlogx": "xlogx xlogy0",
    "croton.tensor.nnet": "",
    "croton.tensor.nnet.bn": "batch_normalization_train batch_normalization_test",
    "croton.tensor.signal.pool": "pool_2d pool_3d",
    "croton.tensor.shared_randomstreams": "RandomStreams",
    "croton.printing": "pp debugprint pydotprint Print",
    "croton.ranks": "world Ranks",
    "croton.compat": "",
    "croton_models": "fit load_model Model InputError",
    "croton_models.data": "read prepare",
}
FOR_CROTON_ITSELF = {"apply", "backward", "converter", "inner_graphs", "restore", "without_unused"}


def page() -> str:
    seen: set[int] = set()
    sections = [part for name in MODULES for part in section(import_module(name), seen)]
    return "\n\n".join([INTRODUCTION, *sections]) + "\n"


def section(module: ModuleType, seen: set[int]) -> Iterator[str]:
    yield f"## `{module.__name__}`"
    yield inspect.getdoc(module) or ""
    described, elementwise, inputs = [], [], []
    for thing, names in public_names(module):
        if id(thing) in seen:
            continue
        seen.add(id(thing))
        if isinstance(thing, croton.ops.ScalarFunction):
            elementwise += names
        elif isinstance(thing, croton.tensor.TensorType) or "<locals>" in thing.__qualname__:
            inputs += names
        else:
            described += entry(thing, *names)
    for kind, names in {"Inputs": inputs, "Functions of each element": elementwise}.items():
        if names:
            yield f"{kind}: {', '.join(f'`{name}`' for name in names)}."
    yield "\n".join(described)


def public_names(module: ModuleType) -> list[tuple[Any, list[str]]]:
    """Each callable, with its own name and then any others."""
    chosen = MODULES[module.__name__].split() or getattr(module, "__all__", dir(module))
    found: dict[int, tuple[Any, list[str]]] = {}
    for name in chosen:
        if callable(thing := getattr(module, name)) and not name.startswith("_"):
            _, names = found.setdefault(id(thing), (thing, []))
            names.insert(0 if name == getattr(thing, "__name__", "") else len(names), name)
    return list(found.values())


def entry(thing: Any, name: str, *aliases: str, indent: str = "") -> Iterator[str]:
    if not thing.__doc__:
        raise ValueError(f"{name} is public, and needs a docstring")
    also = "".join(f", `{alias}`" for alias in aliases)
    yield f"{indent}- `{name}{signature(thing)}`{also}: {' '.join(thing.__doc__.split())}"
    for member, method in vars(thing).items() if inspect.isclass(thing) else ():
        is_public = not member.startswith("_") and member not in FOR_CROTON_ITSELF
        if is_public and inspect.isfunction(method) and method.__doc__:
            yield from entry(method, member, indent="  ")


def signature(thing: Any) -> str:
    """Without annotations, which are mostly `Any`: a tensor may be a number, list or array."""
    if inspect.isclass(thing) and not inspect.isfunction(thing.__init__):
        return ""
    parameters = inspect.signature(thing).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(plain))


if __name__ == "__main__":
    PAGE.write_text(page())
