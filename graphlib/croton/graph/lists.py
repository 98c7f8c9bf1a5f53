"""Arguments that may be one thing or several."""

from collections.abc import Iterator, Sequence, Set, ValuesView
from typing import Any

_SEVERAL = list, tuple, Set, ValuesView, Iterator


def listed(values: Any) -> list[Any]:
    """None as no things, and a tensor or a dictionary as one."""
    if values is None:
        return []
    return list(values) if isinstance(values, _SEVERAL) else [values]


def mirrored(model: Any, results: Sequence[Any]) -> Any:
    """`results` as one thing, a tuple or a list, according to `model`."""
    if not isinstance(model, _SEVERAL):
        return results[0]
    return tuple(results) if isinstance(model, tuple) else list(results)
