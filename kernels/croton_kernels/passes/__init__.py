"""Passes over a routine that do not depend on the target."""

from ..ir import Routine
from .commit import commit_in_place
from .copies import drop_final_copies
from .fuse import fuse
from .join import join_epilogues


def optimise(routine: Routine) -> Routine:
    """From a kernel for each operation to few kernels, which update their arguments in place."""
    return commit_in_place(join_epilogues(drop_final_copies(fuse(routine))))
