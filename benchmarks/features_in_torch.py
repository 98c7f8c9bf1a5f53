"""`croton train kmeans-features --centroids 1600` in PyTorch and scikit-learn, stage by stage.

    python features_in_torch.py CIFAR.npz

The file holds x_train, y_train, x_test and y_test, with images as (row, channel, 32, 32).
"""

import sys
import time

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

CENTROIDS, ITERATIONS, PATCHES, SIDE = 1600, 50, 400_000, 6


def normalised(patches: torch.Tensor) -> torch.Tensor:
    variance, mean = torch.var_mean(patches, dim=-1, keepdim=True, correction=0)
    return (patches - mean) / (variance + 10).sqrt()


def main(path: str) -> None:
    data = np.load(path)
    images = torch.from_numpy(np.concatenate([data["x_train"], data["x_test"]]))
    windows = images.unfold(2, SIDE, 1).unfold(3, SIDE, 1).permute(0, 2, 3, 1, 4, 5)
    rows = len(data["y_train"])
    places = [torch.randint(size, (PATCHES,)) for size in (rows, *windows.shape[1:3])]
    patches = normalised(windows[tuple(places)].flatten(1).float())
    mean = patches.mean(dim=0)
    variances, axes = torch.linalg.eigh(torch.cov(patches.T))
    whitening = axes / (variances + 0.1).sqrt() @ axes.T
    white = ((patches - mean) @ whitening).numpy()

    start = time.perf_counter()
    kmeans = KMeans(CENTROIDS, init="random", n_init=1, max_iter=ITERATIONS, tol=0).fit(white)
    centroids = torch.from_numpy(kmeans.cluster_centers_)
    print(f"K-means: {time.perf_counter() - start:.0f} s", flush=True)

    def encode(batch: torch.Tensor) -> torch.Tensor:
        white = (normalised(batch.flatten(3).float()) - mean) @ whitening
        distances = torch.cdist(white.flatten(0, 2), centroids).view(*white.shape[:3], -1)
        codes = (distances.mean(dim=3, keepdim=True) - distances).relu_()
        quadrants = [part for half in codes.chunk(2, dim=1) for part in half.chunk(2, dim=2)]
        return torch.cat([quadrant.sum(dim=(1, 2)) for quadrant in quadrants], dim=1)

    start = time.perf_counter()
    features = torch.cat(list(map(encode, windows.split(2)))).numpy()
    print(f"encoding: {time.perf_counter() - start:.0f} s", flush=True)

    start = time.perf_counter()
    features = StandardScaler(copy=False).fit(features[:rows]).transform(features)
    classifier = LinearSVC(C=100 / rows).fit(features[:rows], data["y_train"])
    accuracy = classifier.score(features[rows:], data["y_test"])
    print(f"classifier: {time.perf_counter() - start:.0f} s, test accuracy {accuracy:.2%}")


if __name__ == "__main__":
    main(sys.argv[1])
