"""Pooling, and convolution without channels."""

from croton.tensor.signal import conv, downsample, pool

__all__ = ["conv", "downsample", "pool"]
