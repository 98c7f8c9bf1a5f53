"""The cases in PyTorch: eager, with channels last, as a CUDA graph, and through its compiler."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from croton_models.bench import corners, kernels
from croton_models.bench.case import Arrays, Case
from croton_models.bench.engines import Variant, repeating
from croton_models.bench.steps import ADAM_EPSILON, Autoencoder, Classifier, Step

POINTS_IN_CACHE = 2048


def start(device: str) -> str:
    if device == "cuda" and not torch.cuda.is_available():
        raise RuntimeError("it finds no GPU")
    torch.set_flush_denormal(True)
    torch.backends.cudnn.allow_tf32 = False  # Everyone computes in true float32.
    torch.backends.cudnn.benchmark = True
    return str(torch.__version__)


def variants(case: Case, operands: Arrays, device: str) -> Iterator[Variant]:
    if isinstance(case, corners.TableFile):
        return
    names = ["eager"]
    if isinstance(case, kernels.Windowed):
        names.append("channels-last")
    has_state = isinstance(case, Step) and case.optimiser == "adam"
    if device == "cuda" and isinstance(case, Step) and not has_state:
        names.append("graph")
    if os.environ.get("CROTON_BENCH_TORCH_COMPILE") and not has_state:
        torch.compiler.reset()  # It compiles one function only so many times.
        names.append("compile")
    for name in names:
        tensors = [torch.tensor(array, device=device) for array in operands]
        if name != "eager" or isinstance(case, Step):
            tensors = list(map(channels_last, tensors))
        wait = (lambda _: torch.cuda.synchronize()) if device == "cuda" else None
        if isinstance(case, Step):
            yield repeating(name, training_step(case, name, *tensors), on_host, wait)
        else:
            call = torch.compile(kernel, dynamic=False) if name == "compile" else kernel
            yield repeating(name, partial(call, case, *tensors), lambda y: on_host([y]), wait)


def on_host(tensors: list[Tensor]) -> Arrays:
    return [tensor.numpy(force=True).copy() for tensor in tensors]


def channels_last(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor


def kernel(case: Case, *operands: Tensor) -> Tensor:
    x, *others = operands
    if isinstance(case, kernels.Formula):
        return case.formula(torch, *operands).contiguous()
    if isinstance(case, kernels.Softmax):
        return torch.softmax(x, case.axis)
    if isinstance(case, kernels.MaxPool):
        return F.max_pool2d(x, case.window)
    if isinstance(case, kernels.Conv):
        return convolution(case, *operands)
    if isinstance(case, corners.Gelu):
        return F.gelu(x)
    if isinstance(case, corners.Normalisation):
        if case.axis:
            return F.layer_norm(x, x.shape[1:], eps=case.epsilon)
        return F.batch_norm(x, None, None, training=True, eps=case.epsilon)
    if isinstance(case, corners.Scatter):
        table = x.new_zeros(case.rows, case.columns)
        table.squeeze(1).index_add_(0, others[0], x.squeeze(1))
        return table
    if isinstance(case, corners.Gather):
        return x.squeeze(1).index_select(0, others[0]).view(case.picks, -1)
    if isinstance(case, corners.Uniform):
        draw = torch.randn if isinstance(case, corners.Normal) else torch.rand
        return draw(case.length, dtype=x.dtype, device=x.device)
    if isinstance(case, corners.Recurrence):
        h = torch.zeros_like(x[0])
        for item in x:
            h = torch.addmm(item, h, others[0]).tanh_()
        return h
    return assign(*operands)


def convolution(case: kernels.Conv, first: Tensor, second: Tensor) -> Tensor:
    options = dict(stride=case.stride, groups=case.groups)
    if isinstance(case, kernels.ConvImageGradient):
        unread = [(side - case.window) % case.stride for side in case.image[1:]]
        return F.conv_transpose2d(first, second, output_padding=unread, **options)
    if isinstance(case, kernels.ConvFilterGradient):
        return torch.nn.grad.conv2d_weight(first, case.weights, second, **options)
    return F.conv2d(first, second, **options)


def assign(points: Tensor, centroids: Tensor) -> Tensor:
    norms = centroids.square().sum(1)
    blocks = [points] if points.is_cuda else points.split(POINTS_IN_CACHE)
    return torch.cat([torch.addmm(norms, x, centroids.T, alpha=-2).argmin(1) for x in blocks])


def training_step(
    case: Step, name: str, rows: Tensor, labels: Tensor, *start: Tensor
) -> Callable[[], list[Tensor]]:
    """Each call takes the next batch, and gives the parameters."""
    costs: dict[type, Any] = {Classifier: classifier_cost, Autoencoder: autoencoder_cost}
    cost = partial(costs[type(case)], case)
    params = [p.requires_grad_(name != "compile") for p in start]
    batches = cycle(zip(rows.split(case.batch), labels.long().split(case.batch), strict=True))

    def eager(x: Tensor, y: Tensor) -> None:
        slopes = torch.autograd.grad(cost(params, x, y), params)
        with torch.no_grad():
            torch._foreach_add_(params, slopes, alpha=-case.rate)

    def traceable(x: Tensor, y: Tensor) -> Tensor:
        slopes, value = torch.func.grad_and_value(cost)(params, x, y)
        for p, g in zip(params, slopes, strict=True):
            p.sub_(g, alpha=case.rate)
        return value

    def with_adam(optimiser: torch.optim.Adam, x: Tensor, y: Tensor) -> None:
        optimiser.zero_grad()
        cost(params, x, y).backward()
        optimiser.step()

    update: Callable[[Tensor, Tensor], object] = eager
    if case.optimiser == "adam":
        update = partial(
            with_adam, torch.optim.Adam(params, case.rate, eps=ADAM_EPSILON, fused=True)
        )
    elif name == "compile":
        update = torch.compile(traceable, fullgraph=True, dynamic=False)
    elif name == "graph":
        update = captured(eager, params, [rows[: case.batch], labels[: case.batch].long()])

    def step() -> list[Tensor]:
        update(*next(batches))
        return params

    return step


def captured(
    update: Callable[..., None], params: list[Tensor], example: list[Tensor]
) -> Callable[..., None]:
    """`update` as one CUDA graph. Capture needs a warm-up on a side stream, which is undone."""
    slots, before = ([t.detach().clone() for t in tensors] for tensors in (example, params))
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            update(*slots)
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        update(*slots)
    with torch.no_grad():
        torch._foreach_copy_(params, before)

    def replay(*batch: Tensor) -> None:
        for slot, tensor in zip(slots, batch, strict=True):
            slot.copy_(tensor)
        graph.replay()

    return replay


def classifier_cost(case: Classifier, params: list[Tensor], x: Tensor, y: Tensor) -> Tensor:
    h = channels_last(x.view(-1, *case.image)) if case.filters else x
    for w, b in zip(params[:-2:2], params[1:-2:2], strict=True):
        h = F.max_pool2d(F.conv2d(h, w, b), 2) if w.ndim == 4 else torch.addmm(b, h.flatten(1), w)
        h = getattr(torch, case.activation)(h)
        if case.dropout and w.ndim == 2:
            h = F.dropout(h, case.dropout)
    cost = F.cross_entropy(torch.addmm(params[-1], h.flatten(1), params[-2]), y)
    return cost + case.l2 * sum((w * w).sum() for w in params[::2]) if case.l2 else cost


def autoencoder_cost(case: Autoencoder, params: list[Tensor], x: Tensor, y: Tensor) -> Tensor:
    w, b, b_back = params
    code = torch.sigmoid(torch.addmm(b, x * (torch.rand_like(x) >= case.corruption), w))
    scores = torch.addmm(b_back, code, w.T)
    return F.binary_cross_entropy_with_logits(scores, x, reduction="sum") / case.batch
