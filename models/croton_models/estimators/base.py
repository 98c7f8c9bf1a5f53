"""What the estimators share."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from croton_models.data.targets import Classes
from croton_models.model import Model

FLOATS = [np.float64, np.float32]

# What scikit-learn lets a parameter be. It checks them in `fit`, and words the messages.
COUNT = [Interval(Integral, 1, None, closed="left")]
WHOLE = [Interval(Integral, 0, None, closed="left")]
WEIGHT = [Interval(Real, 0, None, closed="left")]
POSITIVE = [Interval(Real, 0, None, closed="neither")]
FRACTION = [Interval(Real, 0, 1, closed="left")]
COMMON = {"max_iter": COUNT, "random_state": ["random_state"], "device": [str, None]}


class Estimator(BaseEstimator):
    """Subclasses are dataclasses, whose fields are their parameters."""

    _dtypes: ClassVar[list] = FLOATS  # Other inputs are converted to the first.

    def _training_data(self, X: Any, *y: Any, **checks: Any) -> Any:
        self._validate_params()
        return validate_data(self, X, *y, dtype=self._dtypes, order="C", **checks)

    def _new_rows(self, X: Any, **checks: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=self._dtypes, order="C", **checks)


class Classifier(ClassifierMixin, Estimator):
    model_: Model

    def predict_proba(self, X: Any) -> np.ndarray:
        rows = self._new_rows(X)
        probabilities = self.model_.predict_proba(rows).astype(np.float64)
        return probabilities / probabilities.sum(axis=1, keepdims=True)  # to 1 in float64 too

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _fit_target(self, y: np.ndarray) -> tuple[Classes, np.ndarray]:
        """The model knows the classes by number, so that labels may be of any type."""
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds only one class, {y[0]}; a classifier needs two")
        return Classes(tuple(range(len(self.classes_)))), numbers.astype(np.int32)
