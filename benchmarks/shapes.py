"""Names cases of random sizes, to see how croton does on shapes that nobody has tuned it to.

croton bench $(python benchmarks/shapes.py products|arrays|convolutions SEED)
"""

import sys

import numpy as np

COUNT = 60
PRODUCTS = ["gemm", "gemm", "gemm-tn", "gemm-nt", "gemm-batched"]
ALONG_AN_AXIS = [
    *["sum-rows", "sum-columns", "max-rows", "max-columns", "argmax-rows", "argmax-columns"],
    *["softmax", "softmax-columns", "layer-norm", "batch-norm", "cumsum-rows", "cumsum-columns"],
    *["stencil", "concatenate-columns"],
]
ARRAYS = [
    *(kind + ":rows={m},columns={n}" for kind in ALONG_AN_AXIS),
    *["outer:m={m},n={n}", "matrix-vector:m={m},k={n}", "vector-matrix:k={m},n={n}"],
    *["gather:rows={k},columns={n},picks={m}", "scatter:rows={k},columns={n},picks={m}"],
    *["transpose:shape={m}x{n}", "rescale-short:batch={m},image={n}"],
]


def size(rng: np.random.Generator, least: int, most: int) -> int:
    """A third are powers of two, which people like and caches do not."""
    exponent = rng.uniform(np.log2(least), np.log2(most))
    return round(2 ** (round(exponent) if rng.random() < 1 / 3 else exponent))


def product(rng: np.random.Generator) -> str | None:
    kind, (m, k, n) = rng.choice(PRODUCTS), (size(rng, 3, 5000) for _ in range(3))
    batch = size(rng, 4, 100) if kind == "gemm-batched" else 1
    fits = 10**7 < batch * m * k * n < 10**9 and batch * (m * k + k * n + m * n) < 15 * 10**6
    return f"{kind}:m={m},k={k},n={n}" + f",batch={batch}" * (batch > 1) if fits else None


def array(rng: np.random.Generator) -> str | None:
    m, k, n = (size(rng, 2, 300_000) for _ in range(3))
    fits = 20_000 < m * n < 8 * 10**6 and k * n < 8 * 10**6
    return str(rng.choice(ARRAYS)).format(m=m, k=k, n=n) if fits else None


def convolution(rng: np.random.Generator) -> str | None:
    kind = rng.choice(["conv", "conv", "conv-dx", "conv-dw"])
    window, stride = rng.choice([1, 3, 3, 3, 5, 7]), rng.choice([1, 1, 1, 2])
    batch, channels, filters = size(rng, 1, 200), size(rng, 1, 256), size(rng, 8, 256)
    side, groups = size(rng, window + 3, 100), rng.choice([1, 1, 1, 2, 4, channels])
    results = batch * filters * ((side - window) // stride + 1) ** 2
    terms, read = results * window**2 * channels // groups, batch * channels * side**2
    if channels % groups or filters % groups or results + read > 8e6 or not 3e6 < terms < 8e8:
        return None
    return (
        f"{kind}:batch={batch},image={channels}x{side}x{side},window={window},"
        f"filters={filters},stride={stride},groups={groups}"
    )


def main(family: str, seed: str) -> None:
    draw = {"products": product, "arrays": array, "convolutions": convolution}[family]
    rng, words = np.random.default_rng(int(seed)), set[str]()
    while len(words) < COUNT:
        if word := draw(rng):
            words.add(word)
    print(*sorted(words))


if __name__ == "__main__":
    main(*sys.argv[1:])
