"""What the estimators share that run the training loop."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import StrOptions

from croton_models.errors import Diverged
from croton_models.estimators.base import COMMON, COUNT, FRACTION, POSITIVE, Estimator
from croton_models.layers import ACTIVATIONS
from croton_models.training import Training

AUTO = StrOptions({"auto"})


class Descending(Estimator):
    activation: str
    random_state: Any

    _parameter_constraints: ClassVar = COMMON | {
        "hidden_layer_sizes": ["array-like", *COUNT],
        "activation": [StrOptions({*ACTIVATIONS, "logistic"})],
        "batch_size": [*COUNT, AUTO],
        "learning_rate_init": POSITIVE,
        "validation_fraction": FRACTION,
    }

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _activation(self) -> str:
        return "sigmoid" if self.activation == "logistic" else self.activation

    def _train(self, training: Training, until: Callable[[], bool] = lambda: False) -> bool:
        """Train and keep the best epoch. Tell whether `until()` ended it."""
        history = training.progress.history
        try:
            ended = any(until() for _ in training.epochs())
        except Diverged:
            raise ValueError(
                "training diverged; scale the inputs, or lower learning_rate_init"
            ) from None
        self.model_ = training.best_model()
        self.loss_curve_ = [entry["training_cost"] for entry in history]
        self.n_iter_ = len(history)
        return ended


def sizes(value: Any, name: str) -> tuple[int, ...]:
    listed = np.atleast_1d(value).tolist()
    if not all(isinstance(size, int) and size > 0 for size in listed):
        raise ValueError(f"{name} needs whole numbers above 0, and is {value!r}")
    return tuple(listed)
