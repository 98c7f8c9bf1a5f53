"""From expressions to callable functions."""

# ruff: noqa: F401
from croton.compile import mode, nanguardmode, ops, sharedvalue
from croton.compile.cloning import clone
from croton.compile.closing import MissingInputError, UnusedInputError
from croton.compile.functions import Function, function
from croton.compile.graph import Graph
from croton.compile.io import In, Out, Param
from croton.compile.mode import DebugMode, Mode, NanGuardMode, get_default_mode, get_mode
from croton.compile.ops import as_op
from croton.compile.sharedvalue import SharedVariable, shared
