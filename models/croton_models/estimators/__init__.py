"""croton's models behind scikit-learn's interface."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError("the estimators need scikit-learn: pip install scikit-learn")
