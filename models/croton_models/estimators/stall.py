"""scikit-learn's rule for when training has stopped making progress."""

import math
from dataclasses import dataclass

from croton_models.data.targets import Classes
from croton_models.training import Training


@dataclass
class Stall:
    """Call it after each epoch: have over `patience` in a row failed to gain `tolerance`?"""

    training: Training
    tolerance: float
    patience: float
    best: float = math.inf
    idle: int = 0

    def __call__(self) -> bool:
        latest = self.training.progress.history[-1]
        value = latest.get("validation_error")
        if value is None:
            value = self.over_all_rows(latest["training_cost"])
        self.idle = self.idle + 1 if value > self.best - self.tolerance else 0
        self.best = min(self.best, value)
        return self.idle > self.patience

    def over_all_rows(self, cost: float) -> float:
        """Which rows miss the last whole batch is chance, and would hide a slow, steady gain."""
        data, descent = self.training.data, self.training.stage.descent
        used = descent.steps * self.training.recipe.batch
        if used == descent.rows:
            return cost
        left_out = data.train.take(descent.order.get_value()[used:])
        loss = self.training.model.score(left_out).loss
        loss = loss if isinstance(data.target, Classes) else loss**2  # A score is the root.
        return (cost * used + loss * len(left_out)) / descent.rows
