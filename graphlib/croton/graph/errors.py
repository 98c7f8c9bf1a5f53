"""Errors in the user's terms: their names, their shapes, their line."""

import linecache
import warnings
from collections import deque
from collections.abc import Callable, Sequence

from croton.graph.node import Apply, Origin, calling_line
from croton.graph.variable import Constant, Variable

_MOST_NAMES = 3


def describe(variable: Variable, shape: Sequence[int] | None = None) -> str:
    """Such as "'w' float32[4, 5]", or "float32[?, ?] from 'x', 'w'" for an unnamed result."""
    layout = str(variable.type) if shape is None else f"{variable.dtype}{[int(n) for n in shape]}"
    if variable.name:
        return f"'{variable.name}' {layout}"
    if isinstance(variable, Constant) and variable.ndim == 0:
        return str(variable)
    names = ", ".join(f"'{name}'" for name in _nearest_names(variable))
    return f"{layout} from {names}" if names else layout


def _nearest_names(variable: Variable) -> list[str]:
    names: dict[str, None] = {}
    queue, seen = deque([variable]), {variable}
    while queue and len(names) < _MOST_NAMES:
        current = queue.popleft()
        if current.name:
            names[current.name] = None
        elif current.owner:
            fresh = [v for v in current.owner.inputs if v not in seen]
            seen.update(fresh)
            queue.extend(fresh)
    return list(names)


def reporter(option: str, policy: str) -> Callable[[type[Exception], str], None]:
    """What to do about a likely mistake, given that `option` is "raise", "warn" or "ignore"."""
    if policy not in ("raise", "warn", "ignore"):
        raise ValueError(f"{option} must be raise, warn or ignore, not {policy!r}")

    def report(kind: type[Exception], mistake: str) -> None:
        message = f"{mistake}; if that is meant, pass {option}='ignore'"
        if policy == "raise":
            raise kind(message)
        if policy == "warn":
            warnings.warn_explicit(message, UserWarning, *calling_line()[:2])

    return report


def quote(origin: Origin) -> str:
    """The place of a line, and its text if the file can be read."""
    text = linecache.getline(origin.file, origin.line).strip()
    # Jupyter names each cell after a temporary file, which means nothing to its user.
    file = "<cell>" if "/ipykernel_" in origin.file else origin.file
    return f"{file}:{origin.line}" + (f": {text}" if text else "")


def explain(error: Exception, node: Apply, shapes: Sequence[Sequence[int] | None]) -> Exception:
    """An error of the same class that names the inputs of `node`, their shapes and its line."""
    operands = [describe(v, shape) for v, shape in zip(node.inputs, shapes, strict=False)]
    result, call = node.outputs[0].name, node.origin.call
    heading = f"  computing '{result}' by {call}, with" if result else f"  in {call}, with"
    context = "\n    ".join([heading, *operands]) + f"\n  at {quote(node.origin)}"
    try:
        return type(error)(f"{error}\n{context}")
    except TypeError:  # This class wants more than a message.
        error.add_note(context)
        return error
