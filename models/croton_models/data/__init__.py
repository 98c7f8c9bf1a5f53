"""From files to arrays: `read` decodes a source, and `prepare` splits and encodes it."""

from croton_models.data.dataset import Dataset, prepare
from croton_models.data.examples import Examples, Splits
from croton_models.data.sources import read

__all__ = ["Dataset", "Examples", "Splits", "prepare", "read"]
