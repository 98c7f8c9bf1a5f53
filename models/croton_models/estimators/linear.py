"""Logistic regression."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval

from croton_models.estimators.base import COMMON, WEIGHT, Classifier
from croton_models.logistic import solve_logistic


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(Classifier):
    """Parameters and attributes mean what they do in scikit-learn's, with its L2 penalty."""

    C: float = 1.0
    fit_intercept: bool = True
    tol: float = 1e-4
    max_iter: int = 100
    random_state: Any = None  # unused, as with scikit-learn's own L-BFGS
    device: str | None = None

    _parameter_constraints: ClassVar = COMMON | {
        "C": [Interval(Real, 0, None, closed="right")],
        "fit_intercept": ["boolean"],
        "tol": WEIGHT,
    }

    def fit(self, X: Any, y: Any) -> Self:
        rows, y = self._training_data(X, y)
        classes, numbers = self._fit_target(y)
        l2 = 1 / (2 * self.C * len(rows))
        self.model_, w, self.intercept_, iterations = solve_logistic(
            rows, numbers, classes, l2, self.fit_intercept, self.max_iter, self.tol, self.device
        )
        self.coef_, self.n_iter_ = w.T, np.array([iterations])
        if iterations >= self.max_iter:
            message = f"L-BFGS has not converged after max_iter={self.max_iter} iterations"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._new_rows(X) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores
