"""The standard cases, and the words that choose or resize them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from croton_models.bench import corners, kernels
from croton_models.bench.case import Case, require
from croton_models.bench.steps import Autoencoder, Classifier
from croton_models.errors import InputError

LENET_LAYER: dict[str, Any] = dict(batch=500, image=(20, 12, 12), window=5, filters=50)
RESNET_LAYER: dict[str, Any] = dict(batch=16, image=(64, 58, 58), window=3, filters=64)

KERNELS: dict[str, Case] = {
    "gemm": kernels.Gemm(m=1024, k=1024, n=1024),
    "gemm-thin": kernels.Gemm(m=20, k=784, n=500),
    "conv": kernels.Conv(**LENET_LAYER),
    "conv-dx": kernels.ConvImageGradient(**LENET_LAYER),
    "conv-dw": kernels.ConvFilterGradient(**LENET_LAYER),
    "conv3x3": kernels.Conv(**RESNET_LAYER),
    "conv3x3-dx": kernels.ConvImageGradient(**RESNET_LAYER),
    "conv3x3-dw": kernels.ConvFilterGradient(**RESNET_LAYER),
    "pool": kernels.MaxPool(batch=500, image=(20, 24, 24), window=2),
    "kmeans-assign": kernels.Assignment(points=50_000, dimensions=108, centroids=1600),
    "arithmetic": kernels.Arithmetic(length=8_000_000),
    "tanh-exp": kernels.Transcendental(length=8_000_000),
    "sum-rows": kernels.Sum(rows=8000, columns=4000, axis=1),
    "sum-columns": kernels.Sum(rows=8000, columns=4000, axis=0),
    "softmax": kernels.Softmax(rows=8000, columns=1000, axis=1),
}
STEPS: dict[str, Case] = {
    "logreg": Classifier(batch=600, rate=0.13),
    "mlp": Classifier(batch=20, hidden=(500,), rate=0.01, l2=1e-4),
    "lenet": Classifier(batch=500, filters=(20, 50), hidden=(500,)),
    "cnn-rgb50": Classifier(
        batch=60, image=(3, 50, 50), filters=(25, 50), hidden=(500,), outputs=9, rate=0.01
    ),
    "da": Autoencoder(batch=20, outputs=500, corruption=0.3),
    "sda-pretrain": Autoencoder(batch=1, outputs=1000, corruption=0.1, rate=0.001),
    "sda-finetune": Classifier(batch=1, hidden=(1000,) * 3, activation="sigmoid", rate=0.01),
    "wide-mlp": Classifier(batch=512, hidden=(2048, 2048), activation="relu", rate=0.01),
}
SQUARE: dict[str, Any] = dict(rows=2000, columns=1500)
TALL: dict[str, Any] = dict(rows=1_000_000, columns=3, axis=1)
CORNERS: dict[str, Case] = {
    "gemm-tall": kernels.Gemm(m=100_000, k=30, n=10),
    "gemm-deep": corners.GemmOfTransposedLeft(m=30, k=100_000, n=10),
    "gemm-tn": corners.GemmOfTransposedLeft(m=700, k=900, n=500),
    "gemm-nt": corners.GemmOfTransposedRight(m=700, k=900, n=500),
    "gemm-aligned": corners.GemmOfTransposedLeft(m=1024, k=1500, n=100),
    "gemm-few-rows": kernels.Gemm(m=4, k=3000, n=3000),
    "gemm-some-rows": kernels.Gemm(m=17, k=2000, n=4096),
    "gemm-batched": corners.BatchedGemm(m=64, k=48, n=64, batch=200),
    "gemm-batched-tiny": corners.BatchedGemm(m=3, k=3, n=3, batch=100_000),
    "matrix-vector": kernels.Gemm(m=2000, k=1500, n=1),
    "vector-matrix": kernels.Gemm(m=1, k=2000, n=1500),
    "outer": corners.Outer(m=2000, n=1500),
    "predict-one": corners.Prediction(batch=1, inputs=784, hidden=500, outputs=10),
    "sum-short": kernels.Sum(**TALL),
    "sum-narrow": kernels.Sum(**TALL | dict(axis=0)),
    "max-rows": corners.Max(**SQUARE, axis=1),
    "max-columns": corners.Max(**SQUARE, axis=0),
    "argmax-rows": corners.Argmax(**SQUARE, axis=1),
    "argmax-columns": corners.Argmax(**SQUARE, axis=0),
    "argmax-short": corners.Argmax(**TALL),
    "softmax-columns": kernels.Softmax(**SQUARE, axis=0),
    "softmax-short": kernels.Softmax(rows=300_000, columns=10, axis=1),
    "layer-norm": corners.Normalisation(**SQUARE, axis=1),
    "batch-norm": corners.Normalisation(**SQUARE, axis=0),
    "rescale-short": corners.Rescaling(batch=1_000_000, image=(3,)),
    "rescale-images": corners.Rescaling(batch=128, image=(512, 7, 7)),
    "cumsum-rows": corners.Cumsum(**SQUARE, axis=1),
    "cumsum-few-rows": corners.Cumsum(rows=12, columns=150_000, axis=1),
    "cumsum-columns": corners.Cumsum(**SQUARE, axis=0),
    "cumsum-vector": corners.Cumsum(rows=1, columns=3_000_000, axis=1),
    "transpose": corners.Transpose(shape=(2000, 1500), axis=0),
    "channels-first": corners.Transpose(shape=(256, 4096, 3), axis=1),
    "stencil": corners.Stencil(**SQUARE),
    "stencil-narrow": corners.Stencil(rows=40_000, columns=81),
    "concatenate-rows": corners.Concatenation(rows=2000, columns=500, axis=0),
    "concatenate-columns": corners.Concatenation(rows=2000, columns=500, axis=1),
    "concatenate-narrow": corners.Concatenation(rows=300_000, columns=3, axis=1),
    "gather": corners.Gather(rows=50_000, columns=100, picks=20_000),
    "gather-numbers": corners.Gather(rows=1_000_000, columns=1, picks=1_000_000),
    "scatter": corners.Scatter(rows=5000, columns=100, picks=30_000),
    "scatter-wide": corners.Scatter(rows=1000, columns=800, picks=4000),
    "scatter-numbers": corners.Scatter(rows=10_000, columns=1, picks=1_000_000),
    "sin-cos": corners.Waves(length=2_000_000),
    "pow-log": corners.Powers(length=2_000_000),
    "gelu": corners.Gelu(length=2_000_000),
    "uniform": corners.Uniform(length=2_000_000),
    "normal": corners.Normal(length=2_000_000),
    "recurrence": corners.Recurrence(steps=200, batch=16, units=100),
    "conv-strided": kernels.Conv(batch=16, image=(3, 127, 127), window=7, filters=64, stride=2),
    "conv-grouped": kernels.Conv(batch=16, image=(96, 29, 29), window=3, filters=128, groups=2),
    "conv-depthwise": kernels.Conv(batch=16, image=(64, 58, 58), window=3, filters=64, groups=64),
    "conv-depthwise-dx": kernels.ConvImageGradient(
        batch=32, image=(256, 16, 16), window=3, filters=256, groups=256
    ),
    "conv1x1": kernels.Conv(batch=16, image=(128, 28, 28), window=1, filters=256),
    "conv-dx-deep": kernels.ConvImageGradient(batch=64, image=(256, 9, 9), window=3, filters=256),
    "read-csv": corners.TableFile(rows=50_000, columns=20),
    "adam-dropout": Classifier(
        batch=128, hidden=(500, 300), activation="relu", dropout=0.2, optimiser="adam", rate=0.001
    ),
}
STANDARD = KERNELS | STEPS | CORNERS
GROUPS = {"kernels": KERNELS, "steps": STEPS, "corners": CORNERS}


def choose(words: Sequence[str]) -> dict[str, Case]:
    """The cases that words such as `steps`, `gemm` and `mlp:batch=64,hidden=300x100` name."""
    chosen: dict[str, Case] = {}
    for word in words or ["kernels", "steps"]:
        try:
            chosen |= GROUPS.get(word) or {word: resized(word)}
        except ValueError as error:
            raise InputError(f"{word}: {error}") from None
    return chosen


def resized(word: str) -> Case:
    name, _, changes = word.partition(":")
    require(name in STANDARD, "there is no such case; croton bench --list shows them")
    fields = asdict(STANDARD[name])
    for change in filter(None, changes.split(",")):
        field, _, text = change.partition("=")
        require(field in fields, f"write FIELD=VALUE, with a field among {', '.join(fields)}")
        fields[field] = parsed(field, text, like=fields[field])
    return replace(STANDARD[name], **fields)


def parsed(field: str, text: str, like: object) -> object:
    match like:
        case tuple():
            sizes = text.split("x") if text or field == "image" else []
            return tuple(parsed(field, size, like=1) for size in sizes)
        case int():
            least = 0 if field == "axis" else 1
            is_valid = text.isdecimal() and int(text) >= least
            require(is_valid, f"{field} takes whole numbers of {least} or more, not {text!r}")
            return int(text)
        case float():
            with suppress(ValueError):
                if 0 <= float(text) < math.inf:
                    return float(text)
            raise ValueError(f"{field} is a number of 0 or more, not {text!r}")
    return text


def spelled(case: Case) -> str:
    """All of its fields, as `choose` reads them."""
    return ",".join(
        f"{field}={'x'.join(map(str, value)) if isinstance(value, tuple) else value}"
        for field, value in asdict(case).items()
    )


def listing() -> Iterator[str]:
    for group, cases in GROUPS.items():
        yield group
        yield from (f"  {name}:{spelled(case)}" for name, case in cases.items())
