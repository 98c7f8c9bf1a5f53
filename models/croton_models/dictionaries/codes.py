"""Ways to describe rows by a dictionary. Each gives (row, atom)."""

import croton
import croton.tensor as T
from croton import Variable
from croton_models.clustering.distances import squared_lengths

Number = Variable | float


def triangle(rows: Variable, atoms: Variable) -> Variable:
    """How much nearer each atom is than the average one."""
    squares = T.dot(rows, -2 * atoms.T) + squared_lengths(atoms) + squared_lengths(rows)[:, None]
    distances = T.sqrt(T.maximum(squares, 0))
    return T.maximum(T.mean(distances, axis=1, keepdims=True) - distances, 0)


def soft_threshold(rows: Variable, atoms: Variable, alpha: Number) -> Variable:
    return T.maximum(T.dot(rows, atoms.T) - alpha, 0)


def lasso(rows: Variable, atoms: Variable, alpha: Number, steps: Variable | int) -> Variable:
    """The codes that minimise `|row - code @ atoms|**2 / 2 + alpha * |code|.sum()`, by FISTA."""
    rate = 1 / _largest_eigenvalue(T.dot(atoms.T, atoms))

    def step(momentum: Variable, codes: Variable, ahead: Variable) -> list[Variable]:
        moved = ahead + T.dot(rate * (rows - T.dot(ahead, atoms)), atoms.T)
        shrunk = moved - T.clip(moved, -rate * alpha, rate * alpha)
        return [shrunk, shrunk + momentum * (shrunk - codes)]

    counts = T.arange(steps, dtype=rows.dtype)
    start = T.zeros((rows.shape[0], atoms.shape[0]), rows.dtype)
    (codes, _), _ = croton.scan(step, counts / (counts + 3), outputs_info=[start, start])
    return codes[-1]


def _largest_eigenvalue(gram: Variable) -> Variable:
    """A close bound from above: the sixteenth root of the sum of the eigenvalues' 16th powers."""
    norm = T.sqrt(T.sum(gram**2))
    power = gram / norm  # so that the powers stay in range
    for _ in range(3):
        power = T.dot(power, power)
    return norm * T.sum(power**2) ** (1 / 16)
