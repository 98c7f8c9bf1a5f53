"""Noise that does not depend on the number of ranks."""

from croton import ops
from croton.graph import Variable
from croton.tensor.shared_randomstreams import RandomStreams


class BatchStreams(RandomStreams):
    """Each draw is for the rows in `share` of a batch, and equals those rows of a draw for all."""

    def __init__(self, batch: int, share: slice) -> None:
        super().__init__()
        self.batch, self.share = batch, share

    def _bits(self, shape: list[Variable]) -> Variable:
        if self.share == slice(0, self.batch):
            return super()._bits(shape)
        return super()._bits([ops.as_size(self.batch), *shape[1:]])[self.share]
