"""The processes that mpiexec starts together, and the sum across them."""

import os
from functools import cache

from croton.ranks.alone import ALONE, Ranks
from croton.ranks.launch import LaunchError, claim_gpu, is_launched
from croton.ranks.streams import BatchStreams
from croton.ranks.summing import SumAcrossRanks

__all__ = ["ALONE", "BatchStreams", "LaunchError", "Ranks", "SumAcrossRanks", "world"]


@cache
def world() -> Ranks:
    """All ranks of this job. Without a launcher that is `ALONE`, and MPI is not imported.

    Call it before any function runs, for it gives this rank its share of the cores, and its GPU.
    """
    if not is_launched(os.environ):
        return ALONE
    claim_gpu(os.environ)  # An MPI that knows CUDA starts it, after which this would be too late.
    try:
        from croton.ranks.mpi import MpiRanks
    except ModuleNotFoundError:
        raise LaunchError('several ranks need an extra: pip install ".[mpi]" in a clone') from None
    return MpiRanks()
