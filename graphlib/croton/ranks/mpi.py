"""Ranks on MPI. Importing this module starts it."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from mpi4py import MPI
from mpi4py.run import set_abort_status
from mpi4py.util import pkl5

from croton.graph import Variable
from croton.ranks.alone import Ranks, Value
from croton.ranks.launch import LaunchError, fair_threads
from croton.ranks.summing import sum_across_ranks
from croton_kernels.host import allowed_cores, usable_cores


class MpiRanks(Ranks):
    def __init__(self) -> None:
        self.rank, self.size = MPI.COMM_WORLD.Get_rank(), MPI.COMM_WORLD.Get_size()
        if self.size == 1:
            raise LaunchError(
                f"the launcher does not belong to {MPI.get_vendor()[0]}, which mpi4py has loaded, "
                "so each rank would be on its own"
            )
        # Copies, so that nothing here is confused with a user's messages. pkl5 passes 2 GB.
        self._comm = pkl5.Intracomm(MPI.COMM_WORLD.Dup())
        self._meeting = MPI.COMM_WORLD.Dup()
        self._claim_cores()
        self._abort_on_uncaught_errors()

    def from_first(self, function: Callable[..., Value], *arguments: Any) -> Value:
        if not self.is_first:
            result, error = self._comm.bcast(None)
            if error:
                raise error
            return result
        try:
            result = function(*arguments)
        except Exception as error:
            self._comm.bcast((None, error))
            raise
        self._comm.bcast((result, None))
        return result

    def sum(self, variables: Sequence[Variable]) -> list[Variable]:
        return sum_across_ranks(variables)

    def total(self, array: np.ndarray) -> np.ndarray:
        self.sum_in_place(total := np.array(array, order="C"))
        return total

    def sum_in_place(self, array: np.ndarray) -> None:
        self._comm.Allreduce(MPI.IN_PLACE, array)

    def gather(self, value: Value) -> list[Value]:
        return self._comm.allgather(value)

    def exchange(self, parcel_for: Callable[[int], Value]) -> Iterator[tuple[int, Value]]:
        yield from super().exchange(parcel_for)
        for distance in range(1, self.size):
            to, sender = (self.rank + distance) % self.size, (self.rank - distance) % self.size
            yield sender, self._comm.sendrecv(parcel_for(to), to, source=sender)

    def meet(self, seconds: float) -> bool:
        meeting, deadline = self._meeting.Ibarrier(), time.monotonic() + seconds
        while not meeting.Test():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
        return True

    def abort_at_exit(self) -> None:
        set_abort_status(1)

    def _claim_cores(self) -> None:
        cores = allowed_cores()
        node = self._comm.Split_type(MPI.COMM_TYPE_SHARED)
        threads = fair_threads(usable_cores(), cores, node.allgather(cores))
        node.Free()
        os.environ["CROTON_THREADS"] = os.environ.get("CROTON_THREADS") or str(threads)

    def _abort_on_uncaught_errors(self) -> None:
        report = sys.excepthook

        def report_and_abort(*error: Any) -> None:
            self.abort_at_exit()
            report(*error)

        sys.excepthook = report_and_abort
