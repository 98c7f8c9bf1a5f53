"""The libraries that are timed, each in a module `on_NAME` with two functions.

`start(device)` sets the library up and gives its version. `variants(case, operands, device)` yields
a `Variant` for each way of doing the case that might be the library's fastest, or none if it has
no way.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from croton_models.bench.case import Arrays


class Variant(NamedTuple):
    name: str
    run: Callable[[int], object]  # makes that many calls, and waits until they are done
    results: Callable[[], Arrays]


def repeating(
    name: str,
    call: Callable[[], Any],
    results: Callable[[Any], Arrays] = lambda last: [np.asarray(last)],
    wait: Callable[[Any], object] | None = None,
) -> Variant:
    """`results` and `wait` are given what the last call returned."""
    last = None

    def run(count: int) -> None:
        nonlocal last
        for _ in range(count):
            last = call()
        if wait:
            wait(last)

    return Variant(name, run, lambda: results(last))
