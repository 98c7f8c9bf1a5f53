"""Clusters as the last layer of a model."""

import math
from dataclasses import dataclass

import croton.tensor as T
from croton import Variable
from croton_models.clustering.distances import squared_distances
from croton_models.layers import FLOAT, Layer, Noise, Rng, Shape, zeros


@dataclass
class Nearest(Layer):
    """The number of the nearest centroid."""

    clusters: int

    def build(self, shape: Shape, rng: Rng) -> Shape:
        self.centroids = zeros((self.clusters, math.prod(shape)), "centroids")
        return ()

    def __call__(self, x: Variable, noise: Noise = None) -> Variable:
        return T.nearest(_points(x), self.centroids)

    def memberships(self, x: Variable) -> Variable:
        """Those of fuzzy c-means with exponent 2: shares that fall with the squared distance."""
        squares = squared_distances(_points(x), self.centroids) + 1e-30  # A row may be a centroid.
        closeness = T.min(squares, axis=1, keepdims=True) / squares
        return closeness / T.sum(closeness, axis=1, keepdims=True)


def _points(x: Variable) -> Variable:
    return T.cast(x.flatten(2), FLOAT)
