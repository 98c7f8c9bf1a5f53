"""Theano's faster source of random numbers. Here the two differ only in their default seed."""

from typing import Any

from croton.tensor.shared_randomstreams import RandomStreams


class MRG_RandomStreams(RandomStreams):
    def __init__(self, seed: Any = 12345, use_cuda: Any = None) -> None:
        super().__init__(seed)
