"""Minibatch gradient descent on any cost: the step that every model trains with."""

from collections.abc import Callable, Sequence

import numpy as np
from tqdm import trange

import croton
import croton.tensor as T
from croton import Variable
from croton.tensor.shared_randomstreams import RandomStreams
from croton_models.layers import FLOAT, zeros
from croton_models.optimisers import OPTIMISERS, Params
from croton_models.recipes import Schedule


class Descent:
    """Lowers `cost(*batches, noise)`, where the batches are the same rows of each array."""

    def __init__(
        self,
        cost: Callable[..., Variable],
        params: Params,
        arrays: Sequence[np.ndarray],
        schedule: Schedule,
        device: str | None = None,
    ) -> None:
        self.schedule = schedule
        self.rows = len(arrays[0])
        batch = min(schedule.batch, self.rows)
        self.steps = self.rows // batch

        self.order = croton.shared(np.arange(self.rows, dtype=np.int32), "order")
        self.rate = zeros((), "rate")
        self.total_cost = zeros((), "total_cost")  # Summed in the graph: a step returns nothing.
        self.noise = RandomStreams()

        index = T.lscalar("index")
        span = slice(index * batch, (index + 1) * batch)
        chosen = self.order[span] if schedule.shuffle else span
        batches = [croton.shared(array, borrow=True)[chosen] for array in arrays]
        value = cost(*batches, self.noise)
        updates = OPTIMISERS[schedule.optimiser](params, T.grad(value, list(params)), self.rate)
        self.optimiser_state = [variable for variable, _ in updates if variable not in params]
        updates.append((self.total_cost, self.total_cost + value))
        self.step = croton.function([index], [], updates=updates, device=device)

    def run_epoch(self, epoch: int, show_progress: bool = False) -> float:
        """Take the steps of this epoch, counting from 0, and return their mean cost."""
        # Chance depends on the seed and the epoch alone, so a checkpoint needs no random state.
        rng = np.random.default_rng([self.schedule.seed, epoch])
        self.noise.seed(int(rng.integers(1, 2**30)))
        if self.schedule.shuffle:
            self.order.set_value(rng.permutation(self.rows).astype(np.int32))
        self.rate.set_value(np.asarray(self.schedule.rate * self.schedule.decay**epoch, FLOAT))
        self.total_cost.set_value(np.zeros((), FLOAT))
        for index in trange(self.steps, leave=False, delay=0.5, disable=not show_progress):
            self.step(index)
        return float(self.total_cost.get_value()) / self.steps
