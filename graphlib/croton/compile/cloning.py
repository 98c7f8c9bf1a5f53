"""Copies of expressions, with parts replaced."""

from typing import Any

from croton import ops
from croton.compile.closing import checked_replacements
from croton.graph import Constant, leaves, substitute


def clone(output: Any, replace: Any = None, strict: bool = True, share_inputs: bool = True) -> Any:
    """A variable or a list of them, with each key of `replace` swapped for its value.

    Without `share_inputs` the other leaves are new too. A new shared variable keeps its storage.
    """
    several = isinstance(output, list | tuple)
    outputs = [ops.as_variable(item) for item in (output if several else [output])]
    replacements = checked_replacements(replace)
    if not share_inputs:
        own = (v for v in leaves(outputs, stop=replacements) if not isinstance(v, Constant))
        replacements = {v: v.clone() for v in own} | replacements
    copies = substitute(outputs, replacements)
    return copies if several else copies[0]
