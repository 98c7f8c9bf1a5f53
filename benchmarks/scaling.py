"""An estimate of what more nodes would gain, from steps timed on this one.

    python scaling.py

A node is taken to be this machine. Each step is timed as a rank runs it, with the gradients packed
into a message that goes nowhere. The sum is then costed as a reduce-scatter and an all-gather.
"""

import math
import statistics
import time
from collections.abc import Callable

import numpy as np

import croton
import croton.tensor as T
from croton.ranks import SumAcrossRanks
from croton_models.architectures import build_network
from croton_models.data import Dataset, Examples
from croton_models.data.features import Pixels
from croton_models.data.targets import Classes
from croton_models.optimisers import OPTIMISERS
from croton_models.recipes import choose_recipe

# The shape of an image, the classes, the usual batch, and the rows per node to time.
MODELS = {
    "mlp": ((1, 28, 28), 10, 20, (1, 16, 256)),
    "lenet": ((1, 28, 28), 10, 500, (1, 8, 64, 500)),
    "alexnet": ((3, 227, 227), 1000, 128, (2, 16)),
}
NETWORKS = {"10 Gb/s, 30 us": (10e9 / 8, 30e-6), "100 Gb/s, 2 us": (100e9 / 8, 2e-6)}
NODES = (8, 64)


def measure(model: str) -> tuple[int, dict[int, float]]:
    """The bytes of the message, and the seconds of a step for each number of rows."""
    shape, classes, _, sizes = MODELS[model]
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(max(sizes), *shape), dtype=np.uint8)
    features, target = Pixels(shape, (128.0,), (64.0,)), Classes(tuple(range(classes)))
    data = Dataset(features, target, Examples(images), is_mnist=shape == (1, 28, 28))
    recipe = choose_recipe(model, data)
    network = build_network(recipe, data)
    params, seconds = network.params, {}
    for rows in sizes:
        x, y = croton.shared(images[:rows]), croton.shared(rng.integers(classes, size=rows))
        cost = network.cost(x, y, T.shared_randomstreams.RandomStreams(0), recipe.l2)
        gradients = SumAcrossRanks()(*T.grad(cost, params))
        updates = OPTIMISERS[recipe.optimiser](params, gradients, 1e-4)
        seconds[rows] = median_seconds(croton.function([], updates=updates))
    return sum(param.get_value(borrow=True).nbytes for param in params), seconds


def median_seconds(step: Callable[[], object]) -> float:
    step()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.5:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def computing(seconds: dict[int, float], rows: int) -> float:
    """Between the timed sizes, or in line with the last two."""
    (before, low), (last, high) = list(seconds.items())[-2:]
    beyond = max(0, rows - last) * (high - low) / (last - before)
    return float(np.interp(rows, list(seconds), list(seconds.values()))) + beyond


def speed_up(
    seconds: dict[int, float], size: int, batch: int, nodes: int, bandwidth: float, latency: float
) -> float:
    summing = 2 * math.log2(nodes) * latency + 2 * (nodes - 1) / nodes * size / bandwidth
    return computing(seconds, batch) / (computing(seconds, math.ceil(batch / nodes)) + summing)


def main() -> None:
    for model, (_, _, usual, _) in MODELS.items():
        size, seconds = measure(model)
        steps = ", ".join(f"{rows} rows {1000 * each:.3g} ms" for rows, each in seconds.items())
        print(f"{model}: a message of {size / 1e6:.3g} MB; {steps}", flush=True)
        for name, network in NETWORKS.items():
            for nodes in NODES:
                gains = {
                    batch: speed_up(seconds, size, batch, nodes, *network)
                    for batch in [*range(nodes, 1000 * nodes, nodes), usual]
                }
                paying = min(batch for batch, gain in gains.items() if gain >= nodes / 2)
                gain = f"{gains[usual]:.1f}" if usual >= nodes else "-"
                print(
                    f"  {name}, {nodes} nodes: speed-up {gain} at batch {usual}, "
                    f"half efficiency at batch {paying:,}"
                )


if __name__ == "__main__":
    main()
