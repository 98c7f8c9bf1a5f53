"""Multilayer perceptrons, which stop by scikit-learn's rule."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils._param_validation import Options, StrOptions

from croton_models.data import Dataset, Examples
from croton_models.data.features import Features
from croton_models.data.splitting import divide
from croton_models.data.targets import Classes, Quantities, Target
from croton_models.estimators.base import COUNT, WEIGHT, Classifier
from croton_models.estimators.descending import Descending, sizes
from croton_models.estimators.stall import Stall
from croton_models.network import Network
from croton_models.recipes import Recipe
from croton_models.training import Training

SOLVERS = {"adam": "adam", "sgd": "momentum"}


@dataclass(eq=False, repr=False)
class Perceptron(Descending):
    hidden_layer_sizes: Sequence[int] | int = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate_init: float = 1e-3
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    device: str | None = None

    _dtypes: ClassVar = [np.float32]
    _parameter_constraints: ClassVar = Descending._parameter_constraints | {
        "solver": [StrOptions(set(SOLVERS))],
        "alpha": WEIGHT,
        "shuffle": ["boolean"],
        "tol": WEIGHT,
        "early_stopping": ["boolean"],
        "n_iter_no_change": [*COUNT, Options(Real, {math.inf})],
    }

    def _fit(self, rows: np.ndarray, target: Target, encoded: np.ndarray) -> Self:
        seed, is_classifier = self._seed(), isinstance(target, Classes)
        train, valid = Examples(rows, encoded), None
        if self.early_stopping:
            kept = len(rows) - max(1, round(len(rows) * self.validation_fraction))
            train, valid = divide(train, kept, is_classifier, np.random.default_rng(seed))
        # An epoch leaves out its last, partial batch, so a small set needs small batches.
        usual = 200 if len(train) >= 2000 else 64 if len(train) >= 320 else 32
        batch = min(len(train), usual if self.batch_size == "auto" else int(self.batch_size))
        # scikit-learn's squared loss is half of croton's, so all of the cost is doubled to match.
        weight = 1 if is_classifier else 2
        recipe = Recipe(
            units=sizes(self.hidden_layer_sizes, "hidden_layer_sizes"),
            activation=self._activation(),
            optimiser=SOLVERS[self.solver],
            l2=weight * self.alpha / (2 * batch),
            batch=batch,
            rate=self.learning_rate_init / (weight if self.solver == "sgd" else 1),
            epochs=self.max_iter,
            shuffle=self.shuffle,
            seed=seed,
        )
        data = Dataset(Features(rows.shape[1:]), target, train, valid)
        training = Training(recipe, data, device=self.device)
        _start_as_scikit_learn_does(training.network, recipe)
        if not self._train(training, until=Stall(training, self.tol, self.n_iter_no_change)):
            message = f"training has not converged after max_iter={self.max_iter} epochs"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        weights = list(self.model_.network.get_weights().values())
        self.coefs_, self.intercepts_ = weights[::2], weights[1::2]
        self.n_layers_, self.n_outputs_ = len(self.coefs_) + 1, len(self.intercepts_[-1])
        self.loss_, self.best_loss_ = self.loss_curve_[-1], min(self.loss_curve_)
        return self


def _start_as_scikit_learn_does(network: Network, recipe: Recipe) -> None:
    """Its default rate and length of training are made for these weights."""
    rng, spread = np.random.default_rng(recipe.seed), 2 if recipe.activation == "sigmoid" else 6
    for layer in network.layers:
        bound = math.sqrt(spread / sum(layer.variables["w"].get_value(borrow=True).shape))
        for variable in layer.params:
            shape = variable.get_value(borrow=True).shape
            variable.set_value(rng.uniform(-bound, bound, shape).astype(np.float32))


class MLPClassifier(Classifier, Perceptron):
    """Parameters and attributes mean what they do in scikit-learn's."""

    def fit(self, X: Any, y: Any) -> Self:
        rows, y = self._training_data(X, y)
        return self._fit(rows, *self._fit_target(y))


class MLPRegressor(RegressorMixin, Perceptron):
    """As scikit-learn's, but it standardises the targets, so that one rate suits any unit."""

    def fit(self, X: Any, y: Any) -> Self:
        rows, y = self._training_data(X, y, multi_output=True, y_numeric=True)
        target = Quantities.fit(y)
        standardised = target.encode(y)
        self._fit(rows, Quantities.fit(standardised), standardised)  # so that `tol` has no unit
        self.model_.target = target
        self.coefs_[-1] = self.coefs_[-1] * target.deviation
        self.intercepts_[-1] = self.intercepts_[-1] * target.deviation + target.mean
        return self

    def predict(self, X: Any) -> np.ndarray:
        rows = self._new_rows(X)
        return self.model_.predict(rows)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
