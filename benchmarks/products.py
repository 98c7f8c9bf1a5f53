"""Names random products, to see how the cost model does on shapes that it was not fitted to.

croton bench $(python benchmarks/products.py SEED)
"""

import sys

import numpy as np

COUNT = 60
KINDS = ["gemm", "gemm", "gemm-tn", "gemm-nt", "gemm-batched"]


def size(rng: np.random.Generator, least: int, most: int) -> int:
    """A third are powers of two, which people like and caches do not."""
    exponent = rng.uniform(np.log2(least), np.log2(most))
    return round(2 ** (round(exponent) if rng.random() < 1 / 3 else exponent))


def main(seed: str) -> None:
    rng, words = np.random.default_rng(int(seed)), set[str]()
    while len(words) < COUNT:
        kind, (m, k, n) = rng.choice(KINDS), (size(rng, 3, 5000) for _ in range(3))
        batch = size(rng, 4, 100) if kind == "gemm-batched" else 1
        if 10**7 < batch * m * k * n < 10**9 and batch * (m * k + k * n + m * n) < 15 * 10**6:
            words.add(f"{kind}:m={m},k={k},n={n}" + f",batch={batch}" * (batch > 1))
    print(*sorted(words))


if __name__ == "__main__":
    main(*sys.argv[1:])
