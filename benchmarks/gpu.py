"""Times training steps and K-means on a GPU, beside PyTorch: eager, and with CUDA graphs.

Both use true float32, or with --tf32 both may use tensor cores. Data stays on the device, and
nothing is read back between steps. PyTorch's graph replays one batch, which favours it.
"""

import argparse
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median
from time import perf_counter

import numpy as np
import torch
import torch.nn.functional as F

import croton
import croton.tensor as T
from croton_kernels.cuda.device import NAMES, open_device
from croton_models.autoencoder import Autoencoder
from croton_models.descent import Descent
from croton_models.layers import Conv, Dense, Layer
from croton_models.network import Network
from croton_models.outputs import Softmax
from croton_models.recipes import Schedule

Step = Callable[[int], object]  # takes the number of a batch

BATCHES, RATE = 4, 0.01
ACTIVATIONS = {"tanh": torch.tanh, "sigmoid": torch.sigmoid, "relu": torch.relu}


@dataclass
class Pair:
    """The same work twice. `state` gives what each has made of it, which must agree."""

    ours: Step
    theirs: Step
    state: Callable[[], tuple[np.ndarray, torch.Tensor]] | None = None


def training(batch: int, layers: list[Layer], device: str, peer: str, l2: float = 0) -> Pair:
    rng, last = np.random.default_rng(0), layers[-1]
    rows = rng.random((BATCHES * batch, 1, 28, 28), "float32")
    labels = rng.integers(0, 10, len(rows))
    network = Network(rows.shape[1:], layers)
    variables = list(network.variables.values()) if len(layers) == 1 else network.params
    weights = {v: torch.tensor(v.get_value(), device=peer, requires_grad=True) for v in variables}
    x, y = (torch.tensor(array, device=peer).split(batch) for array in (rows, labels))

    def their_cost(h: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        if isinstance(last, Autoencoder):
            h, w = h.flatten(1), weights[last.w]
            noisy = h * (torch.rand_like(h) >= last.corruption)
            code = torch.sigmoid(torch.addmm(weights[last.b], noisy, w))
            scores = torch.addmm(weights[last.b_back], code, w.T)
            return F.binary_cross_entropy_with_logits(scores, h, reduction="sum") / batch
        for layer in layers:
            w, b = weights[layer.w], weights[layer.b]
            if isinstance(layer, Conv):
                h = F.max_pool2d(F.conv2d(h, w, b), layer.pool)
            else:
                h = torch.addmm(b, h.flatten(1), w)
            h = h if layer is last else ACTIVATIONS[layer.activation](h)
        cost = F.cross_entropy(h, wanted)
        return (
            cost + l2 * sum((w * w).sum() for w in weights.values() if w.ndim > 1) if l2 else cost
        )

    def theirs(n: int) -> None:
        slopes = torch.autograd.grad(their_cost(x[n], y[n]), list(weights.values()))
        with torch.no_grad():
            torch._foreach_add_(list(weights.values()), slopes, alpha=-RATE)

    with torch.no_grad():
        for w in (w for w in weights.values() if w.ndim == 4):
            w.copy_(w.flip(2, 3))  # croton convolves, and PyTorch correlates
    schedule = Schedule(batch=batch, optimiser="sgd", shuffle=False)
    if isinstance(last, Autoencoder):  # Each draws its own noise, so the results differ.
        descent, state = Descent(last.cost, variables, [rows], schedule, device), None
    else:
        descent = Descent(partial(network.cost, l2=l2), variables, [rows, labels], schedule, device)
        state = lambda: (last.w.get_value(), weights[last.w])  # noqa: E731
    descent.rate.set_value(np.float32(RATE))
    return Pair(descent.step, theirs, state)


def assignment(points: int, centroids: int, device: str, peer: str) -> Pair:
    rng = np.random.default_rng(0)
    arrays = [rng.random((count, 108), "float32") for count in (points, centroids)]
    (x, c), nearest = map(croton.shared, arrays), croton.shared(np.zeros(points, "int64"))
    found = T.argmin(T.sqr(c).sum(axis=1) - 2 * (x @ c.T), axis=1)
    ours = croton.function([], updates={nearest: found}, device=device)
    rows, means = (torch.tensor(array, device=peer) for array in arrays)

    def theirs(_: int) -> torch.Tensor:
        return torch.addmm((means * means).sum(1), rows, means.T, alpha=-2).argmin(1)

    def distances() -> tuple[np.ndarray, torch.Tensor]:
        chosen = arrays[1][nearest.get_value()]
        return np.linalg.norm(arrays[0] - chosen, axis=1), (rows - means[theirs(0)]).norm(dim=1)

    return Pair(lambda _: ours(), theirs, distances)


def plain_product(side: int, device: str, peer: str) -> Pair:
    array = np.random.default_rng(0).random((side, side), "float32")
    x, result, theirs = croton.shared(array), croton.shared(array), torch.tensor(array, device=peer)
    ours = croton.function([], updates={result: x @ x}, device=device)
    return Pair(
        lambda _: ours(), lambda _: theirs @ theirs, lambda: (result.get_value(), theirs @ theirs)
    )


def workloads(shrink: int) -> dict[str, Callable[[str, str], Pair]]:
    """`shrink` divides the sizes that the emulator would take too long over."""
    convolutions = [Conv(filters, 5, "tanh", pool=2) for filters in (20, 50)]
    stack = [Dense(1000, "sigmoid") for _ in range(3)]
    return {
        "logreg": partial(training, 600, [Softmax(10)]),
        "mlp": partial(training, 20, [Dense(500, "tanh"), Softmax(10)], l2=1e-4),
        "lenet": partial(training, 500 // shrink, [*convolutions, Dense(500, "tanh"), Softmax(10)]),
        "da": partial(training, 20, [Autoencoder(500)]),
        "sda-pretrain": partial(training, 1, [Autoencoder(1000, corruption=0.1)]),
        "sda-finetune": partial(training, 1, [*stack, Softmax(10)]),
        "kmeans-assign": partial(assignment, 50_000 // shrink, 1600),
        "product": partial(plain_product, 4096 // shrink),
    }


def check(pair: Pair, tolerance: float) -> None:
    """Takes the first steps, which also compile."""
    for n in range(2):
        pair.ours(n), pair.theirs(n)
    if pair.state:
        ours, theirs = pair.state()
        np.testing.assert_allclose(ours, theirs.detach().cpu(), atol=tolerance * abs(ours).max())


def captured(step: Step) -> Step:
    """By PyTorch's recipe: warm up on a side stream, then capture."""
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step(0)
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        step(0)
    return lambda _: graph.replay()


def microseconds(step: Step, wait: Callable[[], object], seconds: float) -> float:
    """The median of five runs that take about `seconds` in all."""

    def mean_of(steps: int) -> float:
        wait()
        start = perf_counter()
        for n in range(steps):
            step(n % BATCHES)
        wait()
        return (perf_counter() - start) / steps

    steps = 1
    while mean_of(steps) * steps < seconds / 10:
        steps *= 2
    return 1e6 * median(mean_of(steps) for _ in range(5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(workloads(1)))
    parser.add_argument("--tf32", action="store_true")
    parser.add_argument("--seconds", type=float, default=1.5, help="for each figure")
    parser.add_argument("--device", choices=NAMES, default="cuda", help="the emulator is a dry run")
    arguments = parser.parse_args()
    os.environ["CROTON_TF32"] = str(int(arguments.tf32))
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = arguments.tf32
    torch.backends.cudnn.benchmark = True
    wait, on_gpu = open_device(arguments.device).driver.synchronise, arguments.device == "cuda"
    peer = torch.cuda if on_gpu else torch.cpu
    machine = torch.cuda.get_device_name() if on_gpu else "A dry run, whose times mean nothing"
    print(f"{machine}; PyTorch {torch.__version__}; {'tf32' if arguments.tf32 else 'float32'}")
    print(f"{'us a step':14}{'croton':>12}{'eager':>12}{'graphs':>12}{'speed-up':>10}")
    chosen = workloads(shrink=1 if on_gpu else 20)
    for name in arguments.names or chosen:
        pair = chosen[name](arguments.device, "cuda" if on_gpu else "cpu")
        check(pair, tolerance=2e-2 if arguments.tf32 else 1e-3)
        ours = microseconds(pair.ours, wait, arguments.seconds)
        variants = [pair.theirs, captured(pair.theirs) if on_gpu else pair.theirs]
        eager, graphs = (microseconds(v, peer.synchronize, arguments.seconds) for v in variants)
        print(f"{name:14}{ours:12.1f}{eager:12.1f}{graphs:12.1f}{min(eager, graphs) / ours:9.2f}x")


if __name__ == "__main__":
    main()
