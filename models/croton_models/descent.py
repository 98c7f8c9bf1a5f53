"""Minibatch gradient descent on any cost: the step that every model trains with."""

from collections.abc import Callable, Sequence

import numpy as np
from tqdm import trange

import croton
import croton.tensor as T
from croton import Variable
from croton.ranks import BatchStreams
from croton_models.data.spread import Rows, Spread
from croton_models.errors import InputError
from croton_models.layers import FLOAT, zeros
from croton_models.optimisers import OPTIMISERS, Params
from croton_models.recipes import Schedule


class Descent:
    """Lowers `cost(*batches, noise)`, where the batches are the same rows of each array.

    The cost is a mean over the rows. If the arrays are `Spread`, each rank takes a share of them.
    """

    def __init__(
        self,
        cost: Callable[..., Variable],
        params: Params,
        arrays: Sequence[Rows],
        schedule: Schedule,
        device: str | None = None,
    ) -> None:
        self.schedule = schedule
        self.arrays = [Spread.of(array) for array in arrays]
        self.rows, ranks = len(arrays[0]), self.arrays[0].ranks
        self.batch = min(schedule.batch, self.rows)
        self.steps = self.rows // self.batch
        if self.batch < ranks.size:
            raise InputError(
                f"{ranks.size} ranks cannot share a batch of {self.batch}; "
                "pass a larger --batch, or start fewer ranks"
            )
        share = ranks.share(self.batch)
        taken = share.stop - share.start

        self.order = croton.shared(np.arange(self.rows, dtype=np.int32), "order")
        self.rate = zeros((), "rate")
        self.total_cost = zeros((), "total_cost")  # Summed in the graph: a step returns nothing.
        self.noise = BatchStreams(self.batch, share)

        index = T.lscalar("index")
        span = slice(index * taken, (index + 1) * taken)
        # Without shuffling, the rows after the last whole batch lead the next epoch.
        self.left_over = 0 if schedule.as_published else self.rows % self.batch
        chosen = self.order[span] if schedule.shuffle or self.left_over else span
        batches = [array.variable[chosen] for array in self.arrays]
        part = cost(*batches, self.noise) * (taken / self.batch)
        *gradients, value = ranks.sum([*T.grad(part, list(params)), part])
        updates = OPTIMISERS[schedule.optimiser](params, gradients, self.rate)
        self.optimiser_state = [variable for variable, _ in updates if variable not in params]
        updates.append((self.total_cost, self.total_cost + value))
        self.step = croton.function([index], [], updates=updates, device=device)

    def run_epoch(self, epoch: int, show_progress: bool = False) -> float:
        """Take the steps of this epoch, counting from 0, and return their mean cost."""
        # Chance depends on the seed and the epoch alone, so a checkpoint needs no random state.
        rng = np.random.default_rng([self.schedule.seed, epoch])
        self.noise.seed(int(rng.integers(1, 2**30)))
        if self.schedule.shuffle:
            order = rng.permutation(self.rows)
        else:
            order = np.roll(np.arange(self.rows), epoch * self.left_over)
        places, *_ = [array.deal(order, self.batch) for array in self.arrays]
        self.order.set_value(places.astype(np.int32))
        self.rate.set_value(np.asarray(self.schedule.rate * self.schedule.decay**epoch, FLOAT))
        self.total_cost.set_value(np.zeros((), FLOAT))
        for index in trange(self.steps, leave=False, delay=0.5, disable=not show_progress):
            self.step(index)
        return float(self.total_cost.get_value()) / self.steps
