"""Runs a program compiled and interpreted, and fails if they differ by more than rounding."""

import numpy as np

import croton

from .evaluation import evaluate_with_noise
from .program import CALLS

TOLERANCE = 16  # ulps of the largest element
NOISY_RUNS = 120


def compare(program, device="cpu"):
    variables = program.build()
    inputs = [line for line in program.lines if line.kind == "input"]
    shared = {variables[line.name]: line for line in program.lines if line.kind == "shared"}
    outputs = [variables[name] for name in program.outputs]
    updates = {variables[target]: variables[value] for target, value in program.updates}
    roots = outputs + [updates.get(variable, variable) for variable in shared]
    names = [*program.outputs, *(f"the new value of {line}" for line in shared.values())]

    def function(results, **options):
        given = [variables[line.name] for line in inputs]
        return croton.function(given, results, on_unused_input="ignore", **options)

    interpreted = function(roots, mode="FAST_COMPILE")
    compiled = function(outputs, updates=updates, mode="FAST_RUN", device=device)
    for call in range(CALLS):
        for variable, line in shared.items():
            value = variable.get_value()
            # Left to diverge, sums would overflow, and then their order would matter.
            diverges = line.is_float and (abs(value[np.isfinite(value)]) > 100).any()
            if diverges or value.shape != line.shapes[call]:
                variable.set_value(line.sample(call))
        arguments = [line.sample(call) for line in inputs]
        leaves = {variables[line.name]: line.sample(call) for line in inputs}
        leaves |= {variable: variable.get_value() for variable in shared}
        with np.errstate(all="ignore"):
            wanted = [np.array(result) for result in interpreted(*arguments)]
            got = compiled(*arguments) + [variable.get_value() for variable in shared]
        for line, argument in zip(inputs, arguments, strict=True):
            np.testing.assert_array_equal(argument, line.sample(call), f"{line} was overwritten")
        for name, root, a, b in zip(names, roots, got, wanted, strict=True):
            label = f"{name} in call {call}"
            assert (a.dtype, a.shape) == (b.dtype, b.shape), f"{label} is {a.dtype} {a.shape}"
            wrong = unexplained(a, b, root, leaves)
            assert not wrong.any(), (
                f"{label} is wrong in {wrong.sum()} of {wrong.size} places, "
                f"first {np.argwhere(wrong)[:4].tolist()}: {a[wrong][:4]}, not {b[wrong][:4]}"
            )


def unexplained(got, wanted, root, leaves):
    """Where the arrays differ by more than the interpreter itself does under rounding noise."""
    allowed = 0.0
    if wanted.dtype.kind == "f":
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        limits = np.finfo(wanted.dtype)
        allowed = TOLERANCE * max(limits.eps * largest, limits.tiny)
    error, rng = distance(got, wanted), np.random.default_rng(0)
    for _ in range(NOISY_RUNS):
        if (error <= allowed).all():
            break
        (noisy,) = evaluate_with_noise([root], leaves, rng)
        allowed = np.maximum(allowed, 4 * distance(noisy, wanted))
    return np.asarray(error > allowed)


def distance(a, b):
    """Infinite between any two integers that differ, and from NaN to a number."""
    with np.errstate(all="ignore"):
        apart = abs(a.astype(float) - b) if a.dtype.kind == "f" else np.inf
    same = (a == b) | ((a != a) & (b != b))
    return np.where(same, 0, np.where(np.isnan(apart), np.inf, apart))
