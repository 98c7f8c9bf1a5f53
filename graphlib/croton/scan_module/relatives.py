"""Common shapes of `scan`. Each returns `(outputs, updates)`, and passes its options on."""

from collections.abc import Callable
from typing import Any

from croton.scan_module.interface import OrderedUpdates, scan


def map(
    fn: Callable[..., Any], sequences: Any, non_sequences: Any = None, **options: Any
) -> tuple[Any, OrderedUpdates]:
    """`fn` of each item."""
    return scan(fn, sequences, None, non_sequences, **options)


def reduce(
    fn: Callable[..., Any],
    sequences: Any,
    outputs_info: Any,
    non_sequences: Any = None,
    go_backwards: bool = False,
    **options: Any,
) -> tuple[Any, OrderedUpdates]:
    """The outputs of the last step alone."""
    stacks, updates = scan(
        fn, sequences, outputs_info, non_sequences, go_backwards=go_backwards, **options
    )
    return [stack[-1] for stack in stacks] if isinstance(stacks, list) else stacks[-1], updates


foldl = reduce


def foldr(
    fn: Callable[..., Any],
    sequences: Any,
    outputs_info: Any,
    non_sequences: Any = None,
    **options: Any,
) -> tuple[Any, OrderedUpdates]:
    """`reduce` from the last item to the first."""
    return reduce(fn, sequences, outputs_info, non_sequences, True, **options)
